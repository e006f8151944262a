"""The measuring of results, with real floats on the CPU as the oracle."""

import json
import re

import pytest
from support.commands import execute, simulated, vramtrace
from support.paths import JOBS, SIMULATOR

NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"


def agree(before, after):
    numbers = [[float(each) for each in re.findall(NUMBER, text)] for text in (before, after)]
    return re.sub(NUMBER, "", before) == re.sub(NUMBER, "", after) and numbers[0] == pytest.approx(numbers[1], rel=1e-4)


def fault_in(expected, conclusions, outputs):
    if len(conclusions) != 2 or conclusions[0]["findings"] or not all(outputs):
        return f"it did not run: {conclusions} {outputs}"
    findings = conclusions[1]["findings"]
    found = findings[0]["kind"] if findings else "equivalent" if conclusions[1]["is_regrouped"] else "same"
    if found != expected:
        return f"{found}, and not {expected}: {findings}"
    return None if agree(*outputs) == (not findings) else f"real floats say otherwise: {outputs}"


@pytest.mark.long
def test_each_verdict_is_that_of_real_floats(tmp_path, torch_python):
    probe = f'LD_PRELOAD="$LD_PRELOAD {SIMULATOR}/libvramtrace-probe.so" exec "$@"'
    command = simulated("sh", "-c", probe, "sh", torch_python, JOBS / "paired.py", tmp_path, card="8G")
    result = execute(*command, env={"VRAMTRACE_TRIAL_RESULTS": tmp_path, "OMP_NUM_THREADS": 1}, timeout=1200)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    answers = json.loads((tmp_path / "answers").read_text())
    faults = [f"{name}: {fault}" for name, answer in answers.items() if (fault := fault_in(*answer))]
    assert answers and not faults, "\n".join(faults)


UNSEEDED = """
import random, numpy, torch
from torch import nn
blocks = nn.ModuleList(nn.Sequential(nn.Linear(1024, 1024), nn.BatchNorm1d(1024), nn.GELU()) for _ in range(12)).cuda()
optimizer = torch.optim.SGD(blocks.parameters(), random.random())
for step in range(2):
    x = torch.randn(8192, 1024, device="cuda") * numpy.random.rand() + numpy.random.default_rng().random()
    for block in blocks:
        x = block(x)
    x.mean().backward()
    optimizer.step()
"""


@pytest.mark.long
def test_both_runs_of_a_job_that_sets_no_seed_get_the_same(tmp_path, torch_python):
    (tmp_path / "job.py").write_text(UNSEEDED)
    result = vramtrace("fix", "--json", "--card", "1200M", "--", torch_python, "job.py", cwd=tmp_path, timeout=900)
    fix = json.loads(result.stdout)["fixes"][0]
    assert (fix["kind"], fix["results"], fix["changes_results"]) == ("checkpoint", "same", False)
    assert "Checked over the whole job: it computes the same weights" in fix["price"]
    assert 1.05 < fix["slowdown"] < 1.4
