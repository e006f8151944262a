"""A change to a job's files and command, and its diff."""

from __future__ import annotations

import ast
import os
import re
from typing import Any, Iterable, NamedTuple

from diff import unified_diff
from job import Job
from source import BYTES, Source, keyword, nodes, plain_encoding

MOST_WATCHED = 64  # as in src/sim/probe/probe.h
TIGHT = ast.Name, ast.Attribute, ast.Call, ast.Subscript  # a method call can follow these as they are


class Unsuitable(Exception):
    """The code is written in a way that the edit cannot keep."""


class Remedy(NamedTuple):
    kind: str
    rank: int  # lower comes first: what removes the fault, then what costs time, then what changes results
    text: str
    price: str = ""
    is_lossy: bool = False  # it is meant to compute something else; the others may too, so this only ranks it
    stretch: int = 1  # how many times as many passes the job now takes


def dotted(source: Source, value: ast.expr) -> str:
    return source.code(value) if isinstance(value, TIGHT) else f"({source.code(value)})"


class Edit:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.command = list(job.command)
        self.splices: dict[Source, list[tuple[int, int, str]]] = {}
        self.watched: list[dict[str, Any]] = list(job.request["job"].get("watched", []))

    def watch(self, reads: Iterable[tuple[Source, ast.expr | ast.stmt]]) -> None:
        """The edit could break these lines, so it is offered only if its trial reaches them."""
        for source, node in reads:
            if all((each["path"], each["line"]) != (source.path, node.lineno) for each in self.watched):
                where = f"{os.path.basename(source.path)}:{node.lineno}"
                self.watched.append({"path": source.path, "line": node.lineno, "where": where})

    def line_afterwards(self, path: str, line: int) -> int:
        return line + sum(
            text.count("\n") - source.data.count(b"\n", start, end)
            for source, splices in self.splices.items()
            for start, end, text in splices
            if source.path == path and end <= source.line_starts[line]
        )

    def splice(self, source: Source, start: int, end: int, text: str) -> None:
        splices = self.splices.setdefault(source, [])
        if (start, end, text) not in splices:
            splices.append((start, end, text))

    def replace(self, source: Source, node: ast.expr | ast.stmt, code: str) -> None:
        self.splice(source, *source.span(node), code)

    def append(self, source: Source, value: ast.expr, suffix: str) -> None:
        self.replace(source, value, dotted(source, value) + suffix)

    def insert(self, source: Source, statement: ast.stmt, *lines: str, after: bool = False) -> None:
        indentation = source.indentation(statement)
        if indentation.strip() or source.code(statement).startswith("elif"):
            raise Unsuitable
        at = source.lines_of(statement)[after]
        start = "" if not after or source.data[:at].endswith(b"\n") else source.newline
        self.splice(source, at, at, start + "".join(indentation + line + source.newline for line in lines))

    def indent(self, source: Source, first: ast.stmt, last: ast.stmt, header: str) -> None:
        """Puts statements under a header, such as a with."""
        if re.search(r"'''|\"\"\"", source.data[slice(*source.lines_of(first, last))].decode()):
            raise Unsuitable
        self.insert(source, first, header)
        for line in range(first.lineno, (last.end_lineno or 0) + 1):
            start, end = source.line_starts[line : line + 2]
            if source.data[start:end].strip():
                self.splices[source].append((start, start, source.indent_unit()))

    def remove(self, source: Source, statement: ast.stmt) -> None:
        start, end = source.lines_of(statement)
        if (
            source.indentation(statement).strip()
            or b";" in source.data[start:end]
            or len(source.block_of(statement)) < 2
        ):
            self.replace(source, statement, "pass")
        else:
            self.splice(source, start, end, "")

    def set_keyword(self, source: Source, call: ast.Call, name: str, value: str) -> None:
        given = keyword(call, name)
        if given:
            self.replace(source, given.value, value)
            return
        arguments = [*call.args, *(each.value for each in call.keywords)]
        end = source.span(call)[1] - 1
        last = max(arguments, key=source.span, default=None)
        rest = source.data[source.span(last)[1] : end].decode() if last else ""
        if isinstance(last, ast.GeneratorExp) and source.span(last)[1] > end:
            raise Unsuitable
        if last and re.fullmatch(r",[ \t]*(#.*)?\r?\n\s*", rest):  # one argument to a line
            line = source.data[source.line_starts[last.lineno] :].decode()
            at = source.line_starts[call.end_lineno or 0]
            self.splice(source, at, at, f"{line[: len(line) - len(line.lstrip())]}{name}={value},{source.newline}")
        elif last and not rest.strip(" \t\r\n,"):
            self.splice(source, source.span(last)[1], source.span(last)[1], f", {name}={value}")
        else:
            self.splice(source, end, end, f"{', ' if last and not rest.rstrip().endswith(',') else ''}{name}={value}")

    def need_import(self, source: Source, module: str, name: str | None = None) -> None:
        imports = [each for each in source.tree.body if isinstance(each, (ast.Import, ast.ImportFrom))]
        for each in imports:
            names = {alias.name if name else alias.name.partition(".")[0] for alias in each.names if not alias.asname}
            if getattr(each, "module", None) == (module if name else None) and (name or module) in names:
                return
        is_taken = any(
            each.id == (name or module) and isinstance(each.ctx, ast.Store) for each in nodes(source.tree, ast.Name)
        )
        imports = [each for each in imports if getattr(each, "module", None) != "__future__"]
        if is_taken or not imports:
            raise Unsuitable
        line = f"from {module} import {name}" if name else f"import {module}"
        of_torch = [each for each in imports if re.match(r"\w+ torch\b", source.code(each))]
        if module.startswith("torch"):
            self.insert(source, (of_torch or imports)[-1], line, after=True)
        else:
            self.insert(source, imports[0], line)

    def set_variable(self, name: str, value: str) -> None:
        words = [word for word in self.command if not word.startswith(f"{name}=")]
        rest = words[1:] if os.path.basename(words[0]) == "env" and not words[1].startswith("-") else words
        self.command = ["env", f"{name}={value}", *rest]

    def files(self) -> dict[str, bytes]:
        files = dict(self.job.edited)
        for source, splices in self.splices.items():
            parts, done = [], 0
            for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
                if start < done:
                    raise Unsuitable
                parts += [source.data[done:start], text.encode()]
                done = end
            changed = (b"".join(parts) + source.data[done:]).decode().encode(source.encoding)
            files[source.path] = Source(source.path, changed).saved
        return files

    def changed_job(self, remedy: Remedy) -> dict[str, Any]:
        """All that is needed to try it and to hand it over, with the changes before it."""
        files, before = self.files(), self.job.request["job"]
        if (files == self.job.edited and self.command == self.job.command) or len(self.watched) > MOST_WATCHED:
            raise Unsuitable
        folder = os.path.commonpath([os.path.realpath(self.job.folder), *map(os.path.dirname, files)])
        prices = [*before.get("prices", []), remedy.price]
        diff = unified_diff(files, folder)
        return {
            "command": self.command,
            "files": {path: data.decode(BYTES) for path, data in files.items()},
            "edit": diff.decode(plain_encoding(diff)) or None,
            "edit_encoding": plain_encoding(diff),
            "edit_folder": folder,
            "watched": [{**each, "line": self.line_afterwards(each["path"], each["line"])} for each in self.watched],
            "kind": remedy.kind if remedy.rank >= before.get("rank", 0) else before["kind"],  # the costliest
            "kinds": [*self.job.applied, remedy.kind],
            "text": f"{before.get('text', '')} {remedy.text}".strip(),
            "prices": prices,
            "price": " ".join(filter(None, dict.fromkeys(prices))),
            "is_lossy": before.get("is_lossy", False) or remedy.is_lossy,
            "rank": before.get("rank", -1) + remedy.rank + 1,
            "stretch": before.get("stretch", 1) * remedy.stretch,
        }
