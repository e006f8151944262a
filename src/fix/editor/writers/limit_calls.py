"""Lets only a few calls into a function at a time."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from edit import Edit, Unsuitable, Writing
from project import Project
from protocol import Did, Stack
from source import own_nodes

# A call's variables last until it has returned, so a `with` inside the function would end too soon.
FOR_THREADS = """
def NAME(count):
    slots = threading.Semaphore(count)

    def decorate(function):
        @functools.wraps(function)
        def limited(*args, **kwargs):
            with slots:
                return function(*args, **kwargs)

        return limited

    return decorate
"""
FOR_COROUTINES = (
    FOR_THREADS.replace("threading", "asyncio")
    .replace("def limited", "async def limited")
    .replace("with slots", "async with slots")
    .replace("return function", "return await function")
)


class LimitCalls(NamedTuple):
    """Ways: `threads` or `coroutines`."""

    stack: Stack
    name: str  # of a function on it
    parts: int  # how many calls


def ways(project: Project, action: LimitCalls) -> Iterator[Writing]:
    places = [each for each in project.places(action.stack) if each.frame.function == action.name]
    if len(places) != 1:  # one that calls itself would wait for itself
        raise Unsuitable("not_found" if not places else "layout")
    source, function = places[0].source, places[0].source.scope_of(places[0].statement)
    if not isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)):
        raise Unsuitable("not_found")
    if any(own_nodes(each, ast.Yield) for each in ast.walk(function) if isinstance(each, ast.stmt)):
        raise Unsuitable("layout", source, function)
    is_async = isinstance(function, ast.AsyncFunctionDef)

    def write(edit: Edit) -> Did:
        name = edit.define(source, function, "at_most", FOR_COROUTINES if is_async else FOR_THREADS)
        at, line = source.line_starts[function.lineno], source.line(function.lineno)
        edit.splice(source, at, at, f"{line[: len(line) - len(line.lstrip())]}@{name}({action.parts}){source.newline}")
        return Did("limit_calls", "coroutines" if is_async else "threads", [source.frame(function)], [action.name])

    yield write
