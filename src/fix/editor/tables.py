"""Follows a table of all pairs from where it is made to where one of its sides is reduced."""

from __future__ import annotations

import ast
from typing import NamedTuple

from batches import is_plain
from edit import Unsuitable
from scopes import Scopes, Variable
from source import argument, arguments, index_of, integer, keyword, last_name, literal, method_name

ROWS, COLUMNS, FEATURES = "rows", "columns", "features"
ELEMENTWISE = """abs add bool clamp clamp_max clamp_min clip contiguous cos cpu detach div double eq exp float ge gt
    half int le log log1p long lt masked_fill maximum minimum mul nan_to_num ne neg pow reciprocal relu rsqrt sigmoid
    sin sqrt square sub tanh to where"""
REDUCING = "argmin argmax min max amin amax sum mean prod logsumexp any all std var median count_nonzero"
PAIRS = "min", "max", "median", "topk", "kthvalue"  # of values and indices
DIMENSION_AT = {"topk": 1, "kthvalue": 1, "norm": 1, "vector_norm": 1, **dict.fromkeys(REDUCING.split(), 0)}


class Operand(NamedTuple):
    node: ast.expr
    dimension: int = 0  # that runs along the table's side


class Table(NamedTuple):
    axes: tuple[str, ...]
    rows: tuple[Operand, ...]
    columns: tuple[Operand, ...]


class Result(NamedTuple):
    node: ast.Call
    side: str  # that is left
    operands: tuple[Operand, ...]  # of that side
    dimension: int  # of the result, that runs along it


def indices(node: ast.Subscript) -> list[ast.AST]:
    index = index_of(node)
    parts = getattr(index, "dims", None) or (index.elts if isinstance(index, ast.Tuple) else [index])
    return [getattr(each, "value", each) if type(each).__name__ == "Index" else each for each in parts]


def is_whole(index: ast.AST) -> bool:
    return isinstance(index, ast.Slice) and not (index.lower or index.upper or index.step)


def is_none(index: ast.AST) -> bool:
    return isinstance(index, ast.Constant) and index.value is None


def added_axis(node: ast.AST) -> tuple[str, ast.expr] | None:
    """The side that a[:, None] or b.unsqueeze(0) runs along, and the a or b."""
    if isinstance(node, ast.Subscript):
        first, *rest = indices(node)
        side = ROWS if is_whole(first) and rest and is_none(rest[0]) else None
        side = COLUMNS if is_none(first) and all(map(is_whole, rest[:1])) else side
        return (side, node.value) if side else None
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "unsqueeze":
        side = {1: ROWS, -1: ROWS, 0: COLUMNS}.get(integer(argument(node, 0, "dim")))  # type: ignore[arg-type]
        return (side, node.func.value) if side else None
    return None


def product_operands(scopes: Scopes, node: ast.AST) -> tuple[Operand, Operand] | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        left, right = node.left, node.right
    elif isinstance(node, ast.Call) and last_name(node) in ("mm", "matmul", "cdist") and len(inputs(scopes, node)) > 1:
        left, right = inputs(scopes, node)[:2]
    else:
        return None
    turned = right.func if isinstance(right, ast.Call) and not right.args else right
    if isinstance(turned, ast.Attribute) and turned.attr in ("T", "t") and last_name(node) != "cdist":
        return Operand(left), Operand(turned.value)
    return Operand(left), Operand(right, int(last_name(node) != "cdist"))


def inputs(scopes: Scopes, call: ast.Call) -> list[ast.expr]:
    """Alike for a tensor's method and a function."""
    func = call.func
    return (
        [func.value, *call.args] if isinstance(func, ast.Attribute) and not scopes.dotted_name(func) else [*call.args]
    )


