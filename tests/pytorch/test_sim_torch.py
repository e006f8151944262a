"""Real PyTorch on the simulated GPU. The jobs check their own results."""

import socket

import pytest
from support.commands import simulate
from support.paths import JOBS, environment

ANY_ALLOCATOR = ["transformer", "convolutions", "pinned", "out_of_memory", "data_parallel", "graphs"]
EVERYTHING = [
    "attention",
    "workspace_fallback",
    "recurrent",
    "streams",
    "read_back",
    "runtime_compiled",
    *ANY_ALLOCATOR,
]


@pytest.mark.parametrize(
    ("python", "settings", "workloads"),
    [
        ("torch_python", "", EVERYTHING),
        ("conda_torch_python", "", EVERYTHING),
        ("torch_python", "expandable_segments:True", ANY_ALLOCATOR),
        ("torch_python", "backend:cudaMallocAsync", ANY_ALLOCATOR),
    ],
    ids=["pypi", "conda", "expandable", "async"],
)
def test_workloads(request, tmp_path, python, settings, workloads):
    env = {"PYTORCH_CUDA_ALLOC_CONF": settings, "PYTORCH_KERNEL_CACHE_PATH": str(tmp_path)}
    result = simulate(request.getfixturevalue(python), JOBS / "sim/workloads.py", *workloads, card="2x2G", env=env)
    assert result.stdout.split() == workloads, result.stderr
    assert result.returncode == 0, result.stderr
    assert "does not implement" not in result.stderr


@pytest.mark.parametrize("python", ["torch_python", "conda_torch_python"])
def test_distributed_data_parallel(request, python):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    result = simulate(request.getfixturevalue(python), *torchrun, JOBS / "sim/ranks.py", card="2x2G")
    assert sorted(result.stdout.splitlines()) == ["rank 0 trained", "rank 1 trained"], result.stderr
    assert result.returncode == 0


@pytest.mark.parametrize("python", ["torch_python", "conda_torch_python"])
def test_a_failed_launch_reaches_python(request, python):
    job = "import torch; torch.empty(8, device='cuda').mul_(2)"
    result = simulate(request.getfixturevalue(python), "-c", job, failures=["cudaLaunchKernel=209"])
    assert result.returncode == 1
    assert "no kernel image is available" in result.stderr


@pytest.mark.long
def test_cub_runs_on_a_card_that_has_no_build_of_its_own():
    python = environment("torch-2.16.0") / "bin/python"
    job = simulate(python, "-c", "import torch; torch.ones(9999, device='cuda').cumsum(0)", card="L4")
    assert job.returncode == 0, job.stderr
