"""PyTorch's snapshots as input. Each is made by PyTorch, whose figures and our own recording are the oracles."""

import json
import pickle
import shutil

import pytest
from support.commands import vramtrace
from support.jobs import Dumped
from support.paths import GIB, MIB, environment
from support.reports import layout, said, source_line

EXPANDABLE = "expandable_segments:True"


def answer(command, *arguments, status=0):
    done = vramtrace(command, "--json", *arguments)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def device_of(report):
    (process,) = report["processes"]
    (device,) = process["devices"]
    return device


def segments_of(device):
    return layout(device["fragmentation"]["segments"], "size", "requested", "expandable")


def saved(path, contents, **options):
    path.write_bytes(pickle.dumps(contents, **options))
    return path


@pytest.fixture(scope="module")
def fragmented(tmp_path_factory, torch_python):
    return Dumped(tmp_path_factory.mktemp("job"), torch_python, "causes/fragmentation.py", "every_other_tile")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, torch_python):
    return Dumped(tmp_path_factory.mktemp("job"), torch_python, "oracle.py", "conv_net")


@pytest.mark.parametrize(
    ("torch", "job", "conf", "options"),
    [
        ("torch-2.11.0", "transformer", "", {}),
        ("torch-2.11.0", "random_mix", "", {"stacks": "python"}),
        ("torch-2.11.0", "random_mix", EXPANDABLE, {"stacks": "python"}),
        ("torch-2.11.0", "random_mix", "max_split_size_mb:32,roundup_power2_divisions:4", {"context": None}),
        ("torch-2.11.0", "random_mix", "", {"max_entries": 1500}),
        ("torch-2.11.0", "random_mix", EXPANDABLE, {"max_entries": 1500}),
        ("torch-2.16.0", "random_mix", EXPANDABLE, {}),
    ],
)
def test_peaks_and_segments_equal_pytorchs(tmp_path, torch, job, conf, options):
    dumped = Dumped(tmp_path, environment(torch) / "bin/python", "oracle.py", job, conf=conf, **options)
    truth = json.loads(dumped.job.stdout)
    report = answer("report", "--end", dumped.snapshot)
    device = device_of(report)
    assert segments_of(device) == layout(truth["segments"], "total_size", "requested_size", "is_expandable")
    assert device["ledger"]["tensors"] == truth["stats"]["allocated_bytes.all.current"]
    assert "history_gaps" not in report["note_kinds"]
    assert ("late_history" in report["note_kinds"]) == ("max_entries" in options)
    if "max_entries" not in options:
        assert (device["peak_allocated"], device["peak_reserved"]) == (truth["peak_allocated"], truth["peak_reserved"])
        assert report["processes"][0]["failure_count"] == truth["stats"]["num_ooms"]


@pytest.mark.parametrize(
    ("cause", "job", "stacks"),
    [
        ("growth", "hook_keeps_features", "all"),
        ("growth", "state_never_detached", "python"),
        ("working_set", "deep_stack", "python"),
        ("working_set", "optimizer_state", "all"),
        ("large_request", "vocabulary", "all"),
    ],
)
def test_the_verdict_is_that_of_our_own_recording(tmp_path, torch_python, cause, job, stacks):
    dumped = Dumped(tmp_path, torch_python, f"causes/{cause}.py", job, stacks=stacks)
    recorded, imported = dumped.report(), answer("report", dumped.snapshot)
    assert imported["verdict"]["cause"] == recorded["verdict"]["cause"] == cause
    assert imported["verdict"]["requested"] == recorded["verdict"]["requested"]
    assert source_line(imported["verdict"]["sites"][0]) == source_line(recorded["verdict"]["sites"][0])
    assert device_of(imported)["step"] == device_of(recorded)["step"]
    # A recording knows whether the job trains. A snapshot does not, so it may only offer no_grad with a condition.
    firm = [[each["kind"] for each in whole["advice"] if not each["condition"]] for whole in (imported, recorded)]
    assert ("no_grad" in firm[0]) == ("no_grad" in firm[1])


def test_kept_graphs_are_told_of_no_grad(tmp_path, torch_python):
    dumped = Dumped(tmp_path, torch_python, "causes/unused_graph.py", "summed_validation_loss")
    assert "under torch.no_grad()" in said(answer("report", dumped.snapshot))


def test_a_loop_that_may_be_layers_is_not_called_a_leak_for_sure(tmp_path, torch_python):
    dumped = Dumped(tmp_path, torch_python, "causes/working_set.py", "functional_layers")
    told = said(answer("report", dumped.snapshot))
    assert "are no leak: a snapshot cannot tell" in told and "torch.utils.checkpoint" in told


def test_it_says_what_a_snapshot_cannot_tell(fragmented):
    report = answer("report", fragmented.snapshot)
    (process,) = report["processes"]
    device = device_of(report)
    assert (process["source"], process["pid"], process["ending"]["how"]) == ("snapshot", None, "unknown")
    assert (device["total"], device["ledger"]["context"], device["ledger"]["other_processes"]) == (None, None, None)
    assert "cannot tell the card (--card supplies it)" in said(report) and "other processes" in said(report)
    assert fragmented.report()["processes"][0]["source"] != "snapshot"


