"""A card's figures, which are a folder of tables."""

import csv
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..result import Json

Row = dict[str, str]

SUITE = Path(__file__).resolve().parents[3] / "tests/accuracy"
CARDS = SUITE / "figures"
# Each table's columns of figures. Those before them say what was measured.
MEASURED = {
    "jobs": ["peak_allocated", "peak_reserved", "beside_pytorch", "replayed_card", "tried_card"],
    "failures": ["requested", "fixed_peak"],
    "scratch": ["peak"],
    "opinfo": ["peak"],
    "convolutions": ["forward", "backward_data", "backward_filter"],
}


def row_name(table: str, row: Row) -> str:
    return row.get("name") or ",".join(value for column, value in row.items() if column not in MEASURED[table])


@dataclass
class Figures:
    folder: Path

    def card(self) -> Json:
        return dict(json.loads((self.folder / "card.json").read_text()))

    def trace(self, failure: str) -> Path:
        return self.folder / f"traces/{failure}.vramtrace.gz"

    def read(self, table: str) -> list[Row]:
        path = self.folder / f"{table}.csv"
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def add(self, table: str, rows: Iterable[Row]) -> None:
        """A row takes the place of an earlier one of its name."""
        merged = list({row_name(table, row): row for row in [*self.read(table), *rows]}.values())
        if not merged:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{table}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(merged[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(merged)


# Its rows are also the list of what to measure on other cards.
REFERENCE = Figures(CARDS / "nvidia-h100-80gb-hbm3")
