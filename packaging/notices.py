"""Writes the notice and licences for files from a conda environment. Usage: notices.py ENVIRONMENT FOLDER <FILES"""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path


def write_notices(environment: Path, folder: Path, files: set[Path]) -> None:
    notice = Path(__file__).with_name("NOTICE").read_text()
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        carried = files & {environment / name for name in package["files"]}
        if not carried:
            continue
        files -= carried
        info, licences = Path(package["extracted_package_dir"], "info"), folder / "licenses" / package["name"]
        shutil.copytree(info / "licenses", licences)
        if "GPL" in package["license"]:
            shutil.copytree(info / "recipe", licences / "recipe", ignore=shutil.ignore_patterns("rendered_*"))
            shutil.copy("/usr/share/common-licenses/GPL-3", licences)  # the LGPL is a supplement to it
        names = ", ".join(sorted(file.name for file in carried))
        notice += f"{package['name']} {package['version']} ({package['build']}), {package['license']}: {names}\n"
    if files:
        sys.exit(f"notices.py: no package of {environment} holds {', '.join(map(str, files))}")
    (folder / "NOTICE").write_text(notice)


if __name__ == "__main__":
    write_notices(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), set(map(Path, sys.stdin.read().splitlines())))
