"""Optional calls for a job that vramtrace records. Without the recorder, all but start() do nothing."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Iterator

from . import _literals, _notebook, _recorder

__all__ = ["label", "report", "start", "step"]


def step() -> None:
    """Marks the start of a step. A job that marks its steps turns off their automatic detection."""
    recorder = _recorder.find()
    if recorder:
        recorder.vramtrace_step()


def label(text: str) -> contextlib._GeneratorContextManager[None]:
    """Labels what this thread allocates inside the block, or inside the function that this decorates.

    The trace keeps its common words, its numbers, and the words that the calling code spells out.
    """
    return _labelled(text, _literals.spelled_words(str(text), sys._getframe(1)))


@contextlib.contextmanager
def _labelled(text: str, spelled: str) -> Iterator[None]:
    recorder = _recorder.find()
    if recorder:
        recorder.vramtrace_label_spelled(_recorder.encode(text), _recorder.encode(spelled))
    try:
        yield
    finally:
        if recorder:
            recorder.vramtrace_label_end()


def report() -> None:
    """Reports on the memory as it is now: in a notebook as a page, and elsewhere on stderr a moment later."""
    recorder = _recorder.find()
    if recorder and _notebook.shell():
        recorder.vramtrace_census()
        _notebook.show_page("--end")
    elif recorder:
        recorder.vramtrace_report()


def start(folder: str | os.PathLike[str] | None = None) -> None:
    """Records this process from now on, unless it is being recorded already.

    In a notebook, reports then quote the cells, and a cell that runs out of GPU memory shows the page.
    The folder defaults to VRAMTRACE_DIR, or else a new one in ./vramtrace-out. Raises OSError if it cannot be written.
    """
    _recorder.start(folder)
    _notebook.follow_cells()
