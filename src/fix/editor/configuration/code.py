"""Values with names in the job's Python: constants, fields, defaults and arguments."""

from __future__ import annotations

import ast
import functools
import itertools
import operator
import os
import pathlib
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from edit import Edit
from project import Project
from protocol import Frame
from scopes import Scopes
from source import FUNCTIONS, Source, argument, index_of, integer, keyword, last_name, literal, method_name, nodes

from configuration.python_files import descendants
from configuration.store import Path, plain

LOADER = "torch.utils.data.DataLoader", "torch.utils.data.dataloader.DataLoader"
OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}


class Literal(NamedTuple):
    name: str
    node: ast.expr | None
    target: ast.AST | None = None  # the variable, attribute or parameter that gets it
    siblings: Sequence[str] = ()  # the names beside it, by which a settings file shows that it could override it
    path: Path = ()  # where that is more than its name
    owner: str = ""  # the class that is made with it
    variable: str = ""  # of the environment, which overrides it


def evaluated(node: ast.expr) -> Any:
    """Also arithmetic on whole numbers, such as 5 * 8."""
    if not isinstance(node, ast.BinOp) or type(node.op) not in OPERATORS:
        return literal(node) if isinstance(node, (ast.Constant, ast.Tuple, ast.List)) else None
    left, right = evaluated(node.left), evaluated(node.right)
    most = 64 if isinstance(node.op, (ast.Pow, ast.LShift)) else 1 << 62
    return OPERATORS[type(node.op)](left, right) if type(left) is type(right) is int and 0 < right < most else None


