"""Goes through a loader's data, and lets the job see only the batches that matter.

docs/contributing/looking-ahead.md gives the method, and src/trial/ahead.c reads the notes.
"""

from __future__ import annotations

import collections
import ctypes
import itertools
import json
import math
import threading
import time
import weakref
from typing import Any, Iterator

import torch
from ahead_batches import Batch, product
from ahead_counters import Counters
from ahead_data import Epoch
from ahead_landmarks import Landmarks
from ahead_pace import Pace, Ranks, Wishes, memory
from values_process import callers, lines_of, process

FEW_STEPS = 16  # no more than that are not worth skipping
MOST_RECORDS = 12  # that wait to be shown
GLANCE_SECONDS = 1
FLAT_RUNG, FINE_RUNG, FINEST_RUNG = 1.2, 1.035, 1.01

serials = itertools.count(1)
seconds_spent = {True: 0.0, False: 0.0}  # on training data, and on the rest
looked_through: set[object] = set()
movers: weakref.WeakSet[Look] = weakref.WeakSet()
meetings: collections.Counter[str] = collections.Counter()


def note(text: str, value: int) -> None:
    process.vramtrace_probe_note(text.encode(), ctypes.c_uint64(value))


class Look:
    """One epoch. A step is here a batch, counted from 1."""

    def __init__(self, batches: Any, wishes: Wishes) -> None:
        self.epoch, self.pace, self.wishes = Epoch(batches), Pace(), wishes
        self.loader = (self.epoch.length, *lines_of(callers()))  # a job may make it anew for each epoch
        self.serial = next(serials)
        self.reads_on = self.loader not in looked_through
        self.is_first = self.reads_on
        self.ending, self.is_concluded = "open", False
        self.is_bold = not wishes.is_cautious and threading.current_thread() is threading.main_thread()
        self.given = self.watched_at = self.skipped = 0  # batches, batches, and optimizer steps
        self.counters = Counters(1)
        self.landmarks: Landmarks | None = None
        self.usual: Batch | None = None
        self.usual_length = 0  # the greatest in the first steps
        self.reached = 0  # the greatest length that the job has been given
        self.record_steps: list[tuple[int, int]] = []  # lengths, and the first step with each
        self.long_samples: collections.Counter[int] = collections.Counter()
        self.told_at = 0.0
        name = f"{self.epoch.length}/{self.pace.last[0]}"
        meetings[name] += 1
        self.ranks = Ranks(f"{name}/{meetings[name]}")

    @property
    def believed(self) -> int:
        """The step that the job has got to, by its counters."""
        return self.given + self.skipped * self.pace.period

    def tell(self) -> None:
        epoch, landmarks, self.told_at = self.epoch, self.landmarks, time.monotonic()
        facts = {"ending": self.ending, "batches": epoch.step, "length": epoch.length, "is_first": self.is_first}
        facts.update(trains=self.pace.trains, period=self.pace.period, lag=self.pace.lag, is_random=epoch.is_random)
        facts.update(in_all=landmarks and landmarks.in_all or 0, is_concluded=self.is_concluded)
        note(f"look {json.dumps(facts)}", self.serial)

    def give(self, value: Any, step: int, **facts: Any) -> Any:
        if self.is_bold and self.watched_at:
            self.counters.set(self.given + 1 - self.watched_at, self.skipped)
        self.given += 1
        note(f"batch {json.dumps(facts)}" if facts else "batch", self.serial << 40 | step)
        return value

    def facts_of(self, batch: Batch) -> dict[str, Any]:
        if not batch.grown:
            return {}
        length = self.length_of(batch)
        self.reached = max(self.reached, length)
        are_tokens = bool(length) and len(batch.shape()) == 2 and not batch.leaf(batch.grown).is_floating_point()
        fields = [f"{shape.index(length)}{path[1:]}" for path, (shape, _) in batch.fields.items() if length in shape]
        return {"shape": batch.shape(), "length": length, "are_tokens": are_tokens, "fields": fields[:8]}

    def length_of(self, batch: Batch) -> int:
        return batch.length_beside(self.epoch.first, self.epoch.batch_size) if self.epoch.first else 0

    def pass_on(self, batch: Batch) -> Any:
        facts = self.facts_of(batch)
        return self.give(batch.take(), batch.step, **facts)

    def fill(self, count: int, batch: Batch | None = None) -> Iterator[Any]:
        batch = batch or self.usual
        for _ in range(count if batch else 0):
            yield self.give(batch and batch.made(), self.believed + 1)

    def is_settled(self) -> bool | None:
        """As a step begins. None if the ranks do not go in step."""
        steps = self.given // self.pace.period
        if self.is_first and self.pace.trains and steps < self.wishes.steps:
            return False
        is_patient = not self.pace.trains or not self.wishes.patience or steps < self.wishes.patience
        growths = self.ranks.gather(is_patient and self.pace.may_grow())
        return not any(growths) if growths else None

    def first_steps(self) -> Iterator[Any]:
        """The job gets every batch, until it is known how its loop goes. If the epoch lasts, `usual` is then set."""
        is_in_step, is_watching = True, False
        while True:
            begins_step = self.pace.watch()
            if (self.pace.turns > 1 and not self.told_at) or (begins_step and time.monotonic() > self.told_at + 1):
                self.tell()
            has_more = not self.epoch.length or self.epoch.length > self.given + 3 * self.pace.period
            if self.epoch.is_endless and self.given == self.epoch.length:
                self.conclude()
            if begins_step and is_in_step and not is_watching and has_more:
                is_settled = self.is_settled()
                is_in_step, is_watching = is_settled is not None, bool(is_settled)
                self.counters = Counters(self.pace.period)
            if is_watching:
                self.counters.watch()
            if self.counters.is_ready:
                self.watched_at = self.given + 1
                self.usual_length = self.reached or max(self.epoch.first.shape() if self.epoch.first else (), default=0)
                return
            batch = self.epoch.read()
            if not batch:
                return
            if is_watching:
                self.counters.forget_the_loaders()
                if not self.usual or product(batch.shape()) <= product(self.usual.shape()):
                    self.usual = batch.kept()
            yield self.pass_on(batch)

    def has_time(self, since: float) -> bool:
        trains, seconds = self.pace.trains, self.wishes.seconds
        return seconds_spent[trains] + time.monotonic() - since < (seconds if trains else seconds / 2)

    def why_stop(self, since: float, first_step: int) -> str:
        """Or nothing. It is asked once a second."""
        epoch = self.epoch
        if self.pace.trains and epoch.step < self.wishes.least:
            return ""
        needed = (time.monotonic() - since) / max(epoch.step - first_step, 1) * (epoch.length - epoch.step)
        if epoch.has_images_of_one_shape() and needed > self.wishes.seconds:
            return "one_shape"
        spent = seconds_spent[True] + seconds_spent[False] + time.monotonic() - since
        can_finish = 0 < needed < self.wishes.seconds_to_finish - spent
        return "" if self.has_time(since) or can_finish else "out_of_time"

    def count_long_samples(self, batch: Batch) -> None:
        path = batch.largest()
        shape = batch.fields[path].shape if path else ()
        if self.wishes.room and len(shape) == 2 and shape[0] <= self.epoch.batch_size and shape[1] > self.usual_length:
            self.long_samples.update(batch.sample_lengths(path))

    def keep(self, kept: list[Batch], batch: Batch, before: Batch | None) -> None:
        """Where the data is sorted, every batch is a record. Those that add least are dropped."""
        batch = batch.kept()
        batch.before = before and before.kept()
        kept.append(batch)
        if batch.grown:
            self.record_steps.append((self.length_of(batch), batch.step))
        pairs = list(zip(kept, kept[2:], kept[1:])) if len(kept) > MOST_RECORDS and before else []
        spare = [pair for pair in pairs if not self.epoch.holds_record(pair[2])]
        if spare:
            kept.remove(min(spare, key=lambda pair: product(pair[1].shape()) / max(product(pair[0].shape()), 1))[2])

    def read_to(self, last: float) -> list[Batch]:
        """The batches up to there that the job is to see: records and the last one, or all if they are few."""
        kept: list[Batch] = []
        epoch, since, before, batch = self.epoch, time.monotonic(), None, None
        first_step, are_few = epoch.step, last - epoch.step <= FEW_STEPS
        asked_at = since - GLANCE_SECONDS * (not self.wishes.seconds)
        while self.reads_on and epoch.step < last:
            if not are_few and time.monotonic() >= asked_at + GLANCE_SECONDS:
                asked_at, self.ending = time.monotonic(), self.why_stop(since, first_step) or "open"
                self.reads_on = self.ending == "open"
                self.tell()
            following = epoch.read() if self.reads_on else None
            if not following:
                break
            before, batch = batch, following
            self.count_long_samples(batch)
            if batch.grown or are_few:
                self.keep(kept, batch, None if are_few else before or self.usual)
        if batch and not (kept and kept[-1].step == batch.step):
            self.keep(kept, batch, before)
        seconds_spent[self.pace.trains] += time.monotonic() - since
        self.tell()
        return kept

    def skip_to(self, step: int, before: Batch | None = None) -> Iterator[Any]:
        """Whole optimizer steps are skipped. What the batch before leaves on the card counts in the next one."""
        gap, period = step - 1 - self.believed, self.pace.period
        count = (gap % period or period) if gap else 0
        if gap != count:
            self.skipped += (gap - count) // period
            note("steps skipped", max(gap - count, 0))
        yield from self.fill(count - 1)
        yield from self.fill(min(count, 1), before)

    def add(self, value: Any, before: int, step: int, **facts: Any) -> Iterator[Any]:
        """A batch that is not in the data. A step's first comes before its gradients, and so would need less."""
        period = self.pace.period
        for is_added in [False] * (period > 1 and self.believed % period == 0) + [True] + [False] * (self.pace.lag + 1):
            self.skipped -= self.believed + 1 >= before
            yield from [self.give(value, step, **facts)] if is_added else self.fill(1)
            value = None if is_added else value

    def may_add(self, step: int) -> bool:
        """A framework, or a loop over a range, takes no more batches than it has counted on."""
        is_open_ended = self.landmarks and self.landmarks.reads_to_the_end
        needed = self.given + 4 * self.pace.period + self.pace.lag + min(self.epoch.length - step, 4 * FEW_STEPS)
        return self.is_bold and bool(is_open_ended or not self.epoch.length or needed < self.epoch.length)

    def climb_to(self, batch: Batch, step: int) -> Iterator[Any]:
        """Shows ever longer cuts of a long batch, so that the trace tells what length the card holds."""
        long, earlier_peak = self.length_of(batch), 0
        if not long or not self.usual or not self.epoch.first or self.ranks.count > 1:
            return
        usual = self.epoch.first.fields[batch.grown].shape[batch.shape().index(long)]
        self.reached = max(self.reached, usual, 1)
        while memory("allocated_bytes", "peak") < self.wishes.room and self.may_add(step):
            peak = memory("allocated_bytes", "peak")
            floor = min(memory("allocated_bytes"), peak - 1)
            # Even if it grows with the square of the length, that much leaves room for a cache in pieces.
            safe = math.sqrt(0.7 * (self.wishes.room - floor) / (peak - floor))
            is_close = peak > 0.9 * self.wishes.room and len(self.record_steps) > 2 * MOST_RECORDS  # in sorted data
            least = FLAT_RUNG if peak == earlier_peak else FINEST_RUNG if is_close else FINE_RUNG
            short = math.ceil(self.reached * max(safe, least))
            if short >= long:
                return
            first = next((at for length, at in self.record_steps if length >= short), batch.step)
            self.reached, earlier_peak = short, peak
            yield from self.add(batch.made(long, short), step, first, length=short, is_cut=True)
            torch.cuda.empty_cache()

    def show(self, batch: Batch) -> Iterator[Any]:
        yield from self.climb_to(batch, batch.step)
        yield from self.skip_to(batch.step, batch.before)
        yield self.give(batch.made(), batch.step, **self.facts_of(batch))

    def show_worst_draw(self, step: int) -> Iterator[Any]:
        since = time.monotonic()
        drawn = self.epoch.worst_draw(lambda: self.has_time(since)) if self.epoch.heaviest and self.reads_on else None
        drawn = drawn if self.may_add(step) else None
        if drawn:
            yield from self.climb_to(drawn, step)
        if any(self.ranks.gather(bool(drawn))) and self.usual:
            yield from self.add((drawn or self.usual).made(), step, 0, **(self.facts_of(drawn) if drawn else {}))

    def go_to(self, last: float, is_end: bool) -> Iterator[Any]:
        own = {batch.step: batch for batch in self.read_to(last)}
        answers = self.ranks.gather([list(own), self.epoch.has_ended])
        self.epoch.has_ended = any(has_ended for _, has_ended in answers)
        is_read = self.epoch.has_ended or last == math.inf
        steps = sorted({step for steps, _ in answers for step in steps} | (set() if is_read else {int(last)}))
        for step in steps:
            if step == steps[-1] and (is_end or self.epoch.has_ended):
                yield from self.show_worst_draw(step)
                yield from self.climb_to(own[step], step) if step in own else ()
                self.conclude()
            if step in own:
                yield from self.show(own.pop(step))
            else:
                yield from self.skip_to(step)
                yield from self.fill(1)

    def pass_the_rest(self) -> Iterator[Any]:
        self.skipped = 0
        yield from map(self.pass_on, iter(self.epoch.read, None))

    def later_steps(self) -> Iterator[Any]:
        landmarks = self.landmarks = Landmarks(self.counters, self.watched_at, self.epoch.length)
        in_all = landmarks.in_all if self.pace.trains else self.epoch.length
        if all(self.ranks.gather(self.pace.is_short(in_all, self.wishes))):
            yield from self.pass_the_rest()
            return
        # Two loaders that are read side by side have the same counters.
        variables = set(landmarks.variables)
        self.is_bold &= not any(other.landmarks and variables & set(other.landmarks.variables) for other in movers)
        movers.add(self)
        if self.reads_on and self.epoch.length > self.given + 4 * FEW_STEPS and self.epoch.is_of_one_shape():
            self.reads_on, self.ending = False, "one_shape"
        # A loop that stops short of the data may read on, or draw other samples, in its next round.
        has_more_rounds = (landmarks.in_all or math.inf) > (landmarks.last or 0) + 1
        last = None if has_more_rounds and (landmarks.is_counted or self.epoch.is_random) else landmarks.last
        # An iterable data set may have more than it says.
        end = min(last or math.inf, (self.epoch.is_mapped and self.epoch.length) or math.inf)
        has_end = end < math.inf or self.ranks.count == 1
        steps = self.ranks.gather(landmarks.steps(end) if has_end else [])
        for step in sorted({step for some in steps for step in some if step < end}):
            if not self.epoch.has_ended and (self.is_bold or self.reads_on):
                yield from self.go_to(step, False)
        if not self.epoch.has_ended:
            yield from self.go_to(end, True)
        self.conclude()
        if self.epoch.is_endless:
            yield from self.pass_the_rest()
        elif not self.is_bold or landmarks.is_counted:  # it counts on them all
            self.skipped = 0
            yield from self.fill((self.epoch.length or self.epoch.step) - self.given)
        while not self.is_bold and not self.epoch.has_ended and end == math.inf:
            yield from self.fill(1)

    def conclude(self, ending: str = "whole") -> None:
        if self.is_concluded:
            return
        self.ending, self.is_concluded = ending if self.ending == "open" else self.ending, True
        for length, count in self.long_samples.items():
            note("long samples", length << 32 | count)
        if self.ending != "dropped":
            looked_through.add(self.loader)
        if self.watched_at and not self.reads_on:
            note("steps skipped", 0)
        if self.told_at:
            self.tell()

    def batches(self) -> Iterator[Any]:
        try:
            yield from self.first_steps()
            if self.watched_at:
                yield from self.later_steps()
            self.conclude()
        finally:
            movers.discard(self)
            self.conclude("whole" if self.epoch.step == self.epoch.length else "dropped")
