"""Real PyTorch jobs, each with the verdict that it deserves."""

import re
import sys

import pytest
from support.commands import Recording
from support.paths import BUILD, JOBS, MIB, ROOT
from support.processes import free_port
from support.reports import assert_ledger_is_the_simulators, said, source_line

CAUSES = JOBS / "causes"
PINNED_LIMIT = {"flags": ["--sim-option", "pinned-limit=256M"]}


def fails(call):
    return {"flags": ["--sim-fail", call]}


@pytest.fixture
def record(tmp_path, torch_python):
    def run(file, job, *arguments, ranks=None, **options):
        launcher = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", str(free_port())]
        launcher = [*launcher, "--nproc-per-node", str(ranks)] if ranks else []
        return Recording(tmp_path, torch_python, *launcher, CAUSES / f"{file}.py", job, *arguments, **options)

    return run


# The mark of the line at fault, where it is not the job's own name.
MARKS = {"child_is_killed": "scheduler"}
NO_LINE_AT_FAULT = {
    "untraced_neighbour": "the memory is a process's that is not recorded",
    "no_room_for_a_context": "likewise",
    "budget_too_small": "it ends on an error of its own",
    "quick_exit": "likewise",
    "then_its_own_error": "likewise",
}
# The simulator gave this one no context.
CONTEXTS = {"no_room_for_a_context": 0}


# The file is named after the cause, unless one is given.
FAILING = [
    ("working_set", "deep_stack", "Activations fill", {}),
    ("working_set", "functional_layers", "Activations fill", {}),
    ("working_set", "preloaded_data", "vramtrace fit -- ", {}),
    ("working_set", "long_batch", "in step 6", {}),
    ("working_set", "several_crops", "Activations fill", {}),
    ("working_set", "large_model", "bfloat16", {}),
    ("working_set", "optimizer_state", "optimizer with less state", {}),
    ("working_set", "in_backward", "in the backward pass of working_set.py", {}),
    ("working_set", "full_buffer_then_large_batch", "Activations fill", {}),
    ("large_request", "pairwise_distances", "broadcasting", {}),
    ("large_request", "vocabulary", "76% of the card", {}),
    ("growth", "hook_keeps_features", "grows by 16.0 MiB every step", {}),
    ("growth", "every_seventh_step", "only every few steps", {}),
    ("growth", "concatenation", "every step", {}),
    ("growth", "state_never_detached", "Detach", {}),
    ("growth", "no_modules", "grows by 16.0 MiB every step", {}),
    ("unused_graph", "summed_validation_loss", ".item()", {}),
    ("unused_graph", "one_loop_for_both_phases", "no_grad", {}),
    ("unused_graph", "inference_only", "no_grad", {}),
    ("workspace", "volume", "without cuDNN", {}),
    ("workspace", "dilated", "without cuDNN", {}),
    ("fragmentation", "every_other_tile", "largest piece is 50.0 MiB", {}),
    ("fragmentation", "growing_images", "expandable_segments:True", {}),
    ("idle_cache", "index_after_training", "empty_cache", {}),
    ("idle_cache", "second_context", "a CUDA context", {}),
    ("outside_allocator", "arena", "1.37 GiB outside PyTorch", {}),
    ("outside_allocator", "leaky_decoder", "grows by 20.0 MiB every step", {}),
    ("other_process", "untraced_neighbour", "Another process holds 1.27 GiB", {}),
    ("other_process", "no_room_for_a_context", "a CUDA context", {}),
    ("other_process", "stray_checkpoint", "rank 1, pid", {"ranks": 2, "card": "2x2G"}),
    ("capped", "half_the_card", "set_per_process_memory_fraction", {}),
    ("capped", "from_the_environment", "from the allocator settings",
     {"env": {"PYTORCH_CUDA_ALLOC_CONF": "per_process_memory_fraction:0.2"}}),
    ("host_memory", "pinned_dataset", "could not pin 512 MiB", PINNED_LIMIT),
    ("host_memory", "prefetched_batches", "in 16 buffers", PINNED_LIMIT),
    ("not_memory", "bad_index", "That led to the last error", fails("cudaDeviceSynchronize=710")),
    ("not_memory", "no_cublas", "CUBLAS_STATUS_NOT_INITIALIZED", fails("cublasCreate=1")),
    ("not_memory", "old_driver", "Update the NVIDIA driver", {"flags": ["--sim-option", "driver-version=12040"]}),
    ("killed", "scheduler", "signal 15", {"file": "endings"}),
    ("killed", "crash_after_surviving", "failed without ending the job", {"file": "endings"}),
    ("killed", "child_is_killed", "signal 15", {"file": "endings"}),
    ("unknown", "budget_too_small", "ended on ValueError", {"file": "endings"}),
    ("unknown", "quick_exit", "_exit(3)", {"file": "endings"}),
    ("unknown", "refused_with_room", "was free a moment later", {"file": "endings", **fails("cudaMalloc=2")}),
    ("growth", "fallback_fails", "1 other allocation failed without ending", {"file": "recoveries"}),
    ("working_set", "two_threads", "The request that failed was for 1.17 GiB", {"file": "recoveries"}),
    ("unknown", "then_its_own_error", "ended on RuntimeError", {"file": "recoveries"}),
]  # fmt: skip


