"""The machine under test: its card and its tools."""

import platform
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from .process import Command, execute
from .result import Json, Stop

# The hyphen keeps mypy from taking these scripts for part of this package.
JOBS = Path(__file__).resolve().parent / "job-programs"


@dataclass
class Machine:
    vramtrace: Path
    python: str
    nvcc: str
    simulated_card: str | None
    folder: Path
    card: Json  # from probe.py

    def unrecorded(self, command: Command) -> Command:
        return [self.vramtrace, "sim", self.simulated_card, "--", *command] if self.simulated_card else command

    def recorded(self, command: Command, traces: Path) -> Command:
        simulation = ["--sim", self.simulated_card] if self.simulated_card else []
        return [self.vramtrace, "run", *simulation, "-o", traces, "--", *command]

    def simulate_as(self) -> str:
        """A card that vramtrace's table lacks is given by its size."""
        if self.simulated_card:
            return self.simulated_card
        is_known = execute([self.vramtrace, "fit", "--card", self.card["card"], "--help"], self.folder, 5).status == 0
        return str(self.card["card" if is_known else "total"])

    def toolkit_libraries(self) -> list[Path]:
        home = Path(shutil.which(self.nvcc) or self.nvcc).resolve().parent.parent
        return [home / name for name in ("lib64", "lib", "extras/CUPTI/lib64") if (home / name).is_dir()]

    def find_library(self, name: str) -> Path:
        for folder in [*self.toolkit_libraries(), *map(Path, self.card["wheel_libraries"])]:
            if found := sorted(folder.glob(f"{name}.so.*")):
                return found[0]
        raise Stop(f"there is no {name} beside {self.nvcc} or among Python's packages")

    def describe(self) -> Json:
        facts: Json = {
            "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            "libc": " ".join(platform.libc_ver()),
            "vramtrace": self._ask([self.vramtrace, "--version"]),
            "nvcc": self._ask([self.nvcc, "--version"]),
        }
        if not self.simulated_card:
            query = "--query-gpu=name,driver_version,memory.total,memory.used,mig.mode.current"
            facts["nvidia-smi"] = self._ask(["nvidia-smi", query, "--format=csv,noheader"])
        return facts | self.card

    def _ask(self, command: Command) -> str:
        try:
            answer = execute(command, self.folder, 5)
        except OSError as error:
            return error.strerror or "cannot run"
        return (answer.stdout + answer.stderr).strip().rpartition("\n")[2]
