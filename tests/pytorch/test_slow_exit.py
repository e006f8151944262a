"""A report that is made between a job's last exception and its exit."""

from support.commands import Recording
from support.paths import VRAMTRACE

REPORTS_AT_EXIT = """
import atexit, subprocess, sys, torch
atexit.register(subprocess.run, [sys.argv[1], "report", "traces"])
torch.empty(1 << 30, device="cuda")
"""


def test_a_failure_that_ended_the_job_is_not_called_open(tmp_path, torch_python):
    (tmp_path / "job.py").write_text(REPORTS_AT_EXIT)
    text = " ".join(Recording(tmp_path, torch_python, "job.py", VRAMTRACE).job.stdout.split())
    assert "It ended on" in text and "had not yet exited" in text and "not yet known" not in text
