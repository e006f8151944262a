"""The command line of scripts/accuracy."""

import argparse
import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NoReturn

from ..process import Command, Finished, absolute, execute, exit_on_signals
from .adding import Refused, add_archive
from .comparison import (
    Case,
    compare_failure,
    compare_fixed,
    compare_job,
    compare_published,
    compare_rows,
    is_accurate,
)
from .figures import CARDS, SUITE, Figures, Row
from .report import report
from .workshop import Workshop

SECONDS_FOR_A_COMMAND = 3600
Parts = dict[str, Callable[[], Iterator[Case]]]


def refuse(message: str) -> NoReturn:
    print(f"accuracy: {message}", file=sys.stderr)
    sys.exit(2)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="accuracy", description="Hold the simulator against real cards' figures.")
    add = parser.add_argument
    add("names", nargs="*", default=["*"], metavar="NAME", help="parts to run, with wildcards: 'job-resnet*' scratch")
    add("--list", action="store_true", help="print the parts' names")
    add("--every", type=int, default=1, metavar="N", help="run each Nth row of scratch, opinfo and convolutions")
    add("--python", default=sys.executable, help="the one with the jobs' packages (default: this one)")
    add("--vramtrace", type=Path, default=SUITE.parents[1] / "build/bin/vramtrace", metavar="FILE")
    add("--figures", type=Path, default=CARDS, metavar="DIR", help="default: tests/accuracy/figures")
    add("--add", type=Path, nargs="+", metavar="ZIP", help="take in the figures from gpu-check --accuracy's archives")
    return parser.parse_args()


def attempt(title: str, command: Command, folder: Path) -> Finished:
    finished = execute(command, folder, SECONDS_FOR_A_COMMAND)
    if finished.status != 0:
        print(f"{title}: exit status {finished.status}\n{finished.stderr[-2000:]}", file=sys.stderr)
    return finished


def job(workshop: Workshop, row: Row) -> Iterator[Case]:
    yield compare_job(row, workshop.fit_job(row))


def failure(workshop: Workshop, row: Row, packed_trace: Path) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, packed_trace.stem)
        trace.write_bytes(gzip.decompress(packed_trace.read_bytes()))
        yield compare_failure(row, workshop.fix_failure(row["name"], trace))
    if row["fixed_peak"]:
        yield compare_fixed(row, workshop.fit_fixed(row["name"]))


def table(workshop: Workshop, name: str, rows: list[Row]) -> Iterator[Case]:
    return compare_rows(name, rows, workshop.simulate_rows(name, rows))


def published(workshop: Workshop, row: Row) -> Iterator[Case]:
    yield compare_published(row, workshop.simulate_published(row))


def parts_of(card: Figures, workshop: Workshop, every: int) -> Parts:
    jobs = [row for row in card.read("jobs") if row["peak_allocated"]]
    parts: Parts = {f"job-{row['name']}": partial(job, workshop, row) for row in jobs}
    for name in "scratch", "opinfo", "convolutions":
        if rows := card.read(name)[::every]:
            parts[name] = partial(table, workshop, name, rows)
    for row in card.read("failures"):
        parts[f"failure-{row['name']}"] = partial(failure, workshop, row, card.trace(row["name"]))
    return parts


def all_parts(arguments: argparse.Namespace) -> dict[str, Parts]:
    """By the source of their figures."""
    python = absolute(arguments.python)
    workshop = partial(Workshop, arguments.vramtrace.resolve(), python, attempt=attempt)
    cards = [Figures(file.parent) for file in sorted(arguments.figures.glob("*/card.json"))]
    sources = {
        card.card()["card"]: parts_of(card, workshop(card.card()["simulate_as"]), arguments.every) for card in cards
    }
    rows = Figures(arguments.figures).read("published")
    sources["Published peaks"] = {
        f"published-{row['name']}": partial(published, workshop(row["card"]), row) for row in rows
    }
    return sources


def run_parts(source: str, parts: Parts) -> bool:
    cases: list[Case] = []
    for name, part in parts.items():
        print(f"{source}: {name}", file=sys.stderr, flush=True)
        cases += part()
    print(*report(source, cases), sep="\n", flush=True)
    tables = {case.table for case in cases}
    return all(is_accurate(each, [case for case in cases if case.table == each]) for each in tables)


def run(arguments: argparse.Namespace) -> int:
    if arguments.add:
        for archive in arguments.add:
            print(f"{archive} is now in {add_archive(archive, arguments.figures)}")
        return 0
    if arguments.every < 1:
        refuse("--every takes a number from 1 up")
    sources = all_parts(arguments)
    names = list(dict.fromkeys(name for parts in sources.values() for name in parts))
    for pattern in arguments.names:
        if not any(fnmatchcase(name, pattern) for name in names):
            refuse(f"no part is named '{pattern}': see --list")
    names = [name for name in names if any(fnmatchcase(name, pattern) for pattern in arguments.names)]
    if arguments.list:
        print("\n".join(names))
        return 0
    chosen = {source: {name: parts[name] for name in names if name in parts} for source, parts in sources.items()}
    verdicts = [run_parts(source, parts) for source, parts in chosen.items() if parts]
    return 0 if all(verdicts) else 1


def main() -> int:
    exit_on_signals()
    try:
        return run(parse_arguments())
    except Refused as error:
        refuse(str(error))
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}")
