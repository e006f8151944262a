"""Cuts a batch's tensors short, as the loop gets them from its loader."""

from __future__ import annotations

import ast
import json
from typing import Iterator

from edit import Edit, Unsuitable, Writing
from models import last_place
from project import Project
from protocol import CutBatch, Did
from source import Source, last_name, nodes


def batch_of(source: Source, statement: ast.stmt) -> ast.expr:
    """The target that gets what the loader gives."""
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        if last_name(statement.value.func) == "next":
            return statement.targets[0]
    elif isinstance(statement, ast.For):
        wrappers = {last_name(call.func) for call in nodes(statement.iter, ast.Call)}
        if "enumerate" in wrappers and isinstance(statement.target, ast.Tuple) and "zip" not in wrappers:
            return statement.target.elts[-1]
        if not wrappers & {"enumerate", "zip"}:
            return statement.target
    raise Unsuitable("not_found", source, statement)


def cutting(source: Source, target: ast.expr, field: str, length: int) -> str:
    dimension, *keys = field.split(".")
    while keys and isinstance(target, (ast.Tuple, ast.List)) and keys[0].isdigit() and int(keys[0]) < len(target.elts):
        target = target.elts[int(keys.pop(0))]
    if not isinstance(target, ast.Name) or "*" in keys:
        raise Unsuitable("layout", source, target)
    tensor = target.id + "".join(f"[{key}]" if key.isdigit() else f"[{json.dumps(key)}]" for key in keys)
    return f"{tensor} = {tensor}[{':, ' * int(dimension)}:{length}]"


def ways(project: Project, action: CutBatch) -> Iterator[Writing]:
    source, statement, frame, _ = last_place(project, action.stack)
    target = batch_of(source, statement)
    lines = [cutting(source, target, field, action.value) for field in action.fields]

    def write(edit: Edit) -> Did:
        if isinstance(statement, ast.For):
            edit.insert(source, statement.body[0], *lines)
        else:
            edit.insert(source, statement, *lines, after=True)
        return Did("cut_batch", "sliced", [frame])

    yield write
