"""Takes the figures from an archive of gpu-check's into the suite."""

import gzip
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

from .figures import MEASURED, REFERENCE, Figures


class Refused(Exception):
    pass


def add_archive(archive: Path, cards: Path) -> Path:
    """Returns the card's folder. Parts of one suite add up, and a new figure replaces the old."""
    if archive.exists() and not zipfile.is_zipfile(archive):
        raise Refused(f"{archive} is not an archive")
    with tempfile.TemporaryDirectory() as unpacked, zipfile.ZipFile(archive) as source:
        source.extractall(unpacked)
        new = Figures(Path(unpacked, "figures"))
        if not (new.folder / "card.json").exists():
            raise Refused(f"{archive} has no figures: make one with gpu-check --accuracy")
        if new.card()["is_simulated"]:
            raise Refused(f"{archive} is from a dry run, and its figures are no card's")
        kept = Figures(cards / "-".join(re.findall("[a-z0-9]+", new.card()["card"].lower())))
        kept.folder.mkdir(parents=True, exist_ok=True)
        for file in new.folder.glob("*.json"):
            shutil.copy(file, kept.folder)
        for table in MEASURED.keys() - {"failures"}:
            kept.add(table, new.read(table))
        known = {row["name"] for row in REFERENCE.read("failures")}
        for row in (row for row in new.read("failures") if row["name"] in known):
            # A full archive leaves traces out, and a failure is of no use without its own.
            if trace := next(Path(unpacked, f"failure-{row['name']}").rglob("*.vramtrace"), None):
                path = kept.trace(row["name"])
                path.parent.mkdir(exist_ok=True)
                path.unlink(missing_ok=True)  # it may be a link to a sample
                path.write_bytes(gzip.compress(trace.read_bytes(), mtime=0))
                kept.add("failures", [row])
    return kept.folder
