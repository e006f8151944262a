"""Runs a model on a part of its batch at a time, and joins the results."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator

from batches import is_plain, key_read, loop_over, record_maker, splits_of
from edit import Edit, Unsuitable, Writing, bracketed, rewritten
from liveness import reads_after
from models import entry_place, running_calls
from project import Place, Project
from protocol import Did, SplitCall
from scopes import Scopes
from source import arguments, last_name, nodes


def batch_arguments(scopes: Scopes, call: ast.Call) -> list[ast.expr]:
    """An attribute such as args.scale is taken to be the same for all, unless it is the first's neighbour."""
    values = [each.value if isinstance(each, ast.Starred) else each for each in arguments(call)]
    values = [each for each in values if not is_plain(scopes, each)]
    roots = [[name.id for name in nodes(each, ast.Name)][:1] for each in values]
    return [each for each, root in zip(values, roots) if not isinstance(each, ast.Attribute) or root == roots[0]]


def result_of(scopes: Scopes, call: ast.Call) -> ast.expr:
    """The call, with the member that is taken from what it gives."""
    member = scopes.parents[call]
    return member if key_read(scopes, call) is not None and isinstance(member, ast.expr) else call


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
    splits, result = splits_of(edit, source, values), result_of(scopes, call)
    if has_single_number(place, scopes, result):
        raise Unsuitable("not_separable", source, place.statement)
    piece = rewritten(source, result, {value: split.part for value, split in splits.items()})
    pieces = bracketed(source, result, "[", [piece, loop_over(edit, source, splits, action.pieces, dimension)], "]")
    join = edit.code(source, call, "torch.cat") + (f"({{}}, dim={dimension})" if dimension else "({})")
    statement, fields = scopes.parents[result], fields_read(place, scopes, result)
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], (ast.Tuple, ast.List)):
        joined = f"[{join.format('each')} for each in zip(*{pieces})]"
    elif fields:
        name = edit.new_name(source, "pieces")
        keys = {key_read(scopes, each): isinstance(scopes.parents[each], ast.Attribute) for each in fields}
        members = {key: f"each.{key}" if is_attribute else f'each["{key}"]' for key, is_attribute in keys.items()}
        entries = [f"{key}={join.format(f'[{member} for each in {name}]')}," for key, member in members.items()]
        joined = bracketed(source, result, f"{record_maker(edit, place.statement, fields[0])}(", entries, ")")
        edit.insert(source, place.statement, f"{name} = {pieces}")
        edit.insert(source, place.statement, f"del {name}", after=True)
    else:
        joined = join.format(pieces)
    edit.replace(source, result, joined)
    return Did("split_call", "call", [place.frame], [source.code(call.func)], pieces=action.pieces, dimension=dimension)


def ways(project: Project, action: SplitCall) -> Iterator[Writing]:
    place, scopes = entry_place(project, action.stack), project.scopes
    for call in running_calls(scopes, place, action.module)[:1]:
        values = batch_arguments(scopes, call)
        choices = [(values, dimension) for dimension in action.dimensions] + [(values[:1], action.dimensions[0])]
        yield from (partial(write, place, call, chosen, action, along) for chosen, along in choices if chosen)
