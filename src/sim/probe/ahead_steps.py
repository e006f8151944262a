"""Takes a training loop that reads no DataLoader to the steps at which it may evaluate or save."""

from __future__ import annotations

import math
from typing import Any, Iterator

import torch
from ahead_counters import Counters
from ahead_landmarks import Landmarks
from ahead_look import FEW_STEPS, note
from ahead_pace import Pace, Ranks, Wishes


class Stepper:
    def __init__(self, wishes: Wishes) -> None:
        self.wishes, self.is_off = wishes, wishes.is_cautious
        self.optimizer = 0  # the id of the first that steps
        self.steps = self.go()

    def after_step(self, optimizer: Any, *_: Any) -> None:
        if torch.compiler.is_compiling() or self.is_off:
            return
        self.optimizer = self.optimizer or id(optimizer)
        if self.optimizer == id(optimizer):
            self.is_off = not next(self.steps, False)

    def go(self) -> Iterator[bool]:
        pace, counters, ranks, wishes = Pace(), Counters(1), Ranks("steps"), self.wishes
        while True:
            pace.watch()
            is_patient = not wishes.patience or pace.batches < wishes.patience
            growths = ranks.gather(is_patient and pace.may_grow()) if pace.batches >= wishes.steps else [True]
            if not growths:
                return
            if not any(growths):
                break
            yield True
        while not counters.is_ready:
            yield True
            counters.watch()
        step = pace.batches + counters.watched
        landmarks = Landmarks(counters, step, 0)
        note("steps in all", landmarks.in_all or 0)
        if all(ranks.gather(pace.is_short(landmarks.in_all, wishes))):
            return
        wanted = {each for some in ranks.gather(landmarks.steps(landmarks.last or math.inf)) for each in some}
        note("steps to visit", len(wanted))
        done = skipped = 0
        for each in sorted(wanted):
            gap = each - step - done - skipped
            if gap > FEW_STEPS:
                note("steps skipped", gap)
                skipped += gap
            while step + done + skipped <= each:
                counters.set(done, skipped)
                done += 1
                yield True
        if landmarks.last:  # the range goes on from where it was
            counters.set(done, 0)
        note("steps to visit", 0)
