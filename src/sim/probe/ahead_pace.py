"""What a job does between two batches, and what its ranks must agree on to skip any."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import time
from typing import Any, NamedTuple

import torch
from values_process import process

LONGEST_PERIOD = 130  # batches; with no optimizer's step in so many, none is awaited
NOTABLE_GROWTH, STEPS_FOR_GROWTH = 16384, 3
SECONDS_TO_MEET = 20


class Wishes(NamedTuple):
    """As `struct look_plan` has them."""

    steps: int
    patience: int
    seconds: int
    seconds_to_finish: int
    least: int
    room: int
    whole_seconds: int
    is_cautious: bool


WISHES = Wishes(*json.loads(os.environ["VRAMTRACE_TRIAL_AHEAD"])) if "VRAMTRACE_TRIAL_AHEAD" in os.environ else None


def memory(kind: str, when: str = "current") -> int:
    statistics = torch._C._cuda_memoryStats(torch.cuda.current_device()) if torch.cuda.is_initialized() else None
    return int(statistics[kind]["all"][when]) if statistics else 0


class Pace:
    def __init__(self) -> None:
        self.batches = self.turns = 0  # the second, after which the job has computed something
        self.lag = 0  # how many batches it reads beyond the one that it works on
        self.period = 0  # batches in an optimizer's step; zero until that is known
        self.step_ends: list[int] = []
        self.floors: list[tuple[int, int]] = []
        self.last = self.counts()
        self.first_elsewhere = self.last[2]
        self.begun_at, self.step_seconds = 0.0, float("inf")  # the second, of the quickest

    @staticmethod
    def counts() -> tuple[int, int, int]:
        """Of optimizers' steps, of kernels, and of those in other threads, as a backward pass has them."""
        launches = process.vramtrace_probe_launches
        return process.vramtrace_probe_optimizer_steps(), launches(False), launches(True)

    @property
    def trains(self) -> bool:
        return len(self.step_ends) > 1

    def watch(self) -> bool:
        """Before each batch is read. Says whether that begins a step."""
        (steps, launches, elsewhere), self.last, last = self.counts(), self.counts(), self.last
        self.turns += launches != last[1]
        self.lag = self.lag if self.turns else self.batches
        if steps != last[0]:
            self.step_ends = [*self.step_ends[-2:], self.batches]
        ends = self.step_ends
        if not self.period and len(ends) == 3 and ends[2] - ends[1] == ends[1] - ends[0]:
            self.period = ends[2] - ends[1]
        may_train = elsewhere != self.first_elsewhere and torch.is_grad_enabled()
        if not self.period and self.turns >= (LONGEST_PERIOD if may_train else 3):
            self.period = 1
        begins_step = bool(self.period) and (self.batches - (ends[-1] if ends else 0)) % self.period == 0
        if begins_step:
            self.step_seconds = min(self.step_seconds, time.monotonic() - self.begun_at)
            self.begun_at = time.monotonic()
            self.floors = [*self.floors[-STEPS_FOR_GROWTH:], (memory("allocated_bytes"), memory("allocation"))]
        self.batches += 1
        return begins_step

    def is_short(self, batches: int | None, wishes: Wishes) -> bool:
        """So many can all be run, which also shows what builds up only now and then."""
        return bool(batches) and (batches or 0) / self.period * self.step_seconds < wishes.whole_seconds

    def may_grow(self) -> bool:
        """A longer batch leaves more bytes behind, but no more tensors. To skip steps would hide a leak."""
        if len(self.floors) <= STEPS_FOR_GROWTH:
            return True
        sizes, counts = zip(*self.floors)
        is_rising = counts[-1] - counts[0] >= STEPS_FOR_GROWTH or all(a < b for a, b in zip(sizes, sizes[1:]))
        return is_rising and sizes[-1] - sizes[0] >= STEPS_FOR_GROWTH * NOTABLE_GROWTH


class Ranks:
    """They must be given as many batches each, or one would wait for the others for ever."""

    def __init__(self, name: str) -> None:
        is_on = torch.distributed.is_available() and torch.distributed.is_initialized()
        self.count = torch.distributed.get_world_size() if is_on else 1
        self.name, self.meetings = name, 0

    def gather(self, value: Any) -> list[Any]:
        """Every rank's. It is empty if some do not come, as when one alone evaluates."""
        if self.count == 1:
            return [value]
        store = torch.distributed.distributed_c10d._get_default_store()
        name = f"vramtrace/{self.name}/{self.meetings}"
        keys = [f"{name}/{rank}" for rank in range(self.count)]
        store.set(keys[torch.distributed.get_rank()], json.dumps(value))
        outcome = "missed"
        with contextlib.suppress(RuntimeError):
            store.wait(keys, datetime.timedelta(seconds=24 * 3600 if self.meetings else SECONDS_TO_MEET))
            outcome = "met"
        self.meetings += 1
        return [json.loads(store.get(key)) for key in keys] if store.compare_set(name, "", outcome) == b"met" else []
