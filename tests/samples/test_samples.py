"""Traces of every released format, with the JSON that their release gave and the text that they give now.

Those in h100/ are from a real card, and their JSON is that of the release that took them in.
The traces and the JSON are never changed.
"""

import gzip
import json
import os
import re

import pytest
from support.commands import execute
from support.paths import ROOT, VRAMTRACE
from support.reports import report
from support.serving import changes

SAMPLES = sorted((ROOT / "tests/samples").glob("*/*.vramtrace.gz"))
PROSE = {"headline", "summary", "evidence", "advice", "not_fixes", "notes", "trace"}


def assert_still_there(old, new, path):
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for key in old.keys() - PROSE:
            assert_still_there(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_still_there(*pair, f"{path}[{index}]")
    else:
        assert old == new, path


@pytest.fixture(params=SAMPLES, ids=lambda sample: f"{sample.parent.name}/{sample.name}")
def sample(request):
    return request.param


@pytest.fixture
def trace(sample, tmp_path):
    (tmp_path / sample.stem).write_bytes(gzip.decompress(sample.read_bytes()))
    return tmp_path / sample.stem


def test_its_text_and_advice_are_as_stored(sample, trace):
    """`make samples` stores them anew, for a change that is meant to alter them."""
    text = ""
    for command in "report", "whatif":
        result = execute("vramtrace", command, trace.name, cwd=trace.parent, env={"PATH": VRAMTRACE.parent})
        text += f"$ vramtrace {command}\n{result.stdout}{result.stderr}"
    stored = sample.with_name(f"{trace.stem}.txt")
    if os.environ.get("STORE_SAMPLES"):
        stored.write_text(text)
    assert text == stored.read_text()


def test_it_opens_whole_and_gives_the_same_figures(tmp_path, sample, trace):
    old = json.loads(gzip.decompress(sample.with_name(f"{trace.stem}.json.gz").read_bytes()))
    new = report(trace)
    if sample.name.startswith("vllm_"):  # the answers that every healthy job gets are no longer called errors
        old["note_kinds"].remove("harmless_errors")
    assert_still_there(old, new, "report")
    assert not any(process["cut"] for process in new["processes"])
    for command in [["report", "--html", tmp_path / "page.html"], ["export", "--format", "folded", "-o", "-"]]:
        assert execute(VRAMTRACE, *command, trace).returncode == 0


def test_the_current_format_has_samples():
    lines = (ROOT / "src/trace/format.h").read_text().splitlines()
    (version,) = (line.split()[-1] for line in lines if line.startswith("#define TRACE_VERSION"))
    assert f"format-{version}" in {sample.parent.name for sample in SAMPLES}


def test_every_cause_has_a_sample():
    causes = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/causes.md").read_text(), re.MULTILINE)[1:])
    stored = (json.loads(gzip.decompress(file.read_bytes())) for file in (ROOT / "tests/samples").glob("*/*.json.gz"))
    assert causes == {report["verdict"]["cause"] for report in stored}


def stored(name, folder):
    (folder / name).write_bytes(gzip.decompress((ROOT / f"tests/samples/format-2/{name}.vramtrace.gz").read_bytes()))
    return report(folder / name)


def test_vllms_cache_is_told_from_its_weights(tmp_path):
    whole = stored("vllm_cache", tmp_path)
    assert whole["processes"][0]["devices"][0]["categories"]["weights"] == pytest.approx(259 << 20, rel=0.01)
    assert whole["verdict"]["summary"].startswith("The KV cache does not fit")
    assert next(iter(changes(whole))) == "kv_cache_memory_bytes"


def test_vllms_own_check_is_quoted_and_followed(tmp_path):
    whole = stored("vllm_budget", tmp_path)
    assert f"model length is {changes(whole)['max_model_len']}." in whole["verdict"]["exception"]["message"]


def test_a_sleeping_vllm_has_its_share(tmp_path):
    trainer, engine = stored("vllm_asleep", tmp_path)["verdict"]["shares"]
    assert (trainer["name"], trainer["asleep"], engine["name"]) == ("the trainer", 0, "vLLM")
    assert engine["awake"] < 16 << 20 < 3 << 30 < engine["asleep"]


def test_an_error_while_cleaning_up_is_not_taken_for_the_failure(tmp_path):
    notes = stored("vllm_asleep", tmp_path)["notes"]
    assert "After the failure, the job got cudaErrorInvalidValue from cuMemUnmap." in notes


def test_activations_that_are_not_the_largest_kind_fill_only_the_rest(tmp_path):
    assert stored("vllm_asleep", tmp_path)["verdict"]["summary"].count("activations fill the rest of the card") == 1
