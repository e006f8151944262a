"""Takes back what the job has denied itself: the whole card, or cuDNN."""

from __future__ import annotations

from edit import Remedy
from job import Job
from proposal import Proposals


def propose(job: Job, proposals: Proposals) -> None:
    advised = {advice["kind"] for advice in job.report["advice"]}
    if "raise_fraction" in advised:
        price = "Other jobs on the card get less."
        with proposals.edit(Remedy("lift_limit", 0, "Remove the job's limit on its share of the card.", price)) as edit:
            for source, call in job.calls("set_per_process_memory_fraction"):
                edit.remove(source, source.statement_of(call))
    if "enable_cudnn" in advised:
        with proposals.edit(Remedy("enable_cudnn", 0, "Turn cuDNN on.", "Expect other rounding.")) as edit:
            for source in job.sources:
                for assignment in source.assignments("enabled"):
                    if "cudnn" in source.code(assignment.targets[0]):
                        edit.replace(source, assignment.value, "True")
