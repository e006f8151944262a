"""What must be seen on each release of PyTorch, whose own figures are the oracle. TORCH_RELEASES picks releases."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.commands import Recording
from support.paths import JOBS, MIB, VRAMTRACE, environment
from support.reports import assert_ledger_is_the_simulators, share_with_shapes, source_line

JOB = JOBS / "matrix/versions.py"
RELEASES = re.findall(r"^[\d.]+$", Path(__file__).with_name("releases.txt").read_text(), re.MULTILINE)
CHOSEN = os.environ.get("TORCH_RELEASES", "").split() or RELEASES[:1]

SPLIT, DIVISIONS, EXPANDABLE = "max_split_size_mb:32", "roundup_power2_divisions:4", "expandable_segments:True"
# The release that brought each thing that advice may name.
SINCE = {
    "max_split_size_mb": (1, 10),
    "torch.autocast": (1, 10),
    "bfloat16": (1, 10),
    "FSDP": (1, 11),
    "foreach": (1, 12),
    "fused=": (1, 13),
    "scaled_dot_product_attention": (2, 0),
    "expandable_segments": (2, 1),
}


@dataclass
class Seen:
    blocks: bool = True  # and with them the next three
    operators: bool = True
    forward_lines: bool = True  # for the backward pass
    exact_replay: bool = True
    tensor_total: bool = True
    requested_sizes: bool = True
    shared_blocks: bool = True  # the waits that follow record_stream
    settings: tuple = (SPLIT, DIVISIONS, EXPANDABLE)


SEEN = {
    RELEASES[0]: Seen(),
    "2.11.0": Seen(),
    "2.5.1": Seen(),
    "2.1.2": Seen(requested_sizes=False),
    "1.12.1": Seen(requested_sizes=False, shared_blocks=False, settings=(SPLIT, DIVISIONS)),
    "1.9.1": Seen(operators=False, requested_sizes=False, shared_blocks=False, settings=()),
    "1.6.0": Seen(
        operators=False,
        forward_lines=False,
        exact_replay=False,
        requested_sizes=False,
        shared_blocks=False,
        settings=(),
    ),
    "1.2.0": Seen(blocks=False, settings=()),
    "1.0.0": Seen(blocks=False, tensor_total=False, settings=()),
}


def ask(*arguments):
    return json.loads(subprocess.check_output([VRAMTRACE, arguments[0], "--json", *arguments[1:]]))


class Release:
    """Every job, run from one import of torch."""

    def __init__(self, name, folder):
        self.name, self.seen = name, SEEN[name]
        self.number = tuple(map(int, name.split(".")[:2]))
        self.python = environment(f"torch-{name}") / "bin/python"
        jobs = ["training", "growth", "fragmentation", "working_set", "large_model", "large_product"]
        jobs += [
            "saved_layers",
            "kept_outputs",
            "mixed",
            "mixed_and_shared",
            *(f"mixed@{conf}" for conf in self.seen.settings),
        ]
        jobs += [f"fragmentation@{EXPANDABLE}", f"training@{EXPANDABLE}"] if self.seen.blocks else []
        self.recording = Recording(folder, self.python, JOB, *jobs)
        self.truth = {truth["job"]: truth for truth in map(json.loads, self.recording.job.stdout.splitlines())}
        assert list(self.truth) == jobs, self.recording.job.stderr

    def trace(self, job):
        assert "peak_reserved" in self.truth[job], self.truth[job]["error"]
        return next(self.recording.folder.glob(f"*-{self.truth[job]['pid']}.vramtrace"))

    def report(self, job, *flags):
        return ask("report", *flags, self.trace(job))


@pytest.fixture(scope="module", params=CHOSEN)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("release"))


def device_of(report):
    (device,) = report["processes"][0]["devices"]
    return device


def mark_of(site):
    return source_line(site).partition("  # ")[2]


def check_peaks(release):
    for job in ("training", "growth", "mixed_and_shared", *(f"mixed@{conf}" for conf in release.seen.settings)):
        report, truth = release.report(job), release.truth[job]
        device = device_of(report)
        assert report["processes"][0]["properties"]["torch"].startswith(release.name)
        assert device["peak_reserved"] == truth["peak_reserved"], job
        assert device["peak_allocated"] == truth["peak_allocated" if release.seen.blocks else "peak_reserved"], job
        assert_ledger_is_the_simulators(device, extra=2 * MIB)
        assert "totals_differ" not in report["note_kinds"], job
        assert ("segments_only" in report["note_kinds"]) != release.seen.blocks


def check_lines(release):
    report = release.report("training", "--end")
    device = device_of(report)
    marks = {mark_of(site) for site in device["sites"] if site["line"]}
    assert "weights" in marks
    assert report["processes"][0]["steps"] == 5
    if not release.seen.blocks:
        assert marks >= {"first layer", "second layer", "backward"}
        return
    assert device["ledger"]["tensors"] == release.truth["training"]["allocated"]
    weights = 4 * (2 * 1024 * 4096 + 1024 + 4096)
    assert [device["categories"][kind] for kind in ("weights", "gradients", "optimizer_state")] == [weights] * 3
    gradients = [site for site in device["sites"] if site["category"] == "gradients"]
    marks = {mark_of(site) for site in gradients if site["line"]}
    assert marks == ({"first layer", "second layer"} if release.seen.forward_lines else set())
    assert all(site["node"] for site in gradients)
    top = device_of(release.report("working_set"))["sites"][0]
    operators = {"Tanh": "aten::tanh", "Linear": "aten::linear"}
    assert top["module"] in operators and top["operator"] == (
        operators[top["module"]] if release.seen.operators else None
    )
    assert release.report("training")["processes"][0]["blind_to"] == ([] if release.seen.operators else ["operators"])


def check_verdicts(release):
    for job in ("growth", "fragmentation", "working_set"):
        report = release.report(job)
        verdict, message = report["verdict"], release.truth[job]["error"]
        assert verdict["cause"] == (job if release.seen.tensor_total or job == "growth" else "unknown"), verdict
        # Of a segment we know who needed it first, not who is in it.
        marks = {job} if release.seen.blocks else {job, {"growth": "backward", "fragmentation": "buffer"}.get(job)}
        assert mark_of(verdict["sites"][0]) in marks, verdict
        assert (report["processes"][0]["failure_count"], verdict["short_by"] > 0) == (1, True)
        assert "not PyTorch's" not in json.dumps(report)
        if job == "fragmentation":
            assert "Tried to allocate 500.00 MiB" in message and verdict["requested"] == 500 * MIB
            assert device_of(report)["ledger"]["tensors"] == (750 if release.seen.tensor_total else 1500) * MIB
        if job == "growth" and release.seen.blocks:
            assert "grows by 32.0 MiB every step" in verdict["summary"]
    assert release.report("saved_layers")["verdict"]["cause"] == verdict["cause"], "layers are not steps"
    assert release.report("kept_outputs")["verdict"]["cause"] == "growth"
    assert "ran out of memory" in release.recording.job.stderr


def check_names(release):
    report = release.report("growth")
    if release.number < (2, 0):
        assert report["verdict"]["kept_by"] is None
        return
    assert share_with_shapes(device_of(report), device_of(release.report("working_set"))) >= 0.99
    assert report["verdict"]["kept_by"][0]["name"].startswith("growth(): ")


def check_advice(release):
    for job in ("growth", "fragmentation", "working_set", "large_model", "large_product"):
        report = release.report(job)
        assert report["advice"], job
        words = json.dumps([report["advice"], report["not_fixes"], report["verdict"]["evidence"]])
        assert [name for name, since in SINCE.items() if name in words and release.number < since] == [], job
    if not release.seen.settings:
        assert not any(advice["setting"] for advice in release.report("fragmentation")["advice"])
        return
    is_accepted = EXPANDABLE in release.seen.settings
    assert (release.truth[f"training@{EXPANDABLE}"]["error"] is None) == is_accepted
    refused = subprocess.run([VRAMTRACE, "whatif", "--conf", EXPANDABLE, release.trace("mixed")], capture_output=True)
    assert refused.returncode == (0 if is_accepted else 2)
    advice = release.report("fragmentation")["advice"][0]
    assert (advice["setting"], advice["replay"]) == (EXPANDABLE if is_accepted else "max_split_size_mb:128", "fits")
    if is_accepted:
        assert release.truth[f"fragmentation@{EXPANDABLE}"]["error"] is None


def check_replay(release):
    if not release.seen.blocks:
        refused = subprocess.run([VRAMTRACE, "whatif", release.trace("mixed")], capture_output=True, text=True)
        assert refused.returncode == 1 and "does not report its blocks" in refused.stderr
        return
    with_settings = [f"mixed@{conf}" for conf in release.seen.settings]
    for job in ("training", "growth", "fragmentation", "mixed", *with_settings):
        answer, truth = ask("whatif", "--card", "2G", release.trace(job)), release.truth[job]
        if not release.seen.exact_replay and not answer["matches_recording"]:
            assert "differs from the recording" in answer["doubts"]
            continue
        assert answer["matches_recording"], job
        fits = answer["fits"] or answer["tight"]
        assert (fits, answer["peak_reserved"]) == (not truth["error"], truth["peak_reserved"]), job
    shared = ask("whatif", release.trace("mixed_and_shared"))
    assert shared["matches_recording"] == release.seen.shared_blocks
    assert shared["matches_recording"] or "differs from the recording" in shared["doubts"]
    for conf in release.seen.settings:
        answer, truth = ask("whatif", "--conf", conf, release.trace("mixed")), release.truth[f"mixed@{conf}"]
        if release.seen.requested_sizes:
            assert answer["peak_reserved"] == truth["peak_reserved"], conf
        else:
            assert answer["approximate"] and answer["peak_reserved"] == pytest.approx(truth["peak_reserved"], rel=0.05)


def test_recording(release, subtests):
    """One test, so that parallel workers do not each import torch."""
    for check in (check_peaks, check_lines, check_verdicts, check_names, check_advice, check_replay):
        with subtests.test(check.__name__):
            check(release)


@pytest.mark.parametrize("name", CHOSEN)
def test_attach(name, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [VRAMTRACE, "sim", "2G", "--", environment(f"torch-{name}") / "bin/python", JOB, "waiting"]
    with subprocess.Popen(command, **pipes) as job:
        pid = str(json.loads(job.stdout.readline())["pid"])
        attach = [VRAMTRACE, "attach", pid, "-o", tmp_path]
        with subprocess.Popen(attach, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as watcher:
            try:
                assert "recording" in (line := watcher.stderr.readline()), line
                deadline = time.monotonic() + 120
                while any("baseline is pending" in note for note in ask("report", tmp_path)["notes"]):
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                for _ in range(12):
                    print(file=job.stdin, flush=True)
                    truth = json.loads(job.stdout.readline())
                report = ask("report", "--end", tmp_path)
            finally:
                job.stdin.close()
                watcher.communicate()
    device = device_of(report)
    held = {mark_of(site): site["bytes"] for site in device["sites"] if site["line"]}
    if SEEN[name].blocks:
        assert held["waiting"] == 12 * 32 * MIB
        assert device["ledger"]["tensors"] == truth["allocated"]
        assert device["ledger"]["tensors"] + device["ledger"]["cached"] == truth["reserved"]
    else:
        assert held.get("waiting", 0) + held.get("backward", 0) >= 8 * 32 * MIB
        assert any("gave no snapshot" in note for note in report["notes"])
