"""Watches a job that is known to crash, for the line of its error and the tensors that met there.

src/fix/crash.c reads the file that it writes.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import sys
import traceback
from typing import Any

from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from .fingerprints import TORCH_FOLDER, is_jobs_file
from .translation import tensors_in

MOST_OPERANDS = 4
# A DataLoader raises its worker's error again, with the whole traceback as the message.
FROM_WORKER = re.compile(r"Caught (\w+) in DataLoader worker.*\n[\w.]*\1:? ?(?P<message>.*)", re.DOTALL)
FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')

# For each size of a tensor, the call that first gave it to the tensor or to one that it was made from.
origins = WeakIdKeyDictionary()


def site_of(frames: Any) -> dict[str, Any]:
    """Of frames and lines from the inside out, the first that is the job's own, or else the first outside PyTorch.

    The job's own has the library's line that it led to as `inside`.
    """
    found: dict[str, Any] = {}
    for frame, line in frames:
        file, function = frame if isinstance(frame, tuple) else (frame.f_code.co_filename, frame.f_code.co_name)
        is_plumbing = file.startswith((TORCH_FOLDER, "<")) or function == "__torch_function__"
        if is_jobs_file(file) or not (found or is_plumbing):
            inside = {"inside": found} if found else {}
            found = {"file": os.path.abspath(file), "line": line, "function": function, **inside}
        if is_jobs_file(file):
            break
    return found


def sizes_of(tensor: Any) -> list[int]:
    return [] if tensor.is_nested else [each for each in tensor.shape if isinstance(each, int)]


def note_origins(name: str, operands: list[Any], result: Any) -> None:
    inherited = {size: origin for each in reversed(operands) for size, origin in origins.get(each, {}).items()}
    for tensor in tensors_in(result):
        sizes = sizes_of(tensor)
        if not inherited.keys() >= {*sizes}:
            here = {"call": name, **site_of(traceback.walk_stack(sys._getframe()))}
            inherited = {**dict.fromkeys(sizes, here), **inherited}
        origins[tensor] = {size: inherited[size] for size in sizes}


def describe(operands: list[Any], message: str) -> list[dict[str, Any]]:
    """Each with the first of its sizes that the message names and another operand lacks."""
    named = {*map(int, re.findall(r"\d+", message))}
    found: list[dict[str, Any]] = []
    for tensor in operands[:MOST_OPERANDS]:
        found.append({"dtype": str(tensor.dtype).rpartition(".")[2], "shape": sizes_of(tensor)})
        for size in reversed(sizes_of(tensor)):
            if size in named and size in origins.get(tensor, {}) and any(size not in sizes_of(e) for e in operands):
                found[-1].update(size=size, origin=origins[tensor][size])
    return found


class Mode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, operands = getattr(function, "__name__", "").strip("_"), tensors_in([*args, *(kwargs or {}).values()])
        try:
            result = function(*args, **(kwargs or {}))
        except Exception as error:
            vars(error).setdefault("vramtrace", {"call": name, "operands": describe(operands, str(error))})
            raise
        note_origins(name, operands, result)
        return result


def write(error: BaseException | None) -> None:
    """The first to end wins, and so a rank does over its launcher."""
    if not isinstance(error, Exception):
        return
    frames: list[Any] = [*traceback.walk_tb(error.__traceback__)]
    crash = {"type": type(error).__name__, "message": str(error), **vars(error).get("vramtrace", {})}
    relayed = FROM_WORKER.match(str(error))
    if relayed:
        frames += [((file, function), int(line)) for file, line, function in FRAME.findall(relayed[0])]
        crash.update(message=relayed["message"].strip(), is_workers=True)
    crash["site"] = site_of(reversed(frames))
    with contextlib.suppress(FileExistsError), open(os.environ["VRAMTRACE_TRIAL_CRASH"], "x") as file:
        json.dump(crash, file)


def install() -> None:
    leave = sys.exit

    def write_and_leave(status: Any = None) -> Any:
        """Hydra and multiprocessing print the error themselves, and exit while they handle it."""
        write(sys.exc_info()[1] if status else None)
        leave(status)

    sys.exit = write_and_leave
    atexit.register(lambda: write(getattr(sys, "last_value", None)))
    Mode().__enter__()
