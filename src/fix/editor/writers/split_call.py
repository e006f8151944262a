"""Runs a model on a part of its batch at a time, and joins the results."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator

from batches import Split, is_plain, key_read, kind_of, loop_over, part_name
from edit import Edit, Unsuitable, Writing, bracketed, dotted, rewritten
from liveness import reads_after
from models import entry_place, running_calls
from project import Place, Project
from protocol import Did, SplitCall
from scopes import Scopes
from source import argument, arguments, integer, last_name, method_name, nodes

KEEP_ROWS = "cpu", "float", "half", "detach", "sigmoid"
ALONG_DIMENSION = "argmax", "argmin", "softmax", "log_softmax", "mean", "sum", "amax"


def batch_arguments(scopes: Scopes, call: ast.Call) -> list[ast.expr]:
    """An attribute such as args.scale is taken to be the same for all, unless it is the first's neighbour."""
    values = [each.value if isinstance(each, ast.Starred) else each for each in arguments(call)]
    values = [each for each in values if not is_plain(scopes, each)]
    roots = [[name.id for name in nodes(each, ast.Name)][:1] for each in values]
    return [each for each, root in zip(values, roots) if not isinstance(each, ast.Attribute) or root == roots[0]]


def result_of(scopes: Scopes, call: ast.Call, dimension: int) -> ast.expr:
    """The call with what follows it and suits each part, so that less is kept of the part."""
    result: ast.expr = call
    while True:
        member = scopes.parents[result]
        method = scopes.parents[member]
        if key_read(scopes, result) is not None and isinstance(member, ast.expr):
            if isinstance(key_read(scopes, result), int) and result is not call:
                return result
            result = member
        elif isinstance(method, ast.Call) and method.func is member and isinstance(member, ast.Attribute):
            along = integer(argument(method, 0, "dim")) if method_name(method) in ALONG_DIMENSION else None
            if method_name(method) not in KEEP_ROWS and not (along and (along == -1 or along > dimension)):
                return result
            result = method
        else:
            return result


def fields_read(place: Place, scopes: Scopes, result: ast.expr) -> list[ast.AST]:
    """The reads of the variable that gets the result, if each takes a field, as outputs.logits does."""
    statement = scopes.parents[result]
    variable = scopes.variable(statement.targets[0]) if isinstance(statement, ast.Assign) else None
    reads = reads_after(scopes, variable, place.statement) if variable else []
    return reads if all(isinstance(key_read(scopes, each), str) for each in reads) else []


def has_single_number(place: Place, scopes: Scopes, result: ast.expr) -> bool:
    """Such as a loss, which has no rows to join."""
    targets = nodes(place.statement.targets[0], ast.Name) if isinstance(place.statement, ast.Assign) else []
    variables = filter(None, map(scopes.variable, targets if scopes.parents[result] is place.statement else []))
    values = [result, *(each for variable in variables for each in reads_after(scopes, variable, place.statement))]
    values += [scopes.parents[each] for each in values if key_read(scopes, each) is not None]
    return any(last_name(scopes.parents[each]) in ("item", "backward") for each in values)


def write(place: Place, call: ast.Call, values: list[ast.expr], action: SplitCall, dimension: int, edit: Edit) -> Did:
    source, scopes = place.source, edit.project.scopes
    named = {source.code(each): each for each in values}
    splits = {
        code: Split(dotted(source, each), kind_of(edit.project.values, each), part_name(edit, source, each))
        for code, each in named.items()
    }
    result = result_of(scopes, call, dimension)
    if has_single_number(place, scopes, result):
        raise Unsuitable("not_separable", source, place.statement)
    piece = rewritten(source, result, {each: splits[source.code(each)].part for each in values})
    pieces = bracketed(
        source, result, "[", [piece, loop_over(edit, source, call, [*splits.values()], action.pieces, dimension)], "]"
    )
    join = edit.code(source, call, "torch.cat") + (f"({{}}, dim={dimension})" if dimension else "({})")
    statement, fields = scopes.parents[result], fields_read(place, scopes, result)
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], (ast.Tuple, ast.List)):
        joined = f"[{join.format('each')} for each in zip(*{pieces})]"
    elif fields:
        name, keys = edit.new_name(source, "pieces"), dict.fromkeys(key_read(scopes, each) for each in fields)
        edit.insert(source, place.statement, f"{name} = {pieces}")
        if all(isinstance(scopes.parents[each], ast.Attribute) for each in fields):
            entries = [f"{key}={join.format(f'[each.{key} for each in {name}]')}," for key in keys]
            joined = bracketed(
                source,
                result,
                edit.code(source, call, "types.SimpleNamespace") + "(",
                [*entries[:-1], entries[-1][:-1]],
                ")",
            )
        else:
            joined = f"{{key: {join.format(f'[each[key] for each in {name}]')} for key in {[*keys]}}}"
        edit.insert(source, place.statement, f"del {name}", after=True)
    else:
        joined = join.format(pieces)
    edit.replace(source, result, joined)
    return Did("split_call", "call", [place.frame], [source.code(call.func)], pieces=action.pieces, dimension=dimension)


def ways(project: Project, action: SplitCall) -> Iterator[Writing]:
    place, scopes = entry_place(project, action.stack), project.scopes
    for call in running_calls(scopes, place, action.module)[:1]:
        values = batch_arguments(scopes, call)
        if isinstance(scopes.parents[call], ast.Expr):  # its work may be all in what it changes
            values = values * place.calls_module()
        choices = [(values, dimension) for dimension in action.dimensions] + [(values[:1], action.dimensions[0])]
        yield from (partial(write, place, call, chosen, action, along) for chosen, along in choices if chosen)
