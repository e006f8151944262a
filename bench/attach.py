"""Attaches to a busy job again and again, and measures its longest stall in each round against as long a time without.

Usage: attach.py VRAMTRACE PYTHON [ROUNDS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Span = tuple[float, float]


def longest_stalls(spans: list[Span], stalls: list[Span]) -> list[float]:
    return [
        max((length for at, length in stalls if at < end and at + length > start), default=0) for start, end in spans
    ]


def main(vramtrace: str, python: str, rounds: int) -> None:
    attached: list[Span] = []
    alone: list[Span] = []
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "output"), "w") as output:
        command = [vramtrace, "sim", "8G", "--", python, str(Path(__file__).with_name("attach_job.py"))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as job:
            while "ready" not in (text := Path(output.name).read_text()):
                if job.poll() is not None:
                    sys.exit("the job did not start")
                time.sleep(0.1)
            pid, expected = text.split("ready ")[1].split()[:2]
            for number in range(rounds):
                start = time.time()
                attach = [vramtrace, "attach", pid, "--duration", "0.1", "-o", f"{folder}/{number}"]
                subprocess.run(attach, check=True, capture_output=True, timeout=60)
                end = time.time()
                attached.append((start, end))
                if number % 4 == 0:
                    time.sleep(end - start)
                    alone.append((end, time.time()))
        *lines, results = Path(output.name).read_text().splitlines()
    if job.returncode != 0 or results != f"results {expected}":
        sys.exit(f"the job exited with {job.returncode} and printed {results}")

    stalls = [(float(line.split()[0]), float(line.split()[1])) for line in lines if "ready" not in line]
    print(f"{rounds} rounds: the job ended well, with unchanged results")
    for name, spans in ("attaching", attached), ("left alone", alone):
        longest = longest_stalls(spans, stalls)
        first, median, worst = (1e3 * value for value in (longest[0], statistics.median(longest), max(longest)))
        print(f"longest stall, {name}: first {first:.1f} ms, median {median:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 200)
