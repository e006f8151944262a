"""Takes an lru_cache off a function, or empties it."""

from __future__ import annotations

import ast
import functools
from typing import Iterator, NamedTuple

from edit import Edit, Unsuitable, Writing
from lookups import reads_looked_up
from project import Place, Project
from protocol import Chain, Did, Stack
from scopes import Scopes
from source import FUNCTIONS
from watching import watch_with_callers

CACHES = "functools.lru_cache", "functools.cache"
OF_CACHE = "cache_clear", "cache_info", "cache_parameters", "__wrapped__"


class ClearCache(NamedTuple):
    """Ways: `removed`, or `cleared` before one of the outer lines of the stack."""

    chain: Chain
    stack: Stack


def is_cache(scopes: Scopes, node: ast.AST) -> bool:
    return scopes.dotted_name(node.func if isinstance(node, ast.Call) else node) in CACHES


def definitions_around(scopes: Scopes, function: ast.AST) -> list[ast.AST]:
    """Outermost first, and itself last."""
    return [each for each in reversed([function, *scopes.around(function)]) if hasattr(each, "decorator_list")]


def qualified_name(scopes: Scopes, function: ast.AST) -> str:
    names = (
        getattr(each, "name", "") + ".<locals>" * isinstance(each, FUNCTIONS)
        for each in definitions_around(scopes, function)
    )
    return ".".join(names)[: -len(".<locals>")]


def watch_calls(edit: Edit, function: ast.AST) -> None:
    """A call may count on getting the same object again, or the same random numbers."""
    values = edit.project.values
    variable = values.scopes.variable(function)
    uses = [
        *values.mentions(function),
        *values.callers(function),
        *(reads_looked_up(values, variable) if variable else ()),
    ]
    outside = [
        each for each in uses if not is_cache(values.scopes, getattr(values.parents[each], "func", None) or each)
    ]
    calls = [each for each in outside if getattr(values.parents[each], "attr", "") not in OF_CACHE]
    watch_with_callers(edit, calls)


def remove(edit: Edit, function: ast.FunctionDef, name: str) -> Did:
    values, scopes = edit.project.values, edit.project.scopes
    source, places = scopes.source_of(function), []
    for mention in values.mentions(function):
        if getattr(values.parents[mention], "attr", "") in OF_CACHE:
            raise Unsuitable("read_later", scopes.source_of(mention), mention)
    for each in filter(functools.partial(is_cache, scopes), function.decorator_list):
        edit.splice(source, source.line_starts[each.lineno], source.line_starts[(each.end_lineno or 0) + 1], "")
        places.append(source.frame(each))
    variable = scopes.variable(function)
    for statement in (values.parents[each] for each in (variable.bindings if variable else ())):
        value = statement.value if isinstance(statement, ast.Assign) else None  # as in f = lru_cache(None)(f)
        if isinstance(statement, ast.Assign) and isinstance(value, ast.Call) and is_cache(scopes, value.func):
            edit.remove(source, statement)
            places.append(source.frame(statement))
    if not places:
        raise Unsuitable("no_cache")
    watch_calls(edit, function)
    return Did("clear_cache", "removed", places, [name])


def clear(edit: Edit, function: ast.FunctionDef, name: str, place: Place) -> Did:
    scopes = edit.project.scopes
    around = definitions_around(scopes, function)
    first = max((at + 1 for at, each in enumerate(around[:-1]) if isinstance(each, FUNCTIONS)), default=0)
    names = [getattr(each, "name", "") for each in around[first:]]
    seen = scopes.lookup(names[0], place.statement)
    meant = [scopes.step_through_import(each) or seen for each in seen.bindings] if seen else []
    if scopes.variable(around[first]) not in meant:
        raise Unsuitable("no_cache")
    edit.insert(place.source, place.statement, f"{'.'.join(names)}.cache_clear()")
    watch_calls(edit, function)
    return Did("clear_cache", "cleared", [place.frame], [name])


def ways(project: Project, action: ClearCache) -> Iterator[Writing]:
    scopes, name, source = project.scopes, action.chain.name, project.open(action.chain.file)
    for function in scopes.all(ast.FunctionDef):
        if scopes.source_of(function) is source and qualified_name(scopes, function) == name:
            yield functools.partial(remove, function=function, name=name)
            for place in project.places(action.stack)[:3]:
                yield functools.partial(clear, function=function, name=name, place=place)
