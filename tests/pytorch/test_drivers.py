"""Real PyTorch, under the ways in which real drivers differ from the plainest one."""

import json

import pytest
from support.commands import Recording, execute, recording_to, simulated, vramtrace
from support.compiler import DRIVER, SHARED, build
from support.paths import GIB, JOBS, MIB, environment
from support.reports import report, said, source_line

JOB = JOBS / "drivers.py"
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.fixture
def record(tmp_path, torch_python):
    def run(*arguments, option=None, failure=None, **options):
        flags = [f"--sim-option={option}"] * bool(option) + [f"--sim-fail={failure}"] * bool(failure)
        return Recording(tmp_path, torch_python, JOB, *map(str, arguments), flags=flags, **options)

    return run


def whatif(recording, *flags):
    return json.loads(vramtrace("whatif", "--json", *flags, recording.folder, check=True).stdout)


def test_a_fallback_inside_a_capture_survives_the_recorder(record):
    recording = record("convolution_in_a_capture")
    assert recording.job.returncode == 0, recording.job.stderr
    assert recording.report()["processes"][0]["failure_count"] > 0


def test_running_out_in_a_call_with_no_hook(record):
    recording = record("event", failure="cudaStreamWaitEvent=2")
    verdict = recording.report()["verdict"]
    assert "CUDA error: out of memory" in recording.job.stderr
    assert (verdict["cause"], verdict["failure"]["call"][:12]) == ("working_set", "cudaGetError")
    assert source_line(verdict["failure"]["site"]).endswith("# event")
    answer = whatif(recording)
    assert (answer["fits"], answer["approximate"]) == (False, True)
    assert answer["smallest_card"] > 2 * GIB


def test_a_librarys_error_on_a_full_card_is_lack_of_memory(record):
    recording = record("first_product", 1726, option="handle-cost=64M")
    whole = recording.report()
    assert "CUBLAS_STATUS_ALLOC_FAILED" in recording.job.stderr
    assert whole["verdict"]["cause"] == "working_set"
    assert "probably ran out of memory" in whole["verdict"]["headline"]
    assert "cublasCreate failed with only 20.0 MiB free" in said(whole)
    assert any("saw this failure as CUBLAS_STATUS_ALLOC_FAILED" in note for note in whole["notes"])
    assert not whatif(recording)["fits"]


def test_a_librarys_error_comes_with_the_card_as_it_was_then(record):
    whole = record("first_product", 100, option="kernel-growth=500M", failure="cublasCreate=1").report()
    assert whole["verdict"]["cause"] == "not_memory"
    assert "1.12 GiB of GPU 0 was free" in said(whole)


@pytest.mark.parametrize(
    ("job", "env", "cause", "requested"),
    [
        (["requests", "500", "3000"], {}, "large_request", 3000),
        (["requests", "500", "3000"], EXPANDABLE, "large_request", 3000),
        (["capped"], {}, "capped", 1000),
    ],
    ids=["plain", "expandable", "capped"],
)
def test_a_failure_is_reported_although_pytorch_asserts_first(tmp_path, torch_python, job, env, cause, requested):
    command = simulated(torch_python, JOB, *job, card="2G", options=["platform=mig"])
    result = execute(*command, env=recording_to(tmp_path, env))
    assert "RuntimeError: NVML_SUCCESS == r INTERNAL ASSERT FAILED" in result.stderr
    assert "vramtrace: GPU 0 (2.00 GiB) ran out of memory" in result.stderr
    whole = report(tmp_path)
    assert (whole["verdict"]["cause"], whole["verdict"]["requested"]) == (cause, requested * MIB)
    assert whole["processes"][0]["devices"][0]["ledger"]["cached"] < 20 * MIB
    assert "is a MIG slice" in said(whole)


@pytest.mark.parametrize("torch", ["torch-2.11.0", "torch-2.16.0"])
def test_a_retry_is_no_failure_although_pytorch_asks_what_is_free(tmp_path, torch):
    job = "import torch\nfor size in 1000, 1200: torch.empty(size << 18, device='cuda')"
    (process,) = Recording(tmp_path, environment(torch) / "bin/python", "-c", job).report()["processes"]
    assert (process["failure_count"], process["retries"]) == (0, 1)


@pytest.mark.parametrize("env", [{}, EXPANDABLE], ids=["plain", "expandable"])
def test_free_bytes_that_cannot_be_had_do_not_make_it_fit(record, env):
    recording = record("requests", 1000, 740, option="withheld=12M", env=env)
    assert recording.job.returncode == 1
    answer = whatif(recording)
    assert [each["fits"] for each in [answer, *answer["alternatives"]]] == [False] * 5
    assert answer["smallest_card"] > 2 * GIB
    assert "not every free byte can be had" in said(recording.report())
    larger = record("requests", 1000, 740, option="withheld=12M", env=env, card=str(answer["smallest_card"]))
    assert larger.job.returncode == 0


def test_under_wsl_the_recording_fits_and_the_card_alone_does_not(record):
    recording = record("requests", 1500, 1500, option="platform=wsl")
    (device,) = recording.report()["processes"][0]["devices"]
    assert (device["ledger"]["tensors"], device["spilled"]) == (3000 * MIB, 1252 * MIB)
    answer = whatif(recording)
    assert (answer["fits"], answer["matches_recording"], answer["smallest_card"]) == (True, True, 3300 * MIB)
    assert not whatif(recording, "--card", "2G")["fits"]


def test_under_wsl_a_failure_is_replayed_at_its_own_request(record):
    answer = whatif(record("requests", 1500, 1500, 1500, option="platform=wsl"))
    assert (answer["summary"], answer["matches_recording"]) == ("it fails at the same request", True)


def lender():
    return build("lender", *SHARED, DRIVER, folder=JOBS)


# The longer run is read from a summary.
@pytest.mark.parametrize("turns", [1, 150_000])
def test_tensors_count_neither_asleep_nor_twice_after_waking(record, turns):
    recording = record("sleeper", lender(), turns, 1400)
    assert recording.job.returncode == 0, recording.job.stderr
    whole = recording.report("--end")
    (device,) = whole["processes"][0]["devices"]
    assert (device["peak"]["bytes"], device["peak_allocated"]) == (1400 * MIB, 1400 * MIB)
    assert (device["ledger"]["tensors"], device["ledger"]["outside_allocator"]) == (1000 * MIB, 0)
    assert "totals_differ" not in whole["note_kinds"]
    answer = whatif(recording)
    assert (answer["fits"], answer["matches_recording"]) == (True, True)


@pytest.mark.parametrize("turns", [1, 150_000])
def test_a_failure_while_asleep_is_not_the_sleepers(record, turns):
    whole = record("sleeper", lender(), turns, 600, 600, 600).report()
    (device,) = whole["processes"][0]["devices"]
    assert (device["ledger"]["tensors"], device["asleep"]) == (1200 * MIB, 1000 * MIB)
    assert [site["bytes"] for site in device["sites"]] == [1200 * MIB]
    assert "1000 MiB of tensors on GPU 0 were asleep" in said(whole)
