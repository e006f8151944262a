"""Traces that are long enough to be compressed, summed up and cut down to --max-size."""

import json
import os
import resource
import shutil
import signal
import struct
import subprocess

import pytest
from support.commands import Recording, execute, recording_to, simulated, start
from support.compiler import cuda_program
from support.paths import JOBS, MIB, RECORDER, VRAMTRACE
from support.processes import wait_until
from support.reports import only_process, report, source_line

SLOT = 64 << 10
COMPACTOR, COMPACTOR_PID, COMPACTOR_DONE = 196, 272, 2


def trace_in(folder):
    (trace,) = folder.glob("*.vramtrace")
    return trace


def header_field(folder, offset):
    with trace_in(folder).open("rb") as trace:
        return struct.unpack_from("<I", trace.read(512), offset)[0]


def torch_job(folder, python, name, card="2G", max_size="1m"):
    recording = Recording(folder, python, JOBS / "long.py", name, card=card, flags=["--max-size", max_size])
    figures, result = json.loads(recording.job.stdout), recording.report()
    (device,) = result["processes"][0]["devices"]
    assert (device["peak_allocated"], device["peak_reserved"]) == (figures["allocated"], figures["reserved"])
    return recording, figures, result


@pytest.mark.long
def test_a_dropped_peak_is_still_shown_and_exported(tmp_path, torch_python):
    recording, figures, result = torch_job(tmp_path, torch_python, "spike")
    (process,) = result["processes"]
    assert trace_in(recording.folder).stat().st_size <= MIB
    assert process["dropped"]["events"] > process["events"] / 2
    assert process["steps"] == figures["steps"]
    peak = process["devices"][0]["peak"]
    assert (peak["step"], peak["sites"][0]["operator"]) == (301, "aten::empty")
    assert peak["sites"][0]["bytes"] == 700 * MIB + 100 * 4096
    assert f"dropped {process['dropped']['events']} of its {process['events']} events" in " ".join(
        recording.text().split()
    )
    folded = execute(VRAMTRACE, "export", "--format", "folded", "-o", "-", recording.folder)
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == figures["allocated"]


@pytest.mark.long
def test_a_slow_leak_is_measured_over_the_whole_run(tmp_path, torch_python):
    recording, figures, result = torch_job(tmp_path, torch_python, "slow_leak", card="1700M")
    verdict = result["verdict"]
    assert result["processes"][0]["dropped"]
    assert verdict["cause"] == "growth" and "slow leak" in source_line(verdict["sites"][0])
    assert "grows by 2.00 MiB every step" in verdict["summary"]
    assert f"in step {figures['steps']}," in verdict["headline"]
    assert verdict["summary"] in " ".join(recording.job.stderr.split())
    site = next(
        site for site in result["processes"][0]["devices"][0]["timeline"]["sites"] if "slow leak" in source_line(site)
    )
    assert site["live"][60] == pytest.approx(site["peak"] / 2, rel=0.1)


def test_a_leak_that_begins_between_two_samples_is_found(tmp_path, torch_python):
    _, _, result = torch_job(tmp_path, torch_python, "late_leak", card="1100M")
    assert result["verdict"]["cause"] == "growth" and "late leak" in source_line(result["verdict"]["sites"][0])


def test_a_replay_from_a_summary_agrees_with_the_whole_one(tmp_path, torch_python):
    recording, _, result = torch_job(tmp_path, torch_python, "fragmented", card="1300M", max_size="8 MiB")
    whole, exact = recording.report("--full"), execute(VRAMTRACE, "whatif", recording.folder).stdout
    assert not result["processes"][0]["dropped"]
    assert result["verdict"] == whole["verdict"] and whole["verdict"]["cause"] == "fragmentation"
    assert result["advice"] == whole["advice"] and "from a summary" in result["advice"][0]["text"]
    assert "summary" not in exact and "fails  max_split_size_mb:512" in exact
    assert "fits   expandable_segments:True" in exact and result["advice"][0]["setting"] == "expandable_segments:True"


def marathon(folder, **env):
    return start(*simulated(cuda_program("marathon"), "steps"), env=recording_to(folder, env))


def run_steps(job, count):
    print(count, file=job.stdin, flush=True)
    return int(job.stdout.readline())


