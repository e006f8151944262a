"""The plug-in, in a real pytest with real PyTorch."""

import os
import re
import shutil

import pytest
from support.commands import execute, simulated
from support.paths import BUILD, JOBS, ROOT, environment

CASES = JOBS / "ahead/limited.py"
NAMES = re.findall(r"def (test_\w+)", CASES.read_text())


@pytest.fixture
def run_pytest(tmp_path, torch_python):
    shutil.copy(CASES, tmp_path / "test_limited.py")
    (tmp_path / "conftest.py").write_text("import torch\n\nhas_card = torch.cuda.is_available()\n")
    (tmp_path / "scratch").mkdir()
    paths = [ROOT / "python", *environment("tools").glob("lib/*/site-packages")]
    env = {"PYTHONPATH": ":".join(map(str, paths)), "PATH": f"{BUILD}/bin:{os.environ['PATH']}", "COLUMNS": "200"}
    env |= {"PYTEST_PLUGINS": "vramtrace.pytest_plugin", "TMPDIR": tmp_path / "scratch"}

    def run(*flags, around=lambda *command: command):
        command = around(torch_python, "-m", "pytest", "--strict-markers", "-rA", *flags)
        return execute(*command, env=env, cwd=tmp_path)

    return run


def outcomes(done):
    return {name: word for word, name in re.findall(r"(?m)^([A-Z]+) test_limited.py::(\w+)", done.stdout)}


def assert_judged(done):
    words = {"passes": "PASSED", "fails": "FAILED", "is": "XFAIL"}
    assert outcomes(done) == {name: words[name.split("_")[1]] for name in NAMES}, done.stdout + done.stderr
    assert done.returncode == 1
    assert "took 120 MiB of GPU memory at its peak. Its limit_gpu_memory is 100 MiB." in done.stdout
    assert re.search(r"80.0 MiB in 1 allocation at test_limited.py:\d+ .*# first\n.*40.0 MiB.*# second", done.stdout)
    assert re.search(r"took 2.00 MiB .* did not free it.*\n.*2.00 MiB .*# leak\n", done.stdout)
    assert "the limit 'lots'" in done.stdout
    largest = re.findall(r"(?m)^ *(\d+) MiB  test_limited.py::(\w+)", done.stdout)
    assert largest[:2] == [("500", "test_passes_unmarked"), ("200", "test_fails_with_a_leak")]


@pytest.mark.parametrize("flags", [[], ["-n", "2", "--dist", "loadfile"]], ids=["alone", "xdist"])
def test_limits_hold_with_no_card(run_pytest, flags):
    done = run_pytest("--vramtrace-card", "4g", *flags)
    assert_judged(done)
    assert "on a simulated 4g" in done.stdout
    assert os.listdir(re.search(r"The trace is in (.*)", done.stdout)[1])


def test_limits_hold_on_a_card_that_is_there(run_pytest):
    assert_judged(run_pytest("--vramtrace", around=simulated))


def test_without_its_flag_it_does_nothing(run_pytest, tmp_path):
    done = run_pytest(around=simulated)
    assert outcomes(done) == dict.fromkeys(NAMES, "PASSED") | {"test_is_expected_to_fail": "FAILED"}
    assert "GPU memory" not in done.stdout and not list(tmp_path.rglob("*.vramtrace"))


def test_a_run_that_passes_leaves_no_trace(run_pytest, tmp_path):
    assert run_pytest("--vramtrace-card=4G", "-k", "test_passes").returncode == 0
    assert not list(tmp_path.rglob("*.vramtrace"))


def test_a_bad_card_is_named(run_pytest):
    done = run_pytest("--vramtrace-card", "huge")
    assert done.returncode == 2 and "'huge'" in done.stderr
