"""The user's code as it stands after the changes so far: the command, the files, and the places of a stack in them."""

from __future__ import annotations

import ast
import contextlib
import fnmatch
import functools
import itertools
import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from libraries import is_installed
from protocol import Frame, Request, Stack
from scopes import Scopes
from source import BYTES, Source, last_name, nodes, own_nodes
from values import Values

MOST_FILES, LARGEST_FILE = 300, 1 << 20


class Place(NamedTuple):
    """A frame in the user's code."""

    source: Source
    statement: ast.stmt
    frame: Frame
    inner: Stack  # the frames that it called, outermost first

    def calls_module(self) -> bool:
        return bool(self.inner) and self.inner[0].is_module_call

    def calls(self) -> list[ast.Call]:
        """Those that may be running on its line."""
        found = own_nodes(self.statement, ast.Call)
        return [call for call in found if call.lineno <= self.frame.line <= (call.end_lineno or 0)] or found


def imported_modules(source: Source) -> Iterator[tuple[int, str]]:
    """Each with the number of dots before it."""
    yield from ((0, alias.name) for each in nodes(source.tree, ast.Import) for alias in each.names)
    for each in nodes(source.tree, ast.ImportFrom):
        yield each.level, each.module or ""
        yield from ((each.level, f"{each.module or ''}.{alias.name}") for alias in each.names)


def files_in(value: object) -> list[str]:
    """Those of the frames in an action."""
    if isinstance(value, dict):
        return [value["file"]] if value.get("file") else files_in([*value.values()])
    return [file for each in value for file in files_in(each)] if isinstance(value, list) else []


class Project:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.folder = request.folder
        self.command = request.command
        self.edited = {path: text.encode(BYTES) for path, text in request.files.items()}
        self.opened: dict[str, Source | None] = {}

    def open(self, name: str) -> Source | None:
        """None for what is not the user's to edit."""
        path = os.path.realpath(os.path.join(self.folder, name))
        if path not in self.opened:
            self.opened[path] = None
            with contextlib.suppress(OSError, ValueError, SyntaxError):
                if (
                    os.path.isfile(path)
                    and os.path.getsize(path) <= LARGEST_FILE
                    and not is_installed(path, self.folder, self.request.packages)
                ):
                    data = self.edited[path] if path in self.edited else Path(path).read_bytes()
                    self.opened[path] = Source(path, data)
        return self.opened[path]

    def open_module(self, root: str, module: str) -> list[Source]:
        path = os.path.join(root, *module.split("."))
        return list(filter(None, map(self.open, (f"{path}.py", f"{path}/__init__.py"))))

    def runs_script(self) -> bool:
        """So that a word added to the command reaches the job's own parser."""
        return any(word == "-m" or (word.endswith(".py") and self.open(word)) for word in self.command)

    @functools.cached_property
    def opened_by_job(self) -> dict[str, None]:
        """In order. A compiled file stands for its source."""
        return dict.fromkeys(re.sub(r"__pycache__/([^./]*)[^/]*$", r"\1.py", path) for path in self.request.opened)

    @functools.cached_property
    def entries(self) -> list[Source]:
        """The script first, then the other files that the command names or that ran."""
        modules = [module for flag, module in zip(self.command, self.command[1:]) if flag == "-m"]
        names = [f"{module.replace('.', '/')}{ending}" for module in modules for ending in (".py", "/__main__.py")]
        names += [
            name for name in (*self.command, *self.request.ran, *files_in(self.request.actions)) if name.endswith(".py")
        ]
        return list(dict.fromkeys(filter(None, map(self.open, names))))

    @functools.cached_property
    def sources(self) -> list[Source]:
        """Those, the user's files that they import, and any others that the job loaded."""
        found = list(self.entries)
        roots = sorted({self.folder, *(os.path.dirname(source.path) for source in found)})
        for source in found:
            own = os.path.dirname(source.path)
            for dots, module in imported_modules(source):
                for root in [own + "/.." * (dots - 1)] if dots else [own, *roots]:
                    new = [each for each in self.open_module(root, module) if each not in found]
                    found += new[: MOST_FILES - len(found)]
        loaded = (self.open(path) for path in self.opened_by_job if path.endswith(".py"))
        return found + [*itertools.islice((each for each in loaded if each and each not in found), MOST_FILES // 3)]

    @functools.cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.sources)

    @functools.cached_property
    def values(self) -> Values:
        return Values(self.scopes)

    def calls(self, callees: Sequence[str]) -> list[ast.Call]:
        return [call for source in self.sources for call in nodes(source.tree, ast.Call) if self.is_call(call, callees)]

    def is_call(self, node: ast.AST, callees: Sequence[str]) -> bool:
        if not isinstance(node, ast.Call):
            return False
        name = self.scopes.dotted_name(node.func)
        last = name.rpartition(".")[2] or last_name(node)
        return any(fnmatch.fnmatchcase(name if "." in callee else last, callee) for callee in callees)

    def places(self, stack: Sequence[Frame]) -> list[Place]:
        """Outermost first."""
        found = []
        for at, frame in enumerate(stack):
            source = self.open(frame.file) if frame.file.endswith(".py") else None
            statement = source.statement_at(frame.line) if source else None
            if source and statement:
                found.append(Place(source, statement, frame, stack[at + 1 :]))
        return found
