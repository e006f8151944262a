"""A clock that reads alike in both runs, so that the times which a job prints do not pass for its results."""

from __future__ import annotations

import itertools
import sys
import time
from typing import Callable

START, TICK = 1.7e9, 1 / 64
INSTALLED = "<", sys.base_prefix + "/lib"

ticks = itertools.count()


class Clock:
    """Libraries keep the real one, since they wait by it. A function would bind itself where a class stores it."""

    def __init__(self, real: Callable[[], float]) -> None:
        self.real = real

    def __call__(self) -> float:
        frame = sys._getframe().f_back
        file = frame.f_code.co_filename if frame else "<"
        return self.real() if file.startswith(INSTALLED) or "-packages/" in file else START + next(ticks) * TICK


def install() -> None:
    for name in "time", "perf_counter":
        setattr(time, name, Clock(getattr(time, name)))
