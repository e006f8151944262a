"""Runs in a job on trial.

It cuts training epochs short, so that the trial reaches the evaluation that follows them, notes what the job asks about
its card, which loaders it reads and which watched lines it reaches, and awaits a call for names.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import json
import os
import sys
import threading
import traceback
import weakref
from typing import Any, Callable

import torch
from torch.utils.data import dataloader

process = ctypes.PyDLL(None)
optimizer_steps = process.vramtrace_probe_optimizer_steps
STEPS_IN_EPOCH = int(os.environ.get("VRAMTRACE_TRIAL_EPOCH", "0"))
WATCHED = json.loads(os.environ.get("VRAMTRACE_TRIAL_WATCHED", "[]"))
TOPICS = {"total_memory": "size", "name": "name", "multi_processor_count": "name", "major": "kind", "minor": "kind"}

began_at: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
new_numbers = itertools.count(1)
numbers_by_data: dict[tuple[int, int], int] = {}
numbers_by_sampler: dict[int, int] = {}
last_read: int | None = None
make_loader = dataloader.DataLoader.__init__
next_batch = dataloader._BaseDataLoaderIter.__next__
set_native_id = threading.Thread._set_native_id  # type: ignore[attr-defined]


def note(text: bytes, value: int) -> None:
    process.vramtrace_probe_note(text, ctypes.c_uint64(value))


def note_early(text: bytes, value: int) -> None:
    """Also before the job has used its card."""
    process.vramtrace_probe_note_early(text, ctypes.c_uint64(value))


def batch_size_of(sampler: Any) -> int:
    """Zero if it cannot be told. Accelerate and Lightning wrap the sampler."""
    for _ in range(3):
        size = getattr(sampler, "batch_size", None)
        if isinstance(size, int):
            return size if 0 < size < 1 << 32 else 0
        sampler = getattr(sampler, "batch_sampler", None)
    return 0


@functools.wraps(make_loader)
def make_noted_loader(loader: Any, *args: Any, **keywords: Any) -> None:
    """A framework may build the job's loader anew, and it is the job's line that matters."""
    make_loader(loader, *args, **keywords)
    key = id(loader.dataset), batch_size_of(loader.batch_sampler)
    if key not in numbers_by_data or "-packages/" not in sys._getframe(1).f_code.co_filename:
        numbers_by_data[key] = next(new_numbers)
        note_early(b"loader made", numbers_by_data[key])
    numbers_by_sampler[id(loader._index_sampler)] = numbers_by_data[key]


@functools.wraps(next_batch)
def next_noted_batch(batches: Any) -> Any:
    global last_read
    size = batch_size_of(batches._index_sampler)
    reading = numbers_by_sampler.get(id(batches._index_sampler), 0) << 32 | size
    if reading != last_read:
        last_read = reading
        note(b"loader read", reading)
    try:
        if STEPS_IN_EPOCH and optimizer_steps() - began_at.setdefault(batches, optimizer_steps()) >= STEPS_IN_EPOCH:
            note(b"short epoch", STEPS_IN_EPOCH)
            raise StopIteration
        return next_batch(batches)
    except StopIteration:
        last_read = None
        note(b"loader ended", 0)
        raise


def noting(topic: str, ask: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any) -> Any:
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe(1))}
        if "_lazy_init" not in callers:  # which only checks that PyTorch was built for the card
            subject = "bfloat16" if "is_bf16_supported" in callers else topic
            note_early(f"asked {subject}".encode(), 0)
        return ask(*args)

    return wrapper


def begin_thread(thread: threading.Thread) -> None:
    process.vramtrace_probe_watch_lines()
    set_native_id(thread)


dataloader.DataLoader.__init__ = make_noted_loader
dataloader._BaseDataLoaderIter.__next__ = next_noted_batch
for name, topic in TOPICS.items():
    properties = torch._C._CudaDeviceProperties
    setattr(properties, name, property(noting(topic, getattr(properties, name).fget)))
torch._C._cudart.cudaMemGetInfo = noting("size", torch._C._cudart.cudaMemGetInfo)
for each in WATCHED:
    process.vramtrace_probe_add_line(os.fsencode(each["path"]), each["line"], each.get("after", -1))
threading.Thread._set_native_id = begin_thread  # type: ignore[attr-defined]
process.vramtrace_probe_await_request()
