"""Tells the files of installed libraries, which are not the user's to edit, wherever they were installed."""

from __future__ import annotations

import csv
import functools
import re
from pathlib import Path
from typing import Sequence


@functools.lru_cache(None)
def installed_in(folder: Path) -> set[str]:
    """What pip, uv and conda list there. An editable project's own sources are on no such list."""
    names = set()
    for record in folder.glob("*.dist-info/RECORD"):
        names |= {row[0] for row in csv.reader(record.read_text(errors="replace").splitlines()) if row}
    for record in folder.glob("*.egg-info/installed-files.txt"):
        names |= {line[len("../") :] for line in record.read_text(errors="replace").splitlines()}
    return names


def is_installed(path: str, job_folder: str, frameworks: Sequence[str]) -> bool:
    """A framework's checkout counts too, unless it is the job's own project."""
    file, own = Path(path), Path(job_folder)
    return bool(re.search(r"-packages/|/lib(64)?/python3\.", path)) or any(
        str(file.relative_to(folder)) in installed_in(folder)
        or (folder.name in frameworks and (folder / "__init__.py").exists() and own not in (folder, *folder.parents))
        for folder in file.parents
    )
