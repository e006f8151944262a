"""Holds the changed job against the record of the unchanged one, as it runs."""

from __future__ import annotations

import collections
import pickle
from pathlib import Path
from typing import Any, Callable, Iterator

from . import regrouping
from .calls import Call
from .fingerprints import Finding, Origin, Value, first_why, is_in_backward, jobs_line, rounded
from .observers import Observer
from .output import compare_lines
from .pieces import Piece, Rows, tiles
from .record import Line, Read, State, Step
from .storages import Contents, Region

MOST_PIECES = 4096


class Wanted:
    """Values that the changed job must make too, each so many times, whole or in pieces."""

    def __init__(self, counts: Any) -> None:
        self.counts = collections.Counter(counts)
        self.parts: dict[Any, list[Rows]] = {}

    def meet(self, key: Any) -> None:
        if key in self.counts:
            self.counts[key] -= 1
            if not self.counts[key]:
                del self.counts[key]

    def meet_in_part(self, key: Any, piece: Piece) -> bool:
        """Whether that completed it."""
        if key not in self.counts:
            return False
        parts = self.parts.setdefault((key, piece.outer), [])
        parts += piece.rows
        is_complete = tiles(parts)
        if is_complete:
            self.meet(key)
        while sum(each.share() for each in parts) >= 1:
            del parts[: len(parts) if is_complete else 1]
        return is_complete


class PartialNumber(float):
    """Such as a loss that is now over fewer samples. A job that compares it may go another way on a real card."""

    on_comparison: Callable[[], None]

    def __new__(cls, number: float, on_comparison: Callable[[], None]) -> PartialNumber:
        made = super().__new__(cls, number)
        made.on_comparison = on_comparison
        return made

    def __reduce__(self) -> Any:
        return float, (float(self),)

    def __lt__(self, other: float) -> bool:
        self.on_comparison()
        return float(self) < other

    def __gt__(self, other: float) -> bool:
        self.on_comparison()
        return float(self) > other

    def __le__(self, other: float) -> bool:
        return not self > other

    def __ge__(self, other: float) -> bool:
        return not self < other


