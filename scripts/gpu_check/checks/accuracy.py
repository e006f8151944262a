"""Measures the accuracy suite on this card, keeps the figures, and holds the simulator against them."""

import json
import re

from ..accuracy.comparison import (
    MUST_AGREE,
    Case,
    agreeing,
    compare_failure,
    compare_fixed,
    compare_job,
    compare_rows,
    is_accurate,
)
from ..accuracy.figures import MEASURED, REFERENCE, SUITE, Figures, Row
from ..accuracy.workshop import Workshop
from ..bench import Bench
from ..process import Command, Finished
from ..result import NotRun, Stop

MISSING_PACKAGE = re.compile(r"^(?:[\w.]+\.)?(?:ModuleNotFound|PackageNotFound|Import)Error: .*", re.MULTILINE)
MISSES_SHOWN = 100


def workshop_of(bench: Bench) -> Workshop:
    return Workshop(bench.machine.vramtrace, bench.machine.python, bench.machine.simulate_as(), bench.attempt)


def figures_of(bench: Bench) -> Figures:
    """The folder that goes into the archive."""
    machine = bench.machine
    figures = Figures(machine.folder / "figures")
    if not figures.folder.exists():
        figures.folder.mkdir()
        facts = {
            "simulate_as": machine.simulate_as(),
            "is_simulated": bool(machine.simulated_card),
        } | machine.describe()
        del facts["wheel_libraries"]
        (figures.folder / "card.json").write_text(json.dumps(facts, indent=2) + "\n")
    return figures


def need_packages(finished: Finished) -> None:
    if finished.status and (missing := MISSING_PACKAGE.findall(finished.stderr)):
        raise NotRun(missing[-1])


def ran_out(finished: Finished) -> bool:
    return bool(finished.status) and "OutOfMemoryError" in finished.stderr


def expect_agreement(bench: Bench, case: Case) -> None:
    for what, difference in case.differences.items():
        bench.result.expect(difference.holds, f"{case.name}: {what} {difference}")
    if not case.differences:
        bench.result.expect(not case.no_figure, f"{case.name}: {case.no_figure or 'reproduced, and fixed'}")


def job(bench: Bench, reference: Row) -> None:
    machine, workshop, name = bench.machine, workshop_of(bench), reference["name"]
    traces = machine.folder / f"traces-{bench.result.name}"

    def within(limit: int) -> Command:
        return bench.python_job("measured.py", limit, reference["file"], name)

    finished = workshop.run("recorded job", machine.recorded(within(0), traces), "jobs")
    need_packages(finished)
    if ran_out(finished):
        raise NotRun("it is too large for this card")
    real = bench.expect_status("recorded job", finished, 0).figures
    whatif = json.loads(bench.run("whatif", [machine.vramtrace, "whatif", "--json", traces]).stdout)
    real |= {"replayed_card": whatif["smallest_card"], "tried_card": ""}
    row = reference | {column: str(real[column]) for column in MEASURED["jobs"]}
    figures_of(bench).add("jobs", [row])

    fit = workshop.fit_job(row)
    # A replay takes cuDNN's plans as given, but with less room PyTorch picks leaner ones. Only a run can show that.
    if real["beside_pytorch"] < fit.get("smallest_card", 0) < 0.99 * real["replayed_card"]:
        command = machine.unrecorded(within(fit["smallest_card"] - real["beside_pytorch"]))
        if workshop.run("job within the smallest card", command, "jobs").status == 0:
            row["tried_card"] = str(fit["smallest_card"])
            figures_of(bench).add("jobs", [row])
    case = compare_job(row, fit)
    bench.result.figures |= {"card": real, "doubts": case.doubts}
    expect_agreement(bench, case)


def failure(bench: Bench, name: str) -> None:
    machine, workshop = bench.machine, workshop_of(bench)
    traces = machine.folder / f"traces-{bench.result.name}"
    finished = workshop.run("recorded job", machine.recorded([machine.python, f"{name}.py"], traces), "failures")
    need_packages(finished)
    if finished.status == 0:
        raise NotRun("it fits this card, so there is no failure to reproduce")
    if not ran_out(finished):
        bench.expect_status("recorded job", finished, 0)
    report = json.loads(bench.run("report", [machine.vramtrace, "report", "--json", traces]).stdout)
    row = {"name": name, "requested": str(report["verdict"]["requested"]), "fixed_peak": ""}
    if (SUITE / f"failures/fixed/{name}.py").exists():
        command = machine.unrecorded(bench.python_job("measured.py", 0, f"{name}.py"))
        fixed = workshop.run("fixed job", command, "failures/fixed")
        if not ran_out(fixed):  # the change was made for the reference card, which may be larger
            row["fixed_peak"] = str(bench.expect_status("fixed job", fixed, 0).figures["peak_allocated"])
    figures_of(bench).add("failures", [row])
    bench.result.figures["card"] = row
    if row["fixed_peak"]:
        expect_agreement(bench, compare_fixed(row, workshop.fit_fixed(name)))
    expect_agreement(bench, compare_failure(row, workshop.fix_failure(name, traces)))


def table(bench: Bench, name: str, piece: slice) -> None:
    workshop, wanted = workshop_of(bench), REFERENCE.read(name)[piece]
    rows, finished = workshop.measure_rows("table", bench.machine.unrecorded([]), name, wanted)
    need_packages(finished)
    real = [row for row in rows if all(row[column].removeprefix("-").isdigit() for column in MEASURED[name])]
    figures_of(bench).add(name, real)
    bench.expect_status("table", finished, 0)
    bench.result.figures["rows_that_did_not_run_on_the_card"] = len(wanted) - len(real)
    if len(real) < len(wanted) / 2:
        raise Stop(f"only {len(real)} of {len(wanted)} rows ran on the card")
    cases = list(compare_rows(name, real, workshop.simulate_rows(name, real)))
    claim = f"{agreeing(cases)} of {len(cases)} are within 2% or 2 MiB, and {MUST_AGREE[name]:.0%} must be"
    bench.result.expect(is_accurate(name, cases), claim)
    if misses := [f"{case.name}: {fault}" for case in cases for fault in case.faults]:
        bench.result.texts["the first misses"] = "\n".join(misses[:MISSES_SHOWN])


def cudnn_description(bench: Bench) -> None:
    """From this, cuDNN can plan for the card where there is none."""
    bench.need_real_gpu("only a real card has a description of cuDNN's")
    try:
        cudnn = bench.machine.find_library("libcudnn")
    except Stop as reason:
        raise NotRun(str(reason)) from None
    figures = bench.run("description", bench.python_job("cudnn_description.py", cudnn)).figures
    if "description" not in figures:
        raise NotRun(f"cuDNN {figures['cudnn']} describes no card")
    (figures_of(bench).folder / "cudnn-device.json").write_text(json.dumps(figures["description"]) + "\n")
    bench.result.figures |= figures
