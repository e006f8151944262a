"""Computes the activations of repeated blocks again in the backward pass, instead of saving them."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from edit import Edit, Remedy, Unsuitable
from job import MODULE_CALLS, Frame, Job, python_frames
from proposal import Proposals
from source import Source, calls, keyword, last_name, nodes
from trainers import TRAINER, framework_of

LONGEST_LINE = 100
# Reentrant checkpointing trains nothing in a block whose inputs need no gradient, as after frozen embeddings.
NOT_REENTRANT = '{"use_reentrant": False}'


def transformers_word(job: Job) -> str | None:
    """From 5.23 the old name is ignored once the new one is set. Before 4.35 there is only the reentrant kind."""
    words = "activation_checkpointing", "gradient_checkpointing"
    return next(
        (word for word in words if job.library_mentions("transformers", "modeling_utils.py", f"{word}_kwargs")), None
    )


def switches(job: Job) -> Iterator[str]:
    if job.runs_in("/transformers/models/") and transformers_word(job):
        yield f"{transformers_word(job)}_enable({NOT_REENTRANT})"
    if job.runs_in("/diffusers/models/"):
        yield "enable_gradient_checkpointing()"
    if job.runs_in("/timm/models/") and job.library_mentions("timm", "layers/config.py", "use_reentrant_ckpt"):
        yield "set_grad_checkpointing()"


def set_for_trainer(edit: Edit, word: str) -> None:
    TRAINER.set(edit, word, "True")
    if not TRAINER.calls(edit.job):
        edit.command += [f"--{word}_kwargs", NOT_REENTRANT.lower()]
    for source, call in TRAINER.calls(edit.job):
        given = keyword(call, f"{word}_kwargs") or keyword(call, "gradient_checkpointing_kwargs")
        if not given:
            edit.set_keyword(source, call, f"{word}_kwargs", NOT_REENTRANT)
        elif not re.search(r"use_reentrant\W+False", source.code(given.value)):
            edit.replace(source, given.value, f"{{**({source.code(given.value)} or {{}}), {NOT_REENTRANT[1:]}")


def model_assignment(job: Job) -> tuple[Source, ast.Assign, str]:
    """The last that the model's variable gets before it runs."""
    paths = [site["module_path"] for site in job.activation_sites() if site["module_path"]]
    names = [re.split(r"[.[]", path)[0] for path in paths[:1]]
    frame = job.model_call(job.activation_sites()[0])
    names += [last_name(call) for call in nodes(frame.statement, ast.Call)] if frame else []
    for name in [*names, "model"]:
        for source in job.sources:
            for assignment in source.assignments(name)[-1:]:
                return source, assignment, source.code(assignment.targets[0])
    raise Unsuitable


def call_of_layer(frame: Frame) -> ast.Call | None:
    loops = [loop for loop in frame.source.loops_around(frame.statement)[:1] if isinstance(loop, ast.For)]
    variables = {each.id for loop in loops for each in nodes(loop.target, ast.Name)}
    found = (
        call
        for call in nodes(frame.statement, ast.Call)
        if {each.id for each in nodes(call.func, ast.Name)} & variables
    )
    return next((call for call in found if not isinstance(call.func, ast.Attribute)), None)


def call_of_sequence(frame: Frame) -> ast.Call | None:
    inner = next((each for each in frame.inner if each["function"] not in MODULE_CALLS), None)
    if not frame.calls_module() or not inner or not inner["file"].endswith("/nn/modules/container.py"):
        return None
    named = [call for call in nodes(frame.statement, ast.Call) if len(call.args) == 1 and not call.keywords]
    is_assigned = [call for call in named if frame.source.assignments(last_name(call))]
    return next(iter(is_assigned or [call for call in named if isinstance(call.func, ast.Name)]), None)


def wrap(edit: Edit, source: Source, call: ast.Call, function: str, *between: str) -> None:
    edit.need_import(source, "torch.utils.checkpoint", function)
    given = [source.code(each) for each in call.args]
    given += [(f"{each.arg}=" if each.arg else "**") + source.code(each.value) for each in call.keywords]
    arguments = ", ".join([source.code(call.func), *between, *given, "use_reentrant=False"])
    line = source.data[source.line_starts[call.lineno] : source.line_starts[call.lineno + 1]].decode().rstrip()
    if len(line) - len(source.code(call)) + len(function) + len(arguments) > LONGEST_LINE:
        start = source.newline + line[: len(line) - len(line.lstrip())]
        arguments = start + source.indent_unit() + arguments + start
    edit.replace(source, call, f"{function}({arguments})")