@pytest.mark.parametrize("writes", ["mapped", "plain"])
def test_a_bare_preload_keeps_to_the_limit_and_is_readable_meanwhile(tmp_path, writes):
    with marathon(tmp_path, VRAMTRACE_MAX_SIZE="2mb", VRAMTRACE_WRITES=writes) as job:
        events = run_steps(job, 1)
        for _ in range(6):
            print(15000, file=job.stdin, flush=True)
            assert only_process(tmp_path)["events"] >= events
            events = int(job.stdout.readline())
        assert job.communicate() == ("", "")
    wait_until(lambda: header_field(tmp_path, COMPACTOR) == COMPACTOR_DONE)
    process = only_process(tmp_path)
    assert (process["events"], process["steps"]) == (events, 90001) and process["dropped"]
    assert trace_in(tmp_path).stat().st_size <= 2 * MIB
    (device,) = process["devices"]
    assert device["peak"]["step"] == 30001 and "the wrapper" in source_line(device["peak"]["sites"][0])
    leak = next(site for site in device["timeline"]["sites"] if "the leak" in source_line(site))
    assert (leak["allocations"], leak["peak"]) == (1407, 1407 * 4096)


def test_a_compactor_that_is_killed_is_replaced(tmp_path):
    with marathon(tmp_path, VRAMTRACE_MAX_SIZE="2M") as job:
        run_steps(job, 8000)
        wait_until(lambda: header_field(tmp_path, COMPACTOR_PID))
        os.kill(header_field(tmp_path, COMPACTOR_PID), signal.SIGKILL)
        events = run_steps(job, 60000)
        assert job.communicate() == ("", "")
    wait_until(lambda: header_field(tmp_path, COMPACTOR) == COMPACTOR_DONE)
    process = only_process(tmp_path)
    assert (process["events"], process["cut"]) == (events, None)
    assert trace_in(tmp_path).stat().st_size <= 2 * MIB


def test_without_a_compactor_the_trace_ends_at_the_limit(tmp_path):
    folder = tmp_path / "traces"
    with marathon(folder, VRAMTRACE_MAX_SIZE="1M", LD_PRELOAD=shutil.copy(RECORDER, tmp_path)) as job:
        events = run_steps(job, 4000)
        run_steps(job, 30000)
        assert "The job runs on, unrecorded." in job.communicate()[1]
    assert job.returncode == 0
    assert trace_in(folder).stat().st_size <= MIB
    result = report(folder)
    assert result["processes"][0]["events"] > events
    assert "cut" in result["note_kinds"]


def test_a_bad_limit_is_named(tmp_path):
    for size in ["100", "12k", "big"]:
        result = execute(VRAMTRACE, "run", "--max-size", size, "--", "true")
        assert result.returncode == 2 and f"--max-size '{size}' is not a size of at least 1M" in result.stderr
    with marathon(tmp_path, VRAMTRACE_MAX_SIZE="big") as job:
        assert "ignoring VRAMTRACE_MAX_SIZE=big" in job.communicate("1\n")[1]


def repeated(byte, blocks, window_log=20):
    """A zstd frame of blocks that each stand for 128 KiB of one byte."""
    block = [((128 << 10) << 3 | 2 | is_last).to_bytes(3, "little") + bytes([byte]) for is_last in (0, 1)]
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3]) + block[0] * (blocks - 1) + block[1]


@pytest.mark.parametrize(
    ("frame", "claimed", "problem"),
    [
        (repeated(1, 16000), 16000 << 17, "claims more than the limit of 16 MiB"),
        (repeated(1, 8, window_log=30), 8 << 17, "a compressed part is damaged"),
        (repeated(1, 128), 128 << 17, "passes the limit of 1,048,576 definitions"),
        (repeated(0xFF, 128), 128 << 17, "the trace is cut off"),
    ],
    ids=["size", "window", "definitions", "record"],
)
def test_input_past_the_limits_is_refused_in_little_memory(tmp_path, frame, claimed, problem):
    with marathon(tmp_path) as job:
        job.communicate("1\n")
    header = struct.pack("<4sIQQQQQIIII", b"SLOT", 2, 1, 2, 0, 0, 0, 0, 1, len(frame), claimed)
    with trace_in(tmp_path).open("ab") as trace:
        trace.write((header + frame).ljust(SLOT, b"\0"))
    result = subprocess.run(
        [VRAMTRACE, "report", "--json", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (256 * MIB, 256 * MIB)),
        capture_output=True,
        check=True,
    )
    whole = json.loads(result.stdout)
    assert whole["processes"][0]["events"] == 5
    assert any(problem in note for note in whole["notes"])
