"""Gives a model another dtype before it goes to the card."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Unsuitable, Writing
from models import last_place
from project import Project
from protocol import ConvertWeights, Did
from source import last_name, method_name


def ways(project: Project, action: ConvertWeights) -> Iterator[Writing]:
    place = last_place(project, action.stack)
    methods = [call.func for call in place.calls() if method_name(call) in ("cuda", "to")]
    moves = [each for each in methods if isinstance(each, ast.Attribute)]
    if not moves:
        raise Unsuitable("not_found", place.source, place.statement)

    def write(edit: Edit) -> Did:
        dtype = edit.code(place.source, place.statement, action.dtype)
        for move in moves:
            start = place.source.data.rindex(b".", 0, place.source.span(move)[1])
            edit.splice(place.source, start, start, f".to({dtype})")
        return Did(
            "convert_weights", "before_move", [place.frame], [last_name(each.value) for each in moves], new=dtype
        )

    yield write
