"""Makes a cycle's link back weak, or collects the cycle each time."""

from __future__ import annotations

import ast
import re

from edit import Remedy
from job import Job
from proposal import Proposals
from source import nodes, uses
from stores import largest_holders


def weaken(job: Job, proposals: Proposals, owner: str, attribute: str) -> None:
    """The link back is the one that an object is handed, rather than makes."""
    with proposals.edit(
        Remedy("break_cycle", 0, f"Make {owner}.{attribute} a weak reference, which breaks the cycle.")
    ) as edit:
        for source in job.sources:
            for assignment in source.assignments(attribute):
                value, scope = source.live(assignment.value), source.scope_of(assignment)
                given = [each.arg for each in nodes(scope, ast.arg)] if isinstance(scope, ast.FunctionDef) else []
                is_owners = getattr(source.parents.get(scope), "name", None) == owner
                if isinstance(value, ast.Name) and value.id in (given[1:] if is_owners else given[:1]):
                    edit.need_import(source, "weakref")
                    may_be_none = re.search(rf"\b{value.id}(: .*)? ?= ?None|if {value.id}\b", source.text)
                    unless = f"None if {value.id} is None else " if may_be_none else ""
                    edit.replace(source, value, f"{unless}weakref.proxy({value.id})")
        # Its object may be gone by the time that it is read.
        reads = [(source, read) for source in job.sources for read in uses(source.tree, attribute)]
        edit.watch((source, read) for source, read in reads if isinstance(read, ast.Attribute))


def propose(job: Job, proposals: Proposals) -> None:
    for holder in largest_holders(job, "cycle"):
        for owner, attribute in reversed(re.findall(r"(\w+)\.(\w+) ->", holder["detail"])):
            weaken(job, proposals, owner, attribute)
        frames = list(job.frames(job.failure))
        looping = [frame for frame in frames if frame.source.loops_around(frame.statement)]
        for frame in (looping if job.cause == "growth" else frames)[:1]:
            price = "Each collection takes a tenth of a second or so."
            with proposals.edit(Remedy("collect", 3, f"Collect garbage before {frame.where()}.", price)) as edit:
                edit.need_import(frame.source, "gc")
                edit.insert(frame.source, frame.statement, "gc.collect()")
