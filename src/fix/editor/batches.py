"""Tells from the code around a value whether it has a row for each sample, and writes its split."""

from __future__ import annotations

import ast
from typing import NamedTuple

from edit import Edit, Unsuitable, dotted
from passing import passed_on, taking_call
from scopes import Scopes
from source import Source, index_of, integer, last_name, literal, method_name, nodes
from values import Values

PLAIN_CALLS = "len", "int", "float", "bool", "str", "range", "round", "torch.device", "math.", "random.", "time."
PLAIN_MEMBERS = "size", "item", "dim", "numel", "shape", "ndim", "device", "dtype"
TENSOR_MEMBERS = *PLAIN_MEMBERS, "T", "mT", "data", "real", "imag", "is_cuda", "requires_grad"
SIZED = "range", *(f"torch.{name}" for name in ("empty", "zeros", "ones", "rand", "randn", "randint", "arange"))
SPLIT_DICT = """
def NAME(batch, parts):
    count = len(next(iter(batch.values())))
    size = math.ceil(count / parts)
    return [{key: value[at : at + size] for key, value in batch.items()} for at in range(0, count, size)]
"""
SPLIT_LIST = """
def NAME(samples, parts):
    size = math.ceil(len(samples) / parts)
    return [samples[at : at + size] for at in range(0, len(samples), size)]
"""


def bound_value(scopes: Scopes, target: ast.AST) -> ast.expr | None:
    """What an assignment gives it, or the whole value that it is unpacked from."""
    parent = scopes.parents[target]
    if isinstance(parent, ast.Tuple):
        value = bound_value(scopes, parent)
        is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(parent.elts)
        return value.elts[[*parent.elts].index(target)] if isinstance(value, ast.Tuple) and is_paired else value  # type: ignore[arg-type]
    return parent.value if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.AugAssign)) else None


def is_counter(scopes: Scopes, target: ast.AST) -> bool:
    parent = scopes.parents[target]
    loop = scopes.parents[parent] if isinstance(parent, ast.Tuple) and parent.elts[0] is target else None
    if isinstance(parent, ast.For):
        return last_name(parent.iter) in ("range", "trange", "count")
    return isinstance(loop, ast.For) and last_name(loop.iter) == "enumerate"


def is_size(scopes: Scopes, read: ast.AST) -> bool:
    """As in torch.zeros(rows, 4) and x.view(rows, -1)."""
    call = taking_call(scopes, scopes.parents[read] if isinstance(scopes.parents[read], ast.Tuple) else read)
    if not call or isinstance(scopes.parents[read], ast.keyword):
        return False
    return method_name(call) in ("view", "expand") or scopes.dotted_name(call.func) in SIZED


def is_plain(scopes: Scopes, value: ast.AST | None, seen: tuple[object, ...] = ()) -> bool:
    """It is known to be a number, a string or the like."""
    if isinstance(value, ast.Call):
        name = scopes.dotted_name(value.func)
        if name in ("min", "max", "abs") or name.startswith("numpy.random."):
            return all(is_plain(scopes, each, seen) for each in value.args)
        return method_name(value) in PLAIN_MEMBERS or name in PLAIN_CALLS or f"{name.partition('.')[0]}." in PLAIN_CALLS
    if isinstance(value, ast.Attribute):
        return value.attr in PLAIN_MEMBERS or bool(scopes.imported(value))
    if isinstance(value, ast.Name):
        variable = scopes.variable(value)
        return variable is not None and (
            variable in seen
            or any(is_size(scopes, each) for each in variable.reads)
            or all(
                is_counter(scopes, each)
                or last_name(getattr(each, "annotation", None) or each) in ("int", "float", "bool", "str")
                or is_plain(scopes, bound_value(scopes, each), (*seen, variable))
                for each in variable.bindings
            )
        )
    if isinstance(value, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp, ast.Tuple, ast.List)):
        return all(is_plain(scopes, each, seen) for each in ast.iter_child_nodes(value) if isinstance(each, ast.expr))
    if isinstance(value, ast.Subscript):
        return is_plain(scopes, value.value, seen)
    return isinstance(value, (ast.Constant, ast.JoinedStr, ast.Lambda))


def key_read(scopes: Scopes, value: ast.AST) -> str | int | None:
    """The key, index or attribute with which a part of it is taken. A tensor's own attributes do not count."""
    parent = scopes.parents[value]
    if isinstance(parent, ast.Attribute):
        is_called = getattr(scopes.parents[parent], "func", None) is parent
        return None if is_called or parent.attr in TENSOR_MEMBERS else parent.attr
    key = literal(index_of(parent)) if isinstance(parent, ast.Subscript) and parent.value is value else None
    return key if isinstance(key, (str, int)) else None


