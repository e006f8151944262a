"""Runs some of the job's code under a context manager."""

from __future__ import annotations

import ast
import contextlib
import itertools
from functools import partial
from typing import Iterator

from edit import Edit, Unsuitable, Writing
from liveness import is_written
from models import callee_names, entry_place, is_object_call, path_names, running_calls
from project import Place, Project
from protocol import Did, Stack, Wrap
from scopes import COMPREHENSIONS
from source import Source, last_name, nodes, own_nodes
from training import backward_calls, loss_of, may_train, span_to_backward, statement_in
from watching import watch_graph_readers

PAUSES = ast.Yield, ast.YieldFrom, ast.Await  # other code would run under the context meanwhile


def header(action: Wrap, edit: Edit, source: Source, statement: ast.stmt) -> str:
    return f"with {edit.code(source, statement, action.context)}:"


def wrap_statements(action: Wrap, edit: Edit, source: Source, run: list[ast.stmt]) -> None:
    if any(isinstance(each, PAUSES) for statement in run for each in ast.walk(statement)):
        raise Unsuitable("layout", source, run[0])
    edit.indent(source, run[0], run[-1], header(action, edit, source, run[0]))
    for statement in run if action.drops_graph else ():
        watch_graph_readers(edit, statement)


def wrap_value(action: Wrap, edit: Edit, source: Source, value: ast.expr, is_under_header: bool) -> None:
    """Computes it before its statement, which must be sure to compute it, once."""
    statement = source.statement_of(value)
    between = [each for each in source.around(value) if statement in source.around(each)]
    if isinstance(statement, ast.While) or any(
        isinstance(each, (*COMPREHENSIONS, ast.Lambda, ast.IfExp, ast.BoolOp)) for each in between
    ):
        raise Unsuitable("layout", source, statement)
    name, code = edit.new_name(source, "loss" if action.extent == "forward" else "output"), source.code(value)
    code = f"({code})" if "\n" in code and not isinstance(value, ast.Call) else code
    opening = [] if is_under_header else [header(action, edit, source, statement)]
    edit.insert(source, statement, *opening, f"{source.indent_unit()}{name} = {code}")
    edit.replace(source, value, name)
    if action.drops_graph:
        watch_graph_readers(edit, value)


def decorate(action: Wrap, edit: Edit, source: Source, function: ast.FunctionDef) -> None:
    """Below other decorators, which may not return a function."""
    start, context = source.line_starts[function.lineno], edit.code(source, function, action.context)
    edit.splice(source, start, start, f"{source.indentation(function)}@{context}{source.newline}")
    if action.drops_graph:
        watch_graph_readers(edit, function)


def write(action: Wrap, parts: list[ast.stmt | ast.expr], edit: Edit) -> Did:
    """Statements that follow each other share one `with`."""
    scopes = edit.project.scopes
    runs: list[list[ast.stmt]] = []
    parts = [each for each in dict.fromkeys(parts) if not set(scopes.around(each)) & set(parts)]
    parts.sort(key=lambda each: (scopes.source_of(each).path, each.lineno))
    for part in parts:
        source = scopes.source_of(part)
        block = source.block_of(source.statement_of(part))
        follows = bool(runs) and (runs[-1][-1], source.statement_of(part)) in zip(block, block[1:])
        if isinstance(part, ast.FunctionDef):
            decorate(action, edit, source, part)
        elif isinstance(part, ast.expr):
            wrap_value(action, edit, source, part, follows)
        elif follows:
            runs[-1].append(part)
        else:
            runs.append([part])
    for run in runs:
        wrap_statements(action, edit, scopes.source_of(run[0]), run)
    way = "function" if isinstance(parts[0], ast.FunctionDef) else "statement" if runs else "call"
    shown = [each for each in parts if not any(each in run[1:] for run in runs)][
        : 1 if action.extent == "forward" else None
    ]
    names = [each.name for each in parts if isinstance(each, ast.FunctionDef)]
    return Did("wrap", way, [scopes.source_of(each).frame(each) for each in shown], names, new=action.context)


def trains(project: Project, action: Wrap, place: Place) -> bool:
    running = [each.source.scope_of(each.statement) for each in project.places(place.inner)]
    return (
        any((each.file, each.line) == place.frame[:2] for each in action.training)
        or any(path in frame.file for frame in place.inner for path in action.trainers)
        or may_train(project.values, place.statement, running)
    )


def is_only_evaluated(project: Project, function: ast.FunctionDef) -> bool:
    """No backward pass starts in it, nor from what it gives."""
    scratch = Edit(project)
    with contextlib.suppress(Unsuitable):
        watch_graph_readers(scratch, function)
        return len(scratch.watched) == len(project.request.watched) and not may_train(project.values, function)
    return False


