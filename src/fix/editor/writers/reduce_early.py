"""Has a library reduce logits to their best indices before it gathers them for a function of the user's."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Unsuitable, Writing, dotted
from project import Project
from protocol import Did, ReduceEarly
from source import keyword, last_name, nodes

REDUCER = "lambda logits, _: (logits[0] if isinstance(logits, tuple) else logits).argmax(-1)"


def ways(project: Project, action: ReduceEarly) -> Iterator[Writing]:
    scopes = project.scopes
    consumers = {
        call: each.value
        for call in project.calls(action.calls)
        for each in call.keywords
        if each.arg == action.consumer
    }
    for call in consumers:
        given = keyword(call, action.reducer)
        if given and project.values.functions(given.value)[1]:
            raise Unsuitable("already_so", scopes.source_of(call), call)
    variables = [scopes.resolve(each) for value in consumers.values() for each in nodes(value, ast.Name)]
    functions = [each for one in variables if one for each in one.bindings if isinstance(each, ast.FunctionDef)]
    readers = dict.fromkeys([*functions, *consumers.values()])
    reductions = [call for each in readers for call in nodes(each, ast.Call) if last_name(call) == "argmax"]

    def write(edit: Edit) -> Did:
        for call in consumers:
            source, given = scopes.source_of(call), keyword(call, action.reducer)
            is_unset = not given or isinstance(scopes.live(given.value), ast.Constant)
            value = REDUCER if not given or is_unset else f"{dotted(source, given.value)} or ({REDUCER})"
            edit.set_keyword(source, call, action.reducer, value)
        for function in functions:
            edit.watch(scopes.source_of(function), function.body[-1])
        for call in reductions:
            source = scopes.source_of(call)
            is_method = isinstance(call.func, ast.Attribute) and not scopes.imported(call.func)
            edit.replace(source, call, dotted(source, getattr(call.func, "value", call) if is_method else call.args[0]))
            edit.watch(source, source.statement_of(call))
        places = [scopes.source_of(call).frame(call) for call in consumers]
        return Did("reduce_early", "moved" if reductions else "added", places, [each.name for each in functions])

    if consumers:
        yield write
