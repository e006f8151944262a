"""How near the simulator must come to a real card."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..result import Json
from .figures import MEASURED, Row, row_name

MIB = 1 << 20
PEAK_SHARE = 0.01
# Of each table's cases.
MUST_AGREE = {"jobs": 0.9, "failures": 1, "scratch": 0.9, "opinfo": 1, "convolutions": 0.9, "published": 1}


@dataclass
class Difference:
    simulated: int
    real: int
    lowest: float
    highest: float

    @classmethod
    def within(cls, simulated: int, real: int, share: float = 0, least: int = 0) -> "Difference":
        room = max(share * real, least)
        return cls(simulated, real, real - room, real + room)

    @property
    def holds(self) -> bool:
        return self.lowest <= self.simulated <= self.highest

    @property
    def share(self) -> float:
        return self.simulated / self.real - 1

    def __str__(self) -> str:
        return f"{self.simulated}, where the card had {self.real}" + (f" ({self.share:+.1%})" if self.real else "")


@dataclass
class Case:
    table: str
    name: str
    differences: dict[str, Difference] = field(default_factory=dict)
    no_figure: str = ""  # why the simulator gave none
    doubts: list[str] = field(default_factory=list)  # that its answer stated

    @property
    def faults(self) -> list[str]:
        misses = [f"{what} {difference}" for what, difference in self.differences.items() if not difference.holds]
        return [self.no_figure] if self.no_figure else misses

    @property
    def is_silently_low(self) -> bool:
        """No share of cases that agree makes up for one of these."""
        peaks = [self.differences[what] for what in ("peak allocated", "smallest card") if what in self.differences]
        return self.table == "jobs" and not self.doubts and any(peak.share < -0.05 for peak in peaks)


def agreeing(cases: list[Case]) -> int:
    return sum(not case.faults for case in cases)


def is_accurate(table: str, cases: list[Case]) -> bool:
    return agreeing(cases) >= MUST_AGREE[table] * len(cases) > 0 and not any(case.is_silently_low for case in cases)


def unless_finished(fit: Json) -> str:
    return "" if fit.get("ending") == "finished" else f"the trial ended as {fit.get('ending', 'nothing')}"


def compare_job(real: Row, fit: Json) -> Case:
    """The smallest card may lie anywhere between the two ways of measuring it, with a margin above."""
    if problem := unless_finished(fit):
        return Case("jobs", real["name"], no_figure=problem)
    peak = int(real["peak_allocated"])
    least, most = sorted([int(real["replayed_card"]), int(real["tried_card"] or real["replayed_card"])])
    beside = fit["context"] + fit["categories"]["outside_allocator"]
    differences = {
        "peak allocated": Difference.within(fit["peak_allocated"], peak, PEAK_SHARE),
        "smallest card": Difference(fit["smallest_card"], least, 0.99 * least, 1.03 * most),
        "beside PyTorch": Difference.within(beside, int(real["beside_pytorch"]), least=80 * MIB),
    }
    doubts = [reason["kind"] for reason in fit["reasons"]]
    if fit["peak_allocated"] < peak <= fit["peak_allocated_range"][1]:
        doubts.append("a range that holds the peak")
    return Case("jobs", real["name"], differences, doubts=doubts)


def compare_failure(real: Row, fix: Json) -> Case:
    if any(change["fits"] for change in fix.get("fixes", [])):
        return Case("failures", real["name"])
    return Case("failures", real["name"], no_figure="no fix" if fix.get("reproduced") else "not reproduced")


def compare_fixed(real: Row, fit: Json) -> Case:
    peak = Difference.within(fit.get("peak_allocated") or 0, int(real["fixed_peak"]), 0.02)
    return Case("failures", f"{real['name']}, fixed", {"peak allocated": peak})


def compare_rows(table: str, real: list[Row], simulated: list[Row]) -> Iterator[Case]:
    answers = {row_name(table, row): row for row in simulated}
    for row in real:
        name = row_name(table, row)
        for column in MEASURED[table]:
            answer = answers.get(name, {}).get(column, "no answer")
            if answer.removeprefix("-").isdigit():
                yield Case(table, name, {column: Difference.within(int(answer), int(row[column]), 0.02, 2 * MIB)})
            else:
                yield Case(table, name, no_figure=f"{column}: {answer}")


def compare_published(real: Row, peaks: Json) -> Case:
    figure = int(real["bytes"])
    lowest, highest = (figure * (1 + float(real[bound])) for bound in ("low", "high"))
    peak = Difference(peaks.get(real["figure"], 0), figure, lowest, highest)
    return Case("published", real["name"], {real["figure"].replace("_", " "): peak})
