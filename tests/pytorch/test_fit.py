"""vramtrace fit, against sizes worked out from the models."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.commands import start
from support.paths import GIB, JOBS, MIB, VRAMTRACE, environment
from support.processes import PATIENCE_SECONDS
from support.reports import source_line

FIT_JOBS = JOBS / "fit"
CONTEXT = 300 * MIB
WORKSPACES = 20 * MIB  # cuBLAS's, in the forward and the backward thread
WEIGHTS = 16 * 4096 * 4096 * 4  # of mlp.py


@pytest.fixture
def fit(tmp_path):
    def run(*command, flags=(), env=None, launcher=()):
        clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTORCH_", "VRAMTRACE_"))}
        return subprocess.run(
            [*launcher, VRAMTRACE, "fit", "--steps", "3", *flags, "--", *command],
            cwd=tmp_path,
            env=clean | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def size(fit, torch_python):
    def run(job, *words, status=0, python=torch_python, flags=(), env=None):
        done = fit(python, FIT_JOBS / job, *words, flags=["--json", *flags], env=env)
        assert done.returncode == status, done.stderr
        answer = json.loads(done.stdout)
        unbounded = {*reasons(answer)} - {"estimated_workspace", "unmeasured_card"}
        assert answer["lower_bound"] == (bool(unbounded) and not {"steered_by_values", "sizes_itself"} & unbounded)
        return answer

    return run


@pytest.fixture(scope="module")
def models():
    return {"PYTHONPATH": str(environment("models") / "site-packages"), "HF_HUB_OFFLINE": "1"}


def reasons(answer):
    return [reason["kind"] for reason in answer["reasons"]]


def assert_peak(answer, tensors):
    assert tensors <= answer["peak_allocated"] <= tensors + WORKSPACES


def test_adam_needs_five_times_its_weights(size):
    answer = size("mlp.py")
    assert (answer["ending"], reasons(answer)) == ("stopped", [])
    assert answer["optimizer_steps"] > 3
    assert_peak(answer, 5 * WEIGHTS)  # weights, gradients, two moments, and the step's square roots
    kinds = "weights", "gradients", "optimizer_state", "optimizer_temporaries"
    assert [answer["categories"][key] for key in kinds] == [WEIGHTS, WEIGHTS, 2 * WEIGHTS, WEIGHTS]
    assert "scaler.step" in source_line(answer["sites"][0])
    assert answer["peak_allocated"] <= answer["smallest_card"] - CONTEXT <= answer["peak_reserved"]
    assert answer["usual_card"] == 6 * GIB


def test_the_smallest_card_is_the_smallest(size, torch_python):
    card = size("mlp.py", "once")["smallest_card"]
    job = ["--", torch_python, FIT_JOBS / "mlp.py", "once"]
    fitting, failing = (
        subprocess.run([VRAMTRACE, "sim", str(each), *job], capture_output=True) for each in (card, card - 2 * MIB)
    )
    assert fitting.returncode == 0 and b"OutOfMemoryError" in failing.stderr


def test_plain_sgd_is_seen_to_step_although_it_allocates_nothing(size, conda_torch_python):
    answer = size("mlp.py", "sgd", python=conda_torch_python)
    assert reasons(answer) == [] and answer["categories"]["optimizer_state"] == 0
    assert_peak(answer, 2 * WEIGHTS)


@pytest.mark.long
def test_it_waits_for_a_scaled_step_after_accumulation(size):
    answer = size("mlp.py", "amp", "accumulate")
    assert reasons(answer) == [] and answer["passes"] >= 3 * 24
    assert_peak(answer, 5 * WEIGHTS)


@pytest.mark.long
def test_activations_with_and_without_checkpointing(size):
    layer, weights = 32768 * 512 * 4, 16 * 512 * 512 * 4
    plain, checkpointed = size("mlp.py", "tall", "sgd"), size("mlp.py", "tall", "sgd", "checkpoint")
    assert reasons(plain) == reasons(checkpointed) == []
    # The input, each ReLU's output, and one tensor in flight.
    assert_peak(plain, (1 + 16 + 1) * layer + weights)
    # The input, three boundaries and one segment of four, with one or two tensors in flight.
    assert 9 * layer <= checkpointed["peak_allocated"] <= 10 * layer + 2 * weights + WORKSPACES


@pytest.mark.parametrize(
    ("word", "reason", "status"),
    [("skip", "no_optimizer_step", 0), ("leak", "still_growing", 0), ("once", "too_few_steps", 0)]
    + [("crash", "job_failed", 1)],
)
def test_a_figure_that_may_be_too_low_says_so(size, word, reason, status):
    assert reasons(size("mlp.py", word, status=status)) == [reason]


@pytest.mark.parametrize(
    ("case", "reason"),
    [(case, "data_dependent_shape") for case in ("mask", "nonzero", "masked_select", "count")]
    + [(case, "steered_by_values") for case in ("unique", "router", "inverted")],
)
def test_shapes_that_depend_on_data(size, case, reason):
    """An empty result can only be too small. Any other may be too large."""
    answer = size("shapes.py", case)
    assert reasons(answer) == [reason] and "shapes.py:" in answer["reasons"][0]["text"]


def test_a_mask_that_is_known_is_no_reason_for_doubt(size):
    assert reasons(size("shapes.py", "known")) == []


def test_loading_is_not_taken_for_passes(size):
    answer = size("loading.py")
    assert answer["optimizer_steps"] > 3 and answer["peak_allocated"] > 1000 * MIB and reasons(answer) == []


def test_a_job_that_the_simulator_makes_hang_is_told_so(fit, torch_python):
    for seconds in "15", "60", "240":  # on a busy machine, time may run out before the job reaches its wait
        done = fit(torch_python, FIT_JOBS / "shapes.py", "waiting", flags=["--json", "--timeout", seconds])
        if "stuck" in done.stdout:
            break
    answer = json.loads(done.stdout)
    assert done.returncode == 1 and answer["lower_bound"]
    assert reasons(answer)[0] == "timed_out" and "stuck" in answer["reasons"][0]["text"]


def test_logging_a_value_is_no_reason_for_doubt(size):
    answer = size("shapes.py", "harmless")
    assert reasons(answer) == []
    assert any("No backward pass" in note for note in answer["notes"])


@pytest.mark.long
def test_gpt2_under_trainer(size, models):
    answer = size("gpt2.py", "fp16", "checkpoint", env=models, flags=["--card", "A100-80G"])
    weights, logits = 124_439_808 * 4, 8 * 512 * 50257 * 4
    assert reasons(answer) == []
    assert answer["categories"]["weights"] == pytest.approx(weights, rel=0.01)
    assert answer["categories"]["optimizer_state"] == pytest.approx(2 * weights, rel=0.01)
    # The loss holds log-probabilities and two gradients of their size. Checkpointing leaves the rest small.
    assert 0 < answer["peak_allocated"] - 4 * weights - 3 * logits < 400 * MIB


def test_resnet_50(size, models):
    answer = size("resnet.py", env=models)
    weights = 25_557_032 * 4
    assert reasons(answer) == []
    assert answer["categories"]["weights"] == pytest.approx(weights, rel=0.03)
    # A block that is cut from the cache may be up to 1 MiB larger than its tensor.
    assert 0 <= answer["categories"]["optimizer_state"] - weights < 8 * MIB
    # Per image: each convolution's output, each ReLU's, and the pool's output with its 8-byte indices.
    values = 11_113_984 + 9_608_704 + 3 * 200_704
    assert answer["peak_allocated"] == pytest.approx(32 * (values + 3 * 224 * 224) * 4 + 3 * weights, rel=0.05)


def test_each_rank_has_its_card(fit, torch_python):
    launch = [torch_python, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    done = fit(*launch, "--nproc-per-node", "2", FIT_JOBS / "ranks.py", flags=["--json", "--gpus", "2"])
    answer = json.loads(done.stdout)
    second, first = answer["cards"]
    assert reasons(answer) == [] and (first["card"], second["card"]) == (0, 1)
    assert answer["smallest_card"] == second["smallest_card"] == first["smallest_card"] + GIB


def test_the_text_of_a_lower_bound(fit, torch_python):
    done = fit(torch_python, FIT_JOBS / "mlp.py", "skip", flags=["--steps", "2"])
    text = " ".join(done.stdout.split())
    for words in ("training", "at least 2.3", "lower bound", "no optimizer step", "4 GB", "allows 300 MiB"):
        assert words in text
    assert "weights 1.00 GiB" in text and "mlp.py:" in text


@pytest.mark.parametrize("ending", ["Time ran out", "interrupted"])
def test_no_process_of_the_job_is_left(tmp_path, ending):
    job = ["sh", "-c", "trap '' TERM; (setsid sleep 600 & echo $!); sleep 600"]
    for seconds in "1", "8", "64":  # on a busy machine, time may run out before the job has begun
        flags = ["--timeout", seconds] if ending == "Time ran out" else []
        with start(VRAMTRACE, "fit", *flags, "--", *job, cwd=tmp_path) as fit:
            orphan = fit.stdout.readline().strip()
            if not flags:
                fit.send_signal(signal.SIGTERM)
            assert ending in fit.communicate(timeout=PATIENCE_SECONDS)[1]
        if orphan.isdigit():
            break
    assert fit.returncode == 1 and not Path(f"/proc/{int(orphan)}").exists()


@pytest.mark.parametrize("flags", [["--steps", "0"], ["--gpus", "65"], ["--timeout", "1h"], ["--allow-write", "no"]])
def test_bad_flags_get_one_line(fit, flags):
    done = fit("true", flags=flags)
    assert done.returncode == 2 and flags[0] in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.long
def test_modelled_convolutions_make_the_peak_a_range(size, fit, torch_python):
    """PyTorch's tutorial on fusing batch norm reports these peaks for this job, on real cards with two cuDNNs."""
    old_interface = {"TORCH_CUDNN_V8_API_DISABLED": "1"}
    answer = size("convolutions.py", env=old_interface)
    assert answer["convolutions_modelled"] and reasons(answer) == ["estimated_workspace"] and not answer["lower_bound"]
    low, high = answer["peak_allocated_range"]
    assert low == answer["peak_allocated"] < 2.68 * GIB < high < 4 * GIB
    assert answer["smallest_card_range"][0] == answer["smallest_card"] < answer["smallest_card_range"][1]
    assert "cuDNN could not be asked" in fit(torch_python, FIT_JOBS / "convolutions.py", env=old_interface).stdout
    asked = size("convolutions.py")
    assert asked["peak_allocated_range"] == [asked["peak_allocated"]] * 2
    assert not asked["convolutions_modelled"] and reasons(asked) == []
