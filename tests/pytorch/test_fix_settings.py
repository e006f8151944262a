"""vramtrace fix on a job whose settings are in a file that its command does not name."""

import json
import shutil

import pytest
from support.paths import JOBS
from support.serving import answer


@pytest.fixture
def first_fix(tmp_path, torch_python):
    def ask(card, **settings):
        shutil.copy(JOBS / "fix/from_file.py", tmp_path)
        (tmp_path / "run.json").write_text(json.dumps({"test": settings, "train": settings}, indent=1))
        words = "--card", card, "--", torch_python, "from_file.py"
        fixes = answer("fix", *words, cwd=tmp_path, env={"SETTINGS": "run.json"})["fixes"]
        assert fixes[0]["fits"]
        return fixes

    return ask


def added(fix):
    return [line[1:].strip() for line in fix["edit"].splitlines()[2:] if line.startswith("+")]


@pytest.mark.long
def test_the_batch_is_lowered_in_the_file_to_a_value_that_the_job_takes(first_fix):
    fix, *others = first_fix("2G", batch_size=12, max_length=512)
    assert (fix["text"], added(fix)) == ("Lower train.batch_size from 12 to 6.", ['"batch_size": 6,'])
    assert any("from 12 to 8" in each["text"] and "must divide" in each["outcome"] for each in others)


@pytest.mark.long
def test_at_batch_size_one_the_sequence_is_shortened(first_fix):
    fix = first_fix("2G", batch_size=1, max_length=8192)[0]
    assert (fix["kind"], added(fix), fix["changes_results"]) == ("shorter_input", ['"max_length": 4096'], True)


@pytest.mark.long
def test_accumulation_that_the_job_ignores_is_not_claimed(first_fix):
    fixes = first_fix("2G", batch_size=12, max_length=512, accumulation_steps=1)
    assert not any("accumulation_steps" in (each["edit"] or "") for each in fixes)


@pytest.mark.long
def test_the_loader_that_is_read_has_the_batch_size_though_it_came_before_the_card(tmp_path, torch_python):
    shutil.copy(JOBS / "fix/early_loaders.py", tmp_path)
    fix = answer("fix", "--card", "2G", "--", torch_python, "early_loaders.py", cwd=tmp_path)["fixes"][0]
    assert added(fix)[0] == "trained = DataLoader(samples, batch_size=2)"


@pytest.mark.long
def test_a_batch_is_split_in_one_way_only_if_every_way_changes_batch_norm(tmp_path, torch_python):
    shutil.copy(JOBS / "fix/normalised.py", tmp_path)
    fixes = answer("fix", "--card", "2500M", "--", torch_python, "normalised.py", cwd=tmp_path)["fixes"]
    (fix,) = (each for each in fixes if each["kind"] == "smaller_batch")
    assert (fix["results"], fix["edit"]) == ("differ", None) and "--accum-steps" in fix["command"]
