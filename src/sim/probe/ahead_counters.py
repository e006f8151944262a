"""What a job's loop counts with. It is found by watching a few steps, and is moved on when steps are skipped."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import gc
import inspect
import sys
import types
from typing import Any, Iterator, NamedTuple

import torch
from values_process import callers, is_jobs

DEEPEST, MOST_VISITED, WIDEST = 9, 30000, 512
OPAQUE = torch.Tensor, type, types.ModuleType, types.FunctionType, torch.utils.data.Dataset, str, bytes, float
OF_MODULES = {"_modules", "_parameters", "_buffers"}


@contextlib.contextmanager
def variables_of(frame: types.FrameType, writes: bool = False) -> Iterator[Any]:
    """Before Python 3.13 they are a copy, which would keep the job's tensors alive."""
    variables = frame.f_locals
    yield variables
    if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        if writes:
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        if sys.getrefcount(variables) <= 4:  # else the job has kept its locals()
            variables.clear()


def parts_of(value: Any) -> dict[Any, Any]:
    """Without running any of the job's code."""
    kind = type(value)
    if issubclass(kind, dict):
        return value if dict.__len__(value) <= WIDEST else {}
    if kind in (list, tuple):
        return dict(enumerate(value)) if len(value) <= 16 else {}
    with contextlib.suppress(AttributeError, TypeError):
        return {} if issubclass(kind, OPAQUE) else object.__getattribute__(value, "__dict__")
    return {}


class Variable(NamedTuple):
    """It is reached from a running function. A reference to its owner could keep tensors alive."""

    code: types.CodeType
    is_global: bool
    names: tuple[Any, ...]

    @contextlib.contextmanager
    def owner(self, frames: Frames, writes: bool = False) -> Iterator[Any]:
        frame = frames.get(self.code)
        if not frame:
            yield {}
            return
        with variables_of(frame, writes) as owner:
            owner = frame.f_globals if self.is_global else owner
            for name in self.names[:-1]:
                owner = parts_of(owner.get(name))
            yield owner
            del owner

    def read(self, frames: Frames) -> Any:
        with self.owner(frames) as owner:
            value = owner.get(self.names[-1])
            del owner
        return value if type(value) is int else None

    def write(self, frames: Frames, value: int) -> None:
        with self.owner(frames, writes=True) as owner:
            if self.names[-1] in owner:
                owner[self.names[-1]] = value
            del owner


class Enumeration:
    def __init__(self, enumeration: Any) -> None:
        self.enumeration = enumeration
        self.index = ctypes.c_ssize_t.from_address(id(enumeration) + object.__basicsize__)

    def read(self, _: Frames) -> int:
        return self.index.value

    def write(self, _: Frames, value: int) -> None:
        self.index.value = value


class Collection:
    """A list that gets each step's results. What the job makes of it later must have its true size."""

    def __init__(self, items: list[Any], added: int) -> None:
        self.items, self.added = items, added

    def read(self, _: Frames) -> int:
        return len(self.items)

    def write(self, _: Frames, value: int) -> None:
        self.items.extend(self.items[-self.added :] * ((value - len(self.items)) // self.added))


Frames = Any  # by their code


def running_frames() -> Frames:
    return {frame.f_code: frame for frame in callers()}


def find_numbers(frames: Frames) -> dict[Variable, int]:
    """The whole numbers that the running functions can reach, each by its shortest way."""
    queue: collections.deque[tuple[Variable, Any]] = collections.deque()
    seen = set()
    for code, frame in frames.items():
        if frame.f_locals is not frame.f_globals:
            with variables_of(frame) as variables:
                queue.append((Variable(code, False, ()), dict(variables)))
                del variables
        if is_jobs(code.co_filename) and id(frame.f_globals) not in seen:
            seen.add(id(frame.f_globals))
            queue.append((Variable(code, True, ()), frame.f_globals))
    numbers = {}
    while queue and len(seen) < MOST_VISITED:
        (code, is_global, names), parts = queue.popleft()
        for name, value in list(dict.items(parts)):
            if type(value) is int and type(name) is str:
                numbers[Variable(code, is_global, (*names, name))] = value
            elif type(name) in (str, int) and name not in OF_MODULES and len(names) < DEEPEST and id(value) not in seen:
                inner = parts_of(value) if name != "__builtins__" else None
                if inner:
                    seen.add(id(value))
                    queue.append((Variable(code, is_global, (*names, name)), inner))
    return numbers


class Counters:
    """A step may read several batches. `watch` is called before each batch of two steps and the next one."""

    def __init__(self, period: int) -> None:
        self.period, self.watched = period, 0
        self.numbers: dict[Variable, int] = {}
        self.lengths: dict[int, int] = {}
        self.rates: dict[Any, int] = {}  # for each step
        self.values: dict[Any, list[int]] = {}  # before each batch of the second step
        self.skipped = 0  # steps

    @property
    def is_ready(self) -> bool:
        return self.watched > 2 * self.period

    def find(self, frames: Frames) -> None:
        earlier, self.numbers = self.numbers, find_numbers(frames)
        rises = {each: value - earlier.get(each, value) for each, value in self.numbers.items()}
        self.rates = {each: rise for each, rise in rises.items() if rise in (1, self.period)}
        lengths = {}
        for each in gc.get_objects():
            if type(each) is list or type(each) is enumerate:
                length = lengths[id(each)] = len(each) if type(each) is list else Enumeration(each).read(frames)
                rise = length - self.lengths.get(id(each), length)
                if rise > 0:
                    self.rates[Collection(each, rise) if type(each) is list else Enumeration(each)] = rise
        self.lengths = {} if self.watched else lengths
        self.values = {each: [] for each in self.rates}

    def watch(self) -> None:
        frames = running_frames()
        if self.watched in (0, self.period):
            self.find(frames)
        self.watched += 1
        for counter, values in list(self.values.items()):
            values.append(counter.read(frames))
            if None in values or (self.is_ready and values[-1] - values[0] != self.rates[counter]):
                del self.values[counter], self.rates[counter]

    def forget_the_loaders(self) -> None:
        """Right after a batch is read: what has changed meanwhile counts for the loader, and goes on by itself."""
        frames = running_frames()
        for counter, values in list(self.values.items()):
            if counter.read(frames) != values[-1]:
                del self.values[counter], self.rates[counter]

    def value(self, counter: Any, batches: int) -> int:
        """So many batches after the last that was watched, if none were skipped."""
        steps, phase = divmod(batches, self.period)
        return self.values[counter][phase] + self.rates[counter] * (steps + 1)

    def set(self, batches: int, skipped: int) -> None:
        """The variable of a loop over a range goes back to its own count in each turn."""
        frames = running_frames() if skipped or self.skipped else None
        for counter, rate in self.rates.items() if frames else ():
            own = self.value(counter, batches)
            if skipped != self.skipped or counter.read(frames) == own:
                counter.write(frames, own + rate * skipped)
        self.skipped = skipped
