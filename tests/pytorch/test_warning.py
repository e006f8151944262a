"""The notice that comes before a leak fills the card."""

import re

import pytest
from support.commands import Recording
from support.paths import JOBS, ROOT

NOTICE = r"vramtrace: GPU 0 will be full in about (\d+) steps \(.*\): memory grows by 4.00 MiB a step, most at (\S+)\. "


def run(folder, python, case, **env):
    """A small limit starts the compactor soon."""
    env["PYTHONPATH"] = ROOT / "tests"
    return Recording(folder, python, JOBS / "filling.py", case, card="1150M", flags=["--max-size=4M"], env=env).job


def test_a_leak_gets_one_in_good_time(tmp_path, torch_python):
    job = run(tmp_path, torch_python, "leak")
    ((steps, line),) = re.findall(NOTICE, job.stderr)
    steps_that_followed = len(re.findall(r"^\d+$", job.stderr.partition("will be full")[2], re.MULTILINE))
    assert job.returncode == 1 and line == "filling.py:17"
    assert 20 < steps_that_followed <= int(steps) < steps_that_followed + 40


@pytest.mark.parametrize("case", ["bounded", "warm_up", "steady"])
def test_a_healthy_job_gets_none(tmp_path, torch_python, case):
    job = run(tmp_path, torch_python, case)
    assert job.returncode == 0 and "will be full" not in job.stderr


def test_it_can_be_turned_off(tmp_path, torch_python):
    job = run(tmp_path, torch_python, "leak", VRAMTRACE_WARN="Off")
    assert job.returncode == 1 and "will be full" not in job.stderr and "VRAMTRACE_WARN" not in job.stderr