def own_part(project: Project, place: Place, module: str) -> ast.stmt | ast.expr:
    """The statement, or only its call if it yields, or its whole loop if that is on the same line."""
    calls, whole = running_calls(project.scopes, place, module), place.source.line_starter(place.statement)
    if calls and any(isinstance(each, PAUSES) for each in own_nodes(place.statement, ast.expr)):
        return calls[0]
    return whole if place.statement in ast.walk(whole) and not may_train(project.values, whole) else place.statement


def untrained_parts(project: Project, action: Wrap, stack: Stack) -> list[ast.stmt | ast.expr]:
    """What to wrap for this stack, best first."""
    entry, places = entry_place(project, stack), project.places(stack)
    outward = reversed(places[: places.index(entry) + 1])
    untrained = [*itertools.takewhile(lambda place: not trains(project, action, place), outward)]
    if not untrained:
        raise Unsuitable("trains", entry.source, entry.statement)
    own, function = own_part(project, entry, action.module), entry.source.scope_of(entry.statement)
    if not action.training and not any(backward_calls(project.scopes, source.tree) for source in project.sources):
        return [own]
    if isinstance(function, ast.FunctionDef) and is_only_evaluated(project, function):
        return [function, own]
    return [own_part(project, untrained[-1], action.module)]  # a line further in may be one that training shares


def module_parts(project: Project, action: Wrap, stack: Stack) -> list[ast.stmt | ast.expr]:
    """Its call, or else that of the nearest module that holds it, short of the whole model."""
    scopes, names = project.scopes, path_names(action.module)
    places = [place for place in project.places(stack) if place.calls_module()]
    calls = [call for place in places for call in running_calls(scopes, place, action.module)]
    found = [call for name in reversed(names[1:] or names) for call in calls if name in callee_names(scopes, call)]
    for call in (found or calls[: len(names) < 2])[:1]:
        statement = scopes.source_of(call).statement_of(call)
        others = [each for each in nodes(statement, ast.Call) if call not in (each, *scopes.around(each))]
        is_alone = isinstance(statement, (ast.Assign, ast.Return)) and not nodes(statement, ast.BinOp)
        return [
            statement if is_alone and not any(each.args or is_object_call(scopes, each) for each in others) else call
        ]
    raise Unsuitable("not_found")


def forward_parts(project: Project, action: Wrap) -> list[ast.stmt | ast.expr]:
    """The loss must see the same context as the model."""
    scopes, entries = project.scopes, [entry_place(project, stack) for stack in action.stacks]
    statements = [place.statement for stack in action.stacks for place in reversed(project.places(stack))]
    context = ast.parse(action.context, mode="eval").body
    for statement in statements:
        for outer in (each for each in (statement, *scopes.around(statement)) if isinstance(each, ast.With)):
            if any(project.is_call(each.context_expr, [last_name(context)]) for each in outer.items):
                raise Unsuitable("already_so", scopes.source_of(outer), outer)
    spans = list(filter(None, (span_to_backward(scopes, each) for each in statements)))
    if spans:
        *forward, last = max((each for each in spans if each[-1] is spans[0][-1]), key=len)
        needed = {last_name(each) for each in ast.walk(last)} - {""}
        while len(forward) > 1 and not needed & {last_name(each) for each in ast.walk(forward[-1]) if is_written(each)}:
            forward.pop()
        loss = loss_of(backward_calls(scopes, last)[0])
        is_computed = loss and (not forward or any(each.args for each in nodes(loss, ast.Call)))
        return [*forward, *([loss] if loss and is_computed else [])]
    place = next((each for each in entries if each.calls_module() or not each.inner), None)
    if not place:  # a library runs the loop, and may call a step of the user's
        steps = [each for each in project.places(action.stacks[0]) if each.calls_module()]
        if not steps:
            raise Unsuitable("not_editable")
        place = steps[0]
    block = place.source.block_of(place.statement)
    held = [block.index(each) for each in (statement_in(scopes, block, one) for one in statements) if each]
    return [*block[min(held) : len(block) if isinstance(block[-1], ast.Return) else max(held) + 1]]


def ways(project: Project, action: Wrap) -> Iterator[Writing]:
    if action.extent == "forward":
        parts = forward_parts(project, action)
        yield from [partial(write, action, parts)] * bool(parts)
        return
    find = untrained_parts if action.extent == "untrained" else module_parts
    choices = [find(project, action, stack) for stack in action.stacks[:1]]
    for stack in action.stacks[1:]:
        with contextlib.suppress(Unsuitable):
            choices.append(find(project, action, stack))
    for pick in (0, -1) if all(choices) and choices else ():
        yield partial(write, action, [each[pick] for each in choices])
