"""Gives PyTorch's cache back before another library needs the card."""

from __future__ import annotations

from edit import Remedy
from job import Job
from proposal import Proposals


def propose(job: Job, proposals: Proposals) -> None:
    if any(advice["kind"] == "empty_cache" for advice in job.report["advice"]):
        for frame in list(job.frames(job.failure))[-1:]:
            text, price = f"Empty PyTorch's cache before {frame.where()}.", "The cache then fills anew."
            with proposals.edit(Remedy("empty_cache", 0, text, price)) as edit:
                edit.need_import(frame.source, "torch")
                edit.insert(frame.source, frame.statement, "torch.cuda.empty_cache()")
