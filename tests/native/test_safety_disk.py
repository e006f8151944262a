"""Trouble with the trace's file costs the rest of the trace, and never the job."""

import pytest
from support.commands import Recording, execute, record_without_simulator
from support.compiler import SHARED, bare_program, build, on_odd_disk
from support.jobs import python_job
from support.paths import RECORDER
from support.reports import only_process, report

in_both_modes = pytest.mark.parametrize("writes", ["mapped", "plain"])


def check_stopped(result, reason):
    """Returns how many events the job made."""
    assert result.returncode == 0, result.stderr
    (warning,) = result.stderr.splitlines()
    assert reason in warning
    return int(result.stdout)


def check_start_is_kept(folder, events, reason):
    whole = report(folder)
    assert 0 < whole["processes"][0]["events"] < events
    assert any(f"stopped early ({reason})" in note for note in whole["notes"])


def run_on_small_disk(folder, writes, filled):
    """The disk is a tmpfs of 200 KiB in a mount namespace of the job's own. What it holds is copied to out."""
    script = """mkdir disk && mount -t tmpfs -o size=200k tmpfs disk && head -c "$0" /dev/zero >disk/filling &&
                LD_PRELOAD="$1" "$2" undisturbed && cp -r disk/out out"""
    env = {"VRAMTRACE_DIR": folder / "disk/out", "VRAMTRACE_WRITES": writes}
    return execute("unshare", "-Urm", "sh", "-c", script, filled, RECORDER, bare_program("disks"), env=env, cwd=folder)


@in_both_modes
def test_a_disk_that_fills(tmp_path, writes):
    events = check_stopped(run_on_small_disk(tmp_path, writes, filled="40K"), "No space left")
    check_start_is_kept(tmp_path / "out", events, "No space left on device")


@in_both_modes
def test_a_disk_that_is_full_from_the_start(tmp_path, writes):
    check_stopped(run_on_small_disk(tmp_path, writes, filled="200K"), "No space left")


@in_both_modes
def test_a_deleted_folder(tmp_path, writes):
    result = record_without_simulator(
        tmp_path / "out", bare_program("disks"), "losing_its_folder", env={"VRAMTRACE_WRITES": writes}
    )
    check_stopped(result, "No such file")
    assert not (tmp_path / "out").exists()


@in_both_modes
@pytest.mark.parametrize(
    ("case", "limit"),
    [("limited_at_first", 0), ("limited_at_first", 100_000), *(("limited_later", n) for n in (0, 30_000, 100_000))],
)
def test_a_file_size_limit(tmp_path, writes, case, limit):
    result = record_without_simulator(
        tmp_path, bare_program("disks"), case, str(limit), env={"VRAMTRACE_WRITES": writes}
    )
    events = check_stopped(result, "File too large")
    if limit:
        check_start_is_kept(tmp_path, events, "File too large")


def test_on_nfs_another_host_may_truncate_the_trace(tmp_path):
    assert record_without_simulator(
        tmp_path, bare_program("disks"), "losing_its_contents", env=on_odd_disk("nfs")
    ).stdout


def test_a_trace_that_is_slow_to_open_keeps_true_time(tmp_path):
    """Times decide which rank failed first, and what the others held then."""
    job = python_job(tmp_path, "import time; print(time.time() * 1000), take(4096 * M), sys.exit(1)")
    recording = Recording(tmp_path, *job, env={"LD_PRELOAD": str(build("odd_disk", *SHARED)), "ODD_DISK": "slow"})
    two_ticks = 20
    assert recording.report()["verdict"]["failure"]["time"] >= float(recording.job.stdout) - two_ticks


@pytest.mark.parametrize(("kind", "writes"), [("nfs", "auto"), ("no-mmap", "auto"), ("interrupted", "plain")])
def test_an_odd_file_system_gets_the_whole_trace(tmp_path, kind, writes):
    result = record_without_simulator(
        tmp_path, bare_program("disks"), "undisturbed", env=on_odd_disk(kind) | {"VRAMTRACE_WRITES": writes}
    )
    assert (only_process(tmp_path)["events"], result.stderr) == (int(result.stdout), "")