class Comparison(Observer):
    def __init__(self, path: Path, original: Path) -> None:
        super().__init__(path, pickle.loads(original.read_bytes()))
        self.findings: list[Finding] = []
        self.is_regrouped = self.has_other_manner = False
        self.unused, self.reads = Wanted(self.record.unused), Wanted(self.record.reads.keys())
        self.lines: list[Line] = []
        # For what is missing: the why of a value that it made, by the operator, and of one that it read, by the step.
        self.whys: dict[Any, Finding] = {}
        self.partial_read = ""  # where the job read a number that now stands for fewer samples
        self.partly_read: set[int] = set()  # since the last step, which itself may leave one
        self.counted: int | None = None  # the sum of the counts that it read in parts; a zero shows nothing
        self.calls_at_progress = 0

    def is_known(self, value: Value) -> bool:
        return value.origin.code < 0 or value.origin.code in self.record.scales

    def results_of(self, call: Call) -> list[Value]:
        values = super().results_of(call)
        obstacle = None
        if call.name == "add" and not self.is_known(values[0]):
            sums, obstacle = regrouping.accumulate(self.record, call)
            complete = next((each for each in sums if tiles(each.rows)), None)
            if complete:
                return [self.complete_sum(call, complete)]
            values[0].origin.pieces += [each.times(1 / values[0].scale) for each in sums]
        elif call.name == "cat" and not self.is_known(values[0]):
            operands = regrouping.joined(call.operands, call.options["dim"])
            if len(operands) < len(call.operands):
                self.is_regrouped, call.operands = True, operands
                return self.results_of(call) if len(operands) > 1 else [operands[0].value]
        self.explain(call, values, obstacle)
        return values

    def complete_sum(self, call: Call, piece: Piece) -> Value:
        self.is_regrouped = True
        made_at = self.record.scales[piece.whole]
        is_alike = rounded(made_at) == rounded(piece.scale)
        whole = Value(Origin(piece.whole, None if is_alike else Finding("scale", "", "", made_at, piece.scale)))
        if not piece.plus:
            return whole.times(piece.scale)
        operands = [
            each._replace(value=value) for each, value in zip(call.operands, (piece.plus, whole.times(piece.scale)))
        ]
        return self.results_of(Call("add", operands, call.options, call.results))[0]

    def explain(self, call: Call, values: list[Value], obstacle: Finding | None) -> None:
        origins = [each.value.origin for each in call.operands]
        if not self.is_known(values[0]) or any(each.pieces for each in origins):
            found: list[Finding] = []
            met = regrouping.explain(self.record, call, values, found)
            obstacle = obstacle or met
            self.findings += found[:1] if all(each.kind != "random" for each in self.findings) else []
        for value in values:
            del value.origin.pieces[MOST_PIECES:]
            if self.is_known(value) or value.origin.pieces:
                value.origin.why = first_why(each.value for each in call.operands if self.is_known(each.value))
            else:
                value.origin.why = first_why(each.value for each in call.operands) or obstacle or self.novelty(call)
                self.whys[call.name] = value.origin.why
        self.has_other_manner |= (
            self.is_known(values[0]) and self.record.manners.get(values[0].origin.code) != call.manner
        )
        if not call.is_view and not is_in_backward():
            self.note_made(values[0])

    def new_dtype(self, dtype: Any) -> Finding | None:
        """It counts even if nothing is computed from it, as when weights are only loaded."""
        if dtype is None or not dtype.is_floating_point or dtype in self.record.dtypes:
            return None
        why = Finding("dtype", jobs_line(), str(dtype).rpartition(".")[2])
        self.findings += [why] if self.record.is_whole and not self.findings else []
        return why

    def novelty(self, call: Call) -> Finding:
        """For a call whose operands are all accounted for."""
        why = self.new_dtype(call.options.get("dtype")) if call.results[0] else None
        if why:
            return why
        is_split = any(each.value.origin.pieces and not self.is_known(each.value) for each in call.operands)
        is_new = is_split or not call.operands or call.name not in self.record.operators
        is_new |= call.name.startswith("c10d")  # as when ranks now hold shards, which says nothing of results
        kind = "random" if call.draw else "unmatched" if is_new else "gradients" if is_in_backward() else "other"
        return Finding(kind, jobs_line(), call.name)

    def note_made(self, value: Value) -> None:
        left = len(self.unused.counts)
        self.unused.meet(value.origin.code)
        for piece in () if self.is_known(value) else value.origin.pieces:
            self.is_regrouped |= not piece.plus and self.unused.meet_in_part(piece.whole, piece)
        if len(self.unused.counts) < left:
            self.calls_at_progress = self.calls
        self.stop_if_enough()

    def on_same_view(self, call: Call) -> None:
        regrouping.explain(self.record, call, [call.operands[0].value], [])

    def on_data(self, value: Value, kind: Any, hashes: bytes) -> None:
        if hashes and (value.origin.code < 0 or not self.is_known(value)):
            value.origin.pieces = regrouping.in_data(self.record, kind, hashes, value.scale)
        if not self.is_known(value) and not value.origin.pieces:
            value.origin.why = self.whys["data"] = self.new_dtype(kind[0]) or Finding("data", jobs_line())
        self.note_made(value)

    def on_mixture(self, value: Value) -> None:
        if not self.is_known(value) and not value.origin.why:
            value.origin.why = Finding("in_place", jobs_line())

    def write(self, contents: Contents, region: Region, value: Value) -> None:
        """Pieces that are written one after another make up their whole."""
        run = [(region, value)]
        for earlier in reversed(
            contents.writes if value.origin.pieces and not (region.runs or self.is_known(value)) else ()
        ):
            if earlier[0].runs or earlier[0].end != run[0][0].start or earlier[0].dtype != region.dtype:
                break
            run.insert(0, earlier)
            found = regrouping.whole_of([each for _, each in run], 1)
            if found and found[0] == len(run):
                self.is_regrouped = True
                region, value = region._replace(start=earlier[0].start), found[1]
                break
        contents.write(region, value)

    def on_read(self, value: Value, is_scalar: bool) -> None:
        self.reads.meet(value.key())
        for piece in value.origin.pieces:
            scale = piece.scale * value.scale if piece.outer else self.record.read_scales.get(piece.whole, 0)
            self.is_regrouped |= not piece.plus and self.reads.meet_in_part((piece.whole, rounded(scale)), piece)
            if not piece.outer and piece.whole in self.record.read_scales:
                self.partial_read = jobs_line()
                self.partly_read.add(piece.whole)
        why = value.origin.why
        if is_scalar and why and why.kind == "partial_sum" and why.name in ("lt", "le", "gt", "ge"):
            self.note_decision()
        earlier = self.whys.get(self.steps)
        if value.origin.why and not value.origin.pieces and (not earlier or earlier.kind == "partial_sum"):
            self.whys[self.steps] = value.origin.why

    def stand_in(self, value: Value) -> float:
        """Rows add unequal amounts, so that only all of them give what the unchanged job read."""
        for piece in value.origin.pieces:
            if piece.whole in self.record.read_scales and not piece.outer and not piece.plus:
                whole = super().stand_in(Value(Origin(piece.whole), piece.scale * value.scale))
                return PartialNumber(whole * sum(map(weight_of, piece.rows)), self.note_decision)
        return super().stand_in(value)

    def integers(self, value: Value, made_up: list[int]) -> list[int]:
        for piece in () if value.key() in self.record.integers else value.origin.pieces:
            whole = self.record.integers.get((piece.whole, rounded(piece.scale * value.scale)), [])
            if piece.outer == 1 and whole:
                return whole[self.first_element(value, len(made_up))[1] :][: len(made_up)]
            if not piece.outer and len(whole) == 1:
                self.counted = (self.counted or 0) + abs(whole[0])
                return [sum(share_of_count(whole[0], rows) for rows in piece.rows)]
        return super().integers(value, made_up)

    def note_decision(self) -> None:
        if all(each.kind != "decides" for each in self.findings):
            self.findings.append(Finding("decides", jobs_line()))

    def first_element(self, value: Value, count: int) -> tuple[Value, int]:
        for piece in value.origin.pieces:
            rows = piece.rows[0]
            if piece.whole in self.record.read_scales and piece.outer == 1:
                whole = Value(Origin(piece.whole), piece.scale * value.scale)
                return whole, min(rows.starts or [0]) * count // rows.count
        return value, 0

    def on_step(self, step: Step, gradients: list[Value | None], state: State) -> None:
        self.steps += 1
        self.partly_read.clear()
        if self.steps <= len(self.record.steps):
            self.calls_at_progress = self.calls
            theirs = self.record.steps[self.steps - 1]
            self.has_other_manner |= step.manner != theirs.manner
            kinds = {each.kind for each in self.findings}
            if step.rates != theirs.rates and "rate" not in kinds:
                before, after = next((each for each in zip(theirs.rates, step.rates) if each[0] != each[1]), (0, 0))
                self.findings.append(Finding("rate", "", str(self.steps), float(before), float(after)))
            elif step.weights != theirs.weights and not kinds - {"random", "state", "statistics", "state_updates"}:
                self.findings.append(compare_gradients(theirs, gradients))
            self.compare_state(theirs.state, state)
        self.stop_if_enough()

    def compare_state(self, theirs: State, mine: State) -> None:
        if all(each.kind == "random" for each in self.findings):
            for key, (name, updates) in theirs.items():
                if key not in mine:
                    counts = [count for each, count in mine.values() if each == name]
                    is_often = counts and updates and max(counts) != updates
                    kind = "state" if not is_often else "statistics" if ".running_" in name else "state_updates"
                    self.findings.append(Finding(kind, "", name, updates, max(counts, default=0)))
                    return

    def on_line(self, line: Line) -> None:
        self.lines.append(line)

    def stop_if_enough(self) -> None:
        """The record of a job that was cut is compared as far as it goes."""
        if self.record.is_whole or self.steps < len(self.record.steps):
            return
        has_all = not self.unused.counts and not any(self.missing_reads())
        if (
            has_all
            or self.steps > len(self.record.steps) + 1
            or self.calls > 2 * self.calls_at_progress + 2 * self.record.calls
        ):
            self.judge()

    def missing_reads(self) -> Iterator[Read]:
        """A loss that is read as training goes on is only for the log, once batches are split."""
        last = len(self.record.steps)
        reads = (self.record.reads[key] for key in self.reads.counts)
        return (each for each in reads if not (self.is_regrouped and each.is_scalar and each.step < last))

    def end(self, changed: State, state: State) -> None:
        steps = len(self.record.steps)
        if self.steps < steps or (self.steps > steps and self.record.is_whole):
            self.findings.insert(
                0, Finding("steps" if self.record.is_whole else "fewer_steps", "", "", steps, self.steps)
            )
        self.compare_state(self.record.last_state, state)
        self.judge()

    def give_up(self, finding: Finding) -> None:
        self.conclude([*self.findings, finding])

    def compare_samples(self) -> list[Finding]:
        theirs, mine = self.record.samples, self.samples
        kinds = [("samples", theirs[0], mine[0]), ("trained_samples", theirs[1], mine[1])]
        kinds = kinds if self.steps else [("samples", sum(theirs), sum(mine))]
        return [Finding(kind, "", "", *counts) for kind, *counts in kinds if all(counts) and counts[0] != counts[1]]

    def judge(self) -> None:
        findings, missing = self.findings, list(self.missing_reads())
        if all(each.kind == "random" for each in findings) and (missing or self.unused.counts):
            operators = (self.record.makers[code] for code in self.unused.counts)
            whys = (self.whys.get(key) for key in (*(each.step for each in missing), *operators))
            findings.append(next(filter(None, whys), Finding("missing", missing[0].where if missing else "")))
        if findings and self.record.is_whole and self.elements != self.record.elements:
            is_stepping = "steps" in findings[0].kind
            findings[is_stepping:is_stepping] = self.compare_samples()
        where, is_progress = compare_lines(self.record, self.lines, self.is_regrouped)
        if not findings and where is not None and not is_progress:
            findings.append(Finding("printed", where))
        is_shown = self.counted != 0 and any(each.numbers and each.step == self.steps for each in self.lines)
        if not findings and len(self.partly_read) > bool(self.steps) and not is_shown and self.record.is_whole:
            findings.append(Finding("added_on_host", self.partial_read))
        self.steps = min(self.steps, len(self.record.steps))
        self.conclude(
            findings,
            is_whole=self.record.is_whole,
            is_regrouped=self.is_regrouped or self.has_other_manner,
            log=where if is_progress else None if is_shown else self.partial_read or None,
        )


