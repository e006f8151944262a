"""Edits YAML, TOML, JSON and INI by key path.

Parsers give values and no positions. So it tries the few small changes to the text that could do, and takes the first
after which the parser reads what was wanted and nothing else has changed. Comments and layout stay as they are.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any, Iterator, Sequence

from edit import Edit, Unsuitable
from protocol import Frame
from source import Source

from configuration.formats import FORMATS
from configuration.store import Path, Store, flattened, nested

VALUE = r"""(?:[&!]\S+\s+)*(?P<value>"[^"\n]*"|'[^'\n]*'|\[[^][]*]|{}|[^\s,\]}#]*)"""
LONGEST_VALUE = 8  # in lines
NEIGHBOURS = 4  # how many of a table's last keys a new one is tried after


def key_in(text: str, key: object) -> Iterator[re.Match[str]]:
    name = rf"""(?<![\w"'-])(["']?){re.escape(str(key))}\1"""
    return re.finditer(rf"{name}[ \t]*[:=][ \t]*{VALUE}", text)


def spellings(value: Any, old: str = "") -> list[str]:
    """The old one's style comes first."""
    word = json.dumps(value)
    if isinstance(value, bool):
        return [str(value), word] if old in ("True", "False") else [word]
    if isinstance(value, str):
        return [old[0] + value + old[0], word] if old[:1] in ("'", '"') else [value, word]
    return [word]


class Document(Store):
    def __init__(self, source: Source, packages_in: Sequence[str]) -> None:
        self.source, self.packages_in = source, packages_in
        self.format = FORMATS[os.path.splitext(source.path)[1].lower()]
        self.values = self.load(source.text)

    def load(self, text: str) -> dict[Path, Any]:
        tree = self.format.load(text.lstrip("\ufeff"), self.packages_in)
        return flattened(tree) if tree and isinstance(tree, dict) else {}

    def replacements(self, text: str, path: Path, value: Any) -> Iterator[tuple[int, int, str]]:
        for found in key_in(text, path[-1]):
            start, end = found.span("value")
            before, after = " " * (text[start - 1] == ":" and start == end), " " * (text[start : start + 1] == "#")
            yield from ((start, end, before + word + after) for word in spellings(value, found["value"]))
            items = re.compile(r"(?:\s*- +\d+)+").match(text, start)  # a list with an item to a line
            if items and isinstance(value, list):
                yield start, items.end(), re.sub(r"\d+", str(value[0]), items[0])

    def additions(self, text: str, keys: list[Any], below: Path, value: Any) -> Iterator[tuple[int, int, str]]:
        """After the line of one of the table's keys, or else before one. No other line is touched, or a diff would
        show it."""
        newline = self.source.newline
        entries = [entry for word in spellings(value) for entry in self.format.entries(below, word)]
        for is_after, neighbours in (True, keys[: -NEIGHBOURS - 1 : -1]), (False, [keys[-1], keys[0]]):
            for found in (each for key in neighbours for each in key_in(text, key)):
                start, end = found.start(), text.find("\n", found.end()) + 1
                before = text[text.rfind("\n", 0, start) + 1 : start].lstrip("\ufeff")
                margin = re.sub(r"\S", " ", before)
                for entry in (each.replace("\n", newline + margin) for each in entries):
                    if before.strip(" \t-"):
                        yield from [] if is_after else [(start, start, f"{entry}, ")]
                    elif end or not is_after:
                        at, head, tail = (end, margin, "") if is_after else (start, "", margin)
                        yield from ((at, at, head + entry + comma + newline + tail) for comma in ("", ","))

    def put(self, path: Path, edit: Edit, value: Any) -> Frame | None:
        return [self.put_leaf(inner, edit, leaf) for inner, leaf in flattened(value, path).items()][0]

    def put_leaf(self, path: Path, edit: Edit, value: Any) -> Frame:
        text = edit.text(self.source)
        old = self.load(text)
        wanted = {key: each for key, each in old.items() if key != path[: len(key)]}
        wanted[path] = value
        depth = max(at for at in range(len(path) + 1) if not at or any(key[:at] == path[:at] for key in old))
        given = path[:depth]
        changes = [*self.replacements(text, given, nested(path[depth:], value))] if given in old else []
        table = path[: min(depth - (given in old), len(path) - 1)]
        keys = list(dict.fromkeys(key[len(table)] for key in old if key[: len(table)] == table))
        changes += self.additions(text, keys, path[len(table) :], value) if keys else []
        for start, end, new in changes:
            changed = text[:start] + new + text[end:]
            if self.reads_as(changed, wanted, path, old.get(path)):
                edit.rewrite(self.source, changed)
                return Frame(self.source.path, text.count("\n", 0, start) + 1)
        raise Unsuitable("not_found")

    def remove(self, path: Path, edit: Edit) -> None:
        """A key with lines of its own, and those that its value takes."""
        text = edit.text(self.source)
        wanted = {key: each for key, each in self.load(text).items() if key[: len(path)] != path}
        for found in key_in(text, path[-1]):
            start = text.rfind("\n", 0, found.start()) + 1
            rest = text[start:].splitlines(keepends=True)
            for changed in (text[:start] + "".join(rest[count:]) for count in range(1, LONGEST_VALUE)):
                with contextlib.suppress(Exception):  # each parser has errors of its own
                    if repr(self.load(changed)) == repr(wanted):
                        return edit.rewrite(self.source, changed)
        raise Unsuitable("not_found")

    def reads_as(self, text: str, wanted: dict[Path, Any], path: Path, old: Any) -> bool:
        """Keys that come later may change alike, as a YAML anchor's aliases do."""
        try:
            values = self.load(text)
        except Exception:  # each parser has errors of its own
            return False
        if values.keys() != wanted.keys() or repr(values[path]) != repr(wanted[path]):
            return False
        order = list(values)
        others = (key for key in order if repr(values[key]) != repr(wanted[key]))
        return all(
            order.index(key) > order.index(path) and (wanted[key], values[key]) == (old, values[path]) for key in others
        )
