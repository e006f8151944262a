"""A trace holds every event that the job saw complete, whenever the job is killed."""

import mmap
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support.commands import job_environment, record_without_simulator, recording_to
from support.compiler import bare_program, on_odd_disk
from support.paths import MIB
from support.reports import held, only_process

KILLS = int(os.environ.get("VRAMTRACE_TEST_KILLS", "100"))
# About 35 and 4 MiB, so that the compactor is at work too. A plain write takes far longer.
MOST_EVENTS = {"mapped": 3_000_000, "plain": 300_000}


def kill_after(folder, writes, threads, events, delay):
    """Returns how many events the job saw complete."""
    counter = folder / "counter"
    counter.write_bytes(bytes(8))
    env = job_environment(
        recording_to(folder, on_odd_disk("nfs") if writes == "spooled" else {"VRAMTRACE_WRITES": writes})
    )
    with counter.open("r+b") as file, mmap.mmap(file.fileno(), 8) as shared, memoryview(shared).cast("Q") as completed:
        with subprocess.Popen([bare_program("victim"), counter, str(threads)], env=env) as job:
            try:
                deadline = time.monotonic() + 120
                while completed[0] < events and job.poll() is None:
                    assert time.monotonic() < deadline, "the job hangs"
                    time.sleep(0.0002)
                time.sleep(delay)
            finally:
                job.kill()
        assert job.returncode == -signal.SIGKILL
        return completed[0]


@pytest.mark.parametrize("writes", ["mapped", "plain"])
def test_kills_at_random_moments(tmp_path, writes):
    for number in range(KILLS // 2):
        chance = random.Random(f"{writes} {number}")
        events = int(MOST_EVENTS[writes] ** (chance.random() if number % 50 else 1))
        if number % 5 == 1:
            events = 0  # about when the trace is created
        threads = chance.choice([1, 3])
        folder = tmp_path / str(number)
        folder.mkdir()
        completed = kill_after(folder, writes, threads, events, delay=chance.uniform(0, 0.002))
        # The file is empty from its creation until its first write.
        traces = [trace for trace in folder.glob("*.vramtrace") if trace.stat().st_size]
        recorded = sum(only_process(trace)["events"] for trace in traces)
        assert completed <= recorded <= completed + threads, folder
        if events == MOST_EVENTS[writes]:  # large enough to be decompressed on a second thread
            assert only_process(folder, "--full")["events"] == recorded
        shutil.rmtree(folder, ignore_errors=True)


def test_kills_on_a_network_file_system(tmp_path):
    for number in range(KILLS // 10):
        chance, folder = random.Random(number), tmp_path / str(number)
        folder.mkdir()
        threads = chance.choice([1, 3])
        completed = kill_after(folder, "spooled", threads, chance.randrange(60_000, 300_000), chance.uniform(0, 0.002))
        assert completed <= only_process(folder)["events"] <= completed + threads, folder


@pytest.mark.parametrize("writes", ["mapped", "plain"])
def test_a_record_is_whole_or_absent_at_every_instruction(tmp_path, writes):
    record_without_simulator(
        tmp_path / "out", bare_program("stepping"), "copied", tmp_path, env={"VRAMTRACE_WRITES": writes}
    )
    processes = [only_process(copy, "--end") for copy in sorted(tmp_path.glob("*.vramtrace"))]
    assert {(process["events"], held(process)) for process in processes} == {(4, 10 * MIB), (5, 4 * MIB)}
