"""Adds a call before a line."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Writing
from models import last_place
from project import Project
from protocol import Did, InsertCall


def ways(project: Project, action: InsertCall) -> Iterator[Writing]:
    source, statement, frame, _ = last_place(project, action.stack)
    while source.indentation(statement).strip() or source.code(statement).startswith("elif "):
        block = source.block_of(statement)
        earlier = [each for each in block[: block.index(statement)] if each.end_lineno == statement.lineno]
        statement = (
            earlier[0] if earlier else next(each for each in source.around(statement) if isinstance(each, ast.stmt))
        )

    def write(edit: Edit) -> Did:
        call = edit.code(source, statement, action.call)
        edit.insert(source, statement, call)
        return Did("insert_call", "before", [frame], new=call)

    yield write
