"""Records under the default settings, predicts for others, and then runs real PyTorch under those.

REPLAY_SEEDS=200 gives the full check. REPLAY_ADDRESSES=scattered measures it on an order that no replay can know.
"""

import itertools
import json
import os
import subprocess

import pytest
from support.commands import Recording
from support.paths import BUILD, GIB, JOBS, MIB, VRAMTRACE, environment
from support.reports import source_line

SEEDS = [str(seed) for seed in range(int(os.environ.get("REPLAY_SEEDS", "24")))]
ADDRESSES = ["--sim-option", "addresses=" + os.environ.get("REPLAY_ADDRESSES", "falling")]
SETTINGS = [
    "",
    "expandable_segments:True",
    "max_split_size_mb:64",
    "max_split_size_mb:21,max_non_split_rounding_mb:100",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:[4:1,32:2,>:8],large_segment_size_mb:32",
    "expandable_segments:True,roundup_power2_divisions:2",
    "per_process_memory_fraction:0.6",
]


def whatif(trace, *flags):
    return json.loads(subprocess.check_output([VRAMTRACE, "whatif", "--json", *flags, trace]))


def run_all(folder, python, workloads, card, env):
    folder.mkdir()
    recording = Recording(folder, python, JOBS / "replayed.py", *workloads, card=card, env=env, flags=ADDRESSES)
    results = [json.loads(line) for line in recording.job.stdout.splitlines()]
    assert len(results) == len(workloads), recording.job.stderr
    return [result | {"trace": next(recording.folder.glob(f"*-{result['pid']}.vramtrace"))} for result in results]


def compare(tmp_path, python, names, settings, card, env=None):
    """Tries three of the settings, in turn, on each workload. Returns how many of the real runs failed."""
    turns = itertools.cycle(settings)
    recorded = dict(zip(names, run_all(tmp_path / "recorded", python, names, "16G", env), strict=True))
    real = run_all(tmp_path / "real", python, [f"{name}@{next(turns)}" for name in names for _ in range(3)], card, env)
    wrong, exact, worst = [], 0, 0.0
    for truth in real:
        name, _, conf = truth["workload"].partition("@")
        answer = whatif(recorded[name]["trace"], "--conf", conf, "--card", card)
        assert answer["matches_recording"], name
        # Until a segment is released, each new one is the next in order.
        allowed = 0.01 if truth["released"] and "expandable" not in conf else 0
        error = abs(answer["peak_reserved"] - truth["peak"]) / truth["peak"]
        exact, worst = exact + (error == 0), max(worst, error)
        if (answer["fits"] or answer["tight"]) != truth["fits"] or error > allowed:
            wrong.append((truth["workload"], truth["fits"], answer["fits"], truth["peak"], answer["peak_reserved"]))
        assert whatif(truth["trace"], "--card", card)["matches_recording"], truth["workload"]
    failed = sum(not truth["fits"] for truth in real)
    print(f"{len(real)} runs, {failed} out of memory, {exact} equal to the byte, worst error {worst:.2%}")
    assert wrong == []
    return failed


def test_random_workloads(tmp_path, torch_python):
    assert 0 < compare(tmp_path, torch_python, SEEDS, SETTINGS, "2G") < len(SEEDS)


def test_random_workloads_on_conda(tmp_path, conda_torch_python):
    compare(tmp_path, conda_torch_python, SEEDS[:3], [*SETTINGS[:5], "roundup_power2_divisions:[4:1,32:2,>:8]"], "2G")


@pytest.mark.long
def test_models(tmp_path, torch_python):
    models = ["transformer", "conv_net", "lstm", "gpt2", "resnet50"]
    compare(
        tmp_path, torch_python, models, SETTINGS[1:], "3G", {"PYTHONPATH": str(environment("models") / "site-packages")}
    )


@pytest.mark.long
def test_private_pools_and_the_fraction(tmp_path, torch_python):
    compare(tmp_path, torch_python, ["graphs", "memory_pool", "capped"], SETTINGS[:3], "2G")


@pytest.mark.long
def test_smallest_card_is_the_smallest(tmp_path, torch_python):
    (recorded,) = run_all(tmp_path / "recorded", torch_python, ["transformer"], "16G", None)
    card = whatif(recorded["trace"])["smallest_card"]
    assert run_all(tmp_path / "enough", torch_python, ["transformer"], str(card), None)[0]["fits"]
    assert not run_all(tmp_path / "short", torch_python, ["transformer"], str(card - 2 * MIB), None)[0]["fits"]


