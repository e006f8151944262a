"""Stores tensors in host RAM, and brings them back where they are used."""

from __future__ import annotations

import ast

from edit import Edit, Remedy, Unsuitable
from job import Job
from proposal import Proposals
from source import calls, last_name, uses
from stores import change_stored, largest_holders, split_name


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
            done += len(values)
    if not done:
        raise Unsuitable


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
                if comes_back and inside:
                    bring_back(edit, word, inside.count("[") == 1)
                elif comes_back:  # the word is a record's field
                    bring_back(edit, split_name(holder["name"].rpartition(".")[0])[0], False)
