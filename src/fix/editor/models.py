"""Finds the call in a line that runs a model, and the statement that made the model."""

from __future__ import annotations

import ast
import itertools
import re
from typing import NamedTuple, Sequence

from edit import Unsuitable
from liveness import is_written
from project import Place, Project
from protocol import Stack
from scopes import Scopes
from source import FUNCTIONS, Source, arguments, last_name, nodes


def path_names(module: str) -> list[str]:
    """model, layers and mlp, for model.layers[*].mlp."""
    return re.findall(r"\w+", re.sub(r"\[[^]]*]", "", module))


def last_place(project: Project, stack: Stack) -> Place:
    places = project.places(stack)
    if not places:
        raise Unsuitable("not_editable")
    return places[-1]


def entry_place(project: Project, stack: Stack) -> Place:
    """The last of the user's lines before the first module runs."""
    depth = next((at for at, frame in enumerate(stack) if frame.is_module_call), len(stack))
    outside = [place for place in project.places(stack) if len(place.inner) >= len(stack) - depth]
    if not outside:
        raise Unsuitable("not_editable")
    return outside[-1]


def is_object_call(scopes: Scopes, call: ast.Call) -> bool:
    """It calls what may be a module, and is not known to be a function, a class or a tensor's method."""
    if isinstance(call.func, ast.Attribute):
        stored = (each for each in scopes.attributes[call.func.attr] if is_written(each))
        return any(stored) and not scopes.imported(call.func)
    variable = scopes.resolve(call.func) if isinstance(call.func, ast.Name) else None
    if variable:
        return any(isinstance(each, (ast.Name, ast.arg)) for each in variable.bindings)
    return isinstance(call.func, ast.Subscript)


def containers(scopes: Scopes, callee: ast.expr) -> list[ast.expr]:
    """What it is one of: blocks, for blocks[i] and for the variable of a loop over blocks."""
    if isinstance(callee, ast.Subscript):
        return [callee.value]
    variable = scopes.variable(callee) if isinstance(callee, ast.Name) else None
    for outer in scopes.around(callee) if variable else ():
        for loop in getattr(outer, "generators", [outer] if isinstance(outer, ast.For) else []):
            if variable in map(scopes.variable, nodes(loop.target, ast.Name)):
                return nodes(loop.iter, ast.expr)
    value = scopes.only_value(variable)
    return [value.value] if isinstance(value, ast.Subscript) else []


def callee_names(scopes: Scopes, call: ast.Call) -> set[str]:
    return {last_name(each) for each in (call.func, *containers(scopes, call.func))} - {""}


def running_calls(scopes: Scopes, place: Place, module: str = "") -> list[ast.Call]:
    """Those of its line that may be the one on the stack, the likeliest first."""
    before_module = itertools.takewhile(lambda frame: not frame.is_module_call, place.inner)
    functions, names = {frame.function for frame in before_module}, set(path_names(module))
    calls = sorted(place.calls(), key=lambda call: place.source.span(call)[1])
    named = [call for call in calls if last_name(call) in functions]
    if named:
        return named
    objects = [call for call in calls if is_object_call(scopes, call) or callee_names(scopes, call) & names]
    members = [call for call in calls if isinstance(call.func, ast.Attribute) and not scopes.imported(call.func)]
    members = [call for call in members if arguments(call)]
    return sorted(objects, key=lambda call: not callee_names(scopes, call) & names) or members[::-1][:1]


class Made(NamedTuple):
    source: Source
    statement: ast.stmt  # after which the object is there
    name: str  # the code for it there


def assignments(project: Project, place: Place | None, name: str) -> list[ast.expr]:
    """The targets that give the variable or the attribute its value before the line runs."""
    scopes = project.scopes
    variable = scopes.lookup(name, place.statement) if place else None
    targets = variable.bindings if variable else [*scopes.attributes[name]] if not place else []
    found = [each for each in targets if isinstance(each, ast.expr) and is_written(each)]
    found = [
        each for each in found if isinstance(scopes.source_of(each).statement_of(each), (ast.Assign, ast.AnnAssign))
    ]
    if place and variable and variable.scope is place.source.scope_of(place.statement):
        return [each for each in found if each.lineno < place.statement.lineno]
    return found


def made_by(project: Project, targets: Sequence[ast.expr], user: ast.stmt | None) -> Made:
    """By the last of them, or by the `if` whose branches have several."""
    source = project.scopes.source_of(targets[-1])
    statement = source.statement_of(targets[-1])
    using = {*project.scopes.around(user)} if user else set()
    for outer in source.around(statement):
        if outer in using or isinstance(outer, (*FUNCTIONS, ast.Module)):
            break
        if isinstance(outer, (ast.If, ast.Try)) and len(targets) > 1:
            statement = outer
    return Made(source, statement, source.code(targets[-1]))


def makings(project: Project, stack: Stack, names: Sequence[str], makers: Sequence[str]) -> list[Made]:
    """Where the object of one of these names has its last value, and then where one of the makers made it."""

    def is_made(target: ast.AST) -> bool:
        statement = project.scopes.source_of(target).statement_of(target)
        return any(project.is_call(each, makers) for each in ast.walk(statement))

    for name, place in itertools.product(names, [*reversed(project.places(stack)), None]):
        targets = assignments(project, place, name)
        if targets:
            groups = filter(None, [targets, [*filter(is_made, targets)]])
            return [made_by(project, group, place.statement if place else None) for group in groups]
    statements = (project.scopes.source_of(call).statement_of(call) for call in project.calls(makers))
    return [made_by(project, each.targets[:1], None) for each in statements if isinstance(each, ast.Assign)][:3]


def made_models(project: Project, stack: Stack, module: str, makers: Sequence[str]) -> list[Made]:
    """Each variable that the makers give a model, before anything wraps it. One in the module's path comes first."""
    scopes = project.scopes
    groups: dict[tuple[ast.AST, str], list[ast.expr]] = {}
    for call in project.calls(makers):
        source = scopes.source_of(call)
        statement = source.statement_of(call)
        is_argument = any(
            isinstance(each, ast.Call) and each.func not in scopes.around(call) for each in scopes.around(call)
        )
        if isinstance(statement, ast.Assign) and not is_argument:
            target = statement.targets[0]
            groups.setdefault((source.scope_of(statement), source.code(target)), []).append(target)
    users = {each.source.scope_of(each.statement): each.statement for each in project.places(stack)}
    found = [made_by(project, targets, users.get(scope)) for (scope, _), targets in groups.items()]
    return sorted(found, key=lambda made: made.name.rpartition(".")[2] not in path_names(module))[:3]
