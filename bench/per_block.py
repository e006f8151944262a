"""The time and the instructions that recording adds to each of PyTorch's blocks, beside PyTorch's own recorder."""

import contextlib
import operator
import os
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from jobs import BLOCKS_JOB, Job, Setup, start_job
from table import Row, judge
from trace_size import long_runs

WORKLOADS = {"train": "training step", "shapes": "dynamic shapes", "loop": "tight loop"}
WARM_UP = {"train": 40, "shapes": 100, "loop": 40}  # enough to start the compactor
SECONDS = float(os.environ.get("BENCH_SECONDS", "40"))
PEER_SETS, PEER_ROUNDS = 6, 40


@dataclass(frozen=True)
class Mode:
    title: str
    stacks: str
    peer: str  # its stacks
    must: float  # these two are fractions of the peer's cost
    aim: float
    is_on_network: bool = False


MODES = [
    Mode("default", "auto", "python", 0.15, 0.10),
    Mode("network folder", "auto", "python", 0.25, 0.15, is_on_network=True),
    Mode("`--stacks all`", "all", "all", 0.33, 0.20),
]


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def __str__(self) -> str:
        return f"{self.value:,.0f} ± {self.error:,.0f} ns"


def middle_mean(values: list[float]) -> Estimate:
    """Of the middle half, which leaves out the steps that something interrupted. With its standard error."""
    values, quarter = sorted(values), len(values) // 4
    middle = values[quarter : len(values) - quarter]
    clamped = [middle[0]] * quarter + middle + [middle[-1]] * quarter
    return Estimate(statistics.mean(middle), 2 * statistics.stdev(clamped) / len(values) ** 0.5)


def time_added(job: Job, workload: str, seconds: float) -> tuple[Estimate, float]:
    """Also the unrecorded time. The two orders are averaged, since the second step of a pair is the cheaper."""
    times = job.ask(f"pairs {workload} {seconds}")
    added = list(map(operator.sub, times[1::2], times[::2]))
    first, second = middle_mean(added[::2]), middle_mean(added[1::2])
    both = Estimate((first.value + second.value) / 2, (first.error**2 + second.error**2) ** 0.5 / 2)
    return both, statistics.median(times[::2])


def pin(job: Job) -> None:
    for thread in Path(f"/proc/{job.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})


def time_peers_once(setup: Setup) -> dict[tuple[str, str], float]:
    """The peer cannot be switched off without emptying its history, so it takes turns with a job of its own."""
    added = {}
    with contextlib.ExitStack() as stack:
        flags = {mode.peer: ["--history", mode.peer] for mode in MODES}
        flags["none"] = []
        jobs = {
            name: stack.enter_context(start_job(setup, [setup.python, BLOCKS_JOB, *words], None))
            for name, words in flags.items()
        }
        for workload in WORKLOADS:
            for job in jobs.values():
                job.ask(f"{workload} 20")
                pin(job)
            times = defaultdict(list)
            for _ in range(PEER_ROUNDS):
                for name in random.sample(list(jobs), len(jobs)):
                    times[name].append(operator.truediv(*jobs[name].ask(f"{workload} 1")) * 1e9)
            for name in jobs:
                added[workload, name] = statistics.median(map(operator.sub, times[name], times["none"]))
    return added


def time_peers(setup: Setup) -> dict[tuple[str, str], Estimate]:
    sets = [time_peers_once(setup) for _ in range(PEER_SETS)]
    values = {key: [each[key] for each in sets] for key in sets[0]}
    return {key: Estimate(statistics.mean(v), statistics.stdev(v) / PEER_SETS**0.5) for key, v in values.items()}


def time_mode(
    setup: Setup, mode: Mode, compactor: dict[str, float], peers: dict[tuple[str, str], Estimate]
) -> Iterator[Row]:
    settings = {"VRAMTRACE_STACKS": mode.stacks}
    if mode.is_on_network:
        settings["LD_PRELOAD"] = f"{setup.build}/lib/libvramtrace.so:{setup.build}/bench/network.so"
    with start_job(setup, [setup.python, BLOCKS_JOB, "--switch", setup.build / "bench/switch.so"], settings) as job:
        for workload, title in WORKLOADS.items():
            job.ask(f"{workload} {WARM_UP[workload]}")
            pin(job)
            inside, unrecorded = time_added(job, workload, SECONDS / 6 if workload == "loop" else SECONDS)
            peer = peers[workload, mode.peer]
            ours = Estimate(inside.value + compactor[workload], inside.error)
            ratio = ours.value / peer.value
            yield Row(
                f"Time added a block, {mode.title}, {title}",
                f"{ours} to {unrecorded:,.0f}, {fraction(ratio)}",
                str(peer),
                f"{mode.must:.2f} ({mode.aim:.2f})",
                judge(ratio, mode.must, mode.aim),
            )


def fraction(ratio: float) -> str:
    return f"{ratio:.2f} of the peer's"


def measure_time(setup: Setup) -> Iterator[Row]:
    """A process is faster or slower for life by where its pages fell, so ours is compared with itself."""
    # The compactor works in batches, so its share comes from its whole life beside a longer job.
    compactor = {workload: run.compactor.seconds / run.blocks * 1e9 for workload, run in long_runs(setup).items()}
    peers = time_peers(setup)
    for mode in MODES:
        yield from time_mode(setup, mode, compactor, peers)
    yield Row("Of those times, `keep`'s", "; ".join(f"{compactor[workload]:,.0f}" for workload in WORKLOADS) + " ns")


def count_one(setup: Setup, stacks: str | None, peer: str | None) -> dict[str, float]:
    """Instructions a block, without the kernel's and the compactor's."""
    counter = setup.build / "bench/counter.so"
    command: list[str | Path] = [setup.python, BLOCKS_JOB, "--counter", counter]
    command += ["--history", peer] if peer else []
    preload = f"{setup.build}/lib/libvramtrace.so:{counter}"
    with start_job(setup, command, {"VRAMTRACE_STACKS": stacks, "LD_PRELOAD": preload} if stacks else None) as job:
        return {workload: operator.truediv(*job.ask(f"{workload} 20")) for workload in ("train", "loop")}


def measure_instructions(setup: Setup) -> Iterator[Row]:
    modes = [mode for mode in MODES if not mode.is_on_network]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        none = pool.submit(count_one, setup, None, None)
        counts = [
            (pool.submit(count_one, setup, mode.stacks, None), pool.submit(count_one, setup, None, mode.peer))
            for mode in modes
        ]
    for mode, pair in zip(modes, counts, strict=True):
        for workload, unrecorded in none.result().items():
            added, peer_added = (each.result()[workload] - unrecorded for each in pair)
            what = f"Instructions added a block, {mode.title}, {'small step' if workload == 'train' else 'tight loop'}"
            yield Row(what, f"{added:,.0f}, {fraction(added / peer_added)}", f"{peer_added:,.0f}")
