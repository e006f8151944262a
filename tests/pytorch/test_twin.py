"""What a twin learns from its recording, and what the simulator's pace must not change."""

import gzip
import json

import pytest
from support.commands import Recording, vramtrace
from support.paths import GIB, MIB, ROOT

# As if the real cuDNN wanted three times our figure: only the recorded run has GREED.
GREEDY = """\
import ctypes as c, os, torch
BATCH_SIZE = 64
cudnn, (handle, net, data), work, reserve = c.CDLL(None), (c.c_void_p() for _ in range(3)), c.c_size_t(), c.c_size_t()
weights = torch.ones(1024, device="cuda")
cudnn.cudnnCreate(c.byref(handle)), cudnn.cudnnCreateRNNDescriptor(c.byref(net))
cudnn.cudnnCreateRNNDataDescriptor(c.byref(data))
cudnn.cudnnSetRNNDescriptor_v8(net, 0, 3, 2, 0, 0, 0, 0, 0, 256, 512, 512, 2, None, 1)
cudnn.cudnnSetRNNDataDescriptor(data, 0, 0, 500, BATCH_SIZE)
for step in range(3):
    batch = torch.ones(BATCH_SIZE, 500, 256, device="cuda")
    cudnn.cudnnGetRNNTempSpaceSizes(handle, net, 1, data, None, c.byref(reserve))
    space = torch.empty(reserve.value * int(os.environ.get("GREED", 1)), dtype=torch.uint8, device="cuda")
    del space
"""
BEFORE_CUBLAS = """\
import torch


x = torch.ones(256, 256, device="cuda")
torch.cuda.synchronize()
table = torch.empty(torch.cuda.mem_get_info()[0] - (20 << 20), dtype=torch.uint8, device="cuda")
print((x @ x).sum().item())
"""
DDP = """\
import sys, torch
torch.distributed.init_process_group("nccl", init_method=f"file://{sys.argv[1]}/store", rank=0, world_size=1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8192, 8192, False, "cuda"))
for step in range(3):
    model(torch.ones(1, 8192, device="cuda")).sum().backward()
    model.zero_grad()
print(torch.cuda.memory_allocated())
"""
ONLY_JUST = """\
import sys, torch
kept = []
table = torch.empty(int(sys.argv[1]) << 20, dtype=torch.uint8, device="cuda")
for step in range(40):
    kept.append(torch.ones(16 << 20, dtype=torch.uint8, device="cuda"))
"""


def fix(folder, *words):
    return json.loads(vramtrace("fix", "--yes", "--json", *words, cwd=folder, timeout=900).stdout)


@pytest.mark.long
def test_a_real_workspace_makes_the_twin_fail_and_serves_a_smaller_batch(tmp_path, torch_python):
    (tmp_path / "job.py").write_text(GREEDY)
    recording = Recording(tmp_path, torch_python, "job.py", card="2G", env={"GREED": 3})
    answer = fix(tmp_path, recording.folder)
    assert answer["reproduced"] and answer["same_request"] and answer["same_line"] and answer["learned_workspaces"] == 1
    smaller = next(each for each in answer["fixes"] if each["kind"] == "smaller_batch" and each["fits"])
    (tmp_path / "job.py").write_text(GREEDY.replace("BATCH_SIZE = 64", smaller["edit"].split("\n+")[-1].split("\n")[0]))
    real = Recording(tmp_path, torch_python, "job.py", card="2G", env={"GREED": 3})
    peak = real.report()["processes"][0]["devices"][0]["peak_allocated"]
    assert real.job.returncode == 0 and peak <= smaller["peak_allocated"] <= 1.01 * peak


@pytest.mark.long
def test_the_twin_of_a_real_card_that_we_do_not_know_has_no_room_for_cublas_either(tmp_path, torch_python):
    trace = tmp_path / "real.vramtrace"
    recorded = gzip.decompress((ROOT / "tests/samples/h100/full_before_cublas.vramtrace.gz").read_bytes())
    assert b"NVIDIA H100" in recorded
    trace.write_bytes(recorded.replace(b"NVIDIA H100", b"NVIDIA H800"))
    (tmp_path / "full_before_cublas.py").write_text(BEFORE_CUBLAS)
    answer = fix(tmp_path, trace, "--", torch_python, "full_before_cublas.py")
    assert answer["same_request"] and answer["same_line"] and answer["twin_failure"]["requested"] == 64 * MIB


@pytest.mark.long
def test_a_change_that_only_just_runs_is_no_fix(tmp_path, torch_python):
    (tmp_path / "job.py").write_text(ONLY_JUST)
    answer = fix(tmp_path, "--card", "8G", "--", torch_python, "job.py", 7700)
    best = answer["fixes"][0]
    assert (best["result"], best["fits"]) == ("tight", False) and "to spare" in best["outcome"] and best["edit"]


@pytest.mark.long
def test_a_job_that_takes_what_is_left_needs_no_margin(tmp_path, torch_python):
    filling = (
        "rest = torch.empty(max(torch.cuda.mem_get_info()[0] - (40 << 20), 0), dtype=torch.uint8, device='cuda')\n"
    )
    (tmp_path / "job.py").write_text(ONLY_JUST + filling)
    assert fix(tmp_path, "--card", "8G", "--", torch_python, "job.py", 7400)["fixes"][0]["fits"]


def test_ddp_lets_go_of_its_first_bucket(tmp_path, torch_python):
    (tmp_path / "job.py").write_text(DDP)
    done = vramtrace("sim", "8G", "--", torch_python, "job.py", tmp_path, cwd=tmp_path)
    assert int(done.stdout) == pytest.approx(GIB // 2, abs=32 * MIB), "the weights and one bucket"
