"""Puts a model in evaluation mode for a loop, and back in the mode that it had."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Unsuitable, Writing, dotted
from liveness import variables_set
from models import entry_place, running_calls
from project import Project
from protocol import Did, SwitchMode
from source import nodes
from training import may_train


def ways(project: Project, action: SwitchMode) -> Iterator[Writing]:
    place, scopes = entry_place(project, action.stack), project.scopes
    source, calls = place.source, running_calls(scopes, place, action.module)
    if not place.calls_module() or not calls:
        raise Unsuitable("not_found", source, place.statement)
    if may_train(project.values, place.statement):
        raise Unsuitable("trains", source, place.statement)
    statement, model = place.statement, dotted(source, calls[0].func)
    needed = set(map(scopes.variable, nodes(calls[0].func, ast.Name)))
    for loop in source.loops_around(statement)[:1]:
        if not may_train(project.values, loop) and not needed & variables_set(scopes, [loop]):
            statement = loop
    if nodes(statement, ast.Return):  # the mode would not be put back
        raise Unsuitable("layout", source, statement)

    def write(edit: Edit) -> Did:
        mode = edit.new_name(source, "was_training")
        edit.insert(source, statement, f"{mode} = {model}.training", f"{model}.eval()")
        edit.insert(source, statement, f"{model}.train({mode})", after=True)
        return Did("switch_mode", "statement" if statement is place.statement else "loop", [place.frame], [model])

    yield write
