"""Tells the trace, the user and values_blame.py where a job has used what the simulator made up."""

from __future__ import annotations

import collections
import sys
from typing import Iterable

from values_blame import remember_read, remember_size
from values_checks import waits_for_mask
from values_process import callers, lines_of, name_line, note

TESTS_WHEN_STUCK = 2000
NOTICES = {
    b"lost index": "has an index too large to follow, which reads as zero on the simulated GPU",
    b"empty result": "gets an empty shape from computed values, which the simulated GPU makes up",
    b"made-up shape": "takes a shape from computed values, which the simulated GPU makes up",
}

tests: collections.Counter[tuple[str, int]] = collections.Counter()
told: set[bytes] = set()


def doubt_shape(kind: bytes, sizes: Iterable[int] = ()) -> None:
    """Whoever runs the job is told once of each kind, since it may end well only because of this."""
    note(kind)
    lines = lines_of(callers())
    for size in sizes:
        remember_size(size, lines)
    if kind not in told:
        told.add(kind)
        words = f"{name_line(lines)} {NOTICES[kind]}. A real run may have other shapes, and need much more memory."
        print(f"vramtrace: {words}", file=sys.stderr)


def doubt_read(number: object = None) -> None:
    remember_read(lines_of(callers()), number)


def doubt_test(answer: bool) -> bool:
    """Returns the answer that the job is to get."""
    lines = lines_of(callers())
    if not lines:
        return answer
    remember_read(lines, answer)
    note(b"made-up test")
    tests[lines[0]] += 1
    if tests[lines[0]] > 1 and waits_for_mask(*lines[0]):
        return answer == bool(tests[lines[0]] % 2)  # one of the two ends it
    if tests[lines[0]] == TESTS_WHEN_STUCK:
        print(
            f"vramtrace: {name_line(lines)} has tested a computed value {TESTS_WHEN_STUCK} times. The simulated GPU "
            "makes up the same answer each time, so a job that waits for it to change is stuck.",
            file=sys.stderr,
        )
    return answer
