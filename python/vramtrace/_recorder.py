"""Finds libvramtrace.so in this process, or loads it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import time
from pathlib import Path

# `vramtrace attach` can bring the recorder at any time, and looking for it takes a search of the disk.
SECONDS_BETWEEN_LOOKS = 1.0

_found: ctypes.PyDLL | None = None
_next_look = 0.0


def encode(text: str) -> bytes:
    return str(text).encode(errors="backslashreplace")


def find() -> ctypes.PyDLL | None:
    global _found, _next_look
    if not _found and time.monotonic() >= _next_look:
        _next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
        with contextlib.suppress(OSError):
            _found = ctypes.PyDLL("libvramtrace.so", mode=os.RTLD_NOLOAD)
    return _found


def program() -> Path:
    path = shutil.which(str(Path(__file__).parent / "native/bin/vramtrace")) or shutil.which("vramtrace")
    if not path:
        raise FileNotFoundError("the vramtrace program is neither in this package nor on PATH")
    return Path(path).resolve()


def start(folder: str | os.PathLike[str] | None) -> None:
    global _found, _next_look
    _next_look = 0.0
    _found = find() or ctypes.PyDLL(str(program().parent.parent / "lib/libvramtrace.so"))
    path = None if folder is None else os.path.abspath(os.path.expanduser(folder))
    # Unlike PyDLL, this lets go of the GIL, which the recorder needs for PyTorch's snapshot.
    call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(("vramtrace_start", _found))
    error = call(None if path is None else os.fsencode(path))
    if error:
        raise OSError(error, f"vramtrace cannot write a trace: {os.strerror(error)}", path or "./vramtrace-out")


def trace_path() -> bytes | None:
    recorder = find()
    if not recorder:
        return None
    recorder.vramtrace_trace_path.restype = ctypes.c_char_p
    path: bytes | None = recorder.vramtrace_trace_path()
    return path
