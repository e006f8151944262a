"""What the unchanged job computes. One run writes it, and the changed job's run is held against it."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any, Dict, NamedTuple, Tuple

from .calls import Form

ROW_HASH_BYTES = 8
State = Dict[Tuple[int, str], Tuple[str, int]]  # modules' tensors by fingerprint: a name, and how many updates it took


class Step(NamedTuple):
    """Of one optimizer."""

    rates: list[str]
    gradients: list[tuple[int, str] | None]
    weights: int  # a hash of them all, afterwards
    manner: Any  # foreach, fused and the like, which only change the rounding
    state: State  # where it has changed


class Line(NamedTuple):
    """Of output. Its text is not kept."""

    words: int
    numbers: list[float]
    where: str
    step: int


class Read(NamedTuple):
    where: str
    step: int  # the last in which it happened
    is_scalar: bool


def empty(kind: Any) -> Any:
    return dataclasses.field(default_factory=kind)


@dataclasses.dataclass
class Record:
    forms: dict[int, list[Form]] = empty(dict)  # by signature
    scales: dict[int, float] = empty(dict)  # of every origin, as it was made
    slices: dict[int, list[tuple[int, int, int, int, int]]] = empty(dict)  # outer, total, start, count, and its code
    # Of the host's tensors, by their dtype and the shape of a row: their rows' hashes, and each one's end and value.
    rows: dict[Any, tuple[bytearray, list[int], list[tuple[int, float]]]] = empty(dict)
    manners: dict[int, str] = empty(dict)  # of the origins that have one
    dtypes: set[Any] = empty(set)
    operators: set[str] = empty(set)
    steps: list[Step] = empty(list)
    last_state: State = empty(dict)
    reads: dict[tuple[int, str], Read] = empty(dict)
    read_scales: dict[int, float] = empty(dict)
    integers: dict[tuple[int, str], list[int]] = empty(dict)  # that were made up for those reads
    unused: collections.Counter[int] = empty(collections.Counter)  # made since the last step, and given to no operator
    makers: dict[int, str] = empty(dict)  # their operators
    lines: list[Line] = empty(list)
    samples: list[int] = empty(lambda: [0, 0])  # that the model was given: without gradients, and with
    elements: int = 0  # in those
    calls: int = 0
    is_whole: bool = False  # the job ended
