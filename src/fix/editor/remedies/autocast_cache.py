"""Lets autocast cast each weight once."""

from __future__ import annotations

from edit import Remedy
from job import Job
from proposal import Proposals
from source import keyword


def propose(job: Job, proposals: Proposals) -> None:
    if any(advice["kind"] == "cast_weights_once" for advice in job.report["advice"]):
        text = "Turn autocast's cache on, so that it casts each weight once instead of at every call."
        with proposals.edit(Remedy("autocast_cache", 0, text, "Expect other rounding.")) as edit:
            for source, call in job.calls("autocast"):
                if keyword(call, "cache_enabled"):
                    edit.set_keyword(source, call, "cache_enabled", "True")
