"""Cards by name."""

import json
import re
import sys

import pytest
from support.commands import Recording, vramtrace
from support.jobs import PRELUDE
from support.paths import GIB, JOBS, ROOT

DESCRIBE = """
def attribute(number, value=c.c_int()):
    return cuda.cuDeviceGetAttribute(c.byref(value), number, 0) or value.value
module, kernel, handle = c.c_void_p(), c.c_void_p(), c.c_void_p()
cuda.cuModuleLoadData(c.byref(module), b"image"), cuda.cuModuleGetFunction(c.byref(kernel), module, b"kernel")
cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None), c.CDLL(None).cublasCreate_v2(c.byref(handle))
count, free, total = c.c_int(), c.c_size_t(), c.c_size_t()
cuda.cuDeviceGetCount(c.byref(count)), cuda.cuMemGetInfo_v2(c.byref(free), c.byref(total))
context = (total.value - free.value) // M
print(count.value, f"{attribute(75)}.{attribute(76)}", attribute(16), f"{total.value / M / 1024:.2f}", context)
"""
ROW = r"^\| `([^`]+)` \| ([\d.]+) \| (\d+) \| ([\d.]+)\*? \| (\d+) \|"
TABLE = {name: figures for name, *figures in re.findall(ROW, (ROOT / "docs/simulator.md").read_text(), re.MULTILINE)}


def seen_on(card):
    return vramtrace("sim", card, "--", sys.executable, "-S", "-c", PRELUDE + DESCRIBE, check=True).stdout.split()


def test_every_card_is_as_the_manual_says():
    listed = vramtrace("sim", "zzzzzz", "--", "true").stderr.strip().split("The names are ")[1].split(", ")
    assert listed == list(TABLE)
    assert {name: seen_on(name)[1:] for name in TABLE} == TABLE


@pytest.mark.parametrize(
    ("spelling", "count", "name"),
    [
        ("l4", 1, "L4"),
        ("NVIDIA L4 24GB", 1, "L4"),
        ("a100-40gb", 1, "A100-40G"),
        ("A100_80GiB", 1, "A100-80G"),
        ("NVIDIA A100-SXM4-40GB", 1, "A100-40G"),
        ("A100 80GB PCIe", 1, "A100-80G"),
        ("Tesla V100-SXM2-32GB", 1, "V100-32G"),
        ("NVIDIA H100 80GB HBM3", 1, "H100"),
        ("NVIDIA GeForce RTX 4090", 1, "RTX 4090"),
        ("rtx4090", 1, "RTX 4090"),
        ("4090", 1, "RTX 4090"),
        ("a6000", 1, "RTX A6000"),
        ("a10g", 1, "A10G"),
        ("8xH100", 8, "H100"),
        ("2 X RTX 3090", 2, "RTX 3090"),
        ("4x4090", 4, "RTX 4090"),
        ("4\u00d7T4", 4, "T4"),
        ("L40S:2", 2, "L40S"),
        ("RTX 5090 x 2", 2, "RTX 5090"),
    ],
)
def test_usual_spellings(spelling, count, name):
    assert seen_on(spelling) == [str(count), *TABLE[name]]


def test_a_size_is_exact():
    assert seen_on("3x24g") == ["3", "8.0", "108", "24.00", "300"]


@pytest.mark.parametrize(
    ("card", "words"),
    [
        ("A100", "could be A100-40G or A100-80G"),
        ("8xv100", "could be V100-16G or V100-32G"),
        ("A100-60G", "nearest are A100-40G, A100-80G"),
        ("RTX 4080", "nearest are RTX 4090"),
        ("4080", "nearest are RTX 4090"),
        ("L40", "L4, L40S"),
        ("H100 PCIe", "H100"),
        ("24", "give a unit"),
        ("", "not a size"),
    ],
)
def test_an_unknown_or_ambiguous_name_lists_the_near_ones(card, words):
    for command in (
        ["sim", card, "--", "true"],
        ["run", "--sim", card, "true"],
        ["whatif", "--card", card],
        ["fit", "--card", card, "true"],
    ):
        result = vramtrace(*command)
        assert result.returncode == 2
        assert words in result.stderr


def test_fit_and_whatif_agree_with_a_run_on_the_named_card(tmp_path, torch_python):
    job = [torch_python, JOBS / "drivers.py", "requests"]
    assert Recording(tmp_path, *job, "22350", card="A10G").job.returncode == 1, "though it is the larger card"
    on_l4 = Recording(tmp_path, *job, "22350", card="L4")
    assert on_l4.job.returncode == 0
    cards = "L4", "A10G", "4090"
    answers = [json.loads(vramtrace("whatif", "--json", "--card", card, on_l4.folder).stdout) for card in cards]
    assert [(each["fits"], each["tight"]) for each in answers] == [(False, True), (False, False), (True, False)]

    answer = json.loads(vramtrace("fit", "--yes", "--json", "--card", "A10G", "--", *job, "22350").stdout)
    assert (answer["fits"], answer["tight"], answer["usual_card"]) == (False, False, 32 * GIB)
    assert [[card["name"] for card in answer[key]][0] for key in ("tight_cards", "holding_cards")] == ["L4", "RTX 4090"]
    text = " ".join(vramtrace("fit", "--yes", "--card", "A10G", "--", *job, "22350").stdout.split())
    assert "Cards that hold that much: RTX 4090" in text and "Too close to call: L4." in text
