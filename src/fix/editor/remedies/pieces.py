"""Runs a pass that trains nothing on a part of its batch at a time."""

from __future__ import annotations

import ast
import math
import re

from edit import Remedy, dotted
from job import Job
from proposal import Proposals
from source import last_name, nodes


def propose(job: Job, proposals: Proposals) -> None:
    frame = job.model_call(job.failure)
    if not job.is_short_of_room() or job.is_training() or not frame or "pieces" in job.applied:
        return
    root = re.split(r"[.[]", (job.failure or {})["module_path"] or "")[0]
    single = [call for call in nodes(frame.statement, ast.Call) if len(call.args) == 1 and not call.keywords]
    named = [call for call in single if last_name(call) == root or frame.source.assignments(last_name(call))]
    is_mixing = job.mentions("BatchNorm") and not job.mentions(r"\.eval\(\)")
    price = "Expect other results: batch norm is in train mode, and sees each piece alone." if is_mixing else ""
    least = 2 ** math.ceil(math.log2(min(max(job.overflow() * 1.2, 2), 1024)))
    for call in named[:1]:
        for count in least, 4 * least:
            text = f"Run the batch at {frame.where()} in {count} pieces, and join the results."
            with proposals.edit(Remedy("pieces", 3, text, price, is_mixing), count != least) as edit:
                model, batch = frame.source.code(call.func), dotted(frame.source, call.args[0])
                edit.need_import(frame.source, "torch")
                edit.replace(frame.source, call, f"torch.cat([{model}(part) for part in {batch}.chunk({count})])")
