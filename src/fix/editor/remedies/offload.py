"""Keeps what is saved for the backward pass in host RAM."""

from __future__ import annotations

from edit import Remedy
from forward import run_forward_under
from job import Job
from proposal import Proposals, size_text
from trainers import TRAINER, framework_of

MOST_BYTES = 64 << 30


def propose(job: Job, proposals: Proposals) -> None:
    saved = sum(site["bytes"] for site in job.needed_sites() if site["category"] == "activations")
    if not job.is_short_of_room() or not job.is_training() or "offload" in job.applied or job.overflow(saved) > 1:
        return
    price = f"It takes up to {size_text(saved)} of host RAM, and the copies make each step much slower."
    with proposals.edit(
        Remedy("offload", 9, "Keep the activations in host RAM until the backward pass.", price)
    ) as edit:
        if framework_of(job) is TRAINER and job.runs_in("/trl/"):
            TRAINER.set(edit, "activation_offloading", "True")
        elif job.is_asked or 0 < saved <= MOST_BYTES:
            run_forward_under(edit, "torch.autograd.graph.save_on_cpu()")
