"""What must stay flat or linear over a long job: its RAM, the wait for a failure's report, and reading its trace."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from jobs import KEEP_EVERYTHING, MIB, Job, Setup, memory_field, start_job
from table import Row, judge

MILLION = 1_000_000


def long_job(setup: Setup) -> list[Path]:
    return [setup.build / "bench/long_job"]


def time_failure(job: Job) -> float:
    """The stand-in outruns any real job, so the compactor is first given time to catch up."""
    job.compactor.await_rest()
    assert job.process.stderr
    start = time.monotonic()
    job.tell("fail")
    if not any("ran out of memory" in line for line in job.process.stderr):
        raise SystemExit("the failure was not reported")
    return time.monotonic() - start


def time_report(setup: Setup, folder: Path, millions: int, flags: list[str]) -> Row:
    what = f"`{' '.join(['report', *flags])}`, {millions} million events"
    command: list[str | Path] = ["time", "--format=%M", setup.vramtrace, "report", *flags, folder]
    start = time.monotonic()
    reader = subprocess.run(command, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if reader.returncode:
        return Row(what, reader.stderr.partition("\n")[0], verdict="MISSED")
    rate, peak = millions / seconds, int(reader.stderr.split()[-1]) << 10
    ours = f"{rate:,.1f} million a second ({seconds:.2f} s), in {peak / MIB:.0f} MiB"
    return Row(what, ours, target="10 (20) million", verdict=judge(rate, 10, 20, higher_is_better=True))


def measure_long_run(setup: Setup) -> Iterator[Row]:
    with start_job(setup, long_job(setup), None) as job:
        job.ask(f"{MILLION} 1")
        unrecorded = memory_field(job.pid, "VmHWM")
    for millions in 1, 10, 100:
        with start_job(setup, long_job(setup), KEEP_EVERYTHING, stderr=subprocess.PIPE) as job:
            job.ask(f"{millions * MILLION} 1")
            added = (memory_field(job.pid, "VmHWM") - unrecorded) / MIB
            delay = time_failure(job)
            job.finish()
            ours = f"{added:.1f} MiB, and {job.compactor.peak_rss / MIB:.1f} MiB in `keep`"
            events = f"{millions} million events"
            yield Row(f"RAM added, {events}", ours, target="32 (16) MiB", verdict=judge(added, 32, 16))
            yield Row(f"From a failure to its report, {events}", f"{delay:.2f} s", "", "2 s", judge(delay, 2))
            for flags in ([], ["--full"]) if millions > 1 else ():
                yield time_report(setup, job.folder, millions, flags)


def measure_threads(setup: Setup) -> Iterator[Row]:
    """Every block is unwound, and the threads do nothing else, so any queue shows."""
    events, counts = 2 * MILLION, (1, 2, 8)
    # With no program beside the library there is no compactor, which at this pace would take a core.
    (setup.build / "bench/lib").mkdir(exist_ok=True)
    alone = shutil.copy(setup.build / "lib/libvramtrace.so", setup.build / "bench/lib")
    settings = {"VRAMTRACE_STACKS": "all", "LD_PRELOAD": os.path.abspath(alone), **KEEP_EVERYTHING}
    with start_job(setup, long_job(setup), settings) as job:
        job.ask(f"{events // 10} 8")
        rounds = [[job.ask(f"{events} {threads}") for threads in counts] for _ in range(15)]
        if job.compactor.find():
            raise SystemExit("a compactor ran beside the threads")
    medians = [[statistics.median(each) for each in zip(*times, strict=True)] for times in zip(*rounds, strict=True)]
    for threads, (wall, cpu) in zip(counts, medians, strict=True):
        rate, gain = events / 2 / wall / MILLION, medians[0][0] / wall
        ours = f"{rate:.2f} million blocks a second, {gain:.2f} times one thread's"
        what = f"{threads} unwinding {'threads' if threads > 1 else 'thread'} on {len(os.sched_getaffinity(0))} cores"
        yield Row(what, f"{ours}; {cpu / events * 2e9:.0f} ns of CPU each")
