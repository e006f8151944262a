"""Runs the suite's programs. Each run has a fresh copy of them, so none finds what another compiled or changed."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..process import Command, Finished
from ..result import Json
from .figures import SUITE, Figures, Row

# Takes a title, a command and the folder to run it in.
Attempt = Callable[[str, Command, Path], Finished]


@dataclass
class Workshop:
    vramtrace: Path
    python: str
    card: str  # as --card takes it
    attempt: Attempt

    def run(self, title: str, command: Command, sources: str) -> Finished:
        with self._folder() as folder:
            for script in (SUITE / sources).glob("*.py"):
                shutil.copy(script, folder)
            return self.attempt(title, command, folder)

    def fit_job(self, row: Row) -> Json:
        return self._ask("jobs", ["fit", "--card", self.card], [row["file"], row["name"]])

    def fix_failure(self, name: str, trace: Path) -> Json:
        return self._ask("failures", ["fix", trace], [f"{name}.py"])

    def fit_fixed(self, name: str) -> Json:
        return self._ask("failures/fixed", ["fit", "--card", self.card, "--steps", "64"], [f"{name}.py"])

    def simulate_published(self, row: Row) -> Json:
        command: Command = [self.vramtrace, "sim", row["card"], "--", self.python, *row["command"].split()]
        return dict(json.loads(self.run("simulated job", command, "published").stdout or "{}"))

    def simulate_rows(self, table: str, rows: list[Row]) -> list[Row]:
        return self.measure_rows("simulated table", [self.vramtrace, "sim", self.card, "--"], table, rows)[0]

    def measure_rows(self, title: str, launcher: Command, table: str, rows: list[Row]) -> tuple[list[Row], Finished]:
        """The same rows with new figures, or with an error's type in their place."""
        program: Command = [SUITE / "convolve.py"] if table == "convolutions" else [SUITE / "operators.py", table]
        with self._folder() as folder:
            Figures(folder).add(table, rows)
            finished = self.attempt(title, [*launcher, self.python, *program, f"{table}.csv"], folder)
        lines = [line.split(",") for line in finished.stdout.splitlines()]
        return [dict(zip(rows[0], line, strict=True)) for line in lines if len(line) == len(rows[0])], finished

    def _ask(self, sources: str, words: Command, job: Command) -> Json:
        command = [self.vramtrace, *words, "--yes", "--json", "--", self.python, "-B", *job]
        return dict(json.loads(self.run(str(words[0]), command, sources).stdout or "{}"))

    @contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="accuracy-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
