"""Computes the activations of repeated blocks again in the backward pass, instead of saving them.

It is never the reentrant kind, which trains nothing in a block whose inputs need no gradient.
"""

from __future__ import annotations

import ast
import re
import string
from functools import partial
from typing import Iterator

from edit import Edit, Writing, bracketed
from models import Made, containers, entry_place, is_object_call, makings, path_names, running_calls
from project import Place, Project
from protocol import Did, Recompute
from source import Source, last_name, nodes
from training import backward_calls, statement_in

KEEPING_BUFFERS = '''
def NAME(module, *args, **kwargs):
    """The second pass gets copies of the buffers, so that batch norm counts each batch once."""
    before = {name: buffer.clone() for name, buffer in module.named_buffers()}
    passes = itertools.count()

    def run(*args, **kwargs):
        copies = {name: buffer.clone() for name, buffer in before.items()} if next(passes) else {}
        return torch.func.functional_call(module, copies, args, kwargs, tie_weights=False)

    return CHECKPOINT(run, *args, use_reentrant=False, **kwargs)
'''
IN_SEGMENTS = """
def NAME(sequence, x):
    layers = list(sequence)
    size = int(len(layers) ** 0.5)
    for start in range(0, len(layers), size):
        x = CHECKPOINT(torch.nn.Sequential(*layers[start : start + size]), x)
    return x
"""


def checkpoint(edit: Edit, source: Source, at: ast.AST, keeps: bool) -> str:
    at = edit.naming(source).outermost(at) if keeps else at
    name = edit.imported(source, at, "torch.utils.checkpoint", "checkpoint")
    code = KEEPING_BUFFERS.replace("CHECKPOINT", name)
    return edit.define(source, at, "checkpoint_keeping_buffers", code) if keeps else name


def pass_to(edit: Edit, source: Source, call: ast.Call, function: str, between: list[str], last: list[str]) -> None:
    given = [source.code(each) for each in call.args]
    given += [(f"{each.arg}=" if each.arg else "**") + source.code(each.value) for each in call.keywords]
    arguments = ", ".join([source.code(call.func), *between, *given, *last])
    edit.replace(source, call, bracketed(source, call, f"{function}(", [arguments], ")"))


def around_layers(place: Place, calls: list[ast.Call], keeps: bool, edit: Edit) -> Did:
    source, function = place.source, checkpoint(edit, place.source, place.statement, keeps)
    for call in calls:
        pass_to(edit, source, call, function, [], [] if keeps else ["use_reentrant=False"])
    return Did(
        "recompute", "layer" + "_keeping_buffers" * keeps, [place.frame], [source.code(each.func) for each in calls]
    )


def around_sequence(place: Place, call: ast.Call, keeps: bool, edit: Edit) -> Did:
    source, name = place.source, place.source.code(call.func)
    if keeps:
        code = IN_SEGMENTS.replace("CHECKPOINT", checkpoint(edit, source, call, keeps))
        pass_to(edit, source, call, edit.define(source, call, "checkpoint_segments", code), [], [])
    else:
        function = edit.imported(source, call, "torch.utils.checkpoint", "checkpoint_sequential")
        pass_to(edit, source, call, function, [f"int((len({name}) - 1) ** 0.5) + 1"], ["use_reentrant=False"])
    return Did("recompute", "sequence" + "_keeping_buffers" * keeps, [place.frame], [name])


def in_modules(made: Made, path: str, keeps: bool, edit: Edit) -> Did:
    source, at, unit = made.source, made.statement, made.source.indent_unit()
    function, bind = checkpoint(edit, source, at, keeps), edit.code(source, at, "functools.partial")
    block, blocks = edit.new_name(source, "block"), made.name + re.sub(r"^[^.[]*", "", path.partition("[*]")[0])
    lines = [f"{block}.forward = {bind}({function}, {block}.forward, use_reentrant=False)"]
    if keeps:
        plain = edit.new_name(source, "plain")
        lines = [
            f"{plain} = {edit.code(source, at, 'torch.nn.ModuleList')}([{block}])",
            f"{plain}.forward = {block}.forward",
            f"{block}.forward = {bind}({function}, {plain})",
        ]
    names, (owner, _, last) = [blocks if "[*]" in path else made.name], blocks.rpartition(".")
    if "[*]" not in path:
        kind = edit.code(source, at, "torch.nn.ModuleList")
        blocks = f"[each for m in {made.name}.modules() if isinstance(m, {kind}) for each in m]"
    elif owner and last[-1].isdigit():  # one of several stages, such as layer1
        stem = last.rstrip(string.digits)
        blocks = f'[each for name, m in {owner}.named_children() if name[:-1] == "{stem}" for each in m.children()]'
    edit.insert(source, at, f"for {block} in {blocks}:", *(unit + line for line in lines), after=True)
    return Did("recompute", "modules" + "_keeping_buffers" * keeps, [source.frame(at)], names)


def runs_sequence(place: Place) -> bool:
    inner = next((each for each in place.inner if not each.is_module_call), None)
    return bool(inner and inner.file.endswith("/torch/nn/modules/container.py"))


def numbered_alike(project: Project, place: Place, call: ast.Call) -> list[ast.Call]:
    """The calls of layer1 to layer4 in its function, for a call of one of them, but none that holds another."""
    stem, source = place.source.code(call.func).rstrip(string.digits), place.source
    calls = nodes(source.scope_of(call), ast.Call)
    found = [each for each in calls if re.fullmatch(re.escape(stem) + r"\d+", source.code(each.func))]
    found = [
        each for each in found if is_object_call(project.scopes, each) and not set(source.around(each)) & set(found)
    ]
    return found if len({source.code(each.func) for each in found}) > 2 else []


def call_ways(project: Project, action: Recompute) -> Iterator[partial[Did]]:
    for place in (each for each in project.places(action.stack) if each.calls_module()):
        for call in running_calls(project.scopes, place, action.module)[:1]:
            loops, alike = place.source.loops_around(call)[:1], numbered_alike(project, place, call)
            if containers(project.scopes, call.func) and not any(
                backward_calls(project.scopes, each) for each in loops
            ):
                yield partial(around_layers, place, [call])
            elif alike:
                yield partial(around_layers, place, alike)
            elif runs_sequence(place) and len(call.args) == 1 and not call.keywords:
                yield partial(around_sequence, place, call)


def module_ways(project: Project, action: Recompute) -> Iterator[partial[Did]]:
    place, names = entry_place(project, action.stack), path_names(action.module)[:1]
    names += [last_name(call) for call in running_calls(project.scopes, place, action.module)[: place.calls_module()]]
    for made in makings(project, action.stack, names, action.makers)[:1]:
        # As late as may be, since the path is that of the model as it runs.
        block = made.source.block_of(made.statement)
        users = (statement_in(project.scopes, block, each.statement) for each in project.places(action.stack))
        at = min((block.index(each) - 1 for each in users if each), default=0)
        yield partial(in_modules, made._replace(statement=block[max(at, block.index(made.statement))]), action.module)


def ways(project: Project, action: Recompute) -> Iterator[Writing]:
    orders = {True: (True, False), False: (False,), None: (False, True)}
    calls = [*call_ways(project, action)][:1]
    modules = [*module_ways(project, action)] if "[*]" in action.module or not calls else []
    for way in (*calls, *modules):
        yield from (partial(way, keeps) for keeps in orders[action.updates_buffers])