@pytest.mark.parametrize(("cause", "job", "words", "options"), FAILING, ids=[case[1] for case in FAILING])
def test_verdict(record, cause, job, words, options):
    options = dict(options)
    file = options.pop("file", cause)
    recording = record(file, job, **options)
    report = recording.report()
    assert recording.job.returncode != 0
    assert report["verdict"]["cause"] == cause, recording.job.stderr
    assert words in said(report)
    if job in NO_LINE_AT_FAULT:
        assert not report["verdict"]["sites"]
    else:
        assert source_line(report["verdict"]["sites"][0]).endswith(f"# {MARKS.get(job, job)}")
    assert any(advice["setting"] for advice in report["advice"]) == (cause == "fragmentation")
    for device in report["processes"][0]["devices"]:
        assert_ledger_is_the_simulators(device, CONTEXTS.get(job, 1))


HEALTHY = [
    ("buffer_fills_then_holds", 120, 0),
    ("varying_batches", 100, 0),
    ("epochs_with_validation", None, 0),
    ("gan", 12, 0),
    ("skips_large_batches", None, 2),
    ("cudnn_falls_back", None, 14),  # PyTorch tries each plan of cuDNN 9.19 until one fits
    ("polls_and_peers", None, 0),
]


@pytest.mark.parametrize(("job", "steps", "failures"), HEALTHY)
def test_healthy_job_raises_no_alarm(record, job, steps, failures):
    recording = record("healthy", job, card="2x2G")
    report = recording.report()
    (process,) = report["processes"]
    assert recording.job.returncode == 0, recording.job.stderr
    assert report["verdict"]["cause"] == "none"
    assert report["verdict"]["evidence"] == report["advice"] == []
    assert process["failure_count"] == failures
    assert steps is None or process["steps"] == steps
    if job != "skips_large_batches":
        assert "ran out of memory" not in recording.job.stderr
    if job == "polls_and_peers":
        assert "cudaErrorNotReady" in str(report["processes"][0]["errors"]) and "went on from" not in said(report)


@pytest.mark.parametrize(("job", "is_tight"), [("every_other_tile", False), ("no_room_to_spare", True)])
def test_a_setting_that_only_just_fits_is_advised_with_the_margin(record, job, is_tight):
    advice = said(record("fragmentation", job).report())
    assert "the failed request fits" in advice
    assert ("less than the 3% to spare" in advice) == is_tight


def test_a_job_that_halves_its_batch_is_told_so(record):
    recording = record("recoveries", "halves_its_batch")
    assert recording.job.returncode == 0 and recording.report()["verdict"]["cause"] == "none"
    printed = " ".join(recording.job.stderr.split())
    assert "caught an out-of-memory error and went on with a smaller batch" in printed and "ended well" not in printed
    assert "float32 [4096, 100000]" in printed and "25% of that" in printed and "Find a tested fix" in printed


