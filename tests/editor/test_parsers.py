"""The probe notes what each library parsed, and the command that the editor then writes gives the job the new value."""

import json
import os
import subprocess
import sys

import pytest
from answering import answer
from harness import packages_in, write_files
from support.paths import ROOT, environment

pytestmark = pytest.mark.slow

NESTED = """
from dataclasses import dataclass, field
from typing import Literal
@dataclass
class Data:
    batch_size: int = 2 ** 5
    mode: Literal["none", "full"] = "none"
@dataclass
class Config:
    data: Data = field(default_factory=Data)
"""
JOBS = {
    "argparse": """
import argparse
parser = argparse.ArgumentParser()
for flag, default in {"--batch-size": int("32")}.items():
    parser.add_argument(flag, type=int, default=default)
print(parser.parse_args().batch_size)
""",
    "click": """
import click
click.command()(click.option("--batch-size", default=int("32"))(lambda batch_size: print(batch_size)))()
""",
    "absl": """
from absl import app, flags
flags.DEFINE_integer("batch_size", 32, "")
app.run(lambda _: print(flags.FLAGS.batch_size))
""",
    "fire": "import fire\nfire.Fire(lambda batch_size=32: print(batch_size))",
    "tyro": NESTED + "import tyro\nprint(tyro.cli(Config).data.batch_size)",
    "tyro with a function": NESTED + "import tyro\ndef main(data: Data):\n    print(data.batch_size)\ntyro.cli(main)",
    "jsonargparse": NESTED
    + """
import jsonargparse
parser = jsonargparse.ArgumentParser()
parser.add_argument("--data", type=Data)
print(parser.parse_args().data.batch_size)
""",
    "hydra": """
import hydra
hydra.main("conf", "train", "1.3")(lambda config: print(config.data.batch_size))()
""",
}
FILES = {
    "conf/train.yaml": "defaults: [data: big, _self_]\nbatch_size: ${data.batch_size}\n",
    "conf/data/big.yaml": "batch_size: 32\n",
    "sitecustomize.py": f"exec(open({str(ROOT / 'src/sim/probe/options.py')!r}).read(), {{}})",
}


def run(folder, *words):
    path = os.pathsep.join([str(folder), str(environment("parsers") / "site-packages"), *packages_in()])
    variables = os.environ | {"PYTHONPATH": path, "VRAMTRACE_TRIAL_SETTINGS": str(folder)}
    return subprocess.check_output([sys.executable, *words], cwd=folder, env=variables, text=True)


def request_for(folder, job, *words):
    write_files(folder, FILES | {"job.py": job})
    assert run(folder, "job.py", *words) == "32\n"
    parsers = [*map(json.loads, (folder / "parsers").read_text().splitlines())]
    packages = (folder / "packages").read_text().splitlines()
    return {"folder": str(folder), "command": ["python", "job.py", *words], "parsers": parsers, "packages_in": packages}


def settings_of(request):
    return answer(request | {"actions": [{"do": "find_settings"}]})["settings"]


@pytest.mark.parametrize("library", JOBS)
def test_the_command_gives_the_job_a_new_value(library, tmp_path):
    request = request_for(tmp_path, JOBS[library])
    setting = next(each for each in settings_of(request) if each["key"] == "batch_size" and each["value"])
    (way,) = answer(request | {"actions": [{"do": "set_setting", "setting": setting["id"], "value": 6}]})["ways"]
    assert (setting["value"], way["edit"], run(tmp_path, *way["command"][1:])) == (32, None, "6\n")


def test_a_word_comes_with_its_choices(tmp_path):
    mode = next(each for each in settings_of(request_for(tmp_path, JOBS["tyro"])) if each["key"] == "mode")
    assert (mode["name"], mode["word"], mode["choices"]) == ("--data.mode", "none", ["none", "full"])


def test_a_launchers_options_are_not_the_jobs(tmp_path):
    launcher = """
import argparse, sys
parser = argparse.ArgumentParser()
parser.add_argument("--accumulation-steps", default=int("1"))
parser.add_argument("training_script")
parser.add_argument("rest", nargs="...")
sys.argv[1:] = parser.parse_args().rest
"""
    found = settings_of(request_for(tmp_path, launcher + JOBS["argparse"], "train"))
    assert [each["name"] for each in found if each["origin"] == "flag"] == ["--batch-size"]
