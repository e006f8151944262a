"""`fit` against a whole simulated run, for one long sample among 200,000.

Usage: ahead.py VRAMTRACE PYTHON
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from table import judge

JOB = str(Path(__file__).with_name("ahead_job.py"))
CARD, SAMPLES, PLACE, LENGTH = "24G", 200_000, 190_123, 9000


def measure(*command: object) -> tuple[Any, float, int]:
    """Its output as JSON or else its status, its seconds, and the MiB of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    return json.loads(output) if output else status, time.perf_counter() - start, usage.ru_maxrss >> 10


def main(vramtrace: str, python: str) -> None:
    def row(what: str, ours: object, whole: object, verdict: str) -> None:
        print(f"| {what} | {ours} | {whole} | {verdict} |", flush=True)

    fit = [vramtrace, "fit", "--json", "--card", CARD, "--", python, JOB]
    answer, seconds, ram = measure(*fit, SAMPLES, PLACE, LENGTH)
    small_ram = measure(*fit, SAMPLES // 10, PLACE // 10, LENGTH)[2]
    with tempfile.TemporaryDirectory() as folder:
        command = [python, JOB, SAMPLES, PLACE, LENGTH]
        whole_seconds = measure(vramtrace, "run", "--sim", "4T", "-o", folder, "--", *command)[1]
        (device,) = measure(vramtrace, "report", "--json", folder)[0]["processes"][0]["devices"]

    print("| What | `fit` | A whole run | |\n|---|---|---|---|")
    row("Step", answer["fails_at_step"], device["step"], judge(abs(answer["fails_at_step"] - device["step"]), 0))
    peaks = answer["peak_allocated"], device["peak_allocated"]
    row("Peak, in bytes", *peaks, judge(abs(peaks[0] / peaks[1] - 1), 0.0001))
    row("Time", f"{seconds:.0f} s", f"{whole_seconds:.0f} s", judge(seconds / whole_seconds, 1 / 20))
    row("RAM, against a tenth of the data", f"{ram} and {small_ram} MiB", "", judge(ram / small_ram, 1.05))
    holds = answer["ahead"]["length_that_fits"]
    for length, must_fit in (holds, True), (holds * 11 // 10, False):
        fits = measure(vramtrace, "sim", CARD, "--", python, JOB, 2000, 1500, length)[0] == 0
        row(f"{length} tokens fit", must_fit, fits, judge(fits != must_fit, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
