"""Stores a result without its graph."""

from __future__ import annotations

import re

from edit import Remedy
from flow import broken_by_detaching, reads_of_holder
from job import Job
from proposal import Proposals
from stores import change_stored, find_stores, largest_holders, split_name


def propose(job: Job, proposals: Proposals) -> None:
    if job.cause not in ("growth", "unused_graph", "stale_reference"):
        return
    for holder in largest_holders(job, "graph"):
        word = re.escape(split_name(holder["name"])[0])
        if job.mentions(rf"\b{word}\b.*\.backward\(") or (job.cause != "growth" and holder["finished"]):
            continue
        is_state = any(store.target for store in find_stores(job, holder))  # it is assigned, and not added to a list
        is_retained = is_state and job.mentions(r"retain_graph\s*=\s*True")
        price = "Expect other results: gradients no longer flow into earlier steps." if is_retained else ""
        remedy = Remedy(
            "detach", 1, f"Detach what {holder['name']} keeps, so that its graph can go.", price, is_retained
        )
        for is_tolerant in False, True:
            with proposals.edit(remedy, is_tolerant) as edit:
                change_stored(edit, holder, ".detach()", is_tolerant)
                edit.watch(broken_by_detaching(job, reads_of_holder(job, holder)))
