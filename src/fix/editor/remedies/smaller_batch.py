"""Makes the batch smaller, and accumulates gradients so that the effective batch stays."""

from __future__ import annotations

import ast
import math

from edit import Edit, Remedy, Unsuitable, dotted
from job import Job
from knobs import Knob, batch_knobs, find_knob, plain, varied_knob
from proposal import Proposals
from source import Source, calls, last_name, nodes, uses
from trainers import ACCELERATE, framework_of

ACCUMULATION = r"(grad(ient)?_)?acc(um(ulat(ion|e))?)?(_grad)?_(steps|batches|iters?)|grad_accum"
LESS_WORK = "It may be slower. A job that runs a fixed number of such batches now makes fewer samples, or trains less."
WITH_THE_STEP = r"step|zero_grad|update|unscale_|clip_grad_\w+"


def accumulate_in_loop(edit: Edit, source: Source, loop: ast.For, backward: ast.Call, factor: int) -> None:
    def is_stepping(statement: ast.stmt) -> bool:
        value = statement.value if isinstance(statement, ast.Expr) else None
        is_update = last_name(value or statement) == "update" and "scaler" not in source.code(statement)
        return bool(value and value in calls(value, WITH_THE_STEP) and not is_update)

    at = next(at for at, statement in enumerate(loop.body) if backward in ast.walk(statement))
    after = [statement for statement in loop.body[at + 1 :] if is_stepping(statement)]
    before = [statement for statement in loop.body[:at] if is_stepping(statement)]
    is_together = bool(after) and loop.body.index(after[-1]) - loop.body.index(after[0]) == len(after) - 1
    if not is_together or len(calls(loop, "step")) != sum(len(calls(each, "step")) for each in after):
        raise Unsuitable
    if any(last_name(getattr(each, "value", each)) != "zero_grad" for each in before) or uses(
        source.tree, "micro_step"
    ):
        raise Unsuitable
    if nodes(loop, ast.Break):  # it counts steps, and would now end sooner
        raise Unsuitable
    is_counted = last_name(loop.iter) == "enumerate" and len(getattr(loop.iter, "args", ())) == 1
    is_counted = is_counted and isinstance(loop.target, ast.Tuple) and not getattr(loop.iter, "keywords", None)
    counter = source.code(getattr(loop.target, "elts", [loop.target])[0]) if is_counted else "micro_step"
    if not is_counted:
        target = source.code(loop.target)
        edit.replace(source, loop.target, f"micro_step, ({target})" if "," in target else f"micro_step, {target}")
        edit.replace(source, loop.iter, f"enumerate({source.code(loop.iter)})")
    is_method = isinstance(backward.func, ast.Attribute) and not backward.args
    loss = backward.func.value if is_method and isinstance(backward.func, ast.Attribute) else backward.args[0]
    edit.replace(
        source, loss, f"({dotted(source, loss)} / {factor})" if is_method else f"{dotted(source, loss)} / {factor}"
    )
    for statement in before:
        edit.indent(source, statement, statement, f"if {counter} % {factor} == 0:")
    batches = loop.iter
    while isinstance(batches, ast.Call) and last_name(batches) in ("enumerate", "tqdm"):
        batches = batches.args[0]
    has_length = isinstance(batches, (ast.Name, ast.Attribute)) and not edit.job.mentions(
        "IterableDataset|streaming|yield"
    )
    or_last = f" or {counter} + 1 == len({source.code(batches)})" if has_length else ""
    edit.indent(source, after[0], after[-1], f"if ({counter} + 1) % {factor} == 0{or_last}:")


def accumulate(edit: Edit, factor: int) -> None:
    job = edit.job
    knob, framework = find_knob(job, ACCUMULATION), framework_of(job)
    if knob:
        return knob.turn(edit, knob.value * factor)
    if framework and (framework is not ACCELERATE or job.calls("accumulate")):
        if job.mentions(rf"{framework.accumulation}\s*="):  # to something that we cannot multiply
            raise Unsuitable
        return framework.set(edit, framework.accumulation, str(factor))
    backwards = job.calls("backward")
    for source, backward in backwards if len(backwards) == 1 else ():
        for loop in source.loops_around(backward)[:1]:
            is_over_data = isinstance(loop, ast.For) and not any(
                last_name(each) == "range" for each in nodes(loop.iter, ast.Call)
            )
            if isinstance(loop, ast.For) and is_over_data:
                return accumulate_in_loop(edit, source, loop, backward, factor)
    raise Unsuitable


def propose_for(job: Job, proposals: Proposals, knob: Knob, is_batch: bool) -> None:
    most = knob.value / max(job.overflow(), 1.01)
    divisors = [size for size in range(min(knob.value // 2, 1 << 16), 0, -1) if knob.value % size == 0]
    sizes = ([size for size in divisors if size <= most] or divisors[-1:])[:3]
    count = len(proposals.jobs)
    for size in sizes if is_batch and job.is_training() else ():
        factor, mixes = knob.value // size, job.mentions("BatchNorm|resnet|ResNet")
        text = f"Lower {knob.name} from {knob.value} to {size}, and accumulate {factor} times as many gradients."
        price = "Batch norm, or a loss that compares samples, sees fewer of them at once."
        if framework_of(job) in (None, ACCELERATE):
            price += " Whatever the loop counts in batches now comes round sooner."
        with proposals.edit(Remedy("smaller_batch", 5, text, price, mixes, factor), size != sizes[0]) as edit:
            knob.turn(edit, size)
            accumulate(edit, factor)
    if len(proposals.jobs) > count:
        return
    first = max(min(int(most), knob.value * 3 // 4), 1)
    first = 2 ** int(math.log2(first)) if is_batch else first
    for size in dict.fromkeys(max(first >> halvings, 1) for halvings in range(3)):
        is_inference = is_batch and not job.is_training()
        price = LESS_WORK if is_inference else "Expect other results."
        remedy = Remedy(
            "smaller_batch", 2 if is_inference else 11, f"Lower {knob.name} from {knob.value} to {size}.", price
        )
        stretch = -(-knob.value // size) if is_inference else 1
        with proposals.edit(remedy._replace(is_lossy=not is_inference, stretch=stretch), size != first) as edit:
            knob.turn(edit, size)


def propose(job: Job, proposals: Proposals) -> None:
    if not job.is_short_of_room() or job.overflow() == float("inf") or "smaller_batch" in job.applied:
        return
    name = job.request.get("vary")
    batches = batch_knobs(job, job.is_training())
    for knob in [varied_knob(job, name, job.is_training())] if name else batches[:2]:
        if knob and knob.value > 1:
            propose_for(job, proposals, knob, plain(knob.name) in map(Knob.key, batches))
