"""Shapes and dtypes, against PyTorch's own."""

import json

import pytest
from support.commands import Recording
from support.paths import JOBS, environment
from support.reports import live_blocks, share_with_shapes, source_line


@pytest.mark.parametrize("name", ["torch-2.11.0", "torch-2.16.0", "conda-torch-2.10.0"])
def test_each_is_pytorchs(tmp_path, name):
    recording = Recording(tmp_path, environment(name) / "bin/python", JOBS / "shaped.py")
    (device,) = recording.report()["processes"][0]["devices"]
    seen = {str(block["address"]): list(block.get("tensor", {}).values()) for block in live_blocks(device)}
    truth = json.loads(recording.job.stdout)
    assert len(truth) == 18 and {address: seen[address] for address in truth} == truth
    (site,) = (site for site in device["timeline"]["sites"] if source_line(site).endswith("# varying"))
    assert site["shapes"] == [{"shape": [4, 119, 64], "dtype": "float32", "least": [4, 100, 64], "varies": [1]}]


@pytest.mark.long
def test_models(tmp_path, torch_python):
    models = ["transformer", "conv_net", "lstm", "gpt2", "resnet50"]
    env = {"PYTHONPATH": environment("models") / "site-packages"}
    processes = Recording(tmp_path, torch_python, JOBS / "replayed.py", *models, card="16G", env=env).report()[
        "processes"
    ]
    assert len(processes) == len(models)
    devices = [device for process in processes for device in process["devices"]]
    assert share_with_shapes(*devices) >= 0.99
    assert (
        min(map(share_with_shapes, devices)) >= 0.98
    )  # at its peak, the transformer is in a sum that has a scratch buffer
