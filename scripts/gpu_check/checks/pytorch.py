"""Healthy PyTorch jobs, with PyTorch's own statistics as the oracle."""

from ..bench import Bench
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
