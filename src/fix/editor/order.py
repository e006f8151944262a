"""Which reads of a variable may follow a place in the code, before the variable is bound again."""

from __future__ import annotations

import ast
from typing import Sequence

from scopes import CALLABLES, COMPREHENSIONS, Scopes, Variable

LOOPS = ast.For, ast.AsyncFor, ast.While


class Walk:
    """Each method that returns a truth says whether the old value may still be there afterwards."""

    def __init__(self, scopes: Scopes, variable: Variable, wanted: Sequence[ast.AST]) -> None:
        self.scopes, self.variable = scopes, variable
        self.inside: dict[ast.AST, list[ast.AST]] = {}
        for node in wanted:
            for outer in (node, *scopes.around(node)):
                self.inside.setdefault(outer, []).append(node)
        self.found: dict[ast.AST, None] = {}
        self.has_jumped = False  # by break or continue, with the value

    def take(self, *parts: ast.AST) -> None:
        self.found.update((node, None) for part in parts for node in self.inside.get(part, ()))

    def binds(self, *targets: ast.AST) -> bool:
        return any(node in self.variable.bindings for target in targets for node in ast.walk(target))

    def block(self, statements: Sequence[ast.stmt]) -> bool:
        return all(map(self.statement, statements))

    def statement(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.If):
            self.take(node.test)
            return self.block(node.body) | self.block(node.orelse)
        if isinstance(node, LOOPS):
            self.take(node.test if isinstance(node, ast.While) else node.iter)
            self.next_turn(node)
            return True
        if isinstance(node, ast.With):
            self.take(*node.items)
            called = (getattr(item.context_expr, "func", node) for item in node.items)
            return self.block(node.body) or "contextlib.suppress" in map(self.scopes.dotted_name, called)
        self.take(node)
        jumps = ast.Break, ast.Continue
        self.has_jumped |= any(isinstance(each, jumps) for each in ast.walk(node))
        if isinstance(node, (ast.Assign, ast.Delete)):
            return not self.binds(*node.targets)
        return not isinstance(node, (*jumps, ast.Return, ast.Raise))

    def next_turn(self, loop: ast.For | ast.AsyncFor | ast.While) -> None:
        if isinstance(loop, ast.While):
            self.take(loop.test)
        if isinstance(loop, ast.While) or not self.binds(loop.target):
            self.block(loop.body)
        self.block(loop.orelse)

    def onward(self, statement: ast.stmt, is_alive: bool) -> None:
        """From the end of a statement to the end of its function."""
        node: ast.AST = statement
        for outer in self.scopes.around(statement):
            blocks = (block for _, block in ast.iter_fields(outer) if isinstance(block, list) and node in block)
            block = next(blocks, [])
            if is_alive and isinstance(node, ast.stmt):
                is_alive = self.block(block[block.index(node) + 1 :])
            if hasattr(outer, "finalbody"):  # anything may have raised
                self.take(*getattr(outer, "handlers", ()), *getattr(outer, "orelse", ()), *outer.finalbody)
                is_alive = True
            if isinstance(outer, LOOPS) and (is_alive or self.has_jumped):
                self.next_turn(outer)
                is_alive = True
            if outer is self.variable.scope:
                return
            node = outer


def reached_from(
    scopes: Scopes, variable: Variable, start: ast.AST, wanted: Sequence[ast.AST], is_included: bool = False
) -> list[ast.AST]:
    """Of the wanted nodes, those that may run after `start` and see the value that the variable had there."""
    if scopes.function_around(start) is not variable.scope or isinstance(start, ast.arg):
        return list(wanted)
    walk = Walk(scopes, variable, wanted)
    for node in wanted:  # another function's may run at any time, and so may a generator's
        scope = scopes.scope_of[node]
        while isinstance(scope, COMPREHENSIONS) and not isinstance(scope, ast.GeneratorExp):
            scope = scopes.scope_of[scope]
        is_consumed = isinstance(scope, ast.GeneratorExp) and isinstance(scopes.parents[scope], ast.Call)
        if scopes.function_around(node) is not variable.scope or (scope is not variable.scope and not is_consumed):
            walk.take(node)
    statement = next(each for each in (start, *scopes.around(start)) if isinstance(each, ast.stmt))
    is_compound = hasattr(statement, "body") or hasattr(statement, "cases")
    is_alive = True
    if is_included:
        is_alive = walk.statement(statement)
    elif start is not statement and isinstance(statement, (ast.For, ast.AsyncFor)):
        walk.block(statement.body)
        walk.block(statement.orelse)
    elif start is not statement and (is_compound or isinstance(scopes.parents[start], ast.NamedExpr)):
        walk.take(*[statement] * (not isinstance(statement, CALLABLES)))
    elif start not in variable.bindings and start is not statement and isinstance(statement, ast.Assign):
        is_alive = not walk.binds(*statement.targets)
    walk.onward(statement, is_alive)
    return list(walk.found)
