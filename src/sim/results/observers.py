"""What both runs do with what the job computes, and how the unchanged job's run keeps it."""

from __future__ import annotations

import json
import math
import os
import pickle
from pathlib import Path
from typing import Any

from .calls import Call
from .fingerprints import UNSET, Finding, Origin, Value, digest, is_in_backward, jobs_line
from .record import ROW_HASH_BYTES, Line, Read, Record, State, Step
from .storages import Contents, Region

MOST_CALLS = 1_000_000  # each takes about 400 bytes
CALLS_BETWEEN_LOOKS = 256


class Observer:
    def __init__(self, path: Path, record: Record) -> None:
        self.path, self.record = path, record
        self.is_on, self.has_ended = True, False
        self.calls = self.steps = self.elements = 0
        self.samples = [0, 0]
        path.with_suffix(".begun").touch()

    def results_of(self, call: Call) -> list[Value]:
        self.calls += 1
        signature, scale = call.signature([each.value for each in call.operands])
        values = [Value(Origin(code)).times(scale) for code in call.form().codes(signature)]
        self.on_call(call, signature, values)
        return values

    def stand_in(self, value: Value) -> float:
        """A number for the job to read, which is alike only for values that are."""
        code = value.origin.code
        return (0.5 + digest(code) % 2**20 / 2**21) * value.scale / self.record.read_scales.get(code, value.scale)

    def integers(self, value: Value, made_up: list[int]) -> list[int]:
        """For the job to read."""
        return self.record.integers.setdefault(value.key(), made_up)

    def first_element(self, value: Value, count: int) -> tuple[Value, int]:
        """The whole that it is a part of, and where it begins in that."""
        return value, 0

    def on_call(self, call: Call, signature: int, values: list[Value]) -> None:
        """With the values that it makes."""

    def on_data(self, value: Value, kind: Any, hashes: bytes) -> None:
        """From the host, with a hash for each row."""
        raise NotImplementedError

    def on_mixture(self, value: Value) -> None:
        raise NotImplementedError

    def on_read(self, value: Value, is_scalar: bool) -> None:
        raise NotImplementedError

    def on_step(self, step: Step, gradients: list[Value | None], state: State) -> None:
        """The state is all of it, where the step's is only what has changed."""
        raise NotImplementedError

    def on_line(self, line: Line) -> None:
        raise NotImplementedError

    def on_same_view(self, call: Call) -> None:
        """A view that moves nothing, which for a batch of more than one it might."""

    def write(self, contents: Contents, region: Region, value: Value) -> None:
        contents.write(region, value)

    def end(self, changed: State, state: State) -> None:
        """The job has ended, with this state in its modules."""
        raise NotImplementedError

    def give_up(self, finding: Finding) -> None:
        raise NotImplementedError

    def conclude(self, findings: list[Finding], **figures: Any) -> None:
        self.is_on = False
        answer = {"findings": [each._asdict() for each in findings], "steps": self.steps, **figures}
        if not self.has_ended:
            self.path.with_suffix(".early").touch()
        self.path.with_suffix(".new").write_text(json.dumps(answer))
        self.path.with_suffix(".new").replace(self.path.with_suffix(".json"))


class Original(Observer):
    def __init__(self, path: Path) -> None:
        super().__init__(path, Record())
        self.forms: dict[Any, Any] = {}  # most recur, and are kept once
        self.siblings: dict[int, int] = {}  # the first result of the call that made each further one
        self.calls_at_step = self.longest_step = 0

    def on_call(self, call: Call, signature: int, values: list[Value]) -> None:
        record, form = self.record, call.form()
        code = values[0].origin.code
        if code not in record.scales or len(values) > 1:
            forms = record.forms.setdefault(signature, [])
            forms += [] if form in forms[-8:] else [self.forms.setdefault(form, form)]
        if call.name == "slice" and call.options["step"] == 1 and code not in record.scales:
            shape, dim = call.operands[0].shape, call.options["dim"]
            cut = math.prod(shape[:dim]), shape[dim], call.options["start"], call.results[0][dim], code
            record.slices.setdefault(call.operands[0].value.origin.code, []).append(cut)
        for value in values:
            record.scales.setdefault(value.origin.code, value.scale)
        record.operators.add(call.name)
        if call.manner:
            record.manners[code] = call.manner
        record.dtypes.update([call.options.get("dtype"), *(each.dtype for each in call.operands)])
        for operand in () if call.is_view else call.operands:
            self.use(operand.value)
        is_arithmetic = not call.draw and all(each.value.origin.code < 0 and not each.shape for each in call.operands)
        if not (call.is_view or is_arithmetic or is_in_backward()):
            record.unused[code] += 1
            record.makers[code] = call.name
            self.siblings.update((each.origin.code, code) for each in values[1:])
        # A job that is training is cut where a step ends.
        is_between_steps = self.calls - self.calls_at_step < 2 * self.longest_step
        if not self.calls % CALLS_BETWEEN_LOOKS and not is_between_steps:
            self.stop_if_enough()

    def use(self, value: Value) -> None:
        self.record.unused.pop(self.siblings.get(value.origin.code, value.origin.code), None)

    def on_data(self, value: Value, kind: Any, hashes: bytes) -> None:
        code = value.origin.code
        if hashes and code >= 0 and code not in self.record.scales:
            data, ends, values = self.record.rows.setdefault(kind, (bytearray(), [], []))
            data += hashes
            ends.append(len(data) // ROW_HASH_BYTES)
            values.append((code, value.scale))
        self.record.scales.setdefault(code, 1.0)
        self.record.dtypes.add(kind[0])
        if code >= 0 and not is_in_backward():
            self.record.unused[code], self.record.makers[code] = 1, "data"

    def on_mixture(self, value: Value) -> None:
        self.record.scales.setdefault(value.origin.code, 1.0)

    def on_read(self, value: Value, is_scalar: bool) -> None:
        if value.origin.code == UNSET:
            return
        self.record.read_scales.setdefault(value.origin.code, value.scale)
        self.record.reads[value.key()] = Read(jobs_line(), self.steps, is_scalar)
        self.use(value)

    def on_step(self, step: Step, gradients: list[Value | None], state: State) -> None:
        self.record.steps.append(step)
        self.record.unused.clear()
        self.record.makers.clear()
        self.siblings.clear()
        self.steps += 1
        self.longest_step, self.calls_at_step = max(self.longest_step, self.calls - self.calls_at_step), self.calls
        self.stop_if_enough()

    def on_line(self, line: Line) -> None:
        self.record.lines.append(line)

    def stop_if_enough(self) -> None:
        if self.calls > MOST_CALLS or os.path.exists(self.path.with_name("enough")):
            self.keep()

    def end(self, changed: State, state: State) -> None:
        self.record.last_state, self.record.is_whole = changed, True
        self.keep()

    def give_up(self, finding: Finding) -> None:
        self.conclude([finding])

    def keep(self) -> None:
        self.record.samples, self.record.elements, self.record.calls = self.samples, self.elements, self.calls
        self.path.write_bytes(pickle.dumps(self.record))
        self.conclude([], is_whole=self.record.is_whole)
