"""Where a value goes unchanged: into variables and parameters, and out of functions."""

from __future__ import annotations

import ast

from scopes import Scopes
from source import last_name
from values import Values, is_read

MOST_FOLLOWED = 200


def taking_call(scopes: Scopes, value: ast.AST) -> ast.Call | None:
    """The call that has it as an argument."""
    parent = scopes.parents[value]
    parent = scopes.parents[parent] if isinstance(parent, ast.keyword) else parent
    return parent if isinstance(parent, ast.Call) and parent.func is not value else None


def functions_named(values: Values, call: ast.Call) -> list[ast.AST]:
    """Those that the call names, as a function, a class or a method of self. Finding all would take much longer."""
    found = values.definitions(call.func)
    kinds = tuple(each for each in found if isinstance(each, ast.ClassDef))
    if kinds:
        return values.methods(kinds, "__init__")[:1]
    if isinstance(call.func, ast.Attribute) and getattr(call.func.value, "id", "") == "self":
        kinds = tuple(each for each in values.scopes.around(call) if isinstance(each, ast.ClassDef))
        return values.methods(kinds[:1], call.func.attr)
    return found


def reads_of(scopes: Scopes, target: ast.AST) -> list[ast.expr]:
    """An attribute or a method is known by its name alone."""
    if isinstance(target, ast.Attribute):
        return [*filter(is_read, scopes.attributes[target.attr])]
    if isinstance(target, ast.FunctionDef) and isinstance(scopes.parents[target], ast.ClassDef):
        return [*filter(is_read, scopes.attributes[target.name])]
    variable = scopes.variable(target)
    return scopes.references(variable) if variable else []


def passed_on(values: Values, starts: list[ast.expr], is_whole: bool = True) -> list[ast.expr]:
    """These, and the expressions that may give the same value.

    Unless it must be whole, also what is worked out from it, as in total // ranks, and a dict that holds it.
    """
    scopes, found = values.scopes, list(starts)
    seen = set(found)
    for value in found:
        parent, call = scopes.parents[value], taking_call(scopes, value)
        takers: list[ast.AST] = [*parent.targets] if isinstance(parent, ast.Assign) else []
        if call:
            bound = (each for function in functions_named(values, call) for each in values.bind(call, function))
            takers += [parameter for given, parameter, keys in bound if given is value and not keys]
        givers = reads_of(scopes, scopes.function_around(parent)) if isinstance(parent, ast.Return) else []
        callers = [scopes.parents[each] for each in givers if values.is_called(each)]
        if not is_whole and (
            last_name(call) in ("int", "min", "max", "dict") if call else isinstance(parent, (ast.BinOp, ast.Dict))
        ):
            callers.append(call or parent)
        for each in (*callers, *(read for taker in takers for read in reads_of(scopes, taker))):
            if each not in seen and isinstance(each, ast.expr) and len(found) < MOST_FOLLOWED:
                seen.add(each)
                found.append(each)
    return found