def weight_before(share: float) -> float:
    return share * (1.25 - share / 4)


def weight_of(rows: Rows) -> float:
    if not rows.starts or len(rows.starts) > 1:
        return float(rows.share())
    return weight_before((min(rows.starts) + rows.count) / rows.total) - weight_before(min(rows.starts) / rows.total)


def share_of_count(count: int, rows: Rows) -> int:
    start = min(rows.starts or [0])
    return int(count * weight_before((start + rows.count) / rows.total)) - int(
        count * weight_before(start / rows.total)
    )


def compare_gradients(theirs: Step, gradients: list[Value | None]) -> Finding:
    """Why a step made other weights."""
    trained = [sum(each is not None for each in side) for side in (theirs.gradients, gradients)]
    if trained[0] != trained[1] or len(gradients) != len(theirs.gradients):
        return Finding("trained", "", "", *trained)
    for key, value in zip(theirs.gradients, gradients):
        if not key or not value or key == value.key():
            continue
        if key[0] == value.origin.code:
            return Finding("scale", "", "", float(key[1]), value.scale)
        for piece in value.origin.pieces:
            if not piece.outer:
                return Finding("share", "", "", 1, float(sum(each.share() for each in piece.rows)))
        return value.origin.why or Finding("gradients")
    return Finding("update")
