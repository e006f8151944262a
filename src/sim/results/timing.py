"""Estimates how long a job's steps would take on a real card. src/fix/slowdown.c compares two runs.

The host queues kernels at a fixed pace. The card runs each for as long as its arithmetic or its bytes take at the
published rates, whichever is longer, and the host waits for the card whenever it copies or reads.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import sys
from typing import Any, Callable

import torch

from .tensors import current, observers
from .translation import Operator, tensors_in

RATES = json.loads(os.environ.get("VRAMTRACE_TRIAL_RATES", "{}"))  # as in src/base/cards.h, for a second
SECONDS_TO_QUEUE = 15e-6  # Python and PyTorch, for one operator
PAGEABLE_BYTES = 12e9  # in a second: one core copies them through a pinned buffer
FEWEST_STEPS, MOST_STEPS = 2, 6

PRODUCT = re.compile(r"(add|badd)?b?mm|_addmm_activation|_(scaled|int|grouped)_mm")
LOOKUP = re.compile(r"embedding|index|index_select|gather|take|nll_loss(2d)?_forward")  # they read little of a table
NO_KERNEL = re.compile(r"(new_)?empty\w*|resize|set|record_stream|is_\w+|sym_\w+|_has_\w+|prim::\w+|profiler::\w+")


def size_of(tensor: Any) -> int:
    """A broadcast dimension is read once."""
    if tensor.layout is not torch.strided or tensor.is_nested:
        return 0
    size: int = tensor.element_size()
    for length, stride in zip(tensor.shape, tensor.stride()):
        size *= length if stride else 1
    return size


def arithmetic_of(name: str, named: dict[str, Any], results: list[Any]) -> tuple[float, Any]:
    """Its floating-point operations, and an operand of their type. Only these operators do many for each byte."""
    is_backward = "backward" in name
    if PRODUCT.fullmatch(name):
        right = named["mat2" if "mat2" in named else "batch2"]
        return 2 * results[0].numel() * right.shape[-2], right
    if name in ("convolution", "convolution_backward"):
        weight, output = named["weight"], named["grad_output"] if is_backward else results[0]
        places = (named["input"] if named["transposed"] else output).numel()
        return 2 * places * weight.numel() / len(weight) * sum(named.get("output_mask", [1])[:2]), weight
    if name.startswith("_scaled_dot_product"):
        products = (5 if is_backward else 2) / (2 if named.get("is_causal") else 1)
        return 2 * products * named["query"].numel() * named["key"].shape[-2], named["query"]
    if name in ("_cudnn_rnn", "_cudnn_rnn_backward"):
        rows = named["input"].numel() / named["input"].shape[-1]
        return 2 * (1 + is_backward) * rows * sum(each.numel() for each in named["weight"]), named["input"]
    return 0, None


def arithmetic_rate(name: str, operand: Any) -> float:
    kind = "half" if operand.element_size() <= 2 else "single"
    if operand.dtype is torch.float32:
        switches = torch.backends.cudnn if "conv" in name or "rnn" in name else torch.backends.cuda.matmul
        with contextlib.suppress(RuntimeError):  # the job has used both of PyTorch's ways to set it
            kind = "tf32" if switches.allow_tf32 else kind
    return float(RATES[kind])


class Clock:
    def __init__(self) -> None:
        self.is_on = bool(RATES)
        self.host = self.card = 0.0
        self.steps: list[tuple[float, int]] = []  # the seconds and inputs of each
        self.inputs = 0  # elements that the model was given
        self.layer = 0  # the id of the first in this step. Only passes that begin with it count
        self.optimizer = 0  # the id of the first, whose calls end the steps
        self.has_seen_conclusion = self.follows_triton = False

    def run_kernel(self, seconds: float, waits: bool = False) -> None:
        self.host += SECONDS_TO_QUEUE
        self.card = max(self.card, self.host) + seconds
        self.host = self.card if waits else self.host

    def on_operator(self, operator: Operator, named: dict[str, Any], result: Any) -> None:
        name = operator.name
        if not self.has_seen_conclusion and not current():
            self.has_seen_conclusion = True
            self.write()
        if not self.follows_triton and "triton.runtime.jit" in sys.modules:
            self.follows_triton = True
            follow_triton(sys.modules["triton.runtime.jit"])
        if operator.is_view or operator.is_reshaping or NO_KERNEL.fullmatch(name):
            return
        read = tensors_in([value for key, value in named.items() if key not in operator.unread])
        written = tensors_in([named[key] for key in operator.written]) or tensors_in(result)
        on_card = [each for each in (*read, *written) if each.is_cuda]
        on_host = [each for each in (*read, *written) if each.is_cpu]
        if on_card and on_host and name in ("copy", "_to_copy"):
            is_pinned = on_host[0].is_pinned()
            rate = RATES["link"] if is_pinned else min(RATES["link"], PAGEABLE_BYTES)
            self.run_kernel(size_of(on_card[0]) / rate, not (is_pinned and named.get("non_blocking")))
        elif on_card and operator.is_collective:
            self.run_kernel(max(map(size_of, on_card)) / RATES["link"])
        elif on_card:
            sizes = [*map(size_of, on_card)]
            moved = 2 * sum(map(size_of, written)) if LOOKUP.fullmatch(name) else sum(sizes)
            operations, operand = arithmetic_of(name, named, written)
            seconds = max(moved / RATES["memory"], operations and operations / arithmetic_rate(name, operand))
            self.run_kernel(seconds, waits=not written)

    def on_pass(self, layer: int, inputs: int) -> None:
        if not self.layer and not self.steps:
            self.host = self.card = 0.0  # loading is over
        self.layer = self.layer or layer
        self.inputs += inputs * (layer == self.layer)

    def on_step(self, optimizer: Any, *_: Any) -> None:
        self.optimizer = self.optimizer or id(optimizer)
        if self.is_on and id(optimizer) == self.optimizer:
            self.steps.append((self.card, self.inputs))
            self.host, self.card, self.inputs, self.layer = 0.0, 0.0, 0, 0
            self.write()
            self.is_on = len(self.steps) < MOST_STEPS

    def give_up(self, *_: Any) -> None:
        self.steps, self.card = [], 0.0
        self.write(has_ended=True)
        self.is_on = False

    def write(self, has_ended: bool = False) -> None:
        observer = observers.get(os.getpid())
        if observer and self.is_on:
            figures = {"steps": self.steps, "rest": (self.card, self.inputs), "has_ended": has_ended}
            observer.path.with_suffix(".new_time").write_text(json.dumps(figures))
            observer.path.with_suffix(".new_time").replace(observer.path.with_suffix(".time"))
            if has_ended or len(self.steps) >= FEWEST_STEPS:
                observer.path.with_suffix(".timed").touch()


clock = Clock()


def timed(note: Callable[..., None], *arguments: Any) -> None:
    """A fault of the estimate must not reach the job, nor the measuring of its results."""
    if clock.is_on:
        try:
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                note(*arguments)
        except Exception:
            clock.give_up()


def calling_first(note: Callable[[list[Any]], None], method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        timed(note, [*args, *kwargs.values()])
        return method(*args, **kwargs)

    return wrapper


def follow_triton(jit: Any) -> None:
    """Its kernels are no operators. Each is taken to touch its tensors once."""

    def note(arguments: list[Any]) -> None:
        clock.run_kernel(sum(map(size_of, tensors_in(arguments))) / RATES["memory"])

    jit.JITFunction.run = calling_first(note, jit.JITFunction.run)


def install() -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    register_optimizer_step_post_hook(clock.on_step)
    torch.cuda.CUDAGraph.replay = calling_first(clock.give_up, torch.cuda.CUDAGraph.replay)  # its kernels are unseen
