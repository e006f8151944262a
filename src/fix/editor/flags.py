"""The flags that a job's own code declares, and the flags in its command."""

from __future__ import annotations

import ast
from typing import NamedTuple, Sequence

from project import Project
from source import Source, argument, keyword, literal


class Flag(NamedTuple):
    source: Source
    spellings: list[str]  # the longest first
    key: str  # under which the code reads it
    default: ast.expr | None
    takes_value: bool


def plain(name: str) -> str:
    return name.strip("-+").rpartition(".")[2].replace("-", "_").lower()


def declared_flags(project: Project) -> list[Flag]:
    found = []
    for call in project.calls(["add_argument", "click.option"]):
        words = (each for each in map(literal, call.args) if isinstance(each, str) and each.startswith("-"))
        spellings = sorted(words, key=len, reverse=True)
        if spellings:
            key = plain(str(literal(argument(call, len(call.args), "dest")) or spellings[0]))
            default = argument(call, len(call.args), "default")
            is_switch = keyword(call, "action") or keyword(call, "is_flag")
            found.append(Flag(project.scopes.source_of(call), spellings, key, default, not is_switch))
    return found


def set_flag(command: list[str], spellings: Sequence[str], value: str | None) -> None:
    at, prefix = find_flag(command, spellings)
    if value is None:
        command += [] if set(spellings) & set(command) else spellings[:1]
    elif at:
        command[at] = prefix + value
    else:
        command += [spellings[0], value]


def find_flag(command: list[str], spellings: Sequence[str]) -> tuple[int, str]:
    """The word with its last value, or 0, and what comes before the value in that word."""
    known = {each.replace("_", "-") for each in spellings}
    for at, word in reversed([*enumerate(command)][1:]):
        name, equals, _ = word.partition("=")
        if equals and name.replace("_", "-") in known:
            return at, name + equals
        if command[at - 1].replace("_", "-") in known:
            return at, ""
    return 0, ""