def kind_of(values: Values, value: ast.expr) -> str:
    """A "tensor", a "dict" or a "tuple" of such, or a "list" of samples."""
    scopes = values.scopes
    variable = scopes.variable(value) if isinstance(value, ast.Name) else None
    made = [bound_value(scopes, each) for each in variable.bindings if isinstance(each, ast.Name)] if variable else []
    makers = {last_name(each) or type(each).__name__ for each in (value, *made) if each}
    reads: list[ast.expr] = [*variable.reads] if variable else [value]
    uses = [(each, scopes.parents[each]) for each in passed_on(values, reads)]
    if makers & {"Dict", "DictComp", "dict"} or any(
        (isinstance(use, ast.keyword) and not use.arg)
        or (isinstance(use, ast.Attribute) and use.attr in ("items", "keys", "get", "pop"))
        or (isinstance(use, ast.Subscript) and isinstance(key_read(scopes, read), str))
        for read, use in uses
    ):
        return "dict"
    is_tensor = any(isinstance(use, ast.Attribute) for _, use in uses)
    if any(
        isinstance(use, ast.Starred)
        or (isinstance(use, ast.Assign) and isinstance(use.targets[0], ast.Tuple) and not is_tensor)
        or (isinstance(key_read(scopes, read), int) and not is_tensor)
        for read, use in uses
    ):
        return "tuple"
    return "list" if makers & {"ListComp", "list"} else "tensor"


def is_batch_size(scopes: Scopes, name: ast.Name) -> bool:
    """It is set to len(x), x.size(0) or x.shape[0], or comes first in a shape."""
    variable = scopes.variable(name)
    for target in variable.bindings if variable else ():
        value, parent = bound_value(scopes, target), scopes.parents[target]
        if isinstance(value, ast.Subscript):
            index, value = integer(index_of(value)), value.value
        elif isinstance(value, ast.Call) and value.args:
            index = 0 if last_name(value) == "len" else integer(value.args[0])
        else:
            index = 0 if isinstance(parent, ast.Tuple) and parent.elts[0] is target else None
        if value and index == 0 and last_name(value) in ("len", "size", "shape"):
            return True
    return False


class Split(NamedTuple):
    """A value, and the name of its part."""

    code: str  # to which a method can be applied
    kind: str
    part: str

    def size(self, code: str) -> str:
        return {"dict": "len(next(iter({}.values())))", "tuple": "len({}[0])"}.get(self.kind, "len({})").format(code)

    def parts(self, edit: Edit, source: Source, at: ast.AST, count: int, dimension: int) -> str:
        chunk = f"chunk({count}, dim={dimension})" if dimension else f"chunk({count})"
        if self.kind in ("tensor", "tuple"):
            return f"{self.code}.{chunk}" if self.kind == "tensor" else f"zip(*(each.{chunk} for each in {self.code}))"
        if dimension:
            raise Unsuitable("not_separable")
        function = edit.define(source, at, f"split_{self.kind}", SPLIT_DICT if self.kind == "dict" else SPLIT_LIST)
        return f"{function}({self.code}, {count})"


def part_name(edit: Edit, source: Source, value: ast.expr) -> str:
    key = literal(index_of(value)) if isinstance(value, ast.Subscript) else None
    names = [each.id for each in nodes(value, ast.Name) if not edit.project.scopes.imported(each)]
    own = value.attr if isinstance(value, ast.Attribute) else key if isinstance(key, str) and key.isidentifier() else ""
    is_made = isinstance(value, ast.Call) and edit.project.scopes.imported(value.func)
    return edit.new_name(source, "part" if is_made or not names else f"{own or names[0]}_part")


def loop_header(parts: dict[str, str]) -> str:
    """From the code for all the parts of each value, by the name of one."""
    return f"for {', '.join(parts)} in " + ("zip({})" if len(parts) > 1 else "{}").format(", ".join(parts.values()))


def splits_of(edit: Edit, source: Source, values: list[ast.expr]) -> dict[ast.expr, Split]:
    """Values that are written alike share one."""
    written = {source.code(each): each for each in values}.items()
    kinds = ((code, each, kind_of(edit.project.values, each)) for code, each in written)
    splits = {code: Split(dotted(source, each), kind, part_name(edit, source, each)) for code, each, kind in kinds}
    return {each: splits[source.code(each)] for each in values}


def loop_over(edit: Edit, source: Source, splits: dict[ast.expr, Split], count: int, dimension: int = 0) -> str:
    return loop_header({each.part: each.parts(edit, source, at, count, dimension) for at, each in splits.items()})


def record_maker(edit: Edit, at: ast.stmt, read: ast.AST) -> str:
    """What makes, from keywords, an object from which this read can take its member."""
    scopes = edit.project.scopes
    is_object = isinstance(scopes.parents[read], ast.Attribute)
    return edit.code(scopes.source_of(at), at, "types.SimpleNamespace") if is_object else "dict"
