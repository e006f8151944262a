"""Words the results: a line for each check, and the file."""

import json
from collections import Counter
from textwrap import indent

from .result import Json, Result

SIMULATED = "SIMULATED: this is a dry run on the simulated GPU, and says nothing about real hardware."
LONGEST_TEXT = 20_000


def summary_line(result: Result) -> str:
    reason = next(iter(result.failures), result.why_not_run).partition("\n")[0]
    return f"{result.status:9}{result.name:30}{result.seconds:5.1f} s  {reason}".rstrip()


def tally(results: list[Result], planned: int) -> str:
    counts = Counter(result.status for result in results) + Counter({"not reached": planned - len(results)})
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def figure_lines(figures: Json) -> list[str]:
    return [f"  {name} = {json.dumps(value)}" for name, value in figures.items()]


def details(result: Result) -> list[str]:
    lines = ["", f"== {result.name}: {result.status}", *filter(None, [indent(result.why_not_run, "  ")])]
    lines += [f"  {'ok    ' if holds else 'WRONG '}{claim}" for holds, claim in result.expectations]
    lines += figure_lines(result.figures)
    for title, text in result.texts.items():
        lines += [f"  -- {title}", indent(text[-LONGEST_TEXT:].rstrip(), "    ")]
    return lines


def findings(is_simulated: bool, facts: Json, results: list[Result], planned: int) -> str:
    lines = [SIMULATED] if is_simulated else []
    lines += [f"vramtrace gpu-check on {facts['card']}: {tally(results, planned)}", "Sizes are in bytes.", ""]
    lines += [*map(summary_line, results), "", "== machine", *figure_lines(facts)]
    lines += [line for result in results for line in details(result)]
    return "\n".join(lines) + "\n"