class Follower:
    """Takes statements in their order. Anything but arithmetic and reductions on a table is refused."""

    def __init__(self, scopes: Scopes, maker: ast.Call | None, has_features: bool) -> None:
        self.scopes = scopes
        self.maker = maker  # a call that is known to make the table from its first two arguments
        self.has_features = has_features  # in a broadcast that does not show how many dimensions it has
        self.tables: dict[Variable | None, Table] = {}
        self.results: list[Result] = []

    def refuse(self, node: ast.expr | ast.stmt) -> Unsuitable:
        return Unsuitable("not_separable", self.scopes.source_of(node), node)

    def combined(self, node: ast.expr | ast.stmt, parts: list[ast.expr]) -> Table | None:
        found = {part: self.follow(part) for part in parts}
        tables = [each for each in found.values() if each]
        others = [part for part, table in found.items() if not table and not is_plain(self.scopes, part)]
        axes = [added_axis(each) for each in others]
        rows = [Operand(each[1]) for each in axes if each and each[0] == ROWS]
        if not tables and not (rows and len(rows) < len(others)):
            return None
        if len({each.axes for each in tables}) > 1:
            raise self.refuse(node)
        is_scaling = bool(tables) and isinstance(getattr(node, "op", None), (ast.Mult, ast.Div, ast.Pow))
        columns = [Operand(each[1]) for each in axes if each and each[0] == COLUMNS]
        for part in (each for each, axis in zip(others, axes) if not axis and not is_scaling):
            is_sliced = isinstance(part, ast.Subscript) and is_whole(indices(part)[0])
            columns.append(Operand(part.value if isinstance(part, ast.Subscript) and is_sliced else part))
        shown = [indices(each) for each, axis in zip(others, axes) if axis and isinstance(each, ast.Subscript)]
        has_features = self.has_features or any(len(each) > 2 and not integer(each[2]) for each in shown)
        return Table(
            tables[0].axes if tables else (ROWS, COLUMNS, FEATURES)[: 2 + has_features],
            (*rows, *(each for table in tables for each in table.rows)),
            (*columns, *(each for table in tables for each in table.columns)),
        )

    def reduced(self, call: ast.Call, table: Table, given: list[ast.expr]) -> Table | None:
        name, named = last_name(call), keyword(call, "dim") or keyword(call, "axis")
        rest = given[DIMENSION_AT[name] :]
        at = integer(named.value if named else rest[0]) if named or rest else -1 if name == "topk" else None
        if at is None or not -len(table.axes) <= at < len(table.axes):
            raise self.refuse(call)
        gone = table.axes[at]
        keeps = name == "topk" or any(each.arg == "keepdim" and literal(each.value) for each in call.keywords)
        keeps = keeps or any(literal(each) is True for each in rest[1:2])
        axes = table.axes if keeps else tuple(each for each in table.axes if each != gone)
        if gone == FEATURES:
            return table._replace(axes=axes)
        side = ROWS if gone == COLUMNS else COLUMNS
        self.results.append(Result(call, side, getattr(table, side), axes.index(side)))
        return None

    def called(self, call: ast.Call) -> Table | None:
        name, given = last_name(call), inputs(self.scopes, call)
        is_binary = name in ("min", "max") and len(given) == 2 and integer(given[1]) is None
        if name.rstrip("_") in ELEMENTWISE.split() or is_binary:
            return self.combined(call, given[:1] if name == "to" else given)
        if name == "cosine_similarity":
            table = self.combined(call, given[:2])
            return table and table._replace(axes=(ROWS, COLUMNS))
        table = self.follow(given[0]) if given else None
        if table and name in DIMENSION_AT:
            return self.reduced(call, table, given[1:])
        rest = [*given[1:], *arguments(call)[len(call.args) :], *([] if method_name(call) else [call.func])]
        if table or any([self.follow(each) for each in rest]):
            raise self.refuse(call)
        return None

    def follow(self, node: ast.expr) -> Table | None:
        """The table that it gives, if any."""
        pair = product_operands(self.scopes, node)
        pair = (Operand(self.maker.args[0]), Operand(self.maker.args[1])) if self.maker is node and self.maker else pair
        if pair and not any([self.follow(each.node) for each in pair]):
            return Table((ROWS, COLUMNS), pair[:1], pair[1:])
        if isinstance(node, ast.Name):
            return self.tables.get(self.scopes.variable(node))
        if isinstance(node, ast.Call):
            return self.called(node)
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)) and not pair:
            return self.combined(node, parts)
        table = self.follow(parts[0]) if parts else None
        if table and isinstance(node, ast.Attribute) and node.attr in ("values", "indices"):
            return table
        if table and isinstance(node, ast.Subscript) and FEATURES in table.axes:
            *first, last = indices(node)
            if first and (all(map(is_whole, first)) and len(first) == 2 or literal(first[0]) is ...):
                return table._replace(axes=table.axes[:2]) if integer(last) is not None else table
        if table and isinstance(node, ast.Subscript) and last_name(node.value) in PAIRS:
            return table
        inner = [
            each
            for part in ast.iter_child_nodes(node)
            if isinstance(part, ast.comprehension)
            for each in (part.iter, *part.ifs)
        ]
        if table or any([self.follow(each) for each in (*parts[1:], *inner)]):
            raise self.refuse(node)
        return None
