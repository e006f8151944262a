"""PyTorch's other modes, and the trainers on top of it. Each job trains for some steps and then runs out of memory."""

import json
import subprocess

import pytest
from support.commands import Recording
from support.paths import JOBS, MIB, VRAMTRACE, environment
from support.processes import free_port
from support.reports import assert_ledger_is_the_simulators, share_with_shapes, source_line

ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
UNCACHED = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
FAILING_STEP = 6


class Failure:
    """A job that ended on PyTorch's out-of-memory error, with what PyTorch and the report say of it."""

    def __init__(self, recording):
        assert recording.job.returncode == 1 and "out of memory" in recording.job.stderr, recording.job.stderr
        self.report = recording.report()
        self.verdict = self.report["verdict"]
        (self.process,) = (process for process in self.report["processes"] if process["pid"] == self.verdict["pid"])
        (self.device,) = self.process["devices"]
        printed = [json.loads(line) for line in recording.job.stdout.splitlines() if line.startswith("{")]
        (self.truth,) = (each for each in printed if each["device"] == self.device["index"])
        self.advice = " ".join(advice["text"] for advice in self.report["advice"])
        # With no cache, CUDA rounds each tensor of an odd size up to its pages of 2 MiB.
        assert_ledger_is_the_simulators(self.device, extra=(2 if self.device["ledger"]["cached"] else 8) * MIB)

    def assert_peaks_are_pytorchs(self):
        for key in "peak_allocated", "peak_reserved":
            assert self.device[key] == self.truth[key]

    def assert_blames(self, cause, marker, step=None):
        assert self.verdict["cause"] == cause, self.verdict["summary"]
        assert source_line(self.verdict["sites"][0]).endswith(f"# {marker}")
        assert step is None or self.device["step"] == step

    def assert_long_batch(self):
        self.assert_blames("working_set", "tower", FAILING_STEP)
        assert self.advice.startswith("Shrink this batch to")

    def line_holding(self, category):
        return next(site for site in self.device["sites"] if site["category"] == category)


@pytest.fixture
def fail(tmp_path, torch_python):
    def run(file, *arguments, launcher=(), **options):
        return Failure(Recording(tmp_path, torch_python, *launcher, JOBS / f"matrix/{file}.py", *arguments, **options))

    return run


def beside_torch(name):
    return {"PYTHONPATH": str(environment(name) / "site-packages")}


def test_async_backend_has_pytorchs_peaks_and_no_replay(fail):
    failure = fail("allocators", "long_batch", env=ASYNC)
    failure.assert_long_batch()
    failure.assert_peaks_are_pytorchs()
    assert failure.report["not_fixes"] == []


def test_async_backend_shows_unused_graphs(fail):
    fail("allocators", "validation_with_graphs", env=ASYNC).assert_blames("unused_graph", "tower")


def test_with_no_caching_a_leak_is_measured_by_the_step(fail):
    failure = fail("allocators", "kept_outputs", env=UNCACHED)
    kept = failure.verdict["sites"][0]["bytes"] // (64 * MIB)
    failure.assert_blames("growth", "kept_outputs", step=kept + 1)
    assert "grows by 64.0 MiB every step" in failure.verdict["summary"]
    assert failure.truth["peak_allocated"] == 0 == failure.device["ledger"]["cached"]


def test_a_pool_for_each_graph_is_blamed_and_sharing_one_fits(fail, tmp_path, torch_python):
    failure = fail("cuda_graphs", "graph_for_each_shape")
    failure.assert_blames("idle_cache", "tower")
    failure.assert_peaks_are_pytorchs()
    assert "CUDA graphs" in failure.verdict["summary"] and "pool=first.pool()" in failure.advice
    assert "empty_cache" not in failure.advice

    (tmp_path / "advised").mkdir()
    job = JOBS / "matrix/cuda_graphs.py"
    advised = Recording(tmp_path / "advised", torch_python, job, "graph_for_each_shape", "shared").job
    assert advised.returncode == 0, advised.stderr


def test_graph_pools_are_remembered_through_a_summary(fail):
    failure = fail("cuda_graphs", "graphs_then_long_run", flags=["--max-size", "1M"])
    assert failure.process["dropped"]
    failure.assert_blames("idle_cache", "tower")
    assert not any(advice["setting"] for advice in failure.report["advice"])
    assert not json.loads(subprocess.check_output([VRAMTRACE, "whatif", "--json", failure.process["trace"]]))["fits"]


def test_a_leak_beside_a_graph_outranks_its_pool(fail):
    failure = fail("cuda_graphs", "kept_replays")
    failure.assert_blames("growth", "kept_replays")
    failure.assert_peaks_are_pytorchs()
    assert "CUDA graphs or MemPools also keep" in failure.advice


@pytest.mark.long
def test_inductor(fail, tmp_path):
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"), "TRITON_CACHE_DIR": str(tmp_path / "triton")}
    failure = fail("inductor", "long_batch", env=caches | {"TORCHINDUCTOR_COMPILE_THREADS": "1"})
    assert list(tmp_path.rglob("triton_*.cubin"))
    failure.assert_peaks_are_pytorchs()
    assert (failure.verdict["cause"], failure.device["step"]) == ("working_set", FAILING_STEP)
    assert share_with_shapes(failure.device) >= 0.99
    site = failure.verdict["sites"][0]
    assert site["compiled"] and site["function"] == "forward" and source_line(site["caller"]).endswith("# long_batch")


def test_pinned_batches_of_a_loader(fail):
    failure = fail("pinned_loader", "kept_batches", flags=["--sim-option", "pinned-limit=256M"])
    failure.assert_peaks_are_pytorchs()
    assert failure.process["peak_pinned"] == failure.truth["peak_pinned"]
    assert failure.verdict["cause"] == "host_memory" and "a DataLoader's batches" in failure.verdict["summary"]
    assert "survived_failures" not in failure.report["note_kinds"]


@pytest.fixture
def fail_on_two_ranks(fail):
    launcher = f"-m torch.distributed.run --master-addr 127.0.0.1 --master-port {free_port()} --nproc-per-node 2"
    return lambda *arguments: fail("sharded", *arguments, launcher=launcher.split(), card="2x2G")


@pytest.mark.long
def test_fsdp_wrapper(fail_on_two_ranks):
    failure = fail_on_two_ranks("long_batch", "wrapper")
    failure.assert_long_batch()
    failure.assert_peaks_are_pytorchs()
    assert {process["rank"] for process in failure.report["processes"]} >= {0, 1}


@pytest.mark.long
def test_a_fully_sharded_model_is_not_told_to_use_fsdp(fail_on_two_ranks):
    failure = fail_on_two_ranks("large_model", "fully_shard")
    failure.assert_blames("working_set", "large_model", step=1)
    failure.assert_peaks_are_pytorchs()
    assert "give FSDP more ranks" in failure.advice


def test_lightning(fail):
    failure = fail("lightning_trainer", "long_batch", env=beside_torch("lightning"))
    failure.assert_long_batch()
    failure.assert_peaks_are_pytorchs()
    for category in "weights", "optimizer_state":
        assert "trainer.fit(" in source_line(failure.line_holding(category)["caller"])


def test_accelerate(fail):
    failure = fail("accelerated", "long_batch", env=beside_torch("models"))
    failure.assert_long_batch()
    failure.assert_peaks_are_pytorchs()
    for category in "weights", "optimizer_state":
        assert source_line(failure.line_holding(category)).endswith(f"# {category}")
