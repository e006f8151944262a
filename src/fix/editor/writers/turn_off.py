"""Passes False where a call is given a switch."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing
from project import Project
from protocol import Did, Stack
from scopes import COMPREHENSIONS
from source import keyword, literal
from watching import watch_graph_readers


class TurnOff(NamedTuple):
    """Ways: `keyword`, one for each call. Those nearest to the stack's lines come first."""

    name: str
    calls: Sequence[str]  # callees
    stack: Stack = ()
    value: str = ""  # another switch that this one implies, which a call in a loop is then given by itself
    drops_graph: bool = False  # so the lines that may start a backward pass from its result are watched


def write(action: TurnOff, call: ast.Call, edit: Edit) -> Did:
    source = edit.project.scopes.source_of(call)
    edit.set_keyword(source, call, action.name, "False")
    repeats = source.loops_around(call) or any(isinstance(each, COMPREHENSIONS) for each in source.around(call))
    if action.value and repeats and not keyword(call, action.value):
        edit.set_keyword(source, call, action.value, "True")
    edit.watch(source, source.statement_of(call))
    if action.drops_graph:
        watch_graph_readers(edit, source.statement_of(call))
    return Did("turn_off", "keyword", [source.frame(call)], [action.name], new="False")


def ways(project: Project, action: TurnOff) -> Iterator[Writing]:
    places, source_of = project.places(action.stack), project.scopes.source_of

    def distance(call: ast.Call) -> float:
        near = [abs(call.lineno - each.frame.line) for each in places if each.source is source_of(call)]
        return min(near, default=float("inf"))

    switches = {call: keyword(call, action.name) for call in project.calls(action.calls)}
    calls = [call for call, given in switches.items() if given and literal(given.value) is not False]
    if not calls:
        raise Unsuitable("not_found")
    yield from (partial(write, action, call) for call in sorted(calls, key=distance))
