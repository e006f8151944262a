"""scripts/accuracy itself: what it lets pass, what it prints, and how a card's figures are added."""

import csv
import gzip
import json
import shutil
import zipfile

import pytest
from support.commands import execute
from support.paths import GIB, MIB, ROOT
from support.reports import report

H100 = ROOT / "tests/accuracy/figures/nvidia-h100-80gb-hbm3"
JOBS = "name,file,peak_allocated,peak_reserved,beside_pytorch,replayed_card,tried_card\n"
CARD = {"card": "NVIDIA L4", "simulate_as": "L4", "is_simulated": False}


def accuracy(*words):
    return execute(ROOT / "scripts/accuracy", *words)


def answer(peak=1.0, card=1.0, beside=0, reasons=(), top=0.0, ending="finished"):
    """What `fit` might say of a job that really took 10 GiB, on a card of 12 with 700 MiB beside PyTorch."""
    return {
        "ending": ending,
        "peak_allocated": int(peak * 10 * GIB),
        "peak_allocated_range": [int(share * 10 * GIB) for share in (peak, top or peak)],
        "smallest_card": int(card * 12 * GIB),
        "context": (600 + beside) * MIB,
        "categories": {"outside_allocator": 100 * MIB},
        "reasons": [{"kind": kind} for kind in reasons],
    }


@pytest.fixture
def judge(tmp_path):
    """Runs the suite on one table, with a shell script in vramtrace's place."""

    def run(table, rows, script):
        (tmp_path / "l4").mkdir(exist_ok=True)
        (tmp_path / "l4/card.json").write_text(json.dumps(CARD))
        (tmp_path / f"l4/{table}.csv").write_text(rows)
        (tmp_path / "vramtrace").write_text(f"#!/bin/sh\nfor last; do :; done\n{script}\n")
        (tmp_path / "vramtrace").chmod(0o755)
        return accuracy("--figures", tmp_path, "--vramtrace", tmp_path / "vramtrace")

    return run


@pytest.fixture
def judge_jobs(judge, tmp_path):
    def run(*answers):
        for index, each in enumerate(answers):
            (tmp_path / f"job{index}").write_text(json.dumps(each))
        rows = "".join(f"job{index},a.py,{10 * GIB},0,{700 * MIB},{12 * GIB},\n" for index in range(len(answers)))
        return judge("jobs", JOBS + rows, f'cat "{tmp_path}/$last"')

    return run


@pytest.mark.parametrize(
    ("said", "status"),
    [
        (answer(peak=0.991, card=0.991, beside=-80), 0),
        (answer(peak=1.009, card=1.029, beside=80), 0),
        (answer(peak=0.989), 1),
        (answer(peak=1.011), 1),
        (answer(card=0.989), 1),
        (answer(card=1.031), 1),
        (answer(beside=-81), 1),
        (answer(ending="failed"), 1),
        ({}, 1),
    ],
)
def test_a_workloads_limits(judge_jobs, said, status):
    result = judge_jobs(said)
    assert result.returncode == status and f"| jobs | {1 - status} of 1 |" in result.stdout


@pytest.mark.parametrize(
    ("tenth", "status"),
    [
        (answer(peak=0.96), 0),
        (answer(peak=1.5), 0),
        (answer(peak=0.94), 1),
        (answer(card=0.94), 1),
        (answer(peak=0.94, reasons=["steered_by_values"]), 0),
        (answer(peak=0.94, top=1.1), 0),
        (answer(peak=0.94, top=0.95), 1),
    ],
)
def test_one_in_ten_may_miss_unless_it_is_low_and_does_not_say_so(judge_jobs, tenth, status):
    result = judge_jobs(*[answer()] * 9, tenth)
    assert result.returncode == status and "| jobs | 9 of 10 |" in result.stdout
    assert ("with no doubt stated" in result.stdout) == bool(status)


def test_the_worst_comes_first(judge_jobs):
    lines = judge_jobs(answer(), answer(peak=1.02), answer(peak=0.97, beside=5), answer(ending="failed")).stdout
    assert lines.splitlines()[4:8] == [
        "| `job3` |  |  |  |  | the trial ended as failed |",
        "| `job2` | 10.00 GiB | **-3.0%** | +0.0% | +5 MiB |  |",
        "| `job1` | 10.00 GiB | **+2.0%** | +0.0% | +0 MiB |  |",
        "| `job0` | 10.00 GiB | +0.0% | +0.0% | +0 MiB |  |",
    ]


