"""Runs in a job on trial.

It cuts training epochs short, so that the trial reaches the evaluation that follows them, notes what the job asks about
its card and which watched lines it reaches, and awaits a call for names.
"""

from __future__ import annotations

import ctypes
import functools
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
next_batch = dataloader._BaseDataLoaderIter.__next__
set_native_id = threading.Thread._set_native_id  # type: ignore[attr-defined]


@functools.wraps(next_batch)
def next_batch_of_short_epoch(batches: Any) -> Any:
    if optimizer_steps() - began_at.setdefault(batches, optimizer_steps()) >= STEPS_IN_EPOCH:
        process.vramtrace_note(b"short epoch", ctypes.c_uint64(STEPS_IN_EPOCH))
        raise StopIteration
    return next_batch(batches)


def noting(topic: str, ask: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any) -> Any:
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe(1))}
        if "_lazy_init" not in callers:  # which only checks that PyTorch was built for the card
            subject = "bfloat16" if "is_bf16_supported" in callers else topic
            process.vramtrace_probe_note_question(f"asked {subject}".encode())
        return ask(*args)

    return wrapper


def begin_thread(thread: threading.Thread) -> None:
    process.vramtrace_probe_watch_lines()
    set_native_id(thread)


if STEPS_IN_EPOCH:
    dataloader._BaseDataLoaderIter.__next__ = next_batch_of_short_epoch
for name, topic in TOPICS.items():
    properties = torch._C._CudaDeviceProperties
    setattr(properties, name, property(noting(topic, getattr(properties, name).fget)))
torch._C._cudart.cudaMemGetInfo = noting("size", torch._C._cudart.cudaMemGetInfo)
for each in WATCHED:
    process.vramtrace_probe_add_line(os.fsencode(each["path"]), each["line"])
threading.Thread._set_native_id = begin_thread  # type: ignore[attr-defined]
process.vramtrace_probe_await_request()
