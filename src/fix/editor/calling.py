"""Which of the user's functions a call runs, and with what."""

from __future__ import annotations

import ast

from scopes import Scopes
from source import FUNCTIONS, last_name


def functions_called(scopes: Scopes, call: ast.Call) -> list[ast.FunctionDef]:
    """A method is known by its name alone, unless it is a library's."""
    variable = scopes.resolve(call.func) if isinstance(call.func, (ast.Name, ast.Attribute)) else None
    if variable:
        return [each for each in variable.bindings if isinstance(each, ast.FunctionDef)]
    if not isinstance(call.func, ast.Attribute) or scopes.imported(call.func):
        return []
    functions = (each for each in scopes.by_kind[ast.FunctionDef] if isinstance(each, ast.FunctionDef))
    return [each for each in functions if each.name == last_name(call) and is_method(scopes, each)]


def is_method(scopes: Scopes, function: ast.AST) -> bool:
    return isinstance(function, FUNCTIONS) and isinstance(scopes.parents[function], ast.ClassDef)


def parameters(scopes: Scopes, call: ast.Call, function: ast.FunctionDef) -> dict[ast.arg, ast.expr]:
    """What each gets, with the defaults unless the call has a * or **."""
    header = function.args
    positional = [*header.posonlyargs, *header.args]
    found = {}
    if all(each.arg for each in call.keywords) and not any(isinstance(each, ast.Starred) for each in call.args):
        found.update(zip(reversed(positional), reversed(header.defaults)))
        found.update((each, default) for each, default in zip(header.kwonlyargs, header.kw_defaults) if default)
    has_self = is_method(scopes, function) and "staticmethod" not in map(last_name, function.decorator_list)
    found.update(zip(positional[has_self:], call.args))
    named = {each.arg: each for each in (*positional, *header.kwonlyargs)}
    found.update((named[each.arg], each.value) for each in call.keywords if each.arg in named)
    return found


def taking_call(scopes: Scopes, value: ast.AST) -> ast.Call | None:
    """The call that has it as an argument."""
    parent = scopes.parents[value]
    parent = scopes.parents[parent] if isinstance(parent, ast.keyword) else parent
    return parent if isinstance(parent, ast.Call) and parent.func is not value else None


def passed_on(scopes: Scopes, values: list[ast.expr]) -> list[ast.expr]:
    """These, and the reads of the variables and parameters that get them as they are."""
    found = list(values)
    for value in found:
        parent, call = scopes.parents[value], taking_call(scopes, value)
        takers: list[ast.AST] = [*parent.targets] if isinstance(parent, ast.Assign) else []
        for function in functions_called(scopes, call) if call else ():
            takers += (
                [each for each, given in parameters(scopes, call, function).items() if given is value] if call else []
            )
        for taker in takers:
            found += [each for each in reads_of(scopes, taker) if each not in found]
    return found


def reads_of(scopes: Scopes, target: ast.AST) -> list[ast.expr]:
    """An attribute is known by its name alone."""
    if isinstance(target, ast.Attribute):
        return [each for each in scopes.attributes[target.attr] if isinstance(each.ctx, ast.Load)]
    variable = scopes.variable(target)
    return [*variable.reads] if variable else []
