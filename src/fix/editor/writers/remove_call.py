"""Takes out the statements that only make a given call."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, RemoveCall
from source import last_name


def ways(project: Project, action: RemoveCall) -> Iterator[Writing]:
    scopes = project.scopes
    calls = [call for call in project.calls(action.calls) if isinstance(scopes.parents[call], ast.Expr)]

    def write(edit: Edit) -> Did:
        for call in calls:
            source = scopes.source_of(call)
            edit.remove(source, source.statement_of(call))
        places = [scopes.source_of(call).frame(call) for call in calls]
        return Did("remove_call", "statement", places, list(dict.fromkeys(map(last_name, calls))), source.code(call))

    if calls:
        yield write
