"""Changes what the job assigns to a library's attribute."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, SetAttribute


def ways(project: Project, action: SetAttribute) -> Iterator[Writing]:
    scopes = project.scopes
    named = scopes.attributes[action.name.rpartition(".")[2]]
    targets = [each for each in named if isinstance(each.ctx, ast.Store) and scopes.dotted_name(each) == action.name]
    statements = (scopes.parents[each] for each in targets)
    assignments = [each for each in statements if isinstance(each, ast.Assign) and len(each.targets) == 1]

    def write(edit: Edit) -> Did:
        for each in assignments:
            source = scopes.source_of(each)
            edit.replace(source, each.value, edit.code(source, each, action.value))
        places = [scopes.source_of(each).frame(each) for each in assignments]
        return Did("set_attribute", "attribute", places, [action.name], source.code(each.value), action.value)

    if assignments:
        yield write
