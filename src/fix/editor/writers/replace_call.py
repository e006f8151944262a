"""Calls something else with the same arguments."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator, NamedTuple, Sequence

from configuration.documents import Document
from configuration.files import Files
from configuration.shell import Command
from configuration.store import CALLEE_KEYS, Path
from edit import Edit, Unsuitable, Writing
from project import Project
from protocol import Did
from source import last_name


class ReplaceCall(NamedTuple):
    """Ways: `key`, where a settings file names the callee, and `call`."""

    calls: Sequence[str]  # callees
    value: str  # code for the new one, with NAME for the old one's. It takes two arguments by position as they do
    drops: Sequence[str] = ()  # keywords that it does not take


def drop_keywords(edit: Edit, call: ast.Call, names: Sequence[str]) -> None:
    """Each goes with the comma before it."""
    source = edit.project.scopes.source_of(call)
    ends = [source.span(each)[1] for each in (call.func, *call.args, *(each.value for each in call.keywords))]
    for each in (each for each in call.keywords if each.arg in names):
        start, end = source.span(each.value)
        comma = source.data.find(b",", max(at for at in ends if at <= start), start)
        if comma < 0:
            raise Unsuitable("layout", source, call)
        edit.splice(source, comma, end, "")


def in_settings(action: ReplaceCall, file: Document, path: Path, edit: Edit) -> Did:
    """Its keywords stand beside it, or in a table there, as in init_args."""
    old, table = file.values[path], path[:-1]
    place = file.put_leaf(path, edit, action.value.replace("NAME", old.rpartition(".")[2]))
    for key in file.values if path[-1] in CALLEE_KEYS else ():
        if key[: len(table)] == table and key[-1] in action.drops:
            file.remove(key, edit)
    return Did("replace_call", "key", [place], [old.rpartition(".")[2]], new=action.value)


def ways(project: Project, action: ReplaceCall) -> Iterator[Writing]:
    files = (each for each in Files(project, Command(project)).users if isinstance(each, Document))
    keys = [(file, path) for file in files for path, value in file.values.items() if value in action.calls]
    yield from (partial(in_settings, action, *each) for each in keys)
    calls, source_of = project.calls(action.calls), project.scopes.source_of
    if not calls and not keys:
        raise Unsuitable("not_found")

    def write(edit: Edit) -> Did:
        for call in calls:
            if len(call.args) > 2:
                raise Unsuitable("layout", source_of(call), call)
            callee = action.value.replace("NAME", project.scopes.dotted_name(call.func).rpartition(".")[2])
            edit.replace(source_of(call), call.func, edit.code(source_of(call), call, callee))
            drop_keywords(edit, call, action.drops)
        places = [source_of(call).frame(call) for call in calls]
        return Did("replace_call", "call", places, [*dict.fromkeys(map(last_name, calls))], new=action.value)

    if calls:
        yield write
