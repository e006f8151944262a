"""The statements of the job's Python files."""

from __future__ import annotations

import ast
import functools
from pathlib import Path
from typing import Any


def mark_locals(function: ast.AST, scope: str) -> None:
    nodes = list(ast.walk(function))
    names = [each for each in nodes if isinstance(each, ast.Name)]
    own = {each.arg for each in nodes if isinstance(each, ast.arg)}
    own |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    own -= {name for each in nodes if isinstance(each, (ast.Global, ast.Nonlocal)) for name in each.names}
    for each in names:
        if each.id in own:
            vars(each)["scope"] = scope


@functools.lru_cache(None)
def statements_of(file: str) -> list[ast.stmt]:
    try:
        statements = [each for each in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(each, ast.stmt)]
    except (OSError, SyntaxError, ValueError):
        return []
    for each in statements:  # the outer ones come first
        if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef)):
            mark_locals(each, f"{each.lineno}:")
    return statements


def head_of(statement: ast.stmt) -> list[ast.AST]:
    """All that it evaluates itself, without the statements that it holds."""
    parts = (each for each in ast.iter_child_nodes(statement) if not isinstance(each, (ast.stmt, ast.ExceptHandler)))
    return [node for part in parts for node in ast.walk(part)]


def covers(nodes: list[Any], line: int) -> bool:
    return any(each.lineno <= line <= each.end_lineno for each in nodes if hasattr(each, "lineno"))


def name_of(node: ast.AST) -> str | None:
    """An attribute goes by its own name, whatever it belongs to."""
    if isinstance(node, ast.Subscript):
        return name_of(node.value)
    if isinstance(node, ast.Attribute):
        return "." + node.attr
    return getattr(node, "scope", "") + node.id if isinstance(node, ast.Name) else None