def wrap_blocks_by_path(edit: Edit, path: str) -> None:
    source, assignment, model = model_assignment(edit.job)
    edit.need_import(source, "functools")
    edit.need_import(source, "torch.utils.checkpoint", "checkpoint")
    unit, wrapping = (
        source.indent_unit(),
        "block.forward = functools.partial(checkpoint, block.forward, use_reentrant=False)",
    )
    lines = [f"for block in {model}{re.sub(r'^[^.[]*', '', path.partition('[*]')[0])}:", unit + wrapping]
    if "[*]" not in path:
        edit.need_import(source, "torch")
        lists = f"for blocks in [m for m in {model}.modules() if isinstance(m, torch.nn.ModuleList)]:"
        lines = [lists, f"{unit}for block in blocks:", 2 * unit + wrapping]
    edit.insert(source, assignment, *lines, after=True)


def propose(job: Job, proposals: Proposals) -> None:
    sites = job.activation_sites()
    is_on = "checkpoint" in job.applied or job.runs_in("/torch/utils/checkpoint.py")
    if not job.is_short_of_room() or not job.is_training() or not sites or is_on or job.overflow() == float("inf"):
        return
    repeated = [site for site in job.needed_sites() if site["category"] == "activations" and site["count"] >= 3]
    paths = [site["module_path"] for site in sites if site["module_path"]]
    loops = [loop for frame in [*job.frames(sites[0])][-1:] for loop in frame.source.loops_around(frame.statement)]
    is_looped = any(not calls(loop, "backward") for loop in loops)  # over layers, and not the training loop
    is_in_module = any(each["function"] in MODULE_CALLS for site in sites for each in python_frames(site))
    has_blocks = (is_in_module and not paths) or is_looped or any("[*]" in path for path in paths)
    if not (repeated and has_blocks) and not job.is_asked:
        return
    is_enough = job.overflow(0.75 * sum(site["bytes"] for site in repeated if site["count"] >= 4)) <= 1
    text = "Checkpoint the repeated blocks, so that the backward pass computes their activations again."
    remedy = Remedy("checkpoint", 4 if is_enough else 7, text, "A step takes about a third longer.")
    if job.mentions("BatchNorm"):
        remedy = remedy._replace(price=f"{remedy.price} Batch norm updates its running statistics twice a step.")
    word = transformers_word(job)
    if framework_of(job) is TRAINER and job.runs_in("/transformers/models/") and word:
        with proposals.edit(remedy) as edit:
            set_for_trainer(edit, word)
        return
    for switch in switches(job):
        with proposals.edit(remedy, True) as edit:
            loaded = [(each, one) for each in job.sources for one in nodes(each.tree, ast.Assign)]
            loaded = [
                pair for pair in loaded if calls(pair[1], r"from_(pretrained|config)|create_model|\w+For[A-Z]\w+")
            ]
            loaded = [
                pair
                for pair in loaded
                if not re.search("Tokenizer|Processor|Config.from|Scheduler", pair[0].code(pair[1]))
            ]
            source, assignment = loaded[0] if len(loaded) == 1 else model_assignment(job)[:2]
            edit.insert(source, assignment, f"{source.code(assignment.targets[0])}.{switch}", after=True)
    site = max(sites, key=lambda each: each.get("count", 0) >= 4)
    for frame in job.frames(site):
        layer, sequence = call_of_layer(frame) if frame.calls_module() else None, call_of_sequence(frame)
        with proposals.edit(remedy, True) as edit:
            if layer:
                wrap(edit, frame.source, layer, "checkpoint")
            elif sequence:
                segments = f"int(len({frame.source.code(sequence.func)}) ** 0.5) + 1"
                wrap(edit, frame.source, sequence, "checkpoint_sequential", segments)
        if layer or sequence:
            return
    with proposals.edit(remedy, True) as edit:
        wrap_blocks_by_path(edit, site["module_path"] or "")
