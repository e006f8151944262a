"""What stands for a tensor's values: a hash of how they were made, times a number."""

from __future__ import annotations

import hashlib
import math
import sys
from typing import Any, NamedTuple, Tuple

import torch

Shape = Tuple[int, ...]
TORCH_FOLDER = torch.__path__[0] + "/"


class Finding(NamedTuple):
    """src/fix/results_text.c words each kind."""

    kind: str
    where: str = ""
    name: str = ""
    before: float = 0
    after: float = 0


class Unfollowed(Exception):
    """The job does something that fingerprints cannot stand for. The argument is a Finding."""


class Origin:
    """How some elements were made, in their order and whatever their shape. If all are alike, the code is negative."""

    __slots__ = "code", "pieces", "unpermuted", "why"

    def __init__(self, code: int, why: Finding | None = None) -> None:
        self.code = code
        self.pieces: list[Any] = []  # what it is of the unchanged job's values, as regrouping.py finds
        self.unpermuted: tuple[Origin, list[int], Shape] | None = None  # what it is in another order of this shape
        self.why = why  # the unchanged job has no such value


class Value(NamedTuple):
    origin: Origin
    scale: float = 1.0

    def key(self) -> tuple[int, str]:
        return self.origin.code, rounded(self.scale)

    def times(self, factor: float) -> Value:
        scale = self.scale * factor
        if self.origin.code == ZEROS or not factor:
            return constant(0)
        if 1e-150 < abs(scale) < 1e150:
            return Value(self.origin, scale)
        return Value(Origin(digest(self.key(), rounded(factor)), self.origin.why))


ONES, ZEROS, UNSET = -1, -2, -3


def digest(*parts: Any) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def rounded(number: float) -> str:
    """A half of a third is a sixth, though not to the last bit."""
    return f"{number:.10g}"


def constant(number: Any) -> Value:
    if not number:
        return Value(Origin(ZEROS))
    if isinstance(number, complex) or not math.isfinite(number) or not 1e-150 < abs(number) < 1e150:
        return Value(Origin(-digest(number)))
    return Value(Origin(ONES), float(number))


def first_why(values: Any) -> Finding | None:
    """One from the forward pass has a line, and is the cause of those that follow."""
    whys = [each.origin.why for each in values if each.origin.why]
    return next((each for each in whys if each.where), whys[0] if whys else None)


def is_jobs_file(file: str) -> bool:
    return not (
        file.startswith((TORCH_FOLDER, "<", sys.base_prefix + "/lib", sys.prefix + "/bin/")) or "-packages/" in file
    )


def jobs_line() -> str:
    """The innermost that the job's author wrote, if there is one."""
    frame: Any = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if is_jobs_file(file):
            return f"{file.rpartition('/')[2]}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)
