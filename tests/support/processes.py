"""Looks at running processes."""

import contextlib
import socket
import time
from pathlib import Path

PATIENCE_SECONDS = 120  # only ends a test that hangs


def wait_until(condition, describe=lambda: "it never happened"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def descendants(pid):
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def state_of(pid):
    """As ps shows it. A process that is gone is as dead as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def helpers_of(folder, command):
    """The helpers that a recorder started for traces in this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"/vramtrace\0{command}\0{folder}/" in (process / "cmdline").read_text(errors="replace"):
                found.append(int(process.name))
    return found


def let_compactors_work(folder):
    """For a job that must not outrun them. One that waits for a processor counts as running."""
    for compactor in helpers_of(folder, "keep"):
        wait_until(lambda pid=compactor: state_of(pid) not in "RD")
