"""The reads of a variable or an attribute that do not spell its name out: globals(), getattr, eval and the like."""

from __future__ import annotations

import ast
import functools
from typing import Callable, Iterator

from order import reached_from
from scopes import Variable
from source import last_name
from values import Classes, Held, Values, cached, index_of, is_read, key_of, may_match


def tables_of(values: Values, variable: Variable) -> list[ast.expr]:
    """What may give a dictionary with the variable in it, as globals() does."""
    is_global, source = isinstance(variable.scope, ast.Module), values.scopes.source_of(variable.scope)
    found: list[ast.expr] = [*values.scopes.attributes["f_globals" if is_global else "f_locals"]]
    found += values.scopes.attributes["__globals__"] * is_global
    for call in builtin_calls(values, "globals", "locals", "vars"):
        is_here = values.scopes.function_around(call) is variable.scope or any(
            values.scopes.scope_of[read] is values.scopes.scope_of[call] for read in variable.reads
        )
        if last_name(call) == "globals":
            found += [call] * (is_global and values.scopes.source_of(call) is source)
        elif not call.args:
            found += [call] * is_here
    return found


def evaluations_of(values: Values, variable: Variable) -> list[ast.Call]:
    """Calls of eval and exec that can see it."""
    calls = builtin_calls(values, "eval", "exec")
    return [each for each in calls if values.scopes.lookup(variable.name, each) is variable]


@cached
def builtin_calls(values: Values, *names: str) -> list[ast.Call]:
    calls = values.scopes.all(ast.Call)
    return [each for each in calls if getattr(each.func, "id", "") in names and not values.scopes.variable(each.func)]


def may_be_module(values: Values, expression: ast.AST, source_tree: ast.AST) -> bool:
    for origin, _ in values.origins(expression):
        module, maker = values.scopes.module(origin), getattr(origin, "func", origin)
        if (module and module.tree is source_tree) or values.scopes.dotted_name(maker) in (
            "sys.modules",
            "importlib.import_module",
            "__import__",
        ):
            return True
    return False


def lookups(values: Values, name: str, is_owner: Callable[[ast.AST], bool]) -> Iterator[Held]:
    """Of an attribute, by getattr or in the dictionary of an object that may have it."""
    for call in builtin_calls(values, "getattr"):
        if len(call.args) > 1 and may_match(key_of(call.args[1]), name) and is_owner(call.args[0]):
            yield call, ()
    tables = [each for each in values.scopes.all(ast.Call) if each.args and last_name(each) in ("vars", "asdict")]
    yield from ((each, (name,)) for each in tables if is_owner(each.args[0]))
    yield from ((each, (name,)) for each in values.scopes.attributes["__dict__"] if is_owner(each.value))


def attribute_reads(values: Values, classes: Classes, name: str) -> list[Held]:
    uses = values.attribute_uses(classes, name)
    named = [(each, ()) for each in uses if is_read(each) or isinstance(values.parents[each], ast.AugAssign)]
    return [*named, *lookups(values, name, lambda owner: values.may_be(owner, classes))]


def lookups_after(
    values: Values, variable: Variable, start: ast.AST, lookups: list[ast.AST], is_included: bool = False
) -> list[ast.AST]:
    """As reached_from. A table that is kept, as in names = globals(), goes on showing the variable."""
    found = reached_from(values.scopes, variable, start, lookups, is_included) if lookups else []
    for each in lookups:
        parent = values.parents[each]
        is_passed = isinstance(parent, ast.Call) and bool((values.callees(parent) or [()])[0])
        is_table = last_name(each) in ("globals", "vars", "f_globals", "__dict__", "__globals__")
        found += [each] * (is_table and (is_passed or isinstance(parent, (ast.Assign, ast.Return, ast.keyword))))
    return found


def reads_looked_up(values: Values, variable: Variable) -> list[ast.AST]:
    """Those that may find it without its name being written as one."""
    found = []
    for node, keys in reads_by_name(values, variable):
        parent = values.parents[node]
        is_other = keys and isinstance(parent, ast.Subscript) and not may_match(key_of(index_of(parent)), keys[0])
        found += [node] * (not is_other and last_name(node) != variable.name)
    return found


@cached
def reads_by_name(values: Values, variable: Variable) -> list[Held]:
    found: list[Held] = [(each, (variable.name,)) for each in tables_of(values, variable)]
    if isinstance(variable.scope, ast.ClassDef):
        found += attribute_reads(values, values.family(variable.scope), variable.name)
    elif isinstance(variable.scope, ast.Module):
        is_owner = functools.partial(may_be_module, values, source_tree=variable.scope)
        uses = filter(is_read, values.scopes.attributes[variable.name])
        found += ((each, ()) for each in uses if not values.scopes.resolve(each) and is_owner(each.value))
        found += lookups(values, variable.name, is_owner)
    return found


def hands_out(values: Values, function: ast.AST) -> bool:
    """Whether its result may go where we cannot follow. One that nothing can call has none."""
    variable, owner = values.scopes.variable(function), values.class_of_method(function)
    if variable and lookups_after(values, variable, function, reads_looked_up(values, variable)):
        return True
    if values.mentions(function) or not variable or variable.name.startswith("__"):
        return values.escapes(function)
    bases = [base for kind in values.ancestry(owner) or () for base in kind.bases] if owner else []
    is_registered = getattr(function, "decorator_list", ()) and not values.is_property(function)
    return bool(is_registered or variable.name == "forward" or not all(map(values.definitions, bases)))
