"""Runs a function on the CPU for the rare input that the card cannot hold."""

from __future__ import annotations

import ast

from edit import Remedy, dotted
from job import MODULE_CALLS, Job
from proposal import Proposals
from source import calls


def propose(job: Job, proposals: Proposals) -> None:
    frames = [frame for frame in job.frames(job.failure) if not frame.function.startswith("<") or frame.inner]
    is_rare = any(advice["kind"] == "limit_outliers" for advice in job.report["advice"])
    if not is_rare or len(frames) < 2 or any(each["function"] in MODULE_CALLS for each in frames[-2].inner):
        return
    source, statement = frames[-2].source, frames[-2].statement
    code, unit = source.code(statement), source.indent_unit()
    text = f"Run {frames[-1].function}() on the CPU when an input is too large for the card."
    for call in calls(statement, frames[-1].function)[: "\n" not in code]:
        given = [*((None, each) for each in call.args), *((each.arg, each.value) for each in call.keywords)]
        moved = ", ".join(
            f"{name}=" * bool(name) + dotted(source, value) + ".cpu()"
            if not isinstance(value, ast.Constant)
            else f"{name}=" * bool(name) + source.code(value)
            for name, value in given
        )
        again = f"{source.code(call.func)}({moved})"
        for result in f"{again}.cuda()", f"[each.cuda() for each in {again}]":
            remedy = Remedy("offload", 3, text, "Those few calls are slow.")
            with proposals.edit(remedy, True) as edit:
                edit.need_import(source, "torch")
                edit.indent(source, statement, statement, "try:")
                retry = unit + code.replace(source.code(call), result)
                edit.insert(source, statement, "except torch.cuda.OutOfMemoryError:", retry, after=True)
