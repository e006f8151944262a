"""The time and memory of a report on many ranks, and on many live blocks.

Usage: ranks.py VRAMTRACE LONG_TRACE PYTHON
"""

import os
import subprocess
import sys
import tempfile
import time

MANY_BLOCKS = """
import torch
kept = [torch.empty(16, device="cuda") for _ in range(1_000_000)]
torch.empty(1 << 42, device="cuda")
"""


def measure(what: str, vramtrace: str, folder: str, *flags: str) -> None:
    start = time.perf_counter()
    with subprocess.Popen([vramtrace, "report", *flags, folder], stdout=subprocess.PIPE) as report:
        lines = int(subprocess.check_output(["wc", "-l"], stdin=report.stdout))
        _, status, usage = os.wait4(report.pid, 0)
    assert status == 0
    print(f"| {what} | {time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1024:.0f} MiB | {lines} |", flush=True)


def main(vramtrace: str, long_trace: str, python: str) -> None:
    print("| `report` on | Time | Memory | Lines |\n|---|---|---|---|")
    for ranks in 100, 1000:
        with tempfile.TemporaryDirectory() as folder:
            for rank in range(ranks):
                subprocess.run([long_trace, folder, "16000", str(rank)], check=True)
            measure(f"{ranks:,} ranks of 4,000 stacks each", vramtrace, folder)
            measure("The same, with `--json`", vramtrace, folder, "--json")
    with tempfile.TemporaryDirectory() as folder:
        job = [vramtrace, "run", "--sim", "80G", "-o", folder, "--", python, "-c", MANY_BLOCKS]
        subprocess.run(job, capture_output=True, env={**os.environ, "VRAMTRACE_NAMES": "off"})
        measure("A failure with a million live blocks", vramtrace, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
