"""Gives a column and a row the same shape, where they made a square by mistake."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator

from edit import Edit, Unsuitable, Writing
from models import last_place
from project import Place, Project
from protocol import AlignOperands, Did
from source import last_name, own_nodes
from tables import added_axis, product_operands


def write(place: Place, operand: ast.expr, edit: Edit) -> Did:
    edit.append(place.source, operand, ".squeeze(-1)")
    return Did("align_operands", "squeeze", [place.frame], [place.source.code(operand)])


def operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    return [node.left, node.comparators[0]] if isinstance(node, ast.Compare) else []


def ways(project: Project, action: AlignOperands) -> Iterator[Writing]:
    place = last_place(project, action.stack)
    parts = own_nodes(place.statement, ast.expr)
    if any(added_axis(each) or product_operands(project.scopes, each) for each in parts):  # the square is meant
        raise Unsuitable("not_found", place.source, place.statement)
    pairs = [operands(each) for each in sorted(parts, key=lambda each: place.source.span(each)[1])]
    calls = [call.args[:2] for call in place.calls()]
    for pair in [*calls, *pairs] if place.inner else [*pairs, *calls]:
        if len(pair) == 2 and all(last_name(each) or isinstance(each, ast.Subscript) for each in pair):
            yield from (partial(write, place, operand) for operand in pair)
            return
