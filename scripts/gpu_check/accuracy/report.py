"""Words the errors as Markdown, worst first."""

from collections.abc import Iterable, Iterator

from .comparison import MIB, MUST_AGREE, Case, agreeing, is_accurate

WORST_ROWS = 10


def markdown(heading: list[str], rows: Iterable[list[str]]) -> list[str]:
    lines = [f"| {' | '.join(cells)} |" for cells in [heading, *rows]]
    return [lines[0], "|---" * len(heading) + "|", *lines[1:], ""]


def worst_first(cases: list[Case], least: int = 1) -> list[Case]:
    """By the first figure of each case. An error is a share of the real figure, or of `least` if that is more."""

    def error(case: Case) -> float:
        first = next(iter(case.differences.values()), None)
        return abs(first.simulated - first.real) / max(first.real, least) if first else 0

    return sorted(cases, key=lambda case: (not case.no_figure, -error(case), not case.faults, case.name))


def job_cells(case: Case) -> list[str]:
    if case.no_figure:
        return [f"`{case.name}`", "", "", "", "", case.no_figure]
    peak, card, beside = case.differences.values()
    errors = f"{peak.share:+.1%}", f"{card.share:+.1%}", f"{(beside.simulated - beside.real) / MIB:+.0f} MiB"
    marked = [text if each.holds else f"**{text}**" for text, each in zip(errors, (peak, card, beside), strict=True)]
    remark = "over 5% low, with no doubt stated" if case.is_silently_low else ", ".join(case.doubts)
    return [f"`{case.name}`", f"{peak.real / (1024 * MIB):.2f} GiB", *marked, remark]


def other_cells(case: Case) -> list[str]:
    figures = "; ".join(f"{what} {difference}" for what, difference in case.differences.items())
    return [f"`{case.name}`", "no" if case.faults else "yes", case.no_figure or figures or "reproduced, and fixed"]


def details(table: str, cases: list[Case]) -> list[str]:
    if table == "jobs":
        heading = ["Workload", "Real peak", "Peak allocated", "Smallest card", "Beside PyTorch", "Doubts"]
        return markdown(heading, map(job_cells, worst_first(cases)))
    if table in ("failures", "published"):
        return markdown([table.title(), "Agrees", "Result"], map(other_cells, worst_first(cases)))
    misses = worst_first([case for case in cases if case.faults], least=100 * MIB)[:WORST_ROWS]
    return markdown([f"The worst of {table}", "Agrees", "Result"], map(other_cells, misses)) if misses else []


def report(title: str, cases: list[Case]) -> Iterator[str]:
    yield f"## {title}\n"
    totals = []
    for table, share in MUST_AGREE.items():
        if some := [case for case in cases if case.table == table]:
            yield from details(table, some)
            verdict = "passed" if is_accurate(table, some) else "FAILED"
            totals.append([table, f"{agreeing(some)} of {len(some)}", f"{share:.0%}", verdict])
    yield from markdown(["Table", "Agree", "Needed", "Result"], totals)
