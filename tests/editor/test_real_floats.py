"""Both versions of each case that has `results` run on the CPU, and must compute what the case says."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import CASES, write_files


@pytest.fixture(scope="module")
def outcomes(request, torch_python, tmp_path_factory):
    """Of all the selected cases at once, since PyTorch takes longer to load than they take to run."""
    selected = [item.callspec.params["case"] for item in request.session.items if item.module is request.module]
    pairs = {}
    for case in selected:
        pairs[case.name] = []
        for files, command in (case.before, case.command), (case.after, case.command_after):
            folder = tmp_path_factory.mktemp("version")
            write_files(folder, files)
            pairs[case.name].append({"folder": str(folder), "command": command})
    program = Path(__file__).with_name("compare_versions.py")
    return json.loads(subprocess.check_output([torch_python, program], input=json.dumps(pairs), text=True))


@pytest.mark.parametrize("case", [case for case in CASES if "results" in case.keys], ids=lambda case: case.name)
def test_results(case, outcomes):
    outcome, details = outcomes[case.name]
    assert outcome in {"close": ("same", "close")}.get(case.keys["results"], [case.keys["results"]]), details
