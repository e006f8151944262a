"""Finds where the user's code has a model at hand before it runs, whoever built it."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from models import Made, containers, entry_place, makings, path_names, running_calls
from project import Place, Project
from protocol import Recompute
from source import Source, last_name, nodes
from training import statement_in


class Model(NamedTuple):
    source: Source
    statement: ast.stmt
    name: str  # the code for it there
    path: str  # from it to the blocks, such as .layers[*]
    is_unsure: bool = False  # of that path
    runs_often: bool = False  # it is there before the statement, which calls it. Otherwise it is there afterwards


def latest(project: Project, action: Recompute, made: Made) -> ast.stmt:
    """Of the statements before its use, since the path is that of the model as it runs."""
    block = made.source.block_of(made.statement)
    users = (statement_in(project.scopes, block, each.statement) for each in project.places(action.stack))
    at = min((block.index(each) - 1 for each in users if each), default=0)
    return block[max(at, block.index(made.statement))]


def end_of_constructor(place: Place, callee: ast.expr) -> ast.stmt | None:
    """For an attribute of self, which a base class may have made by then."""
    owner = next((each for each in place.source.around(callee) if isinstance(each, ast.ClassDef)), None)
    is_own = owner and re.fullmatch(r"self(\.\w+)+", place.source.code(callee))
    functions = [each for each in owner.body if isinstance(each, ast.FunctionDef)] if owner and is_own else []
    return next((each.body[-1] for each in functions if each.name == "__init__" and not nodes(each, ast.Return)), None)


def find_models(project: Project, action: Recompute) -> list[Model]:
    """A place that runs once, and then the line that calls the model."""
    place, root = entry_place(project, action.stack), action.owner
    callees = [call.func for call in running_calls(project.scopes, place, action.module)[: place.calls_module()]]
    callees = [each for each in callees if not containers(project.scopes, each)]  # that is only one block
    path, is_unsure = action.module[len(root) :], False
    for callee in callees:
        inner = re.search(rf"\.{last_name(callee)}\b", path) if isinstance(callee, ast.Attribute) else None
        path, is_unsure = path[inner.end() :] if inner else path, bool(inner)

    # The root's path begins with a variable that leads to it, or is its class.
    first = path_names(action.module)[:1]
    to_root = root[len(first[0]) :] if first else ""
    once = [
        Model(made.source, latest(project, action, made), made.name + to_root, action.module[len(root) :])
        for made in makings(project, action.stack, first, ())[: "[*]" not in to_root]
    ]
    names = [last_name(each) for each in callees]
    for made in makings(project, action.stack, names, action.makers)[:1]:
        once.append(Model(made.source, latest(project, action, made), made.name, path, is_unsure))
    often = []
    for callee in (each for each in callees if not nodes(each, ast.Call)):
        name, end = place.source.code(callee), end_of_constructor(place, callee)
        once += [Model(place.source, end, name, path, is_unsure)] if end else []
        often.append(Model(place.source, place.statement, name, path, is_unsure, runs_often=True))
    return (once[1:] or once if to_root or not root else once)[:1] + often
