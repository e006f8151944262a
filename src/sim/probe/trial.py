"""Runs in a job on trial.

It looks ahead in the job's data, notes what the job asks about its card, which loaders it reads, when it saves and
which watched lines it reaches, and awaits a call for names.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import json
import os
import sys
import threading
import traceback
import weakref
from typing import Any, Callable, Iterator

import torch
from ahead_data import asked_indices, batch_size_of, read_batch
from ahead_look import Look
from ahead_pace import WISHES
from ahead_steps import Stepper
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import dataloader
from values_process import process

WATCHED = json.loads(os.environ.get("VRAMTRACE_TRIAL_WATCHED", "[]"))
TOPICS = {"total_memory": "size", "name": "name", "multi_processor_count": "name", "major": "kind", "minor": "kind"}

looks: weakref.WeakKeyDictionary[Any, tuple[Look, Iterator[Any]] | None] = weakref.WeakKeyDictionary()
stepper = Stepper(WISHES) if WISHES else None
has_saved = False
new_numbers = itertools.count(1)
numbers_by_data: dict[tuple[int, int], int] = {}
numbers_by_sampler: dict[int, int] = {}
last_read: int | None = None
make_loader = dataloader.DataLoader.__init__
begin_epoch = dataloader._BaseDataLoaderIter._reset
next_indices = dataloader._BaseDataLoaderIter._next_index
save = torch.serialization._save
set_native_id = threading.Thread._set_native_id  # type: ignore[attr-defined]


def note(text: bytes, value: int) -> None:
    process.vramtrace_probe_note(text, ctypes.c_uint64(value))


def note_early(text: bytes, value: int) -> None:
    """Also before the job has used its card."""
    process.vramtrace_probe_note_early(text, ctypes.c_uint64(value))


@functools.wraps(make_loader)
def make_noted_loader(loader: Any, *args: Any, **keywords: Any) -> None:
    """A framework may build the job's loader anew, and it is the job's line that matters."""
    make_loader(loader, *args, **keywords)
    key = id(loader.dataset), batch_size_of(loader.batch_sampler)
    if key not in numbers_by_data or "-packages/" not in sys._getframe(1).f_code.co_filename:
        numbers_by_data[key] = next(new_numbers)
        note_early(b"loader made", numbers_by_data[key])
    numbers_by_sampler[id(loader._index_sampler)] = numbers_by_data[key]


def begin_noted_epoch(batches: Any, *args: Any, **keywords: Any) -> None:
    """Persistent workers keep their iterator."""
    looks.pop(batches, None)
    asked_indices.pop(batches, None)
    begin_epoch(batches, *args, **keywords)


def next_noted_indices(batches: Any) -> Any:
    indices = next_indices(batches)
    if looks.get(batches, True) and isinstance(indices, list) and indices and indices[0] is not None:
        asked_indices.setdefault(batches, collections.deque()).append(indices)
    return indices


def next_to_show(batches: Any) -> Any:
    if batches not in looks:
        look = Look(batches, WISHES) if WISHES else None
        looks[batches] = (look, look.batches()) if look else None
    look, shown = looks[batches] or (None, None)
    if not look or not shown:
        return read_batch(batches)
    if stepper and look.pace.trains:
        stepper.is_off = True
    try:
        return next(shown)
    except StopIteration:
        raise
    except Exception as error:
        looks[batches] = None  # the job may catch it, and read on
        is_loaders, look.epoch.error = error is look.epoch.error, None
        if is_loaders:
            raise
    return read_batch(batches)  # the job must not fail on a batch that we could not copy


def stop_if_saved(*_: Any) -> None:
    """For a trial that starts the job again, to see it resume."""
    if has_saved:
        os._exit(1)  # a launcher then ends the other ranks


def noted_save(*args: Any, **keywords: Any) -> Any:
    global has_saved
    result = save(*args, **keywords)
    if process.vramtrace_probe_optimizer_steps():
        has_saved = True
        note(b"saved", 0)
    return result


@functools.wraps(read_batch)
def next_noted_batch(batches: Any) -> Any:
    global last_read
    reading = numbers_by_sampler.get(id(batches._index_sampler), 0) << 32 | batch_size_of(batches._index_sampler)
    if reading != last_read:
        last_read = reading
        note(b"loader read", reading)
    try:
        return next_to_show(batches)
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
if stepper:
    dataloader._BaseDataLoaderIter._reset = begin_noted_epoch
    dataloader._BaseDataLoaderIter._next_index = next_noted_indices
    torch.serialization._save = noted_save
    register_optimizer_step_post_hook(stepper.after_step)
    if "VRAMTRACE_TRIAL_UNTIL_SAVED" in os.environ:
        register_optimizer_step_post_hook(stop_if_saved)
for name, topic in TOPICS.items():
    properties = torch._C._CudaDeviceProperties
    setattr(properties, name, property(noting(topic, getattr(properties, name).fget)))
torch._C._cudart.cudaMemGetInfo = noting("size", torch._C._cudart.cudaMemGetInfo)
for each in WATCHED:
    process.vramtrace_probe_add_line(os.fsencode(each["path"]), each["line"], each.get("after", -1))
threading.Thread._set_native_id = begin_thread  # type: ignore[attr-defined]
process.vramtrace_probe_await_request()
