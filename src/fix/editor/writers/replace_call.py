"""Calls something else with the same arguments."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing
from project import Project
from protocol import Did
from source import last_name


class ReplaceCall(NamedTuple):
    """Ways: `call`."""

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


def ways(project: Project, action: ReplaceCall) -> Iterator[Writing]:
    calls, source_of = project.calls(action.calls), project.scopes.source_of
    if not calls:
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

    yield write
