"""Adds a call before a line."""

from __future__ import annotations

from typing import Iterator

from edit import Edit, Writing
from models import last_place
from project import Project
from protocol import Did, InsertCall


def ways(project: Project, action: InsertCall) -> Iterator[Writing]:
    source, statement, frame, _ = last_place(project, action.stack)
    statement = source.line_starter(statement)

    def write(edit: Edit) -> Did:
        call = edit.code(source, statement, action.call)
        edit.insert(source, statement, call)
        return Did("insert_call", "before", [frame], new=call)

    yield write
