"""What a process takes of a named card beside its own allocations, and the margin that "fits" keeps."""

import json

import pytest
from support.commands import Recording, vramtrace
from support.jobs import python_job
from support.paths import MIB

COSTS = """
import json, threading
libraries, steps, handle, thing = c.CDLL(None), {}, c.c_void_p(), c.c_void_p()
def used(free=c.c_size_t(), total=c.c_size_t()):
    cuda.cuMemGetInfo_v2(c.byref(free), c.byref(total))
    return (total.value - free.value) / M
def step(name, *calls):
    before = used()
    assert not any(call() for call in calls), name
    steps[name] = round(used() - before)
def in_thread(call):
    thread = threading.Thread(target=call)
    thread.start(), thread.join()
module, kernel, stream, graph = (c.c_void_p() for _ in range(4))
cuda.cuModuleLoadData(c.byref(module), b"image"), cuda.cuModuleGetFunction(c.byref(kernel), module, b"kernel")
launch = lambda: cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, None, None)
steps["context"] = round(used())
step("kernels", launch, launch)
step("cuBLAS", lambda: libraries.cublasCreate_v2(c.byref(handle)))
step("second cuBLAS", lambda: libraries.cublasCreate_v2(c.byref(handle)))
step("cuBLAS destroyed", lambda: libraries.cublasDestroy_v2(handle))
step("cuBLASLt", lambda: libraries.cublasLtCreate(c.byref(handle)))
cudnn = lambda: libraries.cudnnCreate(c.byref(handle))
step("cuDNN", cudnn, cudnn, lambda: in_thread(cudnn))
step("cuSOLVER", lambda: libraries.cusolverDnCreate(c.byref(handle)))
step("streams", *[lambda: cuda.cuStreamCreate(c.byref(stream), 1)] * 128)
cuda.cuStreamBeginCapture_v2(stream, 0), [launch() for _ in range(500)], cuda.cuStreamEndCapture(stream, c.byref(graph))
step("graphs", *[lambda: cuda.cuGraphInstantiateWithFlags(c.byref(thing), graph, c.c_uint64())] * 20)
step("NCCL", lambda: libraries.ncclCommInitAll(c.byref(handle), 1, None))
step("NCCL destroyed", lambda: libraries.ncclCommDestroy(handle))
print(json.dumps(steps))
"""
ON_H100 = {
    "context": 527,
    "kernels": 92,
    "cuBLAS": 66,
    "second cuBLAS": 64,
    "cuBLAS destroyed": -64,
    "cuBLASLt": 0,
    "cuDNN": 18,
    "cuSOLVER": 96,
    "streams": 70,
    "graphs": 26,
    "NCCL": 494,
    "NCCL destroyed": -388,
}


def costs_on(folder, card):
    return json.loads(vramtrace("sim", card, "--", *python_job(folder, COSTS), check=True).stdout)


def fit(folder, body, *flags):
    return vramtrace("fit", "--yes", *flags, "--", *python_job(folder, body), cwd=folder).stdout


def test_an_h100_takes_what_the_real_one_did(tmp_path):
    assert costs_on(tmp_path, "H100") == ON_H100


def test_a_size_takes_its_plain_context(tmp_path):
    assert {key: size for key, size in costs_on(tmp_path, "8G").items() if size} == {
        "context": 300,
        "NCCL": 2,
        "NCCL destroyed": -2,
    }


def test_a_published_total_is_not_counted_twice(tmp_path):
    costs = costs_on(tmp_path, "A100-80G")
    assert costs["context"] + costs["kernels"] + costs["cuBLAS"] == 522 and costs["second cuBLAS"] == 8


def test_a_recording_shows_what_no_allocation_does(tmp_path):
    job = python_job(tmp_path, COSTS + "take(64 * M)\n")
    device = Recording(tmp_path, *job, card="H100").report()["processes"][0]["devices"][0]
    assert device["ledger"]["context"] / MIB == pytest.approx(527 + 92 + 2 + 18 + 70 + 26 + 106, abs=1)


@pytest.mark.parametrize(("card", "fits", "tight"), [("3095M", True, False), ("3080M", False, True)])
def test_fits_keeps_a_margin(tmp_path, card, fits, tight):
    answer = json.loads(fit(tmp_path, "take(c.c_size_t(2700 * M))", "--json", "--card", card))
    assert (answer["smallest_card"], answer["fits"], answer["tight"]) == (3000 * MIB, fits, tight)
    assert answer["margin"] == 90 * MIB


def test_a_job_inside_the_margin_is_told_so(tmp_path):
    text = " ".join(fit(tmp_path, "take(c.c_size_t(2700 * M))", "--card", "3080M").split())
    assert "It may not fit a card of 3.01 GiB. It leaves only 80.0 MiB to spare" in text


@pytest.mark.parametrize(("card", "size", "is_doubted"), [("L4", 1000, True), ("L4", 8000, False), ("H100", 99, False)])
def test_an_unmeasured_card_is_doubted_only_where_it_matters(tmp_path, card, size, is_doubted):
    answer = json.loads(fit(tmp_path, f"take(c.c_size_t({size} * M))", "--json", "--card", card))
    assert ("unmeasured_card" in [reason["kind"] for reason in answer["reasons"]]) == is_doubted
