"""Measures what recording and reading cost, and prints one table. Usage: recorder.py BUILD PYTHON [BENCHMARK...]"""

import sys
from pathlib import Path

from jobs import Setup
from long_run import measure_long_run, measure_threads
from per_block import measure_instructions, measure_time
from table import Row, format_table
from trace_size import measure_size

BENCHMARKS = {
    "time": measure_time,
    "instructions": measure_instructions,
    "size": measure_size,
    "long-run": measure_long_run,
    "threads": measure_threads,
}

build, python, *names = sys.argv[1:]
rows: list[Row] = []
for name in names or BENCHMARKS:
    for row in BENCHMARKS[name](Setup(Path(build).resolve(), Path(python))):
        print(f"{row.what}: {row.ours or row.peer}", file=sys.stderr, flush=True)
        rows.append(row)
print(format_table(rows))
