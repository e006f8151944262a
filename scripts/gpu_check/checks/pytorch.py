"""Healthy PyTorch jobs, with PyTorch's own statistics as the oracle."""

import json

from ..accuracy.comparison import PEAK_SHARE
from ..bench import Bench
from ..process import Command
from .sites import line_of

MODELS = ("transformer", "convnet", "graphs")


def peaks(bench: Bench, model: str, expandable: bool) -> None:
    job = bench.python_job("torch_train.py", model, 2 * bench.machine.card["total"])
    settings = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    recording, result = bench.record(job, settings=settings, compare=not expandable), bench.result
    for peak in ("peak_allocated", "peak_reserved"):
        result.expect_equal(f"{peak}, against PyTorch's", recording.device[peak], recording.figures[peak])
    result.expect_equal("PyTorch used expandable segments", recording.figures["expandable"], expandable)
    result.expect_equal("cause", recording.verdict["cause"], "none")
    largest = line_of(recording.device["sites"][0])
    result.expect(largest.startswith("torch_train.py:"), f"the largest holder, {largest}, is in the job's script")


def fit(bench: Bench, model: str) -> None:
    """The card's own peak against the one that `vramtrace fit` finds without it."""
    machine, result = bench.machine, bench.result
    job = bench.python_job("torch_train.py", model)
    real = bench.run("job alone", machine.unrecorded(job)).figures
    command: Command = [machine.vramtrace, "fit", "--yes", "--json", "--card", machine.simulate_as(), "--", *job]
    answer = json.loads(bench.run("fit", command).stdout)
    result.figures |= {"card": real} | {key: answer[key] for key in ("smallest_card", "context", "categories")}
    result.expect_equal("reasons for a lower bound", answer["reasons"], [])
    # Reserved memory grows by segments, which are large beside these small jobs.
    for peak, share in ("peak_allocated", PEAK_SHARE), ("peak_reserved", 0.05):
        room = int(share * real[peak])
        result.expect_between(f"{peak}, against the card's", answer[peak], real[peak] - room, real[peak] + room)
        if machine.simulated_card:
            result.expect_equal(f"{peak}, on the same simulator", answer[peak], real[peak])


def attach(bench: Bench, expandable: bool) -> None:
    """The job starts `vramtrace attach` on itself, so that it knows when recording has begun."""
    machine, result = bench.machine, bench.result
    traces = machine.folder / f"traces-{result.name}"
    job = bench.python_job("torch_attached.py", machine.vramtrace, traces, 2 * machine.card["total"])
    settings = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    finished = bench.run("attached job", machine.unrecorded(job), settings=settings)
    result.figures |= finished.figures
    result.texts["report"] = finished.stdout
    report = json.loads(bench.run("report", [machine.vramtrace, "report", "--json", "--end", traces]).stdout)
    (process,) = report["processes"]
    ledger = process["devices"][0]["ledger"]
    result.figures |= {"ledger": ledger, "notes": report["notes"]}
    result.expect_equal("tensors, against PyTorch's", ledger["tensors"], finished.figures["allocated"])
    result.expect_equal(
        "reserved, against PyTorch's", ledger["tensors"] + ledger["cached"], finished.figures["reserved"]
    )
    result.expect_equal("failures seen", process["failure_count"], 1)
    lines = [line_of(site) for site in process["devices"][0]["sites"] if site["line"]]
    result.expect(any(line.startswith("torch_attached.py:") for line in lines), f"the leak's line is among {lines}")
