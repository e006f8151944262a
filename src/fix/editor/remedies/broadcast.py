"""Gives a column and a row the same shape, where they made a square by mistake."""

from __future__ import annotations

import ast
import re

from edit import Remedy
from job import Job
from proposal import Proposals
from source import calls, last_name, nodes


def propose(job: Job, proposals: Proposals) -> None:
    shape = (job.verdict["tensor"] or {}).get("shape", [])
    frames = list(job.frames(job.failure))
    if job.cause != "large_request" or len(shape) != 2 or shape[0] != shape[1] or not frames:
        return
    source, statement = frames[-1].source, frames[-1].statement
    if re.search(r"None|unsqueeze|\.T\b|\.t\(\)|@|outer|cdist", source.code(statement)):  # the square is meant
        return
    pairs = [[each.left, each.right] for each in reversed(nodes(statement, ast.BinOp))]
    pairs += [[each.left, each.comparators[0]] for each in nodes(statement, ast.Compare)]
    pairs += [each.args[:2] for each in calls(statement, r"(?i)\w*(loss|criterion)\w*") if len(each.args) > 1]
    price = "Expect other results: each row was compared with every other before."
    for pair in [pair for pair in pairs if all(map(last_name, pair))][:1]:
        for operand in pair:
            text = f"Drop the last dimension of {source.code(operand)}: a column meets a row at {frames[-1].where()}."
            with proposals.edit(Remedy("broadcast", 0, text, price, True), operand is not pair[0]) as edit:
                edit.append(source, operand, ".squeeze(-1)")
