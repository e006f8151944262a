"""Runs pairs of jobs from one seed, and says for each how their variables `result` compare."""

import json
import os
import random
import runpy
import sys
import traceback
from pathlib import Path

import torch
import torch._dynamo  # optimizers and checkpoints load it, which every job would otherwise pay for

torch.set_num_threads(1)


def run_in_child(command):
    while command[0] != "python":
        name, _, value = command.pop(0).partition("=")
        os.environ[name] = value
    sys.argv = command[1:]
    sys.path.insert(0, os.getcwd())
    random.seed(0)
    torch.manual_seed(0)
    torch.save(runpy.run_path(sys.argv[0], run_name="__main__")["result"], "result.pt")


def result_of(folder, command):
    child = os.fork()
    if not child:
        try:
            os.chdir(folder)
            os.dup2(2, 1)
            run_in_child(command)
        except BaseException:
            Path(folder, "error").write_text(traceback.format_exc())
        os._exit(0)
    os.waitpid(child, 0)
    if Path(folder, "error").exists():
        raise ChildProcessError(Path(folder, "error").read_text())
    return torch.load(Path(folder, "result.pt"), weights_only=False)


def compare(versions):
    try:
        before, after = (result_of(**version) for version in versions)
    except ChildProcessError as error:
        return "crashed", str(error)
    details = ""
    for outcome, tolerance in ("same", 0), ("close", 1e-5):
        try:
            torch.testing.assert_close(after, before, rtol=10 * tolerance, atol=tolerance)
            return outcome, details
        except (AssertionError, ValueError) as error:
            details = str(error)
    return "differ", details


json.dump({name: compare(versions) for name, versions in json.load(sys.stdin).items()}, sys.stdout)
