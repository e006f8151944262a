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


def next_read(scopes: Scopes, value: ast.expr) -> ast.expr | None:
    """Where the value is used: where it stands, or at the one read of the variable that it is assigned to."""
    statement = scopes.parents[value]
    if not isinstance(statement, ast.Assign):
        return value
    target = statement.targets[0]
    variable = scopes.variable(target) if isinstance(target, ast.Name) and len(statement.targets) == 1 else None
    reads = reads_after(scopes, variable, statement) if variable else []
    return next_read(scopes, reads[0]) if len(reads) == 1 and isinstance(reads[0], ast.Name) else None


def is_set_between(scopes: Scopes, value: ast.expr, user: ast.AST, left_out: Sequence[ast.AST] = ()) -> bool:
    """Whether a variable in the value may be another by the time that the user's statement runs."""
    source = scopes.source_of(value)
    start, end = source.span(source.statement_of(value))[0], source.span(source.statement_of(user))[0]
    targets = (each for name in nodes(value, ast.Name) for each in getattr(scopes.variable(name), "bindings", ()))
    return any(
        isinstance(each, ast.Name)
        and scopes.source_of(each) is source
        and start <= source.span(each)[0] < end
        and source.statement_of(each) not in left_out
        for each in targets
    )
