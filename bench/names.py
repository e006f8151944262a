"""What the search for names costs a job with a large heap, against the same job with the search turned off.

Usage: names.py VRAMTRACE PYTHON
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from table import judge

ROUNDS = 3
HOLDINGS = "a million objects", "ten million objects", "4 GiB of tensors", "4 GiB, registered"


def measure(vramtrace: str, python: str, holds: str, ending: str, names: str) -> float:
    """Seconds from just before the failure, until the job has gone on or has gone and left its report."""
    with tempfile.TemporaryDirectory() as folder:
        job = [python, str(Path(__file__).with_name("names_job.py")), holds, ending]
        command = [vramtrace, "run", "--sim", "2G", "-o", folder, "--", *job]
        output = subprocess.run(command, capture_output=True, env=os.environ | {"VRAMTRACE_NAMES": names}).stdout
        times = [*map(float, output.split()), time.time()]
        whole = json.loads(subprocess.check_output([vramtrace, "report", "--json", folder]))
        verdict = whole["verdict"]
        if (
            names == "on"
            and ending == "exits"
            and [kept["name"] for kept in verdict["kept_by"] or ()] != ["heap[*].tensor"]
        ):
            sys.exit(f"the search did not find the tensor: {verdict['kept_by']}, with the notes {whole['notes']}")
        return times[1] - times[0]


def main(vramtrace: str, python: str) -> None:
    print("| On the host | The job | Searched | Not searched | Added | Target | |\n|---|---|---|---|---|---|---|")
    for holds, (ending, target) in itertools.product(HOLDINGS, [("lives on", 0.2), ("exits", 5)]):
        rounds = [[measure(vramtrace, python, holds, ending, names) for names in ("on", "off")] for _ in range(ROUNDS)]
        on, off = map(statistics.median, zip(*rounds, strict=True))
        figures = f"{on:.2f} s | {off:.2f} s | {on - off:.2f} s | {target} s | {judge(on - off, target)}"
        print(f"| {holds} | {ending} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