def test_card_supplies_the_card(fragmented):
    report = answer("report", "--card", "2G", fragmented.snapshot)
    assert device_of(report)["ledger"] == device_of(fragmented.report())["ledger"]
    assert report["verdict"]["short_by"] == fragmented.report()["verdict"]["short_by"]
    assert vramtrace("report", "--card", "2G", fragmented.snapshot).stdout.endswith("--card 2G\n")


def test_on_a_larger_card_the_rest_is_nobodys(fragmented):
    report = answer("report", "--card", "l4", fragmented.snapshot)
    device = device_of(report)
    assert "L4" in device["name"]
    assert device["ledger"]["unattributed"] > 19 * GIB and not device["ledger"]["other_processes"]
    assert report["verdict"]["cause"] != "other_process"


def test_a_card_that_cannot_be_right_is_refused(fragmented):
    assert "the card given has only 1.00 GiB" in vramtrace("report", "--card", "1G", fragmented.snapshot).stderr
    assert "knows its card" in vramtrace("report", "--card", "L4", fragmented.folder).stderr


def test_the_replay_is_what_pytorch_then_does(tmp_path, torch_python, fragmented):
    replayed = answer("whatif", fragmented.snapshot)
    assert replayed["matches_recording"] and not replayed["fits"]
    assert replayed["best_conf"] == EXPANDABLE
    rerun = Dumped(tmp_path, torch_python, "causes/fragmentation.py", "every_other_tile", conf=EXPANDABLE)
    assert rerun.job.returncode == 0
    assert answer("whatif", "--card", "L4", fragmented.snapshot)["fits"]


def test_diff_takes_a_snapshot_on_either_side(trained, fragmented):
    assert vramtrace("diff", "--fail-above", "1M", trained.snapshot, trained.snapshot).returncode == 0
    for old, new in [(trained.snapshot, fragmented.snapshot), (trained.folder, fragmented.snapshot)]:
        done = vramtrace("diff", "--fail-above", "1M", old, new)
        assert done.returncode == 1 and "grew by 1.35 GiB" in done.stdout and "parts.py:21" in done.stdout


def test_what_is_exported_reads_back_the_same(tmp_path, trained):
    original = device_of(answer("report", "--end", trained.snapshot))
    for source in trained.snapshot, trained.folder:
        assert vramtrace("export", "--format", "memory-viz", "-o", tmp_path / "again.pickle", source).returncode == 0
        again = device_of(answer("report", "--end", tmp_path / "again.pickle"))
        for key in "peak_allocated", "peak_reserved":
            assert again[key] == original[key]
        assert segments_of(again) == segments_of(original)
    folded = vramtrace("export", "--format", "folded", "-o", "-", trained.snapshot).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == original["peak_allocated"]


def test_a_folder_has_one_for_each_rank(tmp_path, trained, fragmented):
    for rank, dumped in enumerate([trained, trained, fragmented]):
        shutil.copy(dumped.snapshot, tmp_path / f"step10_rank{rank}_memory.pickle")
    saved(tmp_path / "vocabulary.pickle", {"words": 3})
    report = answer("report", tmp_path)
    assert [process["rank"] for process in report["processes"]] == [2, 0, 1]
    assert report["verdict"]["cause"] == "fragmentation" and "rank 2" in report["verdict"]["headline"]
    assert "vocabulary.pickle" in said(report)
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_reads_alike(tmp_path, fragmented, protocol):
    usual = answer("report", fragmented.snapshot)
    report = answer("report", saved(tmp_path / "SNAPSHOT.PKL", fragmented.contents(), protocol=protocol))
    assert device_of(report) == device_of(usual)


def test_without_a_history_it_shows_the_state(tmp_path, trained):
    contents = trained.contents()
    tensors = sum(segment["allocated_size"] for segment in contents["segments"])
    for form in contents["segments"], contents | {"device_traces": [[]]}:
        report = answer("report", saved(tmp_path / "state.pickle", form))
        assert device_of(report)["ledger"]["tensors"] == tensors > 10 * MIB
        assert "cannot tell whether an allocation failed" in said(report)
        assert device_of(report)["sites"][0]["file"].endswith("oracle.py")


def test_the_layout_of_pytorch_2_0_is_read(tmp_path, trained):
    segments = trained.contents()["segments"]
    usual = device_of(answer("report", saved(tmp_path / "new.pickle", segments)))
    for block in (block for segment in segments for block in segment["blocks"]):
        tensor = {"addr": block.pop("address"), "real_size": block.pop("requested_size")}
        block["history"] = [tensor | {"frames": block.pop("frames")}]
    old = device_of(answer("report", saved(tmp_path / "old.pickle", segments)))
    assert (old["sites"], old["fragmentation"]) == (usual["sites"], usual["fragmentation"])


def test_paths_from_windows_are_told_apart(tmp_path, trained):
    contents = trained.contents()
    for block in (block for segment in contents["segments"] for block in segment["blocks"]):
        block["frames"] = [
            frame | {"filename": "C:" + frame["filename"].replace("/", "\\")} for frame in block["frames"]
        ]
    site = device_of(answer("report", saved(tmp_path / "windows.pickle", contents["segments"])))["sites"][0]
    assert site["file"].endswith("oracle.py")
