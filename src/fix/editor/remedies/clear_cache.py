"""Empties an lru_cache, or takes it away."""

from __future__ import annotations

import ast

from edit import Remedy
from job import Job
from proposal import Proposals
from source import last_name, nodes, uses
from stores import largest_holders


def propose(job: Job, proposals: Proposals) -> None:
    for holder in largest_holders(job, "reference", "view", "graph"):
        if not holder["name"].startswith("the cache of "):
            continue
        function = holder["name"].rpartition(" ")[2]
        price = f"{function} computes again what it had remembered."
        with proposals.edit(Remedy("clear_cache", 0, f"Take the cache off {function}.", price)) as edit:
            for source in job.sources:
                for definition in nodes(source.tree, ast.FunctionDef):
                    for decorator in definition.decorator_list:
                        if definition.name == function.rpartition(".")[2] and "cache" in last_name(decorator):
                            lines = decorator.lineno, (decorator.end_lineno or 0) + 1
                            edit.splice(source, source.line_starts[lines[0]], source.line_starts[lines[1]], "")
        root = function.partition(".")[0]
        frames = [frame for frame in job.frames(job.failure) if uses(frame.source.tree, root)]
        for frame in frames[:3]:
            text = f"Clear the cache of {function} before {frame.where()}."
            with proposals.edit(Remedy("clear_cache", 0, text, price), True) as edit:
                edit.insert(frame.source, frame.statement, f"{function}.cache_clear()")
