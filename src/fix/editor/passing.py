"""Where a value goes unchanged: into variables and parameters, and out of functions."""

from __future__ import annotations

import ast

from scopes import Scopes
from values import Values, is_read


def taking_call(scopes: Scopes, value: ast.AST) -> ast.Call | None:
    """The call that has it as an argument."""
    parent = scopes.parents[value]
    parent = scopes.parents[parent] if isinstance(parent, ast.keyword) else parent
    return parent if isinstance(parent, ast.Call) and parent.func is not value else None


def functions_called(values: Values, call: ast.Call) -> list[ast.AST]:
    return (values.callees(call) or ([], False))[0]


def reads_of(scopes: Scopes, target: ast.AST) -> list[ast.expr]:
    """An attribute is known by its name alone."""
    if isinstance(target, ast.Attribute):
        return [*filter(is_read, scopes.attributes[target.attr])]
    variable = scopes.variable(target)
    return scopes.references(variable) if variable else []


def passed_on(values: Values, starts: list[ast.expr]) -> list[ast.expr]:
    """These, and the expressions that may give the same value."""
    scopes, found = values.scopes, list(starts)
    seen = set(found)
    for value in found:
        parent, call = scopes.parents[value], taking_call(scopes, value)
        takers: list[ast.AST] = [*parent.targets] if isinstance(parent, ast.Assign) else []
        if call:
            bound = (each for function in functions_called(values, call) for each in values.bind(call, function))
            takers += [parameter for given, parameter, keys in bound if given is value and not keys]
        callers = values.named_callers(scopes.function_around(parent)) if isinstance(parent, ast.Return) else []
        for each in (*callers, *(read for taker in takers for read in reads_of(scopes, taker))):
            if each not in seen and isinstance(each, ast.expr):
                seen.add(each)
                found.append(each)
    return found
