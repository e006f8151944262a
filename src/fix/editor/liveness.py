"""Which variables a statement sets, and where a value may be read again."""

from __future__ import annotations

import ast
from typing import Iterable

from scopes import COMPREHENSIONS, Scopes, Variable
from source import FUNCTIONS, LOOPS, nodes, own_nodes


def variables_set(scopes: Scopes, statements: Iterable[ast.AST]) -> set[Variable]:
    names = (each for one in statements for each in nodes(one, ast.Name) if not isinstance(each.ctx, ast.Load))
    return {each for each in map(scopes.variable, names) if each and not isinstance(each.scope, COMPREHENSIONS)}


def early_reads(variable: Variable, block: Iterable[ast.stmt]) -> tuple[list[ast.Name], bool]:
    """Those that may get the value from before the block, and whether the block is sure to replace that."""
    reads: list[ast.Name] = []
    for statement in block:
        names = own_nodes(statement, ast.Name)
        reads += [each for each in names if each in variable.reads]
        is_set = any(each in variable.bindings for each in names)
        if is_set and not isinstance(statement, ast.For):
            return reads, True
        blocks = [getattr(statement, field, []) for field in ("body", "orelse", "finalbody")][is_set:]
        blocks += [each.body for each in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ()))]
        inner = [early_reads(variable, each) for each in blocks]
        reads += [read for found, _ in inner for read in found]
        if inner[0][1] and (isinstance(statement, ast.With) or (isinstance(statement, ast.If) and inner[1][1])):
            return reads, True
    return reads, False


def reads_after(scopes: Scopes, variable: Variable, statement: ast.stmt) -> list[ast.Name]:
    """Those that may get the value that it has after the statement."""
    source = scopes.source_of(statement)
    own = source.scope_of(statement)
    reads = [each for each in variable.reads if scopes.source_of(each).scope_of(each) is not own]
    for outer in (statement, *source.around(statement)):
        if isinstance(outer, (*FUNCTIONS, ast.Module)):
            break
        if isinstance(outer, LOOPS) and outer is not statement:
            reads += early_reads(variable, [outer])[0]
        if isinstance(outer, ast.stmt):
            block = source.block_of(outer)
            found, is_replaced = early_reads(variable, block[block.index(outer) + 1 :])
            reads += found
            if is_replaced:
                break
    return reads
