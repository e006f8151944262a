"""fit and fix look through a job's data, against whole runs of the same jobs."""

import json
import re

import pytest
from support.commands import Recording, execute, simulated, vramtrace
from support.paths import GIB, JOBS, environment
from support.reports import only_process

FOLDER = JOBS / "ahead"
LOADERS = FOLDER / "loaders.py"


def packages(*names):
    return {"PYTHONPATH": ":".join(str(environment(name) / "site-packages") for name in names), "HF_HUB_OFFLINE": "1"}


@pytest.fixture
def fit(tmp_path, torch_python):
    def run(*words, card="2G", flags=(), env=None):
        done = vramtrace(
            "fit", "--card", card, "--check", "--json", *flags, "--", torch_python, *words, env=env, cwd=tmp_path
        )
        answer = json.loads(done.stdout)
        assert done.returncode == (not answer["fits"]), done.stderr
        return answer

    return run


def test_the_step_and_the_peak_are_those_of_a_whole_run(fit, tmp_path, torch_python):
    short = {"COUNT": "400", "PLACE": "250"}
    answer = fit(LOADERS, "plain", env=short)
    whole = Recording(tmp_path, torch_python, LOADERS, "plain", card="8G", env=short)
    assert answer["peak_allocated"] == only_process(whole.folder)["devices"][0]["peak_allocated"]
    assert (answer["fails_at_step"], answer["fits"], answer["lower_bound"]) == (63, False, False)
    assert answer["ahead"]["worst"] == {"step": 63, "shape": [4, 3000], "length": 3000, "evaluation": False}
    assert (answer["ahead"]["batches"], answer["ahead"]["whole"], answer["ahead"]["longer_samples"]) == (100, True, 1)

    def fits_with(length):
        command = simulated(torch_python, LOADERS, "plain", card="2G")
        return execute(*command, env=short | {"LONG": str(length)}).returncode == 0

    holds = answer["ahead"]["length_that_fits"]
    assert fits_with(holds) and not fits_with(holds * 11 // 10)


def test_the_answer_says_it_in_words(tmp_path, torch_python):
    done = vramtrace("fit", "--card", "2G", "--", torch_python, LOADERS, "shuffled", cwd=tmp_path)
    text = " ".join(done.stdout.split())
    assert re.search(r"Step [\d,]+ needs 2.5\d GiB: one sample has 3,000 tokens, and the card holds 2,1\d0\.", text)
    assert "the step is not fixed" in text and "looked through all 1,000 batches" in text
    assert done.returncode == 0


@pytest.mark.parametrize("job", ["workers", "stream", "accumulating", "counts_its_samples"])
def test_every_kind_of_loop_is_taken_to_the_long_batch(fit, job):
    answer = fit(LOADERS, job, env={"COUNT": "2800"})
    assert answer["fails_at_step"] == answer["ahead"]["worst"]["step"] == 635 and answer["ahead"]["whole"]
    has_run_again = any("ran again with none skipped" in note for note in answer["notes"])
    assert answer["ending"] != "failed" and has_run_again == (job == "counts_its_samples")


@pytest.mark.parametrize("job", ["counted_in_rounds", "pairs"])
def test_a_long_batch_that_is_easy_to_miss(fit, job):
    assert fit(LOADERS, job)["fails_at_step"] == 635


def test_a_sampler_that_never_ends_is_read_once_round(fit):
    answer = fit(LOADERS, "endless")
    assert answer["fails_at_step"] == 635 and not any("skipped" in note for note in answer["notes"])


def test_looking_at_the_loop_keeps_none_of_its_tensors(fit):
    assert fit(LOADERS, "lets_go_of_a_local")["peak_allocated"] < GIB // 2


def test_a_batch_that_cannot_be_copied_does_the_job_no_harm(fit):
    assert fit(LOADERS, "uncopyable")["ending"] == "finished"


@pytest.mark.parametrize("job", ["stops_early", "sliced", "counted"])
def test_data_that_the_job_never_reads_does_not_count(fit, job):
    answer = fit(LOADERS, job)
    assert answer["fits"] and answer["fails_at_step"] is None and answer["ahead"]["worst"]["length"] == 60


def test_a_random_order_is_sized_by_the_worst_draw(fit):
    answer = fit(LOADERS, "joined")
    assert answer["ahead"]["random"] and not answer["fits"]
    assert answer["ahead"]["worst"] == {"step": None, "shape": [12000], "length": None, "evaluation": False}


@pytest.mark.long
def test_sorted_data_takes_few_steps(fit, tmp_path, torch_python):
    answer = fit(LOADERS, "ascending")
    assert answer["passes"] < 100 and answer["ahead"]["worst"]["step"] == 1000
    whole = Recording(tmp_path, torch_python, LOADERS, "ascending").report()
    assert answer["fails_at_step"] == pytest.approx(whole["processes"][0]["devices"][0]["step"], rel=0.01)


def test_batches_of_one_shape_are_not_read(fit):
    ahead = fit(LOADERS, "one_shape")["ahead"]
    assert (ahead["ending"], ahead["whole"]) == ("one_shape", False) and ahead["batches"] < 20


def test_it_says_how_much_it_saw_when_time_runs_out(fit):
    answer = fit(LOADERS, "slow_data", flags=["--ahead", "1"])
    (reason,) = answer["reasons"]
    assert answer["lower_bound"] and reason["kind"] == "data_not_seen" and not answer["ahead"]["whole"]
    assert f"{answer['ahead']['batches']} of 250,000 batches" in reason["text"]


def test_the_longest_batch_of_the_evaluation(fit):
    answer = fit(LOADERS, "evaluates", card="1400M")
    assert answer["fails_at_step"] == 1000
    assert (answer["ahead"]["worst"]["evaluation"], answer["ahead"]["worst"]["length"]) == (True, 3000)


def test_what_a_loop_collects_keeps_its_size(fit):
    assert fit(LOADERS, "collects_features")["peak_allocated"] > 20000 * 20000 * 4


@pytest.mark.parametrize("job", ["saves", "saves_without_loader"])
def test_the_first_save(fit, job):
    answer = fit(FOLDER / "saving.py", job, card="1G")
    assert answer["fails_at_step"] == 5000 and answer["passes"] < 2000 and answer["peak_allocated"] > GIB


def test_a_job_that_resumes(fit, tmp_path):
    answer = fit(FOLDER / "resumes.py")
    assert answer["resumed"] and answer["peak_allocated"] > 6 * 2048 * 2048 * 4
    assert answer["processes"] == 1 and not list(tmp_path.iterdir())


@pytest.mark.long
def test_a_job_that_only_seems_to_resume(fit):
    answer = fit(FOLDER / "resumes.py", env={"AFRESH": "1"})
    assert not answer["resumed"] and any("it needed no more" in note for note in answer["notes"])


@pytest.mark.parametrize(("words", "step"), [(["1000"], 1012), (["2"], None), (["50", "lets go"], None)])
def test_a_slow_leak_gets_its_step_if_the_job_gets_there(fit, words, step):
    assert fit(LOADERS, "leaks", *words, card="1400M")["fails_at_step"] == (step and pytest.approx(step, rel=0.03))


def test_ranks_stay_in_step(fit):
    answer = fit("-m", "torch.distributed.run", "--nproc-per-node", "2", LOADERS, "two_ranks", card="2x2G")
    assert (answer["ending"], answer["fails_at_step"]) == ("finished", 318)
    assert [card["fits"] for card in answer["cards"]] == [False, True]


@pytest.mark.parametrize(
    ("words", "needs", "step"),
    [(["trainer"], "models", 1251), (["trainer", "300"], "models", None), (["lightning"], "lightning", 1251)],
    ids=["trainer", "max_steps", "lightning"],
)
def test_frameworks(fit, words, needs, step):
    answer = fit(FOLDER / "frameworks.py", *words, card="1800M", env=packages(needs))
    assert answer["fails_at_step"] == step and answer["passes"] < 400 and answer["ending"] != "failed"


def test_check_needs_a_card():
    done = vramtrace("fit", "--check", "--", "true")
    assert done.returncode == 2 and "--card" in done.stderr


def test_fix_reaches_the_step_and_offers_a_length(tmp_path, torch_python):
    (tmp_path / "job.py").write_text((FOLDER / "one_at_a_time.py").read_text())
    done = vramtrace("fix", "--json", "--card", "1G", "--", torch_python, "job.py", cwd=tmp_path, timeout=600)
    answer = json.loads(done.stdout)
    assert answer["reproduced"] and answer["skipped_to_step"] == 20001
    (limit,) = (fix for fix in answer["fixes"] if fix["kind"] == "shorter_input")
    assert limit["fits"] and limit["changes_results"] and re.search(r"\+ +ids = ids\[:, :\d{4}\]", limit["edit"])
    assert "cuts 3 samples in all 24,000 batches" in limit["text"]
