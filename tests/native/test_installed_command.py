"""A job that pip installed as a command, with none of its code outside site-packages."""

import sys

import pytest
from support.commands import Recording
from support.jobs import PRELUDE


@pytest.mark.parametrize(("script", "caller"), [("bin/tuner", "cli.py"), ("scripts/tuner", "tuner")])
def test_its_package_stands_for_the_users_code(tmp_path, script, caller):
    packages = tmp_path / "lib/python3/site-packages"
    files = {
        tmp_path / script: "from tuner.cli import main\nmain()\n",
        packages / "tuner/cli.py": "import zoo\ndef main():\n    zoo.build()\n",
        packages / "zoo.py": PRELUDE + "def build():\n    sys.exit(take(4000 * M))\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    report = Recording(tmp_path, sys.executable, tmp_path / script, env={"PYTHONPATH": str(packages)}).report()
    site = report["verdict"]["sites"][0]
    assert site["file"].endswith("/zoo.py") and site["caller"]["file"].endswith(f"/{caller}")
