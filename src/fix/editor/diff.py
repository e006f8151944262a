"""The diff of a job's changes. People paste it anywhere, so it shows no unchanged line that might hold a secret."""

from __future__ import annotations

import contextlib
import difflib
import io
import itertools
import os
import re
import tokenize
from pathlib import Path
from typing import Iterator, NamedTuple

CONTEXT = 2
PLAIN_LITERAL = re.compile(r"""(?:\d{1,5}(?:\.\d{0,4})?(?:e-?\d+)?|(["'])(?:|cpu|cuda(?::\d)?|__main__)\1)""")
CODE = tokenize.NAME, tokenize.OP, tokenize.NEWLINE, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER


class Span(NamedTuple):
    """Of lines, counted from zero, in the old text and in the new."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def lines_in(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def harmless_lines(path: str, data: bytes) -> set[int]:
    """Blank ones, and Python that is only names, operators and short numbers: no comment, and no string of its own."""
    lines = lines_in(data)
    if path.endswith(".py") and not re.search(rb"\r[^\n]", data):
        with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError):
            found = {at for at, line in enumerate(lines) if line.isascii()}
            for token in tokenize.tokenize(io.BytesIO(data).readline):
                if token.type not in CODE and not PLAIN_LITERAL.fullmatch(token.string):
                    found -= set(range(token.start[0] - 1, token.end[0]))
            return found
    return {at for at, line in enumerate(lines) if not line.strip()}


def hunks(old: list[bytes], new: list[bytes], harmless: set[int]) -> list[list[Span]]:
    found: list[list[Span]] = []
    for kind, *ends in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        change = Span(*ends)
        gap = range(found[-1][-1].old_end, change.old_start) if found else None
        if gap is None or len(gap) > 2 * CONTEXT or not harmless.issuperset(gap):
            found.append([])
        found[-1].append(change)
    return found


def hunk_lines(old: list[bytes], new: list[bytes], changes: list[Span], harmless: set[int]) -> Iterator[bytes]:
    """patch and git take a hunk with less context after it than before, or none, to be at the end of the file."""
    first, last = changes[0], changes[-1]
    before = sum(itertools.takewhile(bool, (first.old_start - 1 - at in harmless for at in range(CONTEXT))))
    after = sum(itertools.takewhile(bool, (last.old_end + at in harmless for at in range(CONTEXT))))
    before = before if last.old_end + after == len(old) else min(before, after)
    ranges = (first.old_start - before, last.old_end + after), (first.new_start - before, last.new_end + after)
    yield b"@@ -%b +%b @@\n" % tuple(b"%d,%d" % (start + (end > start), end - start) for start, end in ranges)
    done = ranges[0][0]
    for change in changes:
        yield from (b" " + line for line in old[done : change.old_start])
        yield from (b"-" + line for line in old[change.old_start : change.old_end])
        yield from (b"+" + line for line in new[change.new_start : change.new_end])
        done = change.old_end
    yield from (b" " + line for line in old[done : ranges[0][1]])


def unified_diff(files: dict[str, bytes], folder: str) -> bytes:
    lines = []
    for path, changed in sorted(files.items()):
        name = os.fsencode(os.path.relpath(path, folder))
        name += b"\t" * (b" " in name)  # patch ends a name at a space, unless a tab follows
        data = Path(path).read_bytes()
        old, new, harmless = lines_in(data), lines_in(changed), harmless_lines(path, data)
        lines += [b"--- a/%b\n" % name, b"+++ b/%b\n" % name] if old != new else []
        for changes in hunks(old, new, harmless):
            lines += hunk_lines(old, new, changes, harmless)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
