"""What the search of `fix` spends its trials on, and what it says of each."""

import json
import shutil
import textwrap

import pytest
from support.commands import vramtrace
from support.paths import JOBS

NETWORK = """
import torch
net = torch.nn.Sequential(torch.nn.Linear(16, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 16)).cuda()
"""


@pytest.fixture
def fix(tmp_path, torch_python):
    def run(text, *flags):
        (tmp_path / "job.py").write_text(NETWORK + textwrap.dedent(text))
        result = vramtrace("fix", *flags, "--card", "1G", "--", torch_python, "job.py", cwd=tmp_path, timeout=900)
        print(result.stdout, result.stderr)  # for when the test fails
        return json.loads(result.stdout) if "--json" in flags else " ".join(result.stdout.split())

    return run


@pytest.mark.long
def test_a_crash_while_a_failure_is_handled_is_listed_as_a_crash_beside_the_fix(fix):
    text = fix("""
        batch_size = 64
        with torch.no_grad():
            scores = net(torch.ones(batch_size, 512, 16, device="cuda"))
        try:
            torch.empty(1 << 42, device="cuda")
        except torch.OutOfMemoryError:
            scores[63]
    """)
    found, _, failed = text.partition("Also tried")
    assert "1. Run the batch at job.py:7 in 2 pieces" in found
    assert "Lower batch_size from 64 to 32. It failed with exit status 1: IndexError" in failed
    assert "still runs out of memory" not in text


def test_the_loaders_setting_is_turned_and_a_fix_that_keeps_results_comes_first(fix):
    """A smaller batch makes fewer samples here, so the search goes on."""
    answer = fix(
        """
        batch_size, rows_at_once = 64, 64
        loader = torch.utils.data.DataLoader(torch.randn(256, 512, 16), rows_at_once)
        with torch.no_grad():
            samples = [net(rows.cuda()).cpu() for rows, _ in zip(loader, range(2))]
        """,
        "--json",
    )
    pieces, lowered = answer["fixes"][:2]
    assert (pieces["kind"], pieces["results"], lowered["results"]) == ("pieces", "equivalent", "differ")
    assert lowered["text"] == "Lower rows_at_once from 64 to 32." and lowered["trial"] < pieces["trial"]


@pytest.mark.long
def test_no_trial_is_spent_on_splitting_a_batch_of_one(fix):
    answer = fix(
        """
        batch_size = 8
        for rows in torch.utils.data.DataLoader(torch.zeros(2, 1 << 17, 16), 1):
            with torch.no_grad():
                scores = net(rows.cuda())
        """,
        "--json",
    )
    assert answer["reproduced"] and {each["kind"] for each in answer["fixes"]} == {"precision"}


@pytest.mark.long
def test_a_job_that_halves_its_batch_and_is_stopped_gets_the_largest_batch_that_fits(tmp_path, torch_python):
    shutil.copy(JOBS / "fix/halving.py", tmp_path)
    words = "--timeout", "20", "--card", "2500M", "--", torch_python, "halving.py"
    fixes = json.loads(vramtrace("fix", "--json", *words, cwd=tmp_path, timeout=900).stdout)["fixes"]
    assert fixes[0]["fits"] and " in 2 parts" in fixes[0]["text"]
