"""Every check, in the order run. The ones that most else depends on come first, in case time runs out."""

from collections.abc import Callable
from functools import partial

from ..accuracy.figures import REFERENCE
from ..bench import Bench
from . import accuracy, driver, out_of_memory, overhead, pytorch

CHECKS: dict[str, Callable[[Bench], None]] = {
    "static-runtime": driver.static_runtime,
    "shared-runtime": driver.shared_runtime,
    "entry-points": driver.entry_points,
    "capture": driver.capture,
    "capture-pool": driver.capture_with_pool,
    "simulator-assumptions": driver.simulator_assumptions,
    "oom-c": out_of_memory.in_c,
    "oom-torch": out_of_memory.in_pytorch,
    **{f"torch-{model}": partial(pytorch.peaks, model=model, expandable=False) for model in pytorch.MODELS},
    **{f"fit-{model}": partial(pytorch.fit, model=model) for model in ("transformer", "convnet")},
    "attach": partial(pytorch.attach, expandable=False),
    "attach-expandable": partial(pytorch.attach, expandable=True),
    "step-time": overhead.step_time,
    "oom-cupy": out_of_memory.in_cupy,
    "oom-jax": out_of_memory.in_jax_arena,
    "oom-jax-async": out_of_memory.in_jax_async,
    "oom-numba": out_of_memory.in_numba,
    **{f"torch-{model}-expandable": partial(pytorch.peaks, model=model, expandable=True) for model in pytorch.MODELS},
    "cupti-attach": driver.cupti_attach,
}

# The accuracy suite. A table goes in pieces, so that none outlasts a check's limit.
PIECES = {"scratch": 2, "opinfo": 2, "convolutions": 8}
ACCURACY_CHECKS: dict[str, Callable[[Bench], None]] = {
    "cudnn-description": accuracy.cudnn_description,
    **{f"job-{row['name']}": partial(accuracy.job, reference=row) for row in REFERENCE.read("jobs")},
    **{
        f"{table}-{piece + 1}": partial(accuracy.table, name=table, piece=slice(piece, None, count))
        for table, count in PIECES.items()
        for piece in range(count)
    },
    **{f"failure-{row['name']}": partial(accuracy.failure, name=row["name"]) for row in REFERENCE.read("failures")},
}
