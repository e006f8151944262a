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
    targets = [each for each in targets if isinstance(scopes.parents[each], ast.Assign)]

    def write(edit: Edit) -> Did:
        for target in targets:
            source, assignment = scopes.source_of(target), scopes.parents[target]
            assert isinstance(assignment, ast.Assign)
            value = edit.code(source, target, action.value)
            old = source.code(assignment.value)
            if len(assignment.targets) == 1:
                edit.replace(source, assignment.value, value)
            else:  # the others keep their value
                edit.insert(source, assignment, f"{source.code(target)} = {value}", after=True)
        places = [scopes.source_of(each).frame(each) for each in targets]
        return Did("set_attribute", "attribute", places, [source.code(target)], old, value)

    if targets:
        yield write