@pytest.mark.long
def test_batch_fits_once_shrunk_as_advised(record):
    percent = int(re.search(r"Shrink this batch to (\d+)%", said(record("working_set", "long_batch").report()))[1])
    assert record("working_set", "long_batch", str(24000 * percent // 100)).job.returncode == 0
    assert record("working_set", "long_batch", str(24000 * (percent + 15) // 100)).job.returncode != 0


def test_setting_that_is_shadowed_is_noticed(record):
    env = {"PYTORCH_ALLOC_CONF": "expandable_segments:True", "PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:4000"}
    assert "PYTORCH_ALLOC_CONF=expandable_segments:True had no effect" in said(
        record("fragmentation", "growing_images", env=env).report()
    )


def test_untraced_neighbour_is_named(record):
    recording = record("other_process", "untraced_neighbour")
    (neighbour,) = recording.report()["processes"][0]["devices"][0]["neighbours"]
    assert (neighbour["pid"], neighbour["bytes"]) == (int(recording.job.stdout), 1300 * MIB)
    assert "python -c" in neighbour["command"]


def test_failing_rank_comes_first_and_is_on_its_physical_card(record):
    recording = record("other_process", "one_rank_overflows", ranks=2, card="3x2G", env={"CUDA_VISIBLE_DEVICES": "2,0"})
    report = recording.report()
    first, second = [process for process in report["processes"] if process["rank"] is not None]
    assert report["verdict"]["cause"] == "working_set"
    assert source_line(report["verdict"]["sites"][0]).endswith("# one_rank_overflows")
    assert (report["verdict"]["pid"], report["verdict"]["device"]) == (first["pid"], 1)
    assert [(process["rank"], process["devices"][-1]["card"]) for process in (first, second)] == [(1, 0), (0, 2)]
    assert (first["ending"], second["ending"]) == ({"how": "exit", "code": 1}, {"how": "signal", "code": 15})
    assert re.search(r"card 0 .*\n +rank 1, pid .*\n(.*\n)?.*card 2 .*\n +rank 0, pid ", recording.text())


def test_healthy_ranks(record):
    report = record("other_process", "healthy_ranks", ranks=2, card="2x2G").report()
    assert report["verdict"]["cause"] == "none"
    ranks = [process for process in report["processes"] if process["rank"] is not None]
    assert [process["steps"] for process in ranks] == [5, 5]
    assert all(process["devices"][0]["ledger"]["outside_allocator"] >= 64 * MIB for process in ranks)


def test_line_in_a_package_comes_with_its_caller(record):
    recording = record("attribution", "installed_model", env={"PYTHONPATH": str(JOBS / "site-packages")})
    site = recording.report()["verdict"]["sites"][0]
    assert source_line(site).endswith("# in_package")
    assert source_line(site["caller"]).endswith("# installed_model")
    assert (site["module"], site["operator"]) == ("Linear", "aten::linear")
    assert source_line(recording.report("--skip", "zoo")["verdict"]["sites"][0]).endswith("# installed_model")
    assert recording.report("--own", "zoo")["verdict"]["sites"][0]["caller"] is None


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.long
def test_generated_code_is_never_blamed(record, tmp_path, backend):
    env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    recording = record("attribution", "compiled", backend, env=env)
    site = recording.report()["verdict"]["sites"][0]
    assert (site["function"], site["compiled"]) == ("tower", True), recording.job.stderr
    assert source_line(site["caller"]).endswith("# compiled")
    assert "Activations fill" in recording.text()


@pytest.mark.parametrize("python", ["torch_python", "conda_torch_python"])
def test_blocks_are_told_apart_by_kind(request, tmp_path, python):
    recording = Recording(tmp_path, request.getfixturevalue(python), CAUSES / "attribution.py", "kinds")
    sites = recording.report("--end")["processes"][0]["devices"][0]["sites"]
    by_kind = {site["category"]: site for site in sites}
    assert {kind: source_line(site).split("# ")[1] for kind, site in by_kind.items()} == {
        kind: kind for kind in by_kind
    }
    table = 50000 * 256 * 4
    for kind, size in [("weights", table), ("gradients", table), ("optimizer_state", 2 * table)]:
        assert size <= by_kind[kind]["bytes"] <= size * 1.03
    assert by_kind["activations"]["bytes"] == 64 * 512 * 256 * 4
    assert (by_kind["gradients"]["node"], by_kind["gradients"]["module"]) == ("EmbeddingBackward0", "Embedding")


def test_a_loop_that_sets_the_model_up_makes_no_steps(tmp_path, torch_python):
    job = """
import torch
model = torch.nn.Linear(64, 64).cuda()
for _ in range(40):
    model.weight.data.copy_(torch.randn(64, 64, device="cuda"))
model(model.weight).repeat(1 << 20, 1)
"""
    (process,) = Recording(tmp_path, torch_python, "-c", job).report()["processes"]
    assert process["failure_count"] == 1 and process["steps"] <= 1


def test_marked_steps_and_labels(record):
    report = record("attribution", "marked").report()
    assert "in step 9" in report["verdict"]["headline"]
    assert "grows by 200 MiB every step" in report["verdict"]["summary"]
    assert report["verdict"]["sites"][0]["label"] == "samples"


def test_hosts_that_share_a_folder_and_a_pid_do_not_collide(tmp_path):
    for host in ("node-a", "node-b"):
        rename = f"import os, socket; socket.sethostname('{host}'); os.execv(*[p := '{BUILD}/lib/vramtrace/demo', [p]])"
        namespaces = ["unshare", "--map-root-user", "--uts", "--pid", "--fork", "--mount-proc"]
        recording = Recording(tmp_path, *namespaces, sys.executable, "-c", rename)
    processes = recording.report()["processes"]
    assert sorted((process["host"], process["pid"]) for process in processes) == [("node-a", 1), ("node-b", 1)]


@pytest.mark.parametrize(
    ("example", "cause"),
    [("kept_losses", "unused_graph"), ("kept_embeddings", "growth"), ("rising_resolution", "fragmentation")],
)
def test_example(tmp_path, torch_python, example, cause):
    verdict = Recording(tmp_path, torch_python, ROOT / f"examples/{example}.py", card="8G").report()["verdict"]
    assert verdict["cause"] == cause
    assert ".append(" in source_line(verdict["sites"][0])