@pytest.mark.parametrize(
    ("real", "said", "status"),
    [
        (0, f"add,{2 * MIB}", 0),
        (0, f"add,{2 * MIB + 1}", 1),
        (1000 * MIB, f"add,{980 * MIB}", 0),
        (1000 * MIB, f"add,{979 * MIB}", 1),
        (0, "add,RuntimeError", 1),
        (0, "another,0", 1),
    ],
)
def test_an_operators_limits(judge, real, said, status):
    result = judge("opinfo", f"name,peak\nadd,{real}\n", f"echo {said}")
    assert result.returncode == status and f"| opinfo | {1 - status} of 1 |" in result.stdout


@pytest.mark.parametrize(
    ("fix", "peak", "complaint"),
    [
        ({"reproduced": True, "fixes": [{"fits": False}, {"fits": True}]}, 981, "2 of 2"),
        ({"reproduced": True, "fixes": [{"fits": True}]}, 979, "(-2.1%)"),
        ({"reproduced": True, "fixes": [{"fits": False}]}, 1000, "no fix"),
        ({"reproduced": False, "fixes": []}, 1000, "not reproduced"),
    ],
)
def test_a_failure_must_be_fixed_and_the_fix_keep_its_peak(judge, tmp_path, fix, peak, complaint):
    (tmp_path / "l4/traces").mkdir(parents=True)
    shutil.copy(H100 / "traces/adam_8b.vramtrace.gz", tmp_path / "l4/traces")
    script = f"[ $1 = fix ] && echo '{json.dumps(fix)}' || echo '{json.dumps({'peak_allocated': peak})}'"
    result = judge("failures", "name,requested,fixed_peak\nadam_8b,1,1000\n", script)
    assert complaint in result.stdout and result.returncode == (complaint != "2 of 2")


def test_every_stored_failure_has_the_trace_of_its_request(tmp_path):
    rows = list(csv.DictReader((H100 / "failures.csv").read_text().splitlines()))
    assert {row["name"] for row in rows} == {file.stem for file in (ROOT / "tests/accuracy/failures").glob("*.py")}
    for row in rows:
        trace = tmp_path / row["name"]
        trace.write_bytes(gzip.decompress((H100 / f"traces/{row['name']}.vramtrace.gz").read_bytes()))
        assert report(trace)["verdict"]["requested"] == int(row["requested"])


def archive(path, card, **files):
    with zipfile.ZipFile(path, "w") as packed:
        for name, text in (files | ({"figures/card.json": json.dumps(card)} if card else {})).items():
            packed.writestr(name, text)
    return path


def test_the_parts_of_a_cards_run_add_up(tmp_path):
    failures = "name,requested,fixed_peak\nspeech_gru,5,\nadam_8b,6,\n"
    first = {"figures/scratch.csv": "name,peak\na,1\nb,2\n", "figures/failures.csv": failures}
    first["failure-speech_gru/vm-1.vramtrace"] = "trace"
    second = {"figures/scratch.csv": "name,peak\nb,3\nc,4\n", "figures/jobs.csv": JOBS + "unet,a.py,1,1,1,1,\n"}
    second["figures/jobs.csv"] += "unmeasured,a.py\n"
    parts = archive(tmp_path / "1.zip", CARD, **first), archive(tmp_path / "2.zip", CARD, **second)
    assert accuracy("--figures", tmp_path, "--add", *parts).returncode == 0
    assert (tmp_path / "nvidia-l4/scratch.csv").read_text() == "name,peak\na,1\nb,3\nc,4\n"
    assert gzip.decompress((tmp_path / "nvidia-l4/traces/speech_gru.vramtrace.gz").read_bytes()) == b"trace"
    assert accuracy("--figures", tmp_path, "--list").stdout.split() == ["job-unet", "scratch", "failure-speech_gru"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--add {}/dry.zip", "is from a dry run"),
        ("--add {}/plain.zip", "has no figures"),
        ("--add {}/text.zip", "text.zip is not an archive"),
        ("--add {}/missing.zip", "missing.zip: No such file"),
        ("job-nothing", "no part is named 'job-nothing'"),
        ("--every 0", "--every"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, words, cause):
    archive(tmp_path / "dry.zip", CARD | {"is_simulated": True})
    archive(tmp_path / "plain.zip", None)
    (tmp_path / "text.zip").write_text("no archive")
    result = accuracy("--figures", tmp_path / "figures", *words.format(tmp_path).split())
    assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "figures").exists()
