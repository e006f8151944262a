"""Gives calls a keyword, where that must be one object for them all or only the call on a stack may get it."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing
from liveness import reads_after, variables_set
from models import last_place
from project import Project
from protocol import Did, Stack
from source import argument, last_name

SHARED = """
@functools.lru_cache(None)
def NAME():
    return {}
"""


class SetArgument(NamedTuple):
    """Ways: `keyword`."""

    name: str  # of the second parameter
    value: str  # code
    calls: Sequence[str]  # callees
    stack: Stack = ()  # if given, only its call is changed, and the lines that read the result are watched
    unless: Sequence[str] = ()  # callees that cope with the new result, so that their lines need no watching
    is_shared: bool = False  # the value is made once


def watch_readers(edit: Edit, action: SetArgument, call: ast.Call) -> None:
    scopes = edit.project.scopes
    source = scopes.source_of(call)
    statement = source.statement_of(call)
    for variable in variables_set(scopes, [statement]):
        for read in reads_after(scopes, variable, statement):
            takers = {last_name(each) for each in scopes.around(read) if isinstance(each, ast.Call)}
            if not takers & {*action.unless}:
                edit.watch(scopes.source_of(read), scopes.source_of(read).statement_of(read))


def ways(project: Project, action: SetArgument) -> Iterator[Writing]:
    calls, source_of = project.calls(action.calls), project.scopes.source_of
    if action.stack:
        calls = [each for each in last_place(project, action.stack).calls() if each in calls]
    if not calls:
        raise Unsuitable("not_found")
    if action.is_shared and len({*map(source_of, calls)}) > 1:  # each file would make its own
        calls = [each for each in calls if source_of(each) is source_of(calls[0])]

    def write(edit: Edit) -> Did:
        for call in calls:
            source, given = source_of(call), argument(call, 1, action.name)
            if action.is_shared:
                value = edit.define(source, call, f"shared_{action.name}", SHARED.format(action.value)) + "()"
            else:
                value = edit.code(source, call, action.value)
            if given:
                edit.replace(source, given, value)
            else:
                edit.set_keyword(source, call, action.name, value)
            if action.stack:
                watch_readers(edit, action, call)
        places = [*dict.fromkeys(source_of(each).frame(each) for each in calls)]
        return Did("set_argument", "keyword", places, [action.name], new=value)

    yield write
