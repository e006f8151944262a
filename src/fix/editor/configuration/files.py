"""The settings files that the job opened, whose they are, and which of the user's would take a key that it lacks."""

from __future__ import annotations

import functools
import os
import pathlib
import re
from typing import Any, Collection, Iterable, Iterator, Union

from project import LARGEST_FILE, Project
from protocol import Unread
from source import Source

from configuration.documents import Document
from configuration.formats import FORMATS, NoParser
from configuration.python_files import PythonFile, only_assigns
from configuration.shell import Command
from configuration.store import Path, plain

File = Union[Document, PythonFile]
MOST_FILES, MOST_KEYS = 100, 3000  # what has more is data
SAVED = {("transformers_version",), ("_diffusers_version",), ("tokenizer_class",)}  # it describes a saved model
INHERITING = re.compile(r"_*(bases?|base_configs?|extends?|inherits?(_from)?|includes?|imports?|parents?|defaults?)_*")


def reason_for(error: Exception, name: str) -> tuple[str, int]:
    """With its line, or zero. A parser's own words may quote a secret."""
    if isinstance(error, (OSError, NoParser)):
        return (error.strerror or "" if isinstance(error, OSError) else f"the job's Python has no parser for {name}"), 0
    lines = re.findall(r"line:? +(\d+)", str(error))
    return f"it is not valid {name}", int(lines[-1]) if lines else 0


class Files:
    def __init__(self, project: Project, command: Command) -> None:
        self.project = project
        self.unread: list[Unread] = []
        words = (word for text in (command.own, *command.scripts) for word in re.split(r"[\s=\"'}]|:-", text.read()))
        self.in_command = self.real([*command.words, *(word.rpartition("=")[2] for word in project.command), *words])
        self.named = [*self.in_command, *self.real(os.environ.values())]
        opened = project.opened_by_job or dict.fromkeys(self.in_command)
        self.paths = [path for path in dict.fromkeys([*self.named[::-1], *opened]) if path in opened]

    def real(self, names: Iterable[str]) -> list[str]:
        paths = (os.path.join(self.project.folder, name) for name in names if name.lower().endswith((*FORMATS, ".py")))
        return [os.path.realpath(path) for path in paths if os.path.isfile(path)]

    def is_users(self, path: str) -> bool:
        """What a library keeps in a cache or a hidden folder is not."""
        folder = os.path.commonpath([path, os.path.realpath(self.project.folder)])
        is_hidden = "/." in os.path.dirname(path)[len(folder) :]
        return bool(self.project.open(path)) and (path in self.named or not is_hidden)

    def read(self, path: str) -> File | None:
        kind = FORMATS.get(os.path.splitext(path)[1].lower())
        try:
            if os.path.getsize(path) > LARGEST_FILE or not (kind or path.endswith(".py")):
                return None
            data = pathlib.Path(path).read_bytes()
            if not kind and re.search(rb"^(def|class) ", data, re.MULTILINE):  # which saves parsing most
                return None
            source = self.project.open(path) or Source(path, data)
            if kind:
                return Document(source, self.project.request.packages_in)
            is_script = source in (
                map(self.project.open, self.project.request.ran)
                if self.project.request.ran
                else self.project.entries[:1]
            )
            return PythonFile(source) if only_assigns(source) and not is_script and source.tree.body else None
        except Exception as error:  # each parser has errors of its own
            is_json_lines = str(error).startswith("Extra data")
            if path in self.named and not is_json_lines:
                self.unread.append(Unread(path, *reason_for(error, kind.name if kind else "Python")))
            return None

    @functools.cached_property
    def all(self) -> list[File]:
        """Those that the command or a variable names come first."""
        documents = [path for path in self.paths if not path.endswith(".py")][:MOST_FILES]
        found = map(self.read, (path for path in self.paths if path in documents or path.endswith(".py")))
        return [each for each in found if each and 0 < len(each.values) <= MOST_KEYS and not SAVED & each.values.keys()]

    @functools.cached_property
    def users(self) -> list[File]:
        return [each for each in self.all if self.is_users(each.source.path)]

    @functools.cached_property
    def leaves(self) -> list[File]:
        """The user's files for this run, as opposed to those that many runs share."""
        return [each for each in self.users if each.source.path in self.named]

    def heirs(self, base: File) -> list[File]:
        """The leaves that may inherit from it, so that a key at the same path overrides its own."""
        ending = os.path.splitext(base.source.path)[1].replace("yml", "yaml")
        alike = (each for each in self.leaves if each.source.path.replace("yml", "yaml").endswith(ending))
        inheriting = (each for each in alike if any(INHERITING.fullmatch(str(key[0]).lower()) for key in each.values))
        return [] if base in self.leaves else list(inheriting)

    @functools.cached_property
    def tables(self) -> dict[File, dict[Path, list[Any]]]:
        return {each: each.tables() for each in self.leaves}

    def merged_into(self, defaults: Collection[Path]) -> list[File]:
        """The leaves that are mostly made of those nested keys, as with yacs, and so take any other of them."""
        shared = ((file, sum(path in defaults for path in file.values)) for file in self.leaves)
        return [file for file, count in shared if count >= 2 and 2 * count >= len(file.values)]

    def homes(self, path: Path, siblings: Collection[str]) -> Iterator[tuple[File, Path]]:
        """Where a key belongs in the leaves: in a table that is mostly made of the keys that stand beside it."""
        known = {*map(plain, siblings)} if self.leaves else set()
        for file, tables in self.tables.items():
            for table, keys in sorted(tables.items(), key=lambda each: each[0] != path[:-1]):
                shared = sum(plain(str(key)) in known for key in keys)
                is_at_path = table and table == path[:-1]
                if (is_at_path and shared) or (
                    shared >= (2 if table else min(2, len(keys))) and 3 * shared >= 2 * len(keys)
                ):
                    given = (key for key in keys if plain(str(key)) == plain(str(path[-1])))
                    yield file, (*table, next(given, path[-1]))
                    break
