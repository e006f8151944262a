"""What recording adds to a training step."""

import json
from statistics import median

from ..bench import Bench
from ..result import Json

AIM_PERCENT = 1
# Each way goes first as often as it can, since a card's clocks drift as it warms.
ORDER = ("alone", "recorded", "recorded", "alone", "alone", "recorded")


def step_time(bench: Bench) -> None:
    machine, result = bench.machine, bench.result
    job = bench.python_job("torch_timed.py", 5 if machine.simulated_card else 100)
    runs: dict[str, list[Json]] = {way: [] for way in ORDER}
    for number, way in enumerate(ORDER):
        traces = machine.folder / f"traces-{result.name}-{number}"
        command = machine.recorded(job, traces) if way == "recorded" else machine.unrecorded(job)
        runs[way].append(bench.run(f"job {way}", command).figures)

    (process,) = json.loads(bench.run("report", [machine.vramtrace, "report", "--json", traces]).stdout)["processes"]
    events, blocks = process["events"], runs["recorded"][-1]["blocks"]
    result.expect(events >= blocks, f"the timed steps were recorded: {events} events for {blocks} blocks")
    for batch in "full_batch", "tiny_batch":
        times = {way: [figures[batch] for figures in runs[way]] for way in runs}
        result.figures |= {f"{batch}_ms_{way}": times[way] for way in times}
        overhead = 100 * (median(times["recorded"]) / median(times["alone"]) - 1)
        result.figures[f"{batch}_overhead_percent"] = round(overhead, 2)
    if not machine.simulated_card:  # whose kernels take no time
        overhead = result.figures["full_batch_overhead_percent"]
        result.expect(overhead < AIM_PERCENT, f"recording adds {overhead}% to a step: the aim is under {AIM_PERCENT}%")
