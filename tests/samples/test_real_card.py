"""What reports say of traces from an H100 80GB HBM3 (driver 580.178.04, CUDA 13.0, PyTorch 2.11)."""

import gzip
import itertools
import json
import re

import pytest
from support.commands import vramtrace
from support.paths import GIB, MIB, ROOT
from support.reports import report, said

NAMES = sorted(file.name.partition(".")[0] for file in (ROOT / "tests/samples/h100").glob("*.vramtrace.gz"))


@pytest.fixture
def trace(tmp_path):
    def unpack(name):
        (tmp_path / name).write_bytes(gzip.decompress((ROOT / f"tests/samples/h100/{name}.vramtrace.gz").read_bytes()))
        return tmp_path / name

    return unpack


@pytest.mark.parametrize("name", NAMES)
def test_the_runtimes_exit_and_a_librarys_probes_are_no_errors_of_the_jobs(trace, name):
    whole = report(trace(name))
    assert "cudaErrorCudartUnloading" in str(whole["processes"][0]["errors"]) and "went on from" not in said(whole)


def test_cublas_has_its_own_row(trace):
    path = trace("lstm_language_model")
    sites = report(path)["processes"][0]["devices"][0]["sites"]
    activations, cublas, *_ = (site for site in sites if site["line"] == 72)
    assert (cublas["category"], cublas["bytes"]) == ("outside_allocator", pytest.approx(128 * MIB, rel=0.01))
    assert activations["category"] == "activations" and activations["bytes"] > 5 * GIB
    assert re.search(r"128 MiB .* language.py:72 \(cuBLAS\)", vramtrace("report", path).stdout)


def test_a_peak_above_what_is_reserved_is_explained(trace):
    summary = report(trace("llama_ddp_one_rank"))["verdict"]["summary"]
    assert "7.44 GiB of 79.2 GiB, 516 MiB of that outside PyTorch" in summary


def test_a_kernel_for_another_card_is_blamed_on_its_launch(trace):
    site = report(trace("wrong_arch"))["verdict"]["sites"][0]
    assert site["file"].endswith("/wrong_arch.cu") and site["line"] == 7


def test_a_recurrent_nets_space_is_cudnns(trace):
    whole = report(trace("speech_gru"))
    assert whole["verdict"]["cause"] == "workspace" and "cuDNN needs 79.1 GiB of its own for the GRU" in said(whole)
    assert "smaller batch" in whole["advice"][0]["text"] and "Check the size" not in said(whole)
    assert whole["verdict"]["failure"]["site"]["operator"] == "aten::gru"


def test_logits_are_named_and_are_no_gradients(trace):
    whole = report(trace("sft_logits"))
    assert whole["verdict"]["summary"].startswith("Logits and their copies fill the card: 70.5 GiB")
    assert "49,152 tokens by a vocabulary of 128,256" in said(whole)
    assert whole["processes"][0]["devices"][0]["categories"]["gradients"] < MIB
    assert [advice["kind"] for advice in whole["advice"]] == ["loss_in_chunks", "smaller_batch"]


def test_one_long_batch_is_the_verdict_and_no_step_comes_twice(trace):
    path = trace("late_long_batch")
    assert report(path)["verdict"]["summary"].startswith("One batch is 35 times longer than any before")
    page = vramtrace("report", "--html", "-", path).stdout
    instants = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])["views"][0][
        "instants"
    ]
    assert [step for step, _ in itertools.groupby(instant[1] for instant in instants)] == list(range(42))
