"""The options that the job parsed in its trial. Where none was seen, the flags that its code declares."""

from __future__ import annotations

import json
from typing import Any

from edit import Edit
from project import Project
from protocol import Frame, Option, Parser
from source import argument, keyword, literal

from configuration.shell import Command
from configuration.store import Path, Store, flattened, plain

DECLARING = "add_argument", "click.option"


class Options(Store):
    def __init__(self, command: Command, parser: Parser) -> None:
        self.command, self.parser = command, parser
        self.options = {tuple(each.name.split(".")): each for each in parser.options}
        self.values = {path: each.value for path, each in self.options.items()}

    def put(self, path: Path, edit: Edit, value: Any) -> Frame | None:
        parser, place = self.parser, None
        for inner, leaf in (flattened(value, path) if parser.adds else {path: value}).items():
            option = self.options.get(inner) or Option("", [parser.adds + ".".join(inner)])
            word = None if option.is_switch else json.dumps(leaf) if isinstance(leaf, dict) else leaf
            place = self.command.give(option.flags, edit, word, parser.joins, parser.rest)
        return place


def declared(project: Project) -> Parser:
    options = []
    for call in project.calls(DECLARING) if project.runs_script() else ():
        words = (each for each in map(literal, call.args) if isinstance(each, str) and each.startswith("-"))
        flags = sorted(words, key=len, reverse=True)
        if flags:
            name = plain(str(literal(argument(call, len(call.args), "dest")) or flags[0]))
            is_switch = bool(keyword(call, "action") or keyword(call, "is_flag"))
            default = literal(argument(call, len(call.args), "default"))
            options.append(Option(name, flags, bool(default) if is_switch else default, is_switch=is_switch))
    return Parser(options)


def parsers_of(project: Project, command: Command) -> list[Options]:
    """The last comes first: an early one may only have looked for the name of a file."""
    seen = project.request.parsers
    unique = [each for at, each in enumerate(seen) if each not in seen[at + 1 :]]
    return [Options(command, each) for each in (unique[::-1] if project.request.packages_in else [declared(project)])]
