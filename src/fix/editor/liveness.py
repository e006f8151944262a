"""Which variables a statement sets, and where a value may be read again."""

from __future__ import annotations

import ast
from typing import Iterable, Sequence

from order import Walk, reached_from
from scopes import COMPREHENSIONS, Scopes, Variable
from source import nodes


def is_written(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def variables_set(scopes: Scopes, statements: Iterable[ast.AST]) -> set[Variable]:
    names = (each for one in statements for each in nodes(one, ast.Name) if not isinstance(each.ctx, ast.Load))
    return {each for each in map(scopes.variable, names) if each and not isinstance(each.scope, COMPREHENSIONS)}


def early_reads(scopes: Scopes, variable: Variable, block: Sequence[ast.stmt]) -> list[ast.AST]:
    """Those that may get the value from before the block."""
    walk = Walk(scopes, variable, variable.reads)
    walk.block(block)
    return list(walk.found)


def is_replaced(scopes: Scopes, variable: Variable, block: Sequence[ast.stmt]) -> bool:
    return not Walk(scopes, variable, []).block(block)


def reads_after(scopes: Scopes, variable: Variable, statement: ast.stmt) -> list[ast.AST]:
    return reached_from(scopes, variable, statement, variable.reads)
