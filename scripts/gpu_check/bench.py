"""What a check works with: it builds, runs and records jobs within its time limit."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from .machine import JOBS, Machine
from .process import Command, Finished, execute
from .result import Json, NotRun, Result, Stop


@dataclass
class Recording:
    figures: Json  # the job's own
    verdict: Json
    process: Json
    device: Json


class Bench:
    def __init__(self, machine: Machine, result: Result, seconds: float) -> None:
        self.machine = machine
        self.result = result
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    def need_real_gpu(self, reason: str) -> None:
        if self.machine.simulated_card:
            raise NotRun(reason)

    def attempt(
        self, title: str, command: Command, folder: Path, settings: Mapping[str, str] | None = None
    ) -> Finished:
        """Stops the check only if time runs out."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Stop(f"{title}: no time was left to start it")
        finished = execute(command, folder, left, settings)
        if finished.status is None:
            self._stop(title, finished, f"stopped at the check's limit of {self._seconds:.0f} s")
        return finished

    def expect_status(self, title: str, finished: Finished, status: int) -> Finished:
        if finished.status != status:
            self._stop(title, finished, f"exit status {finished.status}, expected {status}")
        return finished

    def run(self, title: str, command: Command, status: int = 0, settings: Mapping[str, str] | None = None) -> Finished:
        """Stops the check unless the command ends with this status."""
        return self.expect_status(title, self.attempt(title, command, self.machine.folder, settings), status)

    def _stop(self, title: str, finished: Finished, reason: str) -> NoReturn:
        self.result.figures |= finished.figures
        self.result.texts[title] = finished.stdout + finished.stderr
        raise Stop(f"{title}: {reason}")

    def python_job(self, script: str, *arguments: object) -> Command:
        return [self.machine.python, JOBS / script, *map(str, arguments)]

    def compile(self, source: str, runtime: str | None = None) -> Path:
        """By default the runtime is nvcc's static one, or the shared one where only that can run."""
        runtime = runtime or ("shared" if self.machine.simulated_card else "static")
        nvcc = [self.machine.nvcc, f"-arch=sm_{self.machine.card['architecture']}"]
        compiled = self.machine.folder / f"{source}.o"
        if not compiled.exists():
            self.run("nvcc", [*nvcc, "-g", "-c", JOBS / source, "-o", compiled])
        flags = [f"-L{folder}" for folder in self.machine.toolkit_libraries()]
        if runtime == "shared":
            # Toolkits made of wheels have no libcudart.so for -cudart shared to find.
            library = self.machine.find_library("libcudart")
            flags += ["-cudart", "none", f"-L{library.parent}", f"-l:{library.name}"]
            flags += ["-Xlinker", f"-rpath={library.parent}"]
        program = self.machine.folder / f"{Path(source).stem}-{runtime}"
        self.run("nvcc", [*nvcc, compiled, *flags, "-ldl", "-o", program])
        self.result.figures["runtime"] = runtime
        return program

    def record(
        self, command: Command, status: int = 0, settings: Mapping[str, str] | None = None, compare: bool = True
    ) -> Recording:
        """With compare, the job first runs without the recorder, and must print and end the same both times."""
        machine, result = self.machine, self.result
        alone = self.run("job alone", machine.unrecorded(command), status, settings) if compare else None
        traces = machine.folder / f"traces-{result.name}"
        job = self.run("recorded job", machine.recorded(command, traces), status, settings)
        result.figures |= job.figures
        result.texts["recorded job's stderr"] = job.stderr
        if alone:
            result.expect_equal("exit status with the recorder", job.status, alone.status)
            result.expect_equal("stdout with the recorder", job.stdout, alone.stdout)

        report = json.loads(self.run("report", [machine.vramtrace, "report", "--json", traces]).stdout)
        if not status:  # after a failure, stderr already ends with it
            result.texts["report"] = self.run("report", [machine.vramtrace, "report", traces]).stdout
        verdict = report["verdict"]
        process = next(process for process in report["processes"] if process["pid"] == verdict["pid"])
        result.figures |= {
            "cause": verdict["cause"],
            "notes": report["notes"],
            "errors_seen": process["errors"],
            "failures_seen": [(failure["call"], failure["requested"]) for failure in process["failures"]],
        }
        if not process["devices"]:
            raise Stop("the report shows no GPU")
        result.figures["ledger"] = process["devices"][0]["ledger"]
        return Recording(job.figures, verdict, process, process["devices"][0])
