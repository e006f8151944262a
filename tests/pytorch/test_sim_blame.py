"""The simulator is named when it may have ended a job, with the job's lines, and otherwise it is not."""

import json
import re

import pytest
from support.commands import simulate, vramtrace
from support.paths import JOBS

JOB = JOBS / "blamed.py"


def line_with(comment):
    (number,) = (at for at, line in enumerate(JOB.read_text().splitlines(), 1) if line.endswith("# " + comment))
    return f"blamed.py:{number}"


def blame(result):
    assert result.returncode != 0
    return re.findall(r"the simulated GPU (?!does not implement|makes up).*", result.stderr)


@pytest.mark.parametrize("case", ["division", "threshold", "leaving", "emptiness", "large_read"])
def test_a_failure_that_depends_on_a_made_up_value(torch_python, case):
    (words,) = blame(simulate(torch_python, JOB, case))
    assert re.findall(r"blamed.py:\d+", words) == [line_with(f"fails in {case}"), line_with(f"made up for {case}")]


def test_a_call_that_is_not_simulated(torch_python):
    (words,) = blame(simulate(torch_python, JOB, "missing_call"))
    assert "cuStreamGetId" in words and line_with("fails in missing_call") in words


@pytest.mark.parametrize("case", ["mismatch", "twice", "typo", "deliberate", "true_check", "went_on", "full_card"])
def test_a_jobs_own_failure(torch_python, case):
    assert blame(simulate(torch_python, JOB, case)) == []


@pytest.mark.parametrize(("case", "is_blamed"), [("division", True), ("typo", False)])
def test_fit_says_the_same(torch_python, tmp_path, case, is_blamed):
    answer = json.loads(vramtrace("fit", "--json", "--", torch_python, JOB, case, cwd=tmp_path).stdout)
    (text,) = (each["text"] for each in answer["reasons"] if each["kind"] == "job_failed")
    assert ("simulated" in text) == (line_with("made up for division") in text) == is_blamed


def test_a_crash_in_a_loaders_worker_is_the_jobs_own(torch_python, tmp_path):
    crash = json.loads(vramtrace("fit", "--json", "--", torch_python, JOB, "in_worker", cwd=tmp_path).stdout)["crash"]
    assert (crash["message"], crash["doubt"]) == ("no such label", None)
    assert f"blamed.py:{crash['site']['line']}" == line_with("fails in in_worker")
