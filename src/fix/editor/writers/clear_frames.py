"""Empties the frames that an exception's traceback keeps."""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from edit import Edit, Unsuitable, Writing
from project import Project
from protocol import Chain, Did, Stack
from source import keyword, last_name
from stores import find_stores
from watching import watch


class ClearFrames(NamedTuple):
    """In the except blocks that store it, or for one that is being handled, that are on the stack. Ways: `handler`."""

    chain: Chain
    stack: Stack


def handlers_around(project: Project, node: ast.AST, depth: int = 0) -> list[ast.ExceptHandler]:
    """The innermost, or else those around its function's calls."""
    scopes = project.scopes
    function = scopes.function_around(node)
    own = [each for each in scopes.around(node) if isinstance(each, ast.ExceptHandler)]
    own = [each for each in own if scopes.function_around(each) is function]
    if own or depth == 2 or not isinstance(function, ast.FunctionDef):
        return own[:1]
    return [
        each for call in project.values.named_callers(function) for each in handlers_around(project, call, depth + 1)
    ]


def ways(project: Project, action: ClearFrames) -> Iterator[Writing]:
    scopes = project.scopes
    if action.chain.root == "handled":
        found = [
            each for place in project.places(action.stack) for each in handlers_around(project, place.statement, 2)
        ]
    else:
        found = [each for store in find_stores(project, action.chain) for each in handlers_around(project, store.value)]

    def write(edit: Edit) -> Did:
        if not found:
            raise Unsuitable("no_handler")
        for handler in dict.fromkeys(found):
            source, first = scopes.source_of(handler), handler.body[0]
            frames = f"{handler.name}.__traceback__" if handler.name else edit.code(source, first, "sys.exc_info()[2]")
            edit.insert(source, first, f"{edit.code(source, first, 'traceback.clear_frames')}({frames})")
        calls = (
            each for each in scopes.all(ast.Call) if last_name(each) == "post_mortem" or keyword(each, "capture_locals")
        )
        watch(edit, [*scopes.attributes["f_locals"], *calls])
        return Did(
            "clear_frames", "handler", [scopes.source_of(each).frame(each.body[0]) for each in dict.fromkeys(found)]
        )

    yield write
