"""What the job prints. Lines are compared by their words and numbers, but for those that measure the machine."""

from __future__ import annotations

import collections
import math
import re

from .fingerprints import digest, jobs_line
from .record import Line, Record

NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"
FIGURE = rf"(?:\d{{1,3}},(?=\d{{3}}))*{NUMBER}(?:[KMGT]i?B)?(?: ?\({NUMBER} ?%\))?"  # as in 12,345 or 1.2GiB(5%)
OF_THE_MACHINE = re.compile(
    r",? ?device='[^']*'|\S*/\w+/\S*|\b0x\w+|\d+:\d\d[\d:.,]*|\d{4}-\d\d-\d\d"
    rf"|{NUMBER} ?(?:[mµun]?s|secs?|seconds?|min|minutes?|[KMGT]i?B?|bytes|\w*/s(?:ec)?|s/it)\b(?: ?\({NUMBER} ?%\))?"
    rf"|(?:time|(?<![a-z])dt|second|elapsed|took|duration|speed|throughput|latency|mem|peak|allocated|reserved|(?<![a-z])pid"
    rf"|(?<![a-z])eta|mfu|flop|(?<![a-z])[tsfiwu]ps\b|per_sec)\w*\W{{0,4}}(?:is |of |was )?{FIGURE}",
    re.IGNORECASE,
)


def is_lasting(text: str) -> bool:
    """And not blank, nor a progress bar."""
    return bool(text.strip()) and not re.search(r"\r.|\x1b\[\d*[AK]|\d%\||━━.*\d/\d", text)


def line_of(text: str, step: int) -> Line:
    text = OF_THE_MACHINE.sub("", text)
    words = "".join(re.sub(NUMBER, "#", text).split())
    return Line(digest(words), [float(each) for each in re.findall(NUMBER, text)], jobs_line(), step)


def agree(theirs: Line, mine: Line) -> bool:
    numbers = zip(theirs.numbers, mine.numbers)
    return theirs.words == mine.words and all(math.isclose(*each, rel_tol=1e-5) for each in numbers)


def compare_lines(record: Record, lines: list[Line], is_regrouped: bool) -> tuple[str | None, bool]:
    """Where a line that differs is printed, or None, and whether only a log of the job's progress differs."""
    counts = [collections.Counter(each.words for each in side) for side in (record.lines, lines)]
    alike = collections.defaultdict(list)
    for line in reversed(lines):
        alike[line.words].append(line)
    log = None
    for line in record.lines:
        mine = alike[line.words].pop() if alike[line.words] else None
        if agree(line, mine) if mine else not record.is_whole and line.step == len(record.steps):
            continue
        is_progress = line.step < len(record.steps) or counts[0][line.words] != counts[1][line.words]
        if not is_regrouped or not (is_progress or not record.is_whole):
            return line.where, False
        log = line.where if log is None else log
    ends = record.lines[-1:] + lines[-1:]
    if record.is_whole and ends and (len(ends) < 2 or not agree(ends[0], ends[1])):
        return ends[0].where, False
    return log, log is not None