def write_value(source: Source, node: ast.expr, edit: Edit, value: Any) -> Frame:
    """A product keeps its form if one factor can take the change."""
    if isinstance(node, (ast.Tuple, ast.List)):
        return [write_value(source, part, edit, each) for part, each in zip(node.elts, value)][0]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        for factor, other in (node.left, node.right), (node.right, node.left):
            if value % evaluated(other) == 0:
                return write_value(source, factor, edit, value // evaluated(other))
    quote = source.code(node)[0]
    edit.replace(source, node, repr(value).replace("'", '"') if quote == '"' else repr(value))
    return source.frame(node)


def parameters(header: ast.arguments) -> list[tuple[ast.arg, ast.expr | None]]:
    positional = [*header.posonlyargs, *header.args]
    defaults = [*[None] * (len(positional) - len(header.defaults)), *header.defaults, *header.kw_defaults]
    return list(zip([*positional, *header.kwonlyargs], defaults))


def path_of(target: ast.AST) -> Path:
    """(SOLVER, BATCH) for _C.SOLVER.BATCH, and likewise with keys. A bare name has none."""
    if isinstance(target, ast.Attribute):
        return (*path_of(target.value), target.attr)
    return (*path_of(target.value), literal(index_of(target))) if isinstance(target, ast.Subscript) else ()


def assigned(block: list[ast.stmt]) -> Iterator[Literal]:
    pairs: list[tuple[ast.expr, ast.expr | None]] = []
    for statement in block:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            parts = zip(getattr(target, "elts", ()), getattr(statement.value, "elts", ()))
            pairs += parts if isinstance(target, ast.Tuple) else [(target, statement.value)]
    names = [last_name(target) or str(path_of(target)[-1:] and path_of(target)[-1]) for target, _ in pairs]
    for name, (target, value) in zip(names, pairs):
        if isinstance(value, ast.Call) and last_name(value) in ("field", "Field"):
            value = argument(value, 0, "default")
        yield Literal(name, value, target if last_name(target) else None, names, path_of(target))


def looked_up(call: ast.Call) -> tuple[str, str, ast.expr] | None:
    """What is asked, the key and the default, of config.get("key", 1) or getattr(config, "key", 1)."""
    given = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    given = call.args if last_name(call) == "getattr" else [*given, *call.args]
    if last_name(call) in ("get", "getattr", "getenv", "pop") and len(given) == 3 and type(literal(given[1])) is str:
        return last_name(given[0]), str(literal(given[1])), given[2]
    return None


@functools.lru_cache(maxsize=1)
def own_scopes(source: Source) -> Scopes:
    return Scopes([source])


@functools.lru_cache(maxsize=64)
def keys_read(source: Source, owner: str) -> list[str]:
    parts = (each for each in ast.walk(source.tree) if isinstance(each, (ast.Attribute, ast.Subscript)))
    keys = [str(path_of(each)[-1]) for each in parts if last_name(each.value) == owner]
    return keys + [each[1] for each in map(looked_up, nodes(source.tree, ast.Call)) if each and each[0] == owner]


def in_call(source: Source, call: ast.Call) -> Iterator[Literal]:
    words = [each for each in map(literal, call.args) if isinstance(each, str) and each.startswith("-")]
    lookup = looked_up(call)
    if lookup and lookup[0] in ("environ", "os"):
        yield Literal(lookup[1], lookup[2], variable=lookup[1])
    elif lookup and integer(lookup[2]):
        yield Literal(lookup[1], lookup[2], siblings=keys_read(source, lookup[0]))
    elif words and method_name(call) in ("add_argument", "option"):
        name = literal(argument(call, len(call.args), "dest")) or max(words, key=len)
        yield Literal(plain(str(name)), argument(call, len(call.args), "default"))
    else:
        yield from (Literal(each.arg, each.value) for each in call.keywords if each.arg)
        may_load = len(call.args) > 1 and integer(call.args[1]) and "DataLoader" in source.text
        if may_load and own_scopes(source).dotted_name(call.func) in LOADER:
            yield Literal("batch_size", call.args[1])


def literals(source: Source) -> Iterator[Literal]:
    """From the outside in, and of a block's assignments the last first."""
    paths = {node: path for path, node in descendants(source.tree)}
    for node in ast.walk(source.tree):
        found: list[Literal] = []
        for block in getattr(node, "body", None), getattr(node, "orelse", None):
            found += [*assigned(block)][::-1] if isinstance(block, list) else []
        if isinstance(node, ast.Call):
            found += in_call(source, node)
        elif isinstance(node, ast.Dict):
            keys = [str(literal(key)) for key in node.keys]
            found += (Literal(key, value, None, keys) for key, value in zip(keys, node.values))
        elif isinstance(node, ast.arguments):
            names = [each.arg for each, _ in parameters(node)]
            function = source.parents[node]
            owner = getattr(source.parents[function], "name", "") if getattr(function, "name", "") == "__init__" else ""
            found += (Literal(each.arg, default, each, names, owner=owner) for each, default in parameters(node))
        for each in found:
            value = own_scopes(source).live(each.node) if is_choice(each.node) and each.node else each.node
            if value:
                yield each._replace(node=value, path=paths.get(value) or each.path or (each.name,))


def is_choice(node: ast.expr | None) -> bool:
    return isinstance(node, ast.IfExp) and isinstance(node.test, ast.Name) and bool(integer(node.orelse))


def library_sources(project: Project) -> Iterator[Source]:
    """Those on the request's stacks, other than PyTorch's."""
    for path in dict.fromkeys(frame.file for stack in project.request.stacks for frame in stack):
        if path.endswith(".py") and "/torch/" not in path and os.path.isfile(path) and not project.open(path):
            yield Source(path, pathlib.Path(path).read_bytes())


def library_defaults(project: Project) -> Iterator[tuple[Source, ast.Call, str, Any]]:
    """What the user's calls on the request's stacks leave to a library: the call, the parameter and its default."""
    for place in itertools.chain.from_iterable(map(project.places, project.request.stacks)):
        for call in place.calls():
            named = (each for each in place.inner if each.function in (last_name(call), "__init__"))
            frame = next(named, None)
            if not frame or project.open(frame.file) or not os.path.isfile(frame.file) or "/torch/" in frame.file:
                continue
            functions = (
                each
                for each in ast.walk(ast.parse(pathlib.Path(frame.file).read_bytes()))
                if isinstance(each, FUNCTIONS)
            )
            for function in (each for each in functions if each.lineno <= frame.line <= (each.end_lineno or 0)):
                unbound = [each for each in parameters(function.args) if each[0].arg not in ("self", "cls")]
                for parameter, default in unbound[len(call.args) :]:
                    if default and not keyword(call, parameter.arg):
                        yield place.source, call, parameter.arg, evaluated(default)
