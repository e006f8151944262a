"""Empties the frames that an exception's traceback keeps."""

from __future__ import annotations

import ast

from edit import Remedy
from job import Job
from proposal import Proposals
from stores import find_stores, largest_holders


def propose(job: Job, proposals: Proposals) -> None:
    for holder in largest_holders(job, "exception"):
        places = [(store.source, store.statement) for store in find_stores(job, holder)]
        if holder["name"] == "the exception being handled":
            places = [(frame.source, frame.statement) for frame in job.frames(job.failure)]
        text = f"Clear the frames of {holder['name']}, which keep all their variables."
        price = "Its traceback still prints, but a debugger no longer finds those variables."
        with proposals.edit(Remedy("clear_frames", 0, text, price)) as edit:
            for source, statement in places:
                for handler in [each for each in source.around(statement) if isinstance(each, ast.ExceptHandler)][:1]:
                    edit.need_import(source, "traceback")
                    if not handler.name:
                        edit.need_import(source, "sys")
                    frames = f"{handler.name}.__traceback__" if handler.name else "sys.exc_info()[2]"
                    edit.insert(source, handler.body[0], f"traceback.clear_frames({frames})")
