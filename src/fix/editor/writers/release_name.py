"""Sets variables to None once nothing can read them again."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing
from lookups import evaluations_of, lookups_after, reads_by_name, reads_looked_up
from project import Project
from protocol import Chain, Did, Frame, Stack
from scopes import Variable
from stores import root_variable


class ReleaseName(NamedTuple):
    """Of the chains' roots, as many as can go before the line on the stack runs. Ways: `none`."""

    chains: Sequence[Chain]
    stack: Stack


def release(edit: Edit, variable: Variable, stack: Stack) -> Frame:
    values, scopes = edit.project.values, edit.project.scopes
    places = [each for each in edit.project.places(stack) if scopes.function_around(each.statement) is variable.scope]
    if not places:
        raise Unsuitable("not_found")
    source, statement = places[0].source, places[0].statement
    hidden = *reads_looked_up(values, variable), *evaluations_of(values, variable)
    named = (node for node, _ in reads_by_name(values, variable) if getattr(node, "attr", "") == variable.name)
    reads = [*scopes.references(variable), *named, *hidden]
    reads += (each for each in scopes.all(ast.alias) if scopes.step_through_import(each) is variable)
    touching = {outer for each in (*reads, *variable.bindings) for outer in scopes.around(each)}
    # As early as can be: after the last statement that touches it, outside all that does not.
    for outer in scopes.around(statement):
        if outer is variable.scope or outer in touching:
            break
        statement = outer if isinstance(outer, ast.stmt) else statement
    block = source.block_of(statement)
    earlier = [each for each in block[: block.index(statement)] if each in touching]
    anchor = earlier[-1] if earlier else statement
    callees = ((each, getattr(scopes.parents[each], "func", each)) for each in scopes.references(variable))
    weak = [each for each, callee in callees if scopes.dotted_name(callee).startswith("weakref.")]
    for read in weak + lookups_after(values, variable, anchor, reads, is_included=not earlier):
        reader = scopes.source_of(read)
        raise Unsuitable("read_later", reader, reader.statement_of(read))
    edit.insert(source, anchor, f"{variable.name} = None", after=bool(earlier))  # del fails on a run that never set it
    return source.frame(anchor)


def ways(project: Project, action: ReleaseName) -> Iterator[Writing]:
    variables = list(dict.fromkeys(filter(None, (root_variable(project, each) for each in action.chains))))

    def write(edit: Edit) -> Did:
        released, refusals = {}, []
        for variable in variables:
            try:
                released[variable.name] = release(edit, variable, action.stack)
            except Unsuitable as refusal:
                refusals.append(refusal)
        if not released:
            raise refusals[0] if refusals else Unsuitable("not_found")
        return Did("release_name", "none", list(dict.fromkeys(released.values())), list(released))

    yield write
