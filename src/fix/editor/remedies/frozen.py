"""Builds no graph through weights that are all frozen."""

from __future__ import annotations

import ast
import re

from edit import Remedy
from job import Job
from proposal import Proposals
from source import last_name, nodes


def is_frozen_whole(job: Job, name: str) -> bool:
    named = rf"\b{re.escape(name)}\b"
    by_method = rf"{named}( = .*)?\.requires_grad_\(False\)"
    by_loop = rf"in [\w.]*{named}\.parameters\(\):\s*\w+\.requires_grad(_\(| = )False"
    is_thawed = job.mentions(rf"{named}.*(\n.*)?requires_grad(_\(| = )True")
    return job.mentions(f"{by_method}|{by_loop}") and not is_thawed


def propose(job: Job, proposals: Proposals) -> None:
    if not any(advice["kind"] == "no_grad_for_frozen" for advice in job.report["advice"]):
        return
    for frame in job.frames(job.verdict["sites"][0]):
        value = getattr(frame.statement, "value", None)
        if isinstance(value, ast.Call) and is_frozen_whole(job, last_name(value)):
            text = f"Run the frozen {last_name(value)} at {frame.where()} under torch.no_grad()."
            with proposals.edit(Remedy("no_grad", 0, text)) as edit:
                edit.need_import(frame.source, "torch")
                edit.indent(frame.source, frame.statement, frame.statement, "with torch.no_grad():")
            return
    # Reentrant checkpointing trains nothing unless its input requires a gradient.
    is_checkpointed = job.mentions("checkpoint") or "checkpointing" in str(job.command) or job.runs_in("/checkpoint.py")
    if is_checkpointed and not job.mentions("use_reentrant\\W+False"):
        return
    with proposals.edit(Remedy("no_grad", 0, "Stop making the frozen part's input require a gradient.")) as edit:
        for source in job.sources:
            for statement in nodes(source.tree, ast.Expr):
                if re.search(r"enable_input_require_grads|_hook\(.*requires_grad", source.code(statement)):
                    edit.remove(source, statement)
