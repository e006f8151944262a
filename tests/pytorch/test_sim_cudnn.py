"""The simulator asks the job's own cuDNN for its plans. The figures are what a real H100 took."""

import json

import pytest
from support.commands import Recording, simulate, vramtrace
from support.paths import JOBS, environment

MIB = 1 << 20
PLANS = JOBS / "sim/plans.py"
ON_THE_H100 = {
    "transposed_layout": 537_018_515,
    "pointwise": 0,
    "depthwise": 0,
    "split_among_clusters": 4_260_559,
    "benchmarked": 207_765_504,
}


def scratch(python, *cases, card="H100", **options):
    job = simulate(python, PLANS, *cases, card=card, **options)
    assert job.returncode == 0, job.stderr
    assert "vramtrace:" not in job.stderr
    assert "Could not load" not in job.stderr
    return json.loads(job.stdout)


def test_each_kind_of_plan_takes_what_it_took_on_the_card(torch_python):
    taken = scratch(torch_python, *ON_THE_H100, "with_little_room")
    assert 32 * MIB < taken.pop("with_little_room") < 80 * MIB, "the next plan that fits is not the leanest"
    assert taken == pytest.approx(ON_THE_H100, abs=MIB / 8)


@pytest.mark.parametrize("release", ["torch-2.11.0", "torch-2.16.0"])
def test_attention_with_grouped_heads_takes_a_workspace(release):
    """Gradients of keys and values for every head in half precision, and of the queries in single."""
    assert scratch(environment(release) / "bin/python", "grouped_attention")["grouped_attention"] > 64 * MIB


def test_plans_over_the_limit_are_left_out(torch_python):
    taken = scratch(torch_python, "transposed_layout", options=["cudnn-workspace=300M"])
    assert taken["transposed_layout"] <= 300 * MIB


def test_planning_leaves_nothing_in_a_recording(tmp_path, torch_python):
    recording = Recording(tmp_path, torch_python, PLANS, "pointwise", "depthwise", card="H100")
    assert recording.job.returncode == 0, recording.job.stderr
    assert "error" not in recording.text().lower()


@pytest.mark.parametrize(("card", "is_modelled"), [("H100", False), ("B200", True)])
def test_a_model_takes_over_where_cudnn_cannot_plan_and_fit_says_so(tmp_path, conda_torch_python, card, is_modelled):
    """This build has cuDNN 9.10, which crashes when it plans for Blackwell with no card."""
    command = ["--yes", "--json", "--card", card, "--", conda_torch_python, PLANS, "benchmarked", "transposed_layout"]
    answer = json.loads(vramtrace("fit", *command, cwd=tmp_path, timeout=600).stdout)
    assert answer["ending"] == "finished"
    assert answer["convolutions_modelled"] == is_modelled
    assert answer["peak_allocated"] == pytest.approx(1024 * MIB, rel=0.02)


@pytest.mark.parametrize(
    ("card", "fits", "is_leaner"), [("3G", True, False), ("1500M", True, True), ("1300M", False, False)]
)
def test_fit_tries_leaner_plans_where_the_fastest_do_not_fit(tmp_path, torch_python, card, fits, is_leaner):
    """The tensors take 1 GiB, the fastest plan as much again, and the context 300 MiB."""
    command = ["--yes", "--json", "--card", card, "--", torch_python, PLANS, "wide_in_half"]
    answer = json.loads(vramtrace("fit", *command, cwd=tmp_path, timeout=600).stdout)
    assert (answer["fits"], answer["leaner_plans"]) == (fits, is_leaner)
