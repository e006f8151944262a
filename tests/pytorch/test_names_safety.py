"""The search for names costs a job that goes on little, and the failure that ends a job always gets them."""

import os
from pathlib import Path

import pytest
from support.commands import Recording
from support.paths import JOBS, MIB
from support.processes import wait_until
from support.reports import said


@pytest.fixture
def record(tmp_path, torch_python):
    return lambda steps: Recording(tmp_path, torch_python, JOBS / "hard_to_name.py", *steps.split())


def kept(recording):
    return {each["name"]: each for each in recording.report()["verdict"]["kept_by"] or ()}


@pytest.mark.parametrize(
    "steps",
    [
        "many_failures uncaught",
        "many_failures exits",
        "many_failures in_a_thread",
        "registered exits_at_once",
        "libfabric raises_its_own",
        "old_kernel in_a_child",
        "held_lock uncaught",
    ],
)
def test_the_failure_that_ends_a_job_is_named_without_a_copy(record, steps):
    recording = record(steps)
    assert recording.job.returncode == 1, recording.job.stderr
    holder = kept(recording)["fill(): kept[*]"]
    assert holder["bytes"] > 1600 * MIB and (holder["how"], holder["finished"]) == ("reference", False)


def test_a_search_at_the_end_goes_by_where_the_job_failed(record):
    assert not kept(record("old_kernel cleans_up"))["cleans_up(): table"]["finished"]


@pytest.mark.parametrize(
    ("hazard", "reason"), [("registered", "registered or pinned"), ("old_kernel", "5.9"), ("libfabric", "libfabric")]
)
def test_no_copy_is_made_where_it_would_harm(record, hazard, reason):
    recording = record(f"{hazard} survives")
    whole = recording.report()
    assert int(recording.job.stdout) == 0
    assert "no_names" in whole["note_kinds"] and reason in said(whole)


NEARLY_FULL = """
mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory
echo 8400000000 | tee memory.max >memory/memory.limit_in_bytes
echo 8300000000 | tee memory.current >memory/memory.usage_in_bytes
printf 'inactive_file %s\\ntotal_inactive_file %s\\n' $0 $0 | tee memory.stat >memory/memory.stat
cd "$OLDPWD" && exec "$@"
"""


@pytest.mark.parametrize("page_cache", [100 * MIB, 4000 * MIB])
def test_a_copy_needs_room_in_the_cgroup(tmp_path, torch_python, page_cache):
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", NEARLY_FULL, page_cache]
    recording = Recording(tmp_path, *confined, torch_python, JOBS / "hard_to_name.py", "survives")
    is_short = page_cache < 500 * MIB
    assert (int(recording.job.stdout) == 0, "more host RAM" in said(recording.report())) == (is_short, is_short)


def test_a_large_heap_is_not_copied_page_by_page(record):
    recording = record("registered unregistered large_heap survives")
    assert 0 < int(recording.job.stdout) < 256 * MIB
    assert kept(recording)["survives(): trainer.state.history['losses'][*]"]["bytes"] > 1600 * MIB


def test_the_copy_ends_with_the_job(record):
    recording = record("is_killed_during_the_search")
    copy = Path(f"/proc/{int(recording.job.stdout)}")

    def has_ended():
        try:
            state, *fields = (copy / "stat").read_text().rpartition(")")[2].split()
        except OSError:
            return True
        assert int(fields[10]) < 5 * os.sysconf("SC_CLK_TCK"), "it goes on using CPU time"
        return state == "Z"

    wait_until(has_ended)


def test_no_name_that_was_made_at_run_time_is_stored(record):
    recording = record("names_things_at_run_time")
    names = recording.report()["verdict"]["kept_by"]
    assert sum(each["bytes"] for each in names if each["how"] != "native") == 800 * MIB, names
    assert not any(b"hunter" in file.read_bytes() for file in recording.folder.iterdir())
