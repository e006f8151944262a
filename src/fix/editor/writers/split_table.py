"""Computes a table of all pairs a few rows or columns at a time, where only a result for each of them is used."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator, NamedTuple

from batches import loop_header, part_name
from edit import Edit, Unsuitable, Writing, bracketed, dotted, rewritten
from liveness import reads_after, variables_set
from models import running_calls
from project import Place, Project
from protocol import Did, SplitTable
from scopes import Scopes
from source import last_name, nodes, own_nodes
from tables import PAIRS, ROWS, Follower, Result


class Work(NamedTuple):
    building: list[ast.stmt]  # which assign tables
    results: list[Result]


def table_assigned(follower: Follower, statement: ast.stmt) -> bool:
    scopes, tables = follower.scopes, follower.tables
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    if isinstance(statement, (ast.Assign, ast.AugAssign)) and len(targets) == 1 and isinstance(targets[0], ast.Name):
        is_update = isinstance(statement, ast.AugAssign)
        table = (
            follower.combined(statement, [targets[0], statement.value])
            if is_update
            else follower.follow(statement.value)
        )
        tables.pop(scopes.variable(targets[0]), None)
        tables.update({scopes.variable(targets[0]): table} if table else {})
        return bool(table)
    for value in (
        each for each in nodes(statement, ast.expr) if not isinstance(scopes.parents[each], (ast.expr, ast.keyword))
    ):
        if follower.follow(value):
            if not isinstance(statement, ast.Expr) or not last_name(value).endswith("_"):
                raise follower.refuse(value)
            return True
    return False


def work_from(scopes: Scopes, follower: Follower, statements: list[ast.stmt], failing: ast.stmt) -> Work | None:
    """None unless the table that the first statement makes leads to the failing one."""
    building: list[ast.stmt] = []
    for at, statement in enumerate(statements):
        count = len(follower.results)
        if table_assigned(follower, statement):
            if follower.results or len(building) < at:
                raise Unsuitable("not_separable", scopes.source_of(statement), statement)
            building.append(statement)
        elif not at and len(follower.results) == count:
            return None
        if not any(variable and reads_after(scopes, variable, statement) for variable in follower.tables):
            if failing not in statements[: at + 1] or not follower.results:
                return None
            return Work(building, follower.results)
    raise Unsuitable("not_separable", scopes.source_of(failing), failing)


def check(scopes: Scopes, place: Place, work: Work) -> None:
    """The results are now computed with the last table, so nothing that they read may change before their lines."""
    block = place.source.block_of(place.statement)
    later = block[block.index(work.building[-1]) + 1 :] if work.building else []
    for result in work.results:
        between = [each for each in later if each.lineno <= result.node.lineno]
        changed = variables_set(scopes, (each for each in between if result.node not in own_nodes(each, ast.Call)))
        if result.side != work.results[0].side or changed & set(map(scopes.variable, nodes(result.node, ast.Name))):
            raise Unsuitable("not_separable", place.source, result.node)


def write(place: Place, work: Work, count: int, edit: Edit) -> Did:
    source, unit = place.source, place.source.indent_unit()
    parts: dict[str, str] = {}
    replacements = {}
    for operand in sorted(
        {each for result in work.results for each in result.operands}, key=lambda each: source.span(each.node)
    ):
        chunks = f"{dotted(source, operand.node)}.chunk({count}{', dim=1' * operand.dimension})"
        parts[chunks] = parts.get(chunks) or part_name(edit, source, operand.node)
        replacements[operand.node] = parts[chunks]
    loop = loop_header({name: chunks for chunks, name in parts.items()})
    names = []
    for result in work.results:
        node: ast.expr = result.node
        parent, is_pair = source.parents[node], last_name(node) in PAIRS
        if is_pair and isinstance(parent, (ast.Attribute, ast.Subscript)) and parent.value is node:
            node, is_pair = parent, False
        piece = rewritten(source, node, replacements)
        pieces = edit.new_name(source, "pieces") if work.building else bracketed(source, node, "[", [piece, loop], "]")
        join = f"{edit.code(source, node, 'torch.cat')}({'each' if is_pair else pieces}{', dim=1' * result.dimension})"
        kind = edit.code(source, node, f"torch.return_types.{last_name(node)}") if is_pair else ""
        joined = f"[{join} for each in zip(*{pieces})]" if is_pair else join
        is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
        edit.replace(source, node, f"{kind}({joined})" if is_pair and not is_unpacked else joined)
        names.append((pieces, piece))
    if work.building:
        first, last = work.building[0], work.building[-1]
        edit.insert(source, first, *(f"{name} = []" for name, _ in names), f"{loop}:")
        for statement in work.building:
            edit.deepen(source, statement, with_comments=statement is not first)
            for node in (each for each in nodes(statement, ast.expr) if each in replacements):
                edit.replace(source, node, replacements[node])
        edit.insert(source, last, *(f"{unit}{name}.append({piece})" for name, piece in names), after=True)
    operands, dimension = [*map(source.code, replacements)][:1], int(work.results[0].side != ROWS)
    return Did("split_table", "table", [place.frame], operands, pieces=count, dimension=dimension)


def works_at(scopes: Scopes, place: Place, refusals: list[Unsuitable]) -> Iterator[Work]:
    """The table may have been begun some statements before the one that failed."""
    block = place.source.block_of(place.statement)
    calls = running_calls(scopes, place) if place.inner and not place.calls_module() else []
    makers = [
        call for call in calls if len(call.args) > 1 and last_name(call) in (each.function for each in place.inner)
    ]
    for start in range(max(block.index(place.statement) - 12, 0), block.index(place.statement) + 1):
        for has_features in True, False:
            try:
                follower = Follower(scopes, makers[0] if makers else None, has_features)
                work = work_from(scopes, follower, block[start:], place.statement)
                if work:
                    check(scopes, place, work)
                    yield work
            except Unsuitable as unsuitable:
                refusals.append(unsuitable)


def ways(project: Project, action: SplitTable) -> Iterator[Writing]:
    refusals: list[Unsuitable] = []
    for place in reversed(project.places(action.stack)):
        for work in works_at(project.scopes, place, refusals):
            yield partial(write, place, work, action.pieces)
            break
    if refusals:
        raise refusals[-1]
