"""What the tests share: where things are, and how to run and build jobs."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
VRAMTRACE = BUILD / "bin/vramtrace"


@functools.cache
def environment(name):
    return Path(subprocess.check_output([ROOT / "scripts/test-env", name], text=True).strip())
