"""Chooses the lines that a trial must run before an edit counts.

A line that reads a variable proves nothing unless the changed value got there, so the whole way to it is watched.
"""

from __future__ import annotations

import ast
from typing import Collection, Iterable

from edit import Edit, Unsuitable
from flow import Flow
from flow_state import State
from scopes import COMPREHENSIONS, Scopes
from source import FUNCTIONS, nodes
from training import starts_backward
from values import is_read

MOST_FUNCTIONS = 200


def is_conditional(scopes: Scopes, node: ast.AST, on_the_way: Collection[ast.AST]) -> bool:
    """Whether its line can run without it."""
    for outer in scopes.around(node):
        if isinstance(node, ast.stmt):
            header = getattr(outer, "lineno", 0)
            before = scopes.source_of(node).indentation(node).strip()
            return header == node.lineno or before.endswith(":") and not before.startswith("else")
        if isinstance(outer, ast.IfExp) and outer.test is not node and scopes.live(outer) is outer:
            return True
        if isinstance(outer, ast.BoolOp) and outer.values[0] is not node:
            return True
        if isinstance(outer, ast.Lambda) or getattr(outer, "msg", None) is node:
            return True
        if isinstance(outer, COMPREHENSIONS) and not isinstance(node, ast.comprehension):
            has_items = any(each.iter in on_the_way for each in outer.generators)
            if any(each.ifs for each in outer.generators) or not has_items:
                return True
        node = outer
    return False


def first_to_run(statement: ast.stmt) -> ast.expr | ast.stmt:
    """A line that only opens a bracket may have no code."""
    first = statement.value if isinstance(statement, (ast.Assign, ast.Expr)) else statement
    return getattr(first, "test", first)


def watch(edit: Edit, wanted: Iterable[ast.AST], after: int = -1, on_the_way: Collection[ast.AST] = ()) -> None:
    """Of one block's statements, the last stands for the others."""
    scopes = edit.project.scopes
    last: dict[int, ast.stmt] = {}
    for node in wanted:
        source = scopes.source_of(node)
        statement = source.statement_of(node)
        if is_conditional(scopes, node, on_the_way):
            raise Unsuitable("cannot_watch", source, statement)
        block = id(source.block_of(statement))
        last[block] = max(last.get(block, statement), statement, key=lambda each: each.lineno)
    for statement in last.values():
        edit.watch(scopes.source_of(statement), first_to_run(statement), after)


def watch_ways_to(edit: Edit, flow: Flow, risks: Iterable[State], changed: ast.expr | ast.stmt) -> None:
    """What reads the new value itself counts only once the changed line has run."""
    risks = list(risks)
    if not risks:
        return
    source = edit.project.scopes.source_of(changed)
    after = edit.watch(source, first_to_run(source.statement_of(changed)))
    way = [each for each in flow.closure(risks, lambda state: flow.earlier[state]) if each not in flow.seeds]
    reads = [each for each in way if is_read(each.node) and not isinstance(each.node, (ast.Tuple, ast.List))]
    on_the_way = {each.node for each in way}
    later = [each.node for each in (*risks, *(each for each in reads if each.is_taken))]
    watch(edit, later, after, on_the_way)
    # What comes before the changed line in a block around it has run too, perhaps before the probe had begun.
    known = {edit.project.scopes.source_of(each).statement_of(each) for each in later}
    for outer in (each for each in (changed, *source.around(changed)) if isinstance(each, ast.stmt)):
        block = source.block_of(outer)
        known.update(block[: block.index(outer)])
    earlier = (each.node for each in reads if not each.is_taken)
    watch(
        edit,
        (each for each in earlier if edit.project.scopes.source_of(each).statement_of(each) not in known),
        -1,
        on_the_way,
    )


def watch_with_callers(edit: Edit, wanted: Iterable[ast.AST]) -> None:
    """For lines that may cope when one caller runs them, and not for another."""
    values, found = edit.project.values, list(wanted)
    for node in found:
        function = values.scopes.function_around(node)
        if isinstance(function, FUNCTIONS):
            found += (each for each in values.named_callers(function) if each not in found)
    on_the_way = [each.iter for each in values.scopes.all(ast.comprehension)]
    watch(edit, found, -1, on_the_way)


def watch_graph_readers(edit: Edit, code: ast.stmt | ast.expr) -> None:
    """For a statement, a function or a call that no longer builds a graph: all that may have needed that."""
    values = edit.project.values
    flow, calls = Flow(values, is_moved=False), nodes(code, ast.Call)
    for call in calls:
        for function in (values.callees(call) or [()])[0]:
            if function is not code and function not in flow.inside and len(flow.inside) < MOST_FUNCTIONS:
                flow.inside.add(function)
                calls += nodes(function, ast.Call)
    flow.follow(State(call) for call in calls if not flow.gives_no_graph(call))
    watch(edit, [each for each in calls if starts_backward(values.scopes, each)])
    start = code.body[bool(ast.get_docstring(code))] if isinstance(code, FUNCTIONS) else code
    watch_ways_to(edit, flow, flow.breaks(), start)
