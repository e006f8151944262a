"""Runs commands and jobs, clear of whatever the developer's shell has set."""

import json
import os
import subprocess
from pathlib import Path

from support.paths import BUILD, RECORDER, VRAMTRACE

AMBIENT = (
    "VRAMTRACE_",
    "PYTORCH_",
    "CUDA_VISIBLE",
    "LD_PRELOAD",
    "SLURM_",
    "PBS_",
    "LSB_",
    "PMIX_",
    "MASTER_",
    "COLUMNS",
)


def job_environment(extra=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(AMBIENT)}
    usual = {"LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "XDG_STATE_HOME": str(BUILD / "state")}
    return inherited | usual | {name: str(value) for name, value in (extra or {}).items()}


def execute(*command, env=None, timeout=180, **options):
    env = job_environment(env)
    return subprocess.run(
        command, env=env, capture_output=True, text=True, errors="replace", timeout=timeout, **options
    )


def start(*command, env=None, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, env=job_environment(env), text=True, **pipes, **options)


def vramtrace(*words, **options):
    return execute(VRAMTRACE, *map(str, words), **options)


def simulated(*command, card="2x2G", options=(), failures=()):
    flags = [*(f"--sim-option={option}" for option in options), *(f"--sim-fail={failure}" for failure in failures)]
    return [VRAMTRACE, "sim", card, *flags, "--", *command]


def simulate(*command, card="2x1G", env=None, **awkwardness):
    """Runs a job on the simulator, unrecorded."""
    return execute(*simulated(*command, card=card, **awkwardness), env=env)


def recording_to(folder, env=None):
    return {"LD_PRELOAD": RECORDER, "VRAMTRACE_DIR": folder} | (env or {})


def record(folder, *command, env=None, status=0, **card):
    """Runs a job on the simulator under a bare LD_PRELOAD."""
    result = execute(*simulated(*command, **card), env=recording_to(folder, env))
    assert result.returncode == status, result.stderr
    return result


def record_without_simulator(folder, *command, env=None, status=0):
    result = execute(*command, env=recording_to(folder, env))
    assert result.returncode == status, result.stderr
    return result


class Recording:
    """A command that has run under `vramtrace run` on the simulated GPU."""

    def __init__(self, folder, *command, card="2G", flags=(), env=None):
        self.folder = Path(folder) / "traces"
        self.job = vramtrace(
            "run", "--sim", card, *flags, "-o", self.folder, "--", *command, env=env, cwd=folder, timeout=600
        )

    def text(self, *flags):
        result = vramtrace("report", *flags, self.folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def report(self, *flags):
        return json.loads(self.text("--json", *flags))
