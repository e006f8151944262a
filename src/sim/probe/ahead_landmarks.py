"""The steps at which a job may evaluate, save or stop. They only say where to look: the job itself then decides."""

from __future__ import annotations

import ast
import contextlib
import re
from types import FrameType
from typing import Any, Iterator

from ahead_counters import Counters, Variable, running_frames, variables_of
from values_process import is_jobs
from values_source import covers, head_of, statements_of

MOST_EVENTS = 4
COUNT = r"_?(steps?|iters?|iterations|updates|batch(es)?)"
EVENT = re.compile(rf"(save|eval|val|valid|checkpoint|ckpt|test|every)\w*({COUNT}|interval|every|freq|period)$")
LIMIT = re.compile(rf"(max|total|limit)\w*{COUNT}$")
HARMLESS = ast.Name, ast.Attribute, ast.Constant, ast.BinOp, ast.operator, ast.Subscript, ast.Load, ast.Index, ast.Call


def callee(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "id", None) or getattr(function, "attr", "")


def evaluate(node: ast.expr, frame: FrameType) -> Any:
    """None unless it can be had without running the job's functions."""
    if not all(isinstance(each, HARMLESS) and callee(each) in ("", "len", "int", "range") for each in ast.walk(node)):
        return None
    with variables_of(frame) as variables:
        scope = dict(variables)
        del variables
    with contextlib.suppress(Exception):
        return eval(compile(ast.Expression(node), "", "eval"), frame.f_globals, scope)
    return None


def range_in(iterable: ast.expr, frame: FrameType) -> range | None:
    for node in ast.walk(iterable):
        if isinstance(node, ast.Call) and callee(node) in ("range", "trange"):
            with contextlib.suppress(TypeError, ValueError):
                return range(*(evaluate(each, frame) for each in node.args))
        value = evaluate(node, frame) if isinstance(node, ast.Name) else None
        value = getattr(value, "iterable", value)  # in a progress bar
        if type(value) is range:
            return value
    return None


def names_in(node: ast.AST) -> set[str]:
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in ast.walk(node)}


class Landmarks:
    """`step` is the batch before which the counters last watched, and `length` how many the loader has, or zero."""

    def __init__(self, counters: Counters, step: int, length: int) -> None:
        self.counters, self.step = counters, step
        self.variables = [each for each in counters.rates if isinstance(each, Variable)]
        self.frames = [frame for frame in running_frames().values() if is_jobs(frame.f_code.co_filename)]
        self.last: int | None = None  # the last batch that the loop will read, if it stops short of the data
        self.is_counted = False  # by a range, so that it reads on whatever its counters say
        self.in_all: int | None = 1  # the most batches in the whole job
        named = [(each.names[-1].lower(), value) for each, value in counters.numbers.items()]
        self.limits = {value for name, value in named if LIMIT.search(name)}
        self.events = {value for name, value in named if EVENT.search(name) and "log" not in name}
        loops = [(loop, frame) for frame in self.frames for loop in self.loops_around(frame)]
        for loop, frame in loops:
            self.read_header(loop, frame, length)
        for frame in self.frames:
            self.read_tests(frame)
        if not any(self.moves(loop, frame) for loop, frame in loops):  # the loop is a framework's
            most = [value for name, value in named if name == "max_steps" and value > 0]
            self.in_all = max(most) * counters.period if most else None
        reader = next(each for each in running_frames() if "/tqdm/" not in each.co_filename)
        self.reads_to_the_end = is_jobs(reader.co_filename) and not self.last
        self.frames = []

    @staticmethod
    def loops_around(frame: FrameType) -> list[Any]:
        loops = (each for each in statements_of(frame.f_code.co_filename) if isinstance(each, (ast.For, ast.While)))
        return [each for each in loops if covers([each], frame.f_lineno) and each.lineno >= frame.f_code.co_firstlineno]

    def counters_of(self, loop: ast.For, frame: FrameType) -> list[Variable]:
        own = (each for each in self.variables if each.code is frame.f_code and len(each.names) == 1)
        return [each for each in own if each.names[0] in names_in(loop.target)]

    def moves(self, loop: Any, frame: FrameType) -> bool:
        """It takes a turn for each batch."""
        return isinstance(loop, ast.For) and bool(covers([loop.iter], frame.f_lineno) or self.counters_of(loop, frame))

    def read_header(self, loop: Any, frame: FrameType, length: int) -> None:
        if isinstance(loop, ast.While):
            self.in_all = None
            return
        is_reading, turns = covers([loop.iter], frame.f_lineno), range_in(loop.iter, frame)
        count = len(turns) if turns is not None else length if is_reading else 0
        for node in ast.walk(loop.iter) if is_reading else ():
            most = evaluate(node.args[-1], frame) if isinstance(node, ast.Call) and callee(node) == "islice" else None
            self.last = most if type(most) is int else self.last
        for counter in self.counters_of(loop, frame) if turns else ():
            if turns and self.counters.value(counter, 0) in turns:
                left = len(turns) - turns.index(self.counters.value(counter, 0)) - 1
                batches = self.counters.period // self.counters.rates[counter]
                self.last, self.is_counted = self.step + left * batches - is_reading, not is_reading
                count *= batches
        self.in_all = self.in_all * count if self.in_all and count else None

    def read_tests(self, frame: FrameType) -> None:
        """Such as `step % 500 == 0` and `step >= most`, anywhere in its file."""
        counted = {each.names[-1] for each in self.variables}
        for node in (node for statement in statements_of(frame.f_code.co_filename) for node in head_of(statement)):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and names_in(node.left) & counted:
                found, number = self.events, evaluate(node.right, frame)
            elif isinstance(node, ast.Compare) and names_in(node.left) & counted:
                found, number = self.limits, evaluate(node.comparators[0], frame)
            else:
                continue
            if type(number) is int:
                found.add(number)

    def steps_at(self, number: int) -> Iterator[int]:
        """The batches of the steps in which a counter has that value. It may count from 0 or 1, and early or late."""
        period = self.counters.period
        for counter in self.variables:
            steps = -((self.counters.value(counter, 0) - number) // self.counters.rates[counter])
            if steps > 0:
                yield from range(self.step + max(steps - 2, 0) * period, self.step + (steps + 1) * period)

    def steps(self, end: float) -> list[int]:
        """Those that the job must be given. Of events that come often, only the rarest are looked at."""

        def reached(numbers: set[int]) -> list[list[int]]:
            spans = ([step for step in self.steps_at(number) if step <= end] for number in sorted(numbers))
            return [span for span in spans if span]

        spans = reached(self.events)[-MOST_EVENTS:] + reached(self.limits)[: 2 * MOST_EVENTS]
        return sorted({step for span in spans for step in span})
