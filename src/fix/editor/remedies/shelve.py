"""Moves a finished model to host RAM before it is put by."""

from __future__ import annotations

import re

from edit import Remedy
from flow import broken_by_moving, reads_of_holder
from job import Job
from proposal import Proposals
from source import calls, last_name, uses
from stores import stores_to


def propose(job: Job, proposals: Proposals) -> None:
    if not any(advice["kind"] == "shelve_models" for advice in job.report["advice"]):
        return
    kept = job.verdict["summary"].partition(" keeps ")[0].rpartition(" ")[2]
    shelf = re.split(r"\W", kept)[0]
    holder = next((each["name"] for each in job.verdict["kept_by"] or () if each["name"].endswith(kept)), shelf)
    built = [getattr(frame.statement, "targets", []) for frame in job.frames(job.verdict["sites"][0])]
    price = "Move a model back to the card to use it there."
    with proposals.edit(
        Remedy("move_to_cpu", 1, f"Move each model to host RAM as it goes into {shelf}.", price)
    ) as edit:
        for store in stores_to(job, None, shelf, "[*]"):
            source, lines = store.source, []
            for name in {last_name(target) for targets in built for target in targets}:
                lines += [f"{name}.cpu()"] if uses(store.statement, name) else []
            for call in calls(source.scope_of(store.statement), r"Adam\w*|SGD|RMSprop"):
                for target in getattr(source.statement_of(call), "targets", ()):
                    name = last_name(target)  # loading its own state moves that to where the weights are
                    lines += [f"{name}.load_state_dict({name}.state_dict())"] if uses(store.statement, name) else []
            edit.insert(source, store.statement, *lines)
        edit.watch(broken_by_moving(job, reads_of_holder(job, {"name": holder})))
