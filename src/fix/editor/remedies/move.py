"""Stores tensors in host RAM, and brings them back where they are used."""

from __future__ import annotations

import ast
from typing import Any

from edit import Edit, Remedy, Unsuitable
from flow import Flow, Read, broken_by_moving, reads_of_holder
from job import Job
from proposal import Proposals
from source import Source, calls, last_name, uses
from stores import change_stored, find_stores, largest_holders, split_name


def bring_back(edit: Edit, word: str, holds_tensors: bool) -> None:
    done = 0
    for source in edit.job.sources:
        for use in uses(source.tree, word):
            parent, scope = source.parents[use], source.scope_of(use)
            taken = source.parents[parent] if last_name(parent) in ("pop", "popleft", "get") else parent
            is_taken = taken is not parent or (isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Load))
            if holds_tensors and is_taken and isinstance(taken, ast.expr):
                values = [taken]
            elif isinstance(parent, ast.Attribute) or last_name(parent) == "len":
                values = []
            else:
                region = source.statement_of(use) if isinstance(scope, ast.Module) else scope
                values = list(calls(region, "cat|stack|vstack|concat"))
            for value in values:
                edit.append(source, value, ".cuda()")
                edit.watch([(source, value)])  # all that it joins may not fit
            done += len(values)
    if not done:
        raise Unsuitable


def bring_each_back(edit: Edit, source: Source, read: ast.expr) -> bool:
    """For a list of tensors that is read one at a time. The job then computes just where it did."""
    parent = source.parents[read]
    walked = parent if isinstance(parent, ast.Call) and last_name(parent) in ("enumerate", "zip") else read
    if getattr(source.parents[walked], "iter", None) is walked:
        edit.replace(source, read, f"(t.cuda() for t in {source.code(read)})")
    elif isinstance(parent, ast.Subscript) and parent.value is read and ":" not in source.code(parent):
        edit.append(source, parent, ".cuda()")
    else:
        return False
    return True


def is_list_on_usual_card(job: Job, holder: dict[str, Any]) -> bool:
    is_alone = len(job.report["processes"]) == 1 and [each["index"] for each in job.process["devices"]] == [0]
    is_list = all(not store.target and calls(store.statement, "append|extend") for store in find_stores(job, holder))
    is_flat = split_name(holder["name"])[1] == "[*]" and holder["name"].count("[") == 1
    return is_flat and is_list and (is_alone or job.mentions(r"set_device\("))


def guard_reads(edit: Edit, holder: dict[str, Any], can_mend: bool) -> None:
    unmended: list[Read] = []
    for read in reads_of_holder(edit.job, holder):
        flow = Flow(edit.job, is_moved=True)
        if flow.follow([read]) and not (can_mend and not flow.is_changed and bring_each_back(edit, *read)):
            unmended.append(read)
    edit.watch(broken_by_moving(edit.job, unmended))


def propose(job: Job, proposals: Proposals) -> None:
    if job.cause != "growth" and not any(each["kind"] == "hold_less_at_once" for each in job.report["advice"]):
        return
    for holder in largest_holders(job, "reference", "view", "graph"):
        word, inside = split_name(holder["name"])
        is_joined = job.mentions(rf"\b{word} = torch\.(cat|vstack)\(")
        if not ("[" in holder["name"] or is_joined) or (
            holder["how"] == "graph" and job.mentions(rf"\b{word}\b.*\.backward\(|retain_graph")
        ):
            continue
        price = "It takes host RAM instead, so if you do not need all of it, keep less."
        remedy = Remedy("move_to_cpu", 2, f"Keep {holder['name']} in host RAM.", price)
        for at, (comes_back, is_tolerant) in enumerate([(False, False), (True, False), (False, True), (True, True)]):
            with proposals.edit(remedy, at > 0) as edit:
                change_stored(edit, holder, ".detach()" * (holder["how"] == "graph") + ".cpu()", is_tolerant)
                guard_reads(edit, holder, not at and is_list_on_usual_card(job, holder))
                if comes_back and inside:
                    bring_back(edit, word, inside.count("[") == 1)
                elif comes_back:  # the word is a record's field
                    bring_back(edit, split_name(holder["name"].rpartition(".")[0])[0], False)