def test_growing_job_lasts_as_long_as_predicted(tmp_path, torch_python):
    def last_step(card):
        (tmp_path / card).mkdir()
        recording = Recording(
            tmp_path / card, torch_python, JOBS / "causes/growth.py", "hook_keeps_features", card=card
        )
        return recording, recording.report()["processes"][0]["devices"][0]["step"]

    (small, failed_in), (_, lasted_until) = last_step("2G"), last_step("3G")
    answer = whatif(small.folder, "--card", "3G")
    assert (answer["fits"], answer["shown"], answer["approximate"]) == (False, "step", False)
    assert failed_in + answer["more_steps"] + 1 == lasted_until


@pytest.mark.long
def test_larger_step_is_continued_from_a_whole_one(tmp_path, torch_python):
    job = [torch_python, JOBS / "causes/working_set.py", "long_batch"]
    recording = Recording(tmp_path, *job)
    answer = whatif(recording.folder)
    assert (answer["fits"], answer["shown"], answer["approximate"]) == (False, "step", False)
    larger = whatif(recording.folder, "--card", "2200M")
    assert "later in the same step" in larger["summary"]
    assert "scaled from one of another size" in larger["doubts"]
    assert Recording(tmp_path, *job, card=str(answer["smallest_card"] * 103 // 100)).job.returncode == 0
    assert Recording(tmp_path, *job, card=str(answer["smallest_card"] * 97 // 100)).job.returncode != 0


@pytest.fixture(scope="module")
def fragmented(tmp_path_factory, torch_python):
    return Recording(tmp_path_factory.mktemp("job"), torch_python, JOBS / "causes/fragmentation.py", "every_other_tile")


def test_advice_is_replayed_and_works(tmp_path, torch_python, fragmented):
    advice = fragmented.report()["advice"][0]
    assert (advice["setting"], advice["replay"]) == ("expandable_segments:True", "fits")
    assert "the failed request fits" in advice["text"]
    env = {"PYTORCH_CUDA_ALLOC_CONF": advice["setting"]}
    assert Recording(tmp_path, *fragmented.job.args[-3:], env=env).job.returncode == 0


def test_smaller_card_says_where_it_fails(fragmented):
    answer = whatif(fragmented.folder, "--card", "1.5 GiB")
    assert (answer["fits"], answer["card"], answer["fails_at"]["bytes"]) == (False, 3 * GIB // 2, 1500 * MIB)
    assert "torch.empty" in source_line(answer["fails_at"])


@pytest.mark.parametrize(
    "typed",
    ["expandable_segments: true", "PYTORCH_CUDA_ALLOC_CONF='Expandable_Segments:TRUE'", "expandable_segments=True"],
)
def test_settings_as_people_type_them(fragmented, typed):
    assert whatif(fragmented.folder, "--conf", typed) == whatif(fragmented.folder, "--conf", "expandable_segments:True")


@pytest.mark.parametrize(
    ("conf", "words"),
    [
        ("expandable_segment:True", "PyTorch 2.11 has no allocator setting 'expandable_segment'. It accepts max_split"),
        ("throw_on_cudamalloc_oom:True", "no allocator setting 'throw_on_cudamalloc_oom'"),
        ("max_split_size_mb:5", "max_split_size_mb needs a number of MiB"),
        ("roundup_power2_divisions:3", "roundup_power2_divisions needs a power of two"),
        ("expandable_segments", "expandable_segments needs True or False"),
        ("backend:cudaMallocAsync", "cannot be replayed"),
    ],
)
def test_bad_settings_get_one_line(fragmented, conf, words):
    result = subprocess.run([VRAMTRACE, "whatif", "--conf", conf, fragmented.folder], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


def test_job_without_pytorch_has_nothing_to_replay(tmp_path):
    recording = Recording(tmp_path, BUILD / "lib/vramtrace/demo")
    result = subprocess.run([VRAMTRACE, "whatif", recording.folder], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "did not use PyTorch" in result.stderr


def test_replays_of_very_many_blocks_take_turns_and_agree(tmp_path, torch_python):
    job = (
        "import torch; new = lambda size: torch.empty(size, device='cuda')\nkept = [new(16) for _ in range(150_000)]\n"
    )
    job += "big = [new(100 << 20) for _ in range(3)]; del big; pins = [new(51 << 20) for _ in range(3)]; new(150 << 20)"
    folder = Recording(tmp_path, torch_python, "-c", job, env={"VRAMTRACE_NAMES": "off"}).folder
    together = whatif(folder)["alternatives"]
    assert len({each["peak_reserved"] for each in together}) > 2
    for each in together[1:]:
        alone = whatif(folder, "--conf", each["conf"] or "")
        assert (alone["fits"], alone["peak_reserved"]) == (each["fits"], each["peak_reserved"])
