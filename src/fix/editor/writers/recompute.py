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
from model_at_hand import Model, find_models
from models import callee_names, containers, is_object_call, path_names, running_calls
from project import Place, Project
from protocol import Did, Recompute
from source import Source, arguments, last_name, nodes
from training import backward_calls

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
def NAME(sequence, segments, x):
    layers, size = list(sequence), len(sequence) // segments
    for _ in range(segments - 1):
        x, layers = CHECKPOINT(torch.nn.Sequential(*layers[:size]), x), layers[size:]
    return torch.nn.Sequential(*layers)(x)
"""
WRAPPERS = {"module", "_orig_mod", "_fsdp_wrapped_module"}  # which another launch of the job may not have


def checkpoint(edit: Edit, source: Source, at: ast.AST, keeps: bool) -> str:
    at = edit.naming(source).outermost(at) if keeps else at
    name = edit.imported(source, at, "torch.utils.checkpoint", "checkpoint")
    code = KEEPING_BUFFERS.replace("CHECKPOINT", name)
    return edit.define(source, at, "checkpoint_keeping_buffers", code) if keeps else name


def passed_to(source: Source, call: ast.Call, function: str, between: list[str], last: list[str]) -> str:
    given = [source.code(each) for each in call.args]
    given += [(f"{each.arg}=" if each.arg else "**") + source.code(each.value) for each in call.keywords]
    arguments = ", ".join([source.code(call.func), *between, *given, *last])
    return bracketed(source, call, f"{function}(", [arguments], ")")


def layer_call(place: Place, call: ast.Call, keeps: bool, edit: Edit) -> str:
    function = checkpoint(edit, place.source, place.statement, keeps)
    return passed_to(place.source, call, function, [], [] if keeps else ["use_reentrant=False"])


def around_layers(place: Place, calls: list[ast.Call], keeps: bool, edit: Edit) -> Did:
    for call in calls:
        edit.replace(place.source, call, layer_call(place, call, keeps, edit))
    return Did("recompute", "layer", [place.frame], [place.source.code(each.func) for each in calls])


def around_first_layers(place: Place, call: ast.Call, loop: ast.For, count: int, keeps: bool, edit: Edit) -> Did:
    source, target = place.source, loop.target
    if last_name(loop.iter) == "enumerate" and isinstance(target, ast.Tuple):
        index = source.code(target.elts[0])
    elif last_name(loop.iter) == "range" and isinstance(call.func, ast.Subscript):
        index = source.code(target)
    else:
        index, names = edit.new_name(source, "index"), source.code(target)
        is_bare = isinstance(target, ast.Tuple) and not names.startswith("(")
        edit.replace(source, target, f"{index}, ({names})" if is_bare else f"{index}, {names}")
        edit.replace(source, loop.iter, f"enumerate({source.code(loop.iter)})")
    parts = [layer_call(place, call, keeps, edit), f"if {index} < {count}", f"else {source.code(call)}"]
    code = bracketed(source, call, "(", parts, ")")
    is_alone = isinstance(source.parents[call], ast.Assign) and "\n" not in code
    edit.replace(source, call, code[1:-1] if is_alone else code)
    return Did("recompute", "layer", [place.frame], [source.code(call.func)], pieces=count)


def around_sequence(place: Place, call: ast.Call, segments: int, keeps: bool, edit: Edit) -> Did:
    source, name = place.source, place.source.code(call.func)
    if keeps:
        code = IN_SEGMENTS.replace("CHECKPOINT", checkpoint(edit, source, call, keeps))
        function = edit.define(source, call, "checkpoint_segments", code)
    else:
        function = edit.imported(source, call, "torch.utils.checkpoint", "checkpoint_sequential")
    count = str(segments or f"int((len({name}) - 1) ** 0.5) + 1")
    edit.replace(source, call, passed_to(source, call, function, [count], [] if keeps else ["use_reentrant=False"]))
    return Did("recompute", "sequence", [place.frame], [name], pieces=segments or None)


def in_modules(model: Model, blocks: str, count: int, keeps: bool, edit: Edit) -> Did:
    source, at, unit = model.source, model.statement, model.source.indent_unit()
    function, bind = checkpoint(edit, source, at, keeps), edit.code(source, at, "functools.partial")
    block = edit.new_name(source, "block")
    lines = [f"{block}.forward = {bind}({function}, {block}.forward, use_reentrant=False)"]
    if keeps:
        plain = edit.new_name(source, "plain")
        lines = [
            f"{plain} = {edit.code(source, at, 'torch.nn.ModuleList')}([{block}])",
            f"{plain}.forward = {block}.forward",
            f"{block}.forward = {bind}({function}, {plain})",
        ]
    if model.runs_often:
        lines = [f'if "forward" not in vars({block}):', *(unit + line for line in lines)]
    code = re.sub(r"torch\.nn\.\w+|re\.fullmatch", lambda name: edit.code(source, at, name[0]), blocks)
    code = code.replace("MODEL", model.name, 1)
    header = f"for {block} in {code}{f'[:{count}]' * bool(count)}:"
    edit.insert(source, at, header, *(unit + line for line in lines), after=not model.runs_often)
    way = ("modules" if blocks.startswith("MODEL") else "found") + "-at-call" * model.runs_often
    return Did("recompute", way, [source.frame(at)], [model.name], pieces=count or None)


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


def counting_loop(project: Project, place: Place, call: ast.Call, action: Recompute) -> ast.For | None:
    """The one that takes the call through the action's list, from its first block on."""
    loop = next(iter(place.source.loops_around(call)), None)
    is_ours = action.is_list and path_names(action.module)[-1] in callee_names(project.scopes, call)
    if not (is_ours and isinstance(loop, ast.For)) or nodes(loop.iter, ast.Slice):
        return None
    is_counted = last_name(loop.iter) in ("enumerate", "range")
    return loop if not is_counted or len(arguments(loop.iter)) == 1 else None  # type: ignore[arg-type]


