"""The job's process, as these modules see it: the simulator's C functions, the job's frames, and its modes."""

from __future__ import annotations

import ctypes
import sys
import traceback
from types import FrameType
from typing import Any, Callable

import torch

TORCH_FOLDER = torch.__path__[0] + "/"
OUR_FILES = TORCH_FOLDER + "_prims/<", TORCH_FOLDER + "_ops.py"  # through which we call the card
INSTALLED = TORCH_FOLDER, "<frozen", sys.base_prefix + "/lib", sys.prefix + "/bin/"  # such as the command `yolo`

process = ctypes.PyDLL(None)
set_reads_true = getattr(process, "vramtrace_probe_set_reads_true", lambda _: 0)


def note(text: bytes) -> None:
    """Into the trace, if there is one."""
    if hasattr(process, "vramtrace_note"):
        process.vramtrace_note(text, ctypes.c_uint64())


class Switched:
    """Sets one of the thread's flags in C, whose function returns the old state."""

    def __init__(self, switch: Callable[[bool], int], state: bool) -> None:
        self.switch, self.state = switch, state

    def __enter__(self) -> None:
        self.state = bool(self.switch(self.state))

    def __exit__(self, *_: object) -> None:
        self.switch(self.state)


def paused() -> Switched:
    """Operators then run on the card alone."""
    return Switched(process.vramtrace_sim_pause_values, True)


class OnHost:
    """The job's own modes see nothing of what is done here, and only a full card raises an error."""

    def __enter__(self) -> None:
        self.guards = [torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch._C._DisableFuncTorch()]
        for guard in self.guards:
            guard.__enter__()

    def __exit__(self, kind: Any, *_: object) -> bool:
        for guard in reversed(self.guards):
            guard.__exit__(None, None, None)
        return kind is not None and issubclass(kind, Exception) and kind is not torch.cuda.OutOfMemoryError


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(OUR_FILES)


def is_jobs(file: str) -> bool:
    return not (file.startswith(INSTALLED) or "-packages/" in file)


def callers() -> list[FrameType]:
    """Innermost first."""
    return [frame for frame, _ in traceback.walk_stack(sys._getframe()) if not is_ours(frame)]


def name_line(lines: list[tuple[str, int]]) -> str:
    """The first of them that the job's author wrote, or else the first."""
    file, line = next((each for each in lines if is_jobs(each[0])), lines[0] if lines else ("?", 0))
    return "".join(each if each.isprintable() else "?" for each in f"{file.rpartition('/')[2]}:{line}")


def lines_of(frames: list[FrameType]) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, frame.f_lineno or 0) for frame in frames]
