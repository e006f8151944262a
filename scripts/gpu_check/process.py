"""Runs one command under a time limit."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .result import Json

Command = Sequence[str | Path]

# Each check sets the allocator it means to test.
IGNORED_SETTINGS = re.compile(r"VRAMTRACE_(?!SIM_)|PYTORCH_.*(ALLOC_CONF|CACHING)|XLA_PYTHON_CLIENT_|CUPY_GPU_MEMORY_")
FIGURE = re.compile(r"figure: (\S+) (.*)\n")


@dataclass
class Finished:
    status: int | None  # None: it ran out of time
    stdout: str
    stderr: str
    figures: Json


def absolute(program: str) -> str:
    """Keeps links, through which Python finds its virtual environment."""
    return os.path.abspath(shutil.which(program) or program)


def exit_on_signals() -> None:
    """Unwinding ends the command, which has a session of its own."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def execute(command: Command, folder: Path, seconds: float, settings: Mapping[str, str] | None = None) -> Finished:
    environment = {name: value for name, value in os.environ.items() if not IGNORED_SETTINGS.match(name)}
    environment |= {"TMPDIR": str(folder), **(settings or {})}
    # Files, not pipes: a process stuck in the driver would hold a pipe open even after SIGKILL.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(seconds)
        finally:
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
        stdout.seek(0)
        stderr.seek(0)
        output, log = (file.read().decode(errors="replace") for file in (stdout, stderr))
    figures = {name: json.loads(value) for name, value in FIGURE.findall(log)}
    return Finished(status, output, FIGURE.sub("", log), figures)
