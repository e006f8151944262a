"""Where traces go, and which of them are kept."""

import os

import pytest
from support.commands import execute, record, simulated
from support.compiler import cuda_program
from support.paths import MIB, RECORDER, VRAMTRACE
from support.processes import wait_until
from support.reports import report


def run_in(folder, script, env=None):
    command = simulated("sh", "-c", script, cuda_program("lives"))
    return execute(*command, env={"LD_PRELOAD": RECORDER} | (env or {}), cwd=folder)


def run_named(folder, name, arguments, env=None):
    run_in(folder, f'"$0" {arguments}', {"SLURM_JOB_ID": name} | (env or {}))


@pytest.mark.parametrize(
    ("env", "pattern"),
    [
        ({}, "vramtrace-out/[0-9]*"),
        ({"SLURM_JOB_ID": "../7"}, "vramtrace-out/job-.._7"),
        ({"MASTER_ADDR": "head", "MASTER_PORT": 1}, "vramtrace-out/job-head-1"),
        ({"VRAMTRACE_DIR": "my traces"}, "my traces"),
    ],
)
def test_a_launch_shares_one_folder_wherever_its_processes_go(tmp_path, env, pattern):
    run_in(tmp_path, '"$0" healthy 0; mkdir inner; cd inner; "$0" healthy 0', env)
    (folder,) = tmp_path.glob(pattern)
    assert len(report(folder)["processes"]) == 2
    assert not os.listdir(tmp_path / "inner")


def test_a_reused_folder_keeps_old_traces_and_reports_the_newest(tmp_path):
    record(tmp_path, cuda_program("lives"), "fatal", "1", status=1)
    record(tmp_path, cuda_program("lives"), "healthy", "0")
    newest = report(tmp_path)
    assert newest["verdict"]["cause"] == "none"
    assert [process["devices"][0]["peak_allocated"] for process in newest["processes"]] == [100 * MIB]
    assert len(report(tmp_path, "--all")["processes"]) == 2


def test_pruning_removes_only_old_runs_that_ended_well(tmp_path):
    root = tmp_path / "vramtrace-out"
    for name, arguments in {"failed": "fatal 1", "killed": "healthy kill", "exited": "healthy 2"}.items():
        run_named(tmp_path, name, arguments)
    for name in ["annotated", "old", "new"]:
        run_named(tmp_path, name, "healthy 0")
    (root / "job-annotated/notes.txt").touch()
    everything = set(os.listdir(root))
    assert len(everything - {".gitignore"}) == 6

    execute(VRAMTRACE, "prune", cwd=tmp_path, check=True)
    assert set(os.listdir(root)) == everything
    execute(VRAMTRACE, "prune", "--keep", "0", cwd=tmp_path, check=True)
    assert set(os.listdir(root)) == everything - {"job-old"}


def test_a_new_run_prunes_by_itself(tmp_path):
    run_named(tmp_path, "first", "healthy 0")
    run_named(tmp_path, "second", "healthy 0")
    run_named(tmp_path, "third", "healthy 0", {"VRAMTRACE_KEEP": "1K"})
    wait_until(lambda: not (tmp_path / "vramtrace-out/job-first").exists())
    assert (tmp_path / "vramtrace-out/job-third").exists()
