"""fix TRACE -- COMMAND: a trace from elsewhere, and the job as it is here."""

import json
import os
import shutil
import sys

import pytest
from support.commands import Recording, vramtrace
from support.jobs import python_job

JOB = "take(300 * M)\nsys.exit(take({} * M))\n"


@pytest.fixture
def elsewhere(tmp_path):
    """The job fails with a context of 500 MiB, and would fit with the plain one."""
    cluster = tmp_path / "cluster"
    cluster.mkdir()
    python = cluster / "python"
    python.symlink_to(os.path.realpath(sys.executable))
    script = python_job(cluster, JOB.format(400))[1]
    folder = Recording(cluster, python, script, card="1G", flags=["--sim-option=context=500M"]).folder
    return shutil.move(folder, tmp_path / "traces")


def fix_here(folder, trace, body, *flags):
    (folder / "laptop").mkdir(exist_ok=True)
    python, script = python_job(folder / "laptop", body)
    return vramtrace("fix", "--yes", *flags, trace, "--", python, script.name, cwd=folder / "laptop")


def test_a_missing_folder_is_told_the_other_form(tmp_path, elsewhere):
    shutil.rmtree(tmp_path / "cluster")
    done = vramtrace("fix", "--yes", elsewhere)
    assert done.returncode == 1 and f"folder, {tmp_path / 'cluster'}, is not here" in done.stderr
    assert f"vramtrace fix {elsewhere} -- COMMAND" in done.stderr


def test_a_missing_interpreter_is_told_the_other_form(tmp_path, elsewhere):
    (tmp_path / "cluster/python").unlink()
    done = vramtrace("fix", "--yes", elsewhere)
    assert done.returncode == 1 and "cluster/python, is not here" in done.stderr and "-- COMMAND" in done.stderr


def test_the_twin_has_the_recorded_context_and_fails_alike(tmp_path, elsewhere):
    shutil.rmtree(tmp_path / "cluster")
    answer = json.loads(fix_here(tmp_path, elsewhere, JOB.format(400), "--json").stdout)
    assert answer["reproduced"] and answer["same_request"] and answer["same_line"]
    assert answer["recorded_failure"]["file"] != answer["twin_failure"]["file"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (JOB.format(400), "same request at the same line as the recording: 400 MiB at job.py:10."),
        (JOB.format(450), "same line, but on another request: 450 MiB at job.py:10, where the recording failed on 400"),
        ("\n" + JOB.format(400), "another line than the recording: on 400 MiB at job.py:11, where"),
        (JOB.format(100), "The recording failed on 400 MiB at job.py:10."),
    ],
)
def test_it_says_what_differed(tmp_path, elsewhere, body, words):
    assert words in " ".join(fix_here(tmp_path, elsewhere, body).stdout.split())


@pytest.mark.parametrize("words", [["a", "b", "--", "true"], ["a", "--"], ["--", "true"], ["a", "b"]])
def test_other_shapes_of_the_command_are_refused(words):
    done = vramtrace("fix", *words)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
