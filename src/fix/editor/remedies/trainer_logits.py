"""Keeps Trainer from gathering whole logits on the card."""

from __future__ import annotations

import ast

from edit import Remedy
from job import Job
from proposal import Proposals
from source import calls, keyword, last_name, nodes
from trainers import TRAINER


def propose(job: Job, proposals: Proposals) -> None:
    if not any((site["file"] or "").endswith("/trainer_pt_utils.py") for site in job.verdict["sites"][:2]):
        return
    trainers = [(source, call) for source, call in job.calls(r"\w*Trainer") if keyword(call, "compute_metrics")]
    metrics = {last_name(each.value) for _, call in trainers for each in call.keywords if each.arg == "compute_metrics"}
    functions = [(each, found) for each in job.sources for found in nodes(each.tree, ast.FunctionDef)]
    reductions = [(each, call) for each, found in functions if found.name in metrics for call in calls(found, "argmax")]
    text = "Have Trainer keep only each logit row's best index, with preprocess_logits_for_metrics."
    price = (
        "" if len(reductions) == 1 else "compute_metrics now gets indices instead of logits: check that it wants them."
    )
    with proposals.edit(Remedy("reduce_logits", 0, text, price, len(reductions) != 1)) as edit:
        for source, call in trainers:
            edit.set_keyword(source, call, "preprocess_logits_for_metrics", "lambda logits, _: logits.argmax(-1)")
        edit.watch((source, found.body[-1]) for source, found in functions if found.name in metrics)
        for source, call in reductions:
            owner = call.func.value if isinstance(call.func, ast.Attribute) else call.func
            is_function = last_name(owner) in ("np", "numpy", "torch", "argmax")
            edit.replace(source, call, source.code(call.args[0] if is_function else owner))
    text = "Have Trainer move its predictions to host RAM after each batch, with eval_accumulation_steps."
    price = "All the logits then have to fit in host RAM, twice over."
    with proposals.edit(Remedy("move_to_cpu", 12, text, price)) as edit:
        TRAINER.set(edit, "eval_accumulation_steps", "1")
