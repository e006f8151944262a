"""Finds the lines that jobs mark, and holds the report's sites against them."""

from pathlib import Path

from ..bench import Bench, Recording
from ..machine import JOBS
from ..result import Json


def marked_line(source: str, mark: str) -> str:
    lines = (JOBS / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"site: {mark}"))
    return f"{source}:{number}"


def line_of(site: Json) -> str:
    """For a site inside an installed package, this is the job's line that called it."""
    place = site["caller"] or site
    return f"{Path(place['file'] or '?').name}:{place['line']}"


def expect_holdings(bench: Bench, recording: Recording, source: str) -> None:
    """At the peak, each line that the job announced with HOLDS has those bytes, and no other line has any."""
    held: dict[str, int] = {}
    for site in recording.device["sites"]:
        held[line_of(site)] = held.get(line_of(site), 0) + site["bytes"]
    for name, figure in recording.figures.items():
        if name.startswith("holds."):
            line = f"{source}:{figure['line']}"
            bench.result.expect_equal(f"bytes at {line} ({name})", held.pop(line, 0), figure["bytes"])
            del bench.result.figures[name]
    bench.result.expect_equal("bytes at other lines", held, {})
