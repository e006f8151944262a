"""On a network file system blocks are written in batches, and the compactor writes what the job could not."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.commands import recording_to, start
from support.compiler import bare_program, on_odd_disk
from support.processes import descendants, helpers_of, state_of, wait_until
from support.reports import only_process

BLOCKS_IN_A_CHUNK = 1700


class Job:
    def __init__(self, folder, **settings):
        self.folder = folder
        self.process = start(bare_program("spooling"), env=recording_to(folder, on_odd_disk("nfs") | settings))

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def writes_for(self, blocks):
        def so_far():
            return int(re.search(r"syscw: (\d+)", Path(f"/proc/{self.process.pid}/io").read_text())[1])

        before = so_far()
        self.ask(blocks)
        return so_far() - before

    def recorded(self):
        return only_process(self.folder)["events"]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def kill_compactor(self):
        (pid,) = helpers_of(self.folder, "keep")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: state_of(pid) == "Z")


@pytest.fixture
def job(tmp_path):
    """Past its start-up, and writing in batches."""
    job = Job(tmp_path)
    with job.process:
        wait_until(lambda: job.writes_for(2 * BLOCKS_IN_A_CHUNK) < BLOCKS_IN_A_CHUNK / 4)
        yield job
        job.kill()


def test_a_killed_job_loses_nothing(job):
    events = job.ask(100)
    job.kill()
    assert job.recorded() == events


def test_an_idle_job_can_be_read_to_its_last_event(job):
    for _ in range(3):
        events = job.ask(7)
        wait_until(lambda events=events: job.recorded() == events)


def test_a_job_that_exits_needs_no_compactor(job):
    job.kill_compactor()
    events = job.ask(100)
    job.process.stdin.close()
    assert (job.process.wait(), job.recorded()) == (0, events)


def test_a_forked_child_does_not_stand_in_for_the_compactor(job, tmp_path):
    job.ask("fork")
    with_the_spool = [
        pid
        for pid in [job.process.pid, *helpers_of(tmp_path, "keep"), *descendants(job.process.pid)]
        if "SYSV" in Path(f"/proc/{pid}/maps").read_text()
    ]
    assert with_the_spool == [job.process.pid, *helpers_of(tmp_path, "keep")]


def test_a_compactor_that_is_killed_costs_no_event(job):
    job.kill_compactor()
    wait_until(lambda: job.ask(BLOCKS_IN_A_CHUNK) and helpers_of(job.folder, "keep"))
    events = job.ask(2 * BLOCKS_IN_A_CHUNK)
    job.kill()
    assert job.recorded() == events


def test_killing_both_at_once_leaves_a_sound_trace(job):
    events = job.ask(100)
    job.kill_compactor()
    job.kill()
    assert events - 2 * BLOCKS_IN_A_CHUNK <= job.recorded() <= events


@pytest.mark.parametrize("settings", [{"VRAMTRACE_WRITES": "plain"}, {"ODD_DISK": "btrfs"}, {"ODD_DISK": "zfs"}])
def test_plain_writes_and_local_disks_never_wait(tmp_path, settings):
    job = Job(tmp_path, **settings)
    with job.process:
        job.ask(30 * BLOCKS_IN_A_CHUNK)
        job.kill_compactor()
        events = job.ask(100)
        job.kill()
    assert job.recorded() == events