def call_ways(project: Project, action: Recompute) -> Iterator[partial[Did]]:
    """The calls that name the action's list come first."""
    places = (each for each in project.places(action.stack) if each.calls_module())
    found = [(place, call) for place in places for call in running_calls(project.scopes, place, action.module)[:1]]
    wanted = set(path_names(action.module)[-1:] if action.is_list else ())
    for place, call in sorted(found, key=lambda each: not wanted & callee_names(project.scopes, each[1])):
        loops, alike = place.source.loops_around(call)[:1], numbered_alike(project, place, call)
        if containers(project.scopes, call.func) and not any(backward_calls(project.scopes, each) for each in loops):
            loop = counting_loop(project, place, call, action)
            if not action.parts:
                yield partial(around_layers, place, [call])
            elif loop:
                yield partial(around_first_layers, place, call, loop, action.parts)
        elif alike and not action.parts:
            yield partial(around_layers, place, alike)
        elif runs_sequence(place) and len(call.args) == 1 and not call.keywords and (action.pieces or not action.parts):
            yield partial(around_sequence, place, call, action.pieces)


def selections(model: Model, action: Recompute) -> list[str]:
    """Code for the blocks, the plainest first."""
    if not action.owner:
        return ["[each for m in MODEL.modules() if isinstance(m, torch.nn.ModuleList) for each in m]"]
    path = model.path
    by_class = [f'[m for m in MODEL.modules() if type(m).__name__ == "{action.name}"]'] * bool(action.name)
    if action.is_list and path.count("[") == 1:
        by_path = [f"MODEL{path[:-3]}"]
        return by_class + by_path if model.is_unsure or WRAPPERS & set(path_names(path)) else by_path + by_class
    pattern = re.escape(path.replace("[*]", ".ANY").lstrip(".")).replace("ANY", r"\w+")
    return by_class or [f'[m for name, m in MODEL.named_modules() if re.fullmatch(r"{pattern}", name)]']


def named(way: partial[Did], keeps: bool, edit: Edit) -> Did:
    did = way(keeps, edit)
    return did._replace(way=did.way + "_keeping_buffers" * keeps)


def ways(project: Project, action: Recompute) -> Iterator[Writing]:
    orders = {True: (True, False), False: (False,), None: (False, True)}
    calls = [*call_ways(project, action)][:1]
    models = find_models(project, action) if action.owner or not calls else []
    modules = [partial(in_modules, model, each, action.parts) for model in models for each in selections(model, action)]
    is_spread = action.name and not action.is_list  # one call may reach only some of them
    is_coarse = action.owner and not action.pieces and any(each.func is around_sequence for each in calls)
    for way in modules + calls if is_spread or is_coarse else calls + modules:
        yield from (partial(named, way, keeps) for keeps in orders[action.updates_buffers])
