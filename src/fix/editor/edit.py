"""A change to a job's files and command, in the making."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import sys
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from diff import unified_diff
from naming import Naming
from project import Project
from protocol import Did, Refusal, Watched, Way
from source import BYTES, Source, arguments, keyword, nodes, plain_encoding

MOST_WATCHED = 64  # as in src/sim/probe/probe.h
LONGEST_LINE = 100
TIGHT = ast.Name, ast.Attribute, ast.Call, ast.Subscript  # a method call can follow these as they are
AFTER_LAST_LINE, BEFORE_LINE, INDENTATION, IN_LINE = range(4)  # the order of what is put at one position


class Unsuitable(Exception):
    """The code is written in a way that the edit cannot keep. protocol.Refusal lists the keys."""

    def __init__(self, key: str, source: Source | None = None, node: ast.expr | ast.stmt | None = None) -> None:
        self.refusal = Refusal(key, source.frame(node) if source and node else None)


@contextlib.contextmanager
def noting(refusals: list[Refusal]) -> Iterator[None]:
    try:
        yield
    except Unsuitable as unsuitable:
        refusals.append(unsuitable.refusal)
    except Exception as error:  # code can be written in endless ways, and another way may still suit it
        print(f"vramtrace: an edit failed on this job's code: {error!r}", file=sys.stderr)
        refusals.append(Refusal("failed"))


class Splice(NamedTuple):
    start: int
    end: int
    order: int
    text: str


def dotted(source: Source, value: ast.expr) -> str:
    return source.code(value) if isinstance(value, TIGHT) else f"({source.code(value)})"


def spliced(data: bytes, splices: Iterable[Splice]) -> str:
    parts, done = [], 0
    for splice in sorted(splices, key=lambda each: each[:3]):
        if splice.start < done:
            raise Unsuitable("layout")
        parts += [data[done : splice.start], splice.text.encode()]
        done = splice.end
    return (b"".join(parts) + data[done:]).decode()


def rewritten(source: Source, node: ast.expr | ast.stmt, replacements: dict[ast.expr, str]) -> str:
    """Its code, with other code for those of the expressions that are in it."""
    start, end = source.span(node)
    inside = (each for each in nodes(node, ast.expr) if each in replacements)
    spans = ((source.span(each), replacements[each]) for each in inside)
    return spliced(source.data[start:end], (Splice(a - start, b - start, IN_LINE, text) for (a, b), text in spans))


def bracketed(source: Source, replaced: ast.expr, opening: str, parts: Sequence[str], closing: str) -> str:
    """On lines of their own, if the line of the expression that they replace would grow too long."""
    line, whole = source.line(replaced.lineno), opening + " ".join(parts).rstrip(",") + closing
    if len(line) - len(source.code(replaced).splitlines()[0]) + len(whole) <= LONGEST_LINE:
        return whole
    start = source.newline + line[: len(line) - len(line.lstrip())]
    return opening + "".join(start + source.indent_unit() + part for part in parts) + start + closing


def paragraph(source: Source, statement: ast.stmt) -> tuple[int, int]:
    """Its lines, with the comments and blank lines since the statement before it."""
    block = source.block_of(statement)
    at, (start, end) = block.index(statement), source.lines_of(statement)
    if source.indentation(statement).strip() or any(each.lineno == statement.end_lineno for each in block[at + 1 :]):
        raise Unsuitable("layout", source, statement)
    return source.lines_of(block[at - 1])[1] if at else start, end


class Edit:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.command = list(project.command)
        self.splices: dict[Source, list[Splice]] = {}
        self.watched = list(project.request.watched)
        self.namings: dict[Source, Naming] = {}

    def naming(self, source: Source) -> Naming:
        return self.namings.get(source) or self.namings.setdefault(source, Naming(source, self.project.scopes))

    def new_name(self, source: Source, wanted: str) -> str:
        """One that the file does not use, nor this edit."""
        return self.naming(source).new_name(wanted)

    def code(self, source: Source, at: ast.AST, code: str) -> str:
        """Code whose libraries are named in full, as it must be written at that node. Imports are added for it."""
        return self.naming(source).spell(at, code)

    def imported(self, source: Source, at: ast.AST, module: str, name: str) -> str:
        """Likewise, for a name that people import from its module."""
        return self.naming(source).spell_member(at, module, name)

    def define(self, source: Source, at: ast.AST, wanted: str, code: str) -> str:
        """Gives the file a function that the node can call, and answers with its name, for which the code has NAME."""
        return self.naming(source).define(at, wanted, code)

    def watch(self, source: Source, node: ast.expr | ast.stmt, after: int = -1) -> int:
        """The edit could break this line, so it is offered only if its trial reaches it. Gives its index."""
        for at, each in enumerate(self.watched):
            if (each.path, each.line, each.after) == (source.path, node.lineno, after):
                return at
        self.watched.append(Watched(source.path, node.lineno, f"{os.path.basename(source.path)}:{node.lineno}", after))
        return len(self.watched) - 1

    def splice(self, source: Source, start: int, end: int, text: str, order: int = IN_LINE) -> None:
        """Text that is put at one position stays in the order given. A replacement or a whole line is written once."""
        splices, new = self.splices.setdefault(source, []), Splice(start, end, order, text)
        if new not in splices or (start == end and order >= INDENTATION):
            splices.append(new)

    def text(self, source: Source) -> str:
        """With what this edit has changed so far."""
        return spliced(source.data, self.splices.get(source, ()))

    def rewrite(self, source: Source, text: str) -> None:
        self.splices[source] = [Splice(0, len(source.data), IN_LINE, text)]

    def replace(self, source: Source, node: ast.expr | ast.stmt, code: str) -> None:
        self.splice(source, *source.span(node), code)

    def append(self, source: Source, value: ast.expr, suffix: str) -> None:
        self.replace(source, value, dotted(source, value) + suffix)

    def insert(self, source: Source, statement: ast.stmt, *lines: str, after: bool = False) -> None:
        """At the statement's own indentation."""
        indentation, block = source.indentation(statement), source.block_of(statement)
        shares_line = any(each.lineno == statement.end_lineno for each in block[block.index(statement) + 1 :])
        if indentation.strip() or source.code(statement).startswith("elif ") or (after and shares_line):
            raise Unsuitable("layout", source, statement)
        at = source.lines_of(statement)[after]
        start = "" if not after or source.data[:at].endswith(b"\n") else source.newline
        text = "".join((indentation + line if line else "") + source.newline for line in lines)
        self.splice(source, at, at, start + text, AFTER_LAST_LINE if after else BEFORE_LINE)

    def indent(self, source: Source, first: ast.stmt, last: ast.stmt, *header: str) -> None:
        """Puts statements of one block under a header, such as a with."""
        self.insert(source, first, *header)
        self.shift(source, source.lines_of(first)[0], paragraph(source, last)[1])

    def deepen(self, source: Source, statement: ast.stmt, with_comments: bool) -> None:
        """Indents it, for a header that is inserted apart."""
        start, end = paragraph(source, statement)
        self.shift(source, start if with_comments else source.lines_of(statement)[0], end)

    def move(self, source: Source, statement: ast.stmt, neighbour: ast.stmt, after: bool = False) -> None:
        """Within its block, with the comments above it."""
        start, end = paragraph(source, statement)
        at, text = source.lines_of(neighbour)[after], source.data[start:end].decode()
        self.splice(source, start, end, "")
        self.splice(
            source,
            at,
            at,
            text if text.endswith("\n") else text + source.newline,
            AFTER_LAST_LINE if after else BEFORE_LINE,
        )

    def shift(self, source: Source, start: int, end: int) -> None:
        for line, at in enumerate(source.line_starts):
            if line and start <= at < end and source.line(line) and line not in source.lines_in_strings:
                self.splice(source, at, at, source.indent_unit(), INDENTATION)

    def remove(self, source: Source, statement: ast.stmt) -> None:
        block = source.block_of(statement)
        beside = [each for each in block if each is not statement]
        is_alone = not source.indentation(statement).strip() and all(e.lineno != statement.end_lineno for e in beside)
        removed = [each[:2] for each in self.splices.get(source, ()) if not each.text]
        if is_alone and any(source.lines_of(each) not in removed for each in beside):
            self.splice(source, *source.lines_of(statement), "")
        else:
            self.replace(source, statement, "pass")

    def set_keyword(self, source: Source, call: ast.Call, name: str, value: str) -> None:
        given = keyword(call, name)
        if given:
            self.replace(source, given.value, value)
            return
        end = source.span(call)[1] - 1
        last = max(arguments(call), key=source.span, default=None)
        last_end = source.span(last)[1] if last else end
        rest = source.data[last_end:end].decode()
        if last and last_end > end:  # a generator, which has borrowed the call's brackets
            self.replace(source, last, f"({source.code(last)}, {name}={value})")
        elif last and re.fullmatch(r"\)*,[ \t]*(#.*)?\r?\n\s*", rest):  # one argument to a line
            line, at = source.line(last.lineno), source.line_starts[call.end_lineno or 0]
            self.splice(source, at, at, f"{line[: len(line) - len(line.lstrip())]}{name}={value},{source.newline}")
        elif last:
            brackets = re.match(r"(?:(?:\s|#.*\n)*\))*", rest)
            at = last_end + len(brackets[0].encode() if brackets else b"")
            self.splice(source, at, at, f", {name}={value}")
        else:
            is_first = not any(each[:2] == (end, end) for each in self.splices.get(source, ()))
            self.splice(source, end, end, f"{'' if is_first else ', '}{name}={value}")

    def line_afterwards(self, watched: Watched) -> int:
        """Of a line in replaced text, the first of the new text."""
        line = watched.line
        for source, splices in self.splices.items():
            at = source.line_starts[watched.line] if source.path == watched.path else -1
            for start, end, _, text in splices:
                if end <= at:
                    line += text.count("\n") - source.data.count(b"\n", start, end)
                elif start < at:
                    line -= source.data.count(b"\n", start, at)
        return line

    def files(self) -> dict[str, bytes]:
        files = dict(self.project.edited)
        for source, splices in self.splices.items():
            try:
                files[source.path] = Source(source.path, spliced(source.data, splices).encode(source.encoding)).saved
            except (SyntaxError, UnicodeEncodeError) as error:
                raise Unsuitable("layout") from error
        return files

    def finish(self, did: list[Did]) -> Way:
        """All that is needed to try it and to hand it over, with the changes before it."""
        for source, naming in self.namings.items():
            for at, text in naming.additions():
                self.splice(source, at, at, text.replace("\n", source.newline), AFTER_LAST_LINE)
        files = self.files()
        if self.command == self.project.command and all(files[each.path] == each.saved for each in self.splices):
            raise Unsuitable("already_so")
        if len(self.watched) > MOST_WATCHED:
            raise Unsuitable("too_many_lines")
        folder = os.path.commonpath([os.path.realpath(self.project.folder), *map(os.path.dirname, files)])
        diff = unified_diff(files, folder)
        return Way(
            command=self.command,
            files={path: data.decode(BYTES) for path, data in files.items()},
            edit=diff.decode(plain_encoding(diff)) or None,
            edit_encoding=plain_encoding(diff),
            edit_folder=folder,
            watched=[each._replace(line=self.line_afterwards(each)) for each in self.watched],
            did=did,
        )


Writing = Callable[[Edit], Did]
