"""Keeps a line from giving all of a model's weights a wider dtype."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator, NamedTuple

from edit import Edit, Unsuitable, Writing, dotted
from models import last_place
from project import Place, Project
from protocol import Did, Stack
from source import last_name, method_name


class SkipConversion(NamedTuple):
    """Ways: `trained`, which leaves a loop over the weights only those that require a gradient, or `dropped`."""

    stack: Stack


def only_trained(place: Place, weight: ast.expr, edit: Edit) -> Did:
    edit.indent(place.source, place.statement, place.statement, f"if {dotted(place.source, weight)}.requires_grad:")
    return Did("skip_conversion", "trained", [place.frame], [place.source.code(weight)])


def dropped(place: Place, call: ast.Call, model: ast.expr, edit: Edit) -> Did:
    source, statement = place.source, place.statement
    targets = [*map(source.code, statement.targets)] if isinstance(statement, ast.Assign) else []
    if source.parents[call] is statement and (isinstance(statement, ast.Expr) or targets == [source.code(model)]):
        edit.remove(source, statement)
    else:
        edit.replace(source, call, dotted(source, model))
    return Did("skip_conversion", "dropped", [place.frame], [f"{last_name(call)}()"])


def ways(project: Project, action: SkipConversion) -> Iterator[Writing]:
    place = last_place(project, action.stack)
    target = place.statement.targets[0] if isinstance(place.statement, ast.Assign) else None
    if isinstance(target, ast.Attribute) and target.attr == "data":
        yield partial(only_trained, place, target.value)
        return
    for call in place.calls():
        if not place.inner or last_name(call) != place.inner[0].function:
            continue
        if method_name(call) == "float" and isinstance(call.func, ast.Attribute):
            yield partial(dropped, place, call, call.func.value)
            return
        # A helper that does more than convert, such as one that also adds adapters, cannot just go.
        if call.args and last_name(call).startswith("prepare_model_for_"):
            yield partial(dropped, place, call, call.args[0])
            return
    raise Unsuitable("not_found", place.source, place.statement)
