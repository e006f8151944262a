"""Types the commands of the README and of the first page, and looks for the lines that they show."""

import os
import pty
import re
import shutil

from support.commands import execute
from support.paths import ROOT

PAGES = [(ROOT / name).read_text() for name in ("README.md", "docs/first-fix.md")]


def lines_in(page, language):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    return [line for kind, block in blocks if kind == language for line in block.splitlines() if line]


def test_the_readmes_real_failure_is_the_h100s():
    report = (ROOT / "tests/samples/h100/sft_logits.txt").read_text().splitlines()
    shown = lines_in(PAGES[0], "text")
    assert shown and [line for line in shown if line not in report] == []


def test_they_do_what_they_show(tmp_path, torch_python):
    (install, *quick), walk = ([line.partition("  #")[0].strip() for line in lines_in(page, "sh")] for page in PAGES)
    assert [command for command in walk if command in quick] == quick
    env = {"HOME": tmp_path, "PATH": f"{tmp_path}/.local/bin:{torch_python.parent}:{os.environ['PATH']}"}
    execute("bash", "-c", install, cwd=ROOT, env=env, check=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    script = "".join(f"{command}; echo status $?\n" for command in walk)
    result = execute("bash", "-c", script, cwd=tmp_path, env=env, stdin=terminal, timeout=600)
    assert re.findall(r"^status (\d+)", result.stdout, re.MULTILINE) == ["0", "1", "0", "0", "0"], result.stderr
    printed = " ".join((result.stdout + result.stderr).split())
    assert [line for page in PAGES for line in lines_in(page, "") if " ".join(line.split()) not in printed] == []
