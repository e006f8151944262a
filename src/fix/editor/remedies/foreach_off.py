"""Has the optimizer update one weight at a time."""

from __future__ import annotations

from edit import Remedy
from job import Job
from proposal import Proposals
from source import keyword
from trainers import TRAINER, framework_of

OPTIMIZERS = "AdamW?|Adamax|NAdam|RAdam|Adagrad|Adadelta|RMSprop|Rprop|A?SGD"


def propose(job: Job, proposals: Proposals) -> None:
    is_blamed = any(advice["kind"] == "foreach_off" for advice in job.report["advice"])
    is_needed = job.device_of(job.request.get("need") or job.report)["categories"]["optimizer_temporaries"]
    if not (job.is_asked or is_blamed or (job.is_short_of_room() and is_needed)):
        return
    optimizers = [(source, call) for source, call in job.calls(OPTIMIZERS) if not keyword(call, "fused")]
    price = "The optimizer's step is somewhat slower."
    if optimizers:
        text = "Give the optimizer foreach=False, so that its step needs no copy of all the weights."
        with proposals.edit(Remedy("foreach_off", 1 if is_blamed else 4, text, price)) as edit:
            for source, call in optimizers:
                edit.set_keyword(source, call, "foreach", "False")
    elif framework_of(job) is TRAINER:
        text = "Use the fused AdamW, whose step needs no copy of the weights."
        with proposals.edit(Remedy("foreach_off", 1, text, "Expect other rounding.")) as edit:
            if any("adam" in file.rpartition("/")[2] for file in job.stack_files):
                TRAINER.set(edit, "optim", '"adamw_torch_fused"')
