"""Turns off what a model only does while it trains."""

from __future__ import annotations

import ast

from edit import Remedy
from job import Job
from proposal import Proposals
from source import last_name, nodes, uses
from stores import find_stores, largest_holders


def propose(job: Job, proposals: Proposals) -> None:
    frame = job.model_call(job.sites[0] if job.sites else None)
    if job.cause != "growth" or job.verdict["phase"] != "evaluation" or not frame:
        return
    stores = [store for holder in largest_holders(job, "reference", "view") for store in find_stores(job, holder)]
    guards = [each for store in stores for each in store.source.around(store.statement) if isinstance(each, ast.If)]
    root = (job.sites[0]["module_path"] or "").replace("[", ".").partition(".")[0]
    model = next((call for call in nodes(frame.statement, ast.Call) if last_name(call) == root), None)
    loops = frame.source.loops_around(frame.statement)
    if not model or not loops or not any(uses(guard.test, "training") for guard in guards):
        return
    differs = job.mentions("Dropout|dropout|BatchNorm|from_pretrained|create_model")
    price = "Expect other results: dropout and batch norm now evaluate too." if differs else ""
    name = frame.source.code(model.func)
    text = f"Put {name} in eval mode for the loop at {frame.where()}: it only stores these tensors in train mode."
    with proposals.edit(Remedy("eval_mode", 0, text, price, differs)) as edit:
        edit.insert(frame.source, loops[0], f"{name}.eval()")
        edit.insert(frame.source, loops[0], f"{name}.train()", after=True)
