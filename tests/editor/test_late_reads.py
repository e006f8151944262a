"""An edit must mend or watch every line that may read what it changed, also where no trial goes."""

import json
from pathlib import Path

import pytest
from harness import write_files
from late_reads import HARMLESS, MENDED, WATCHED, ask
from support.commands import simulate


def watched_lines(way):
    texts = (way["files"].get(each["path"]) or Path(each["path"]).read_text() for each in way["watched"])
    return [text.split("\n")[each["line"] - 1].strip() for text, each in zip(texts, way["watched"], strict=True)]


@pytest.mark.parametrize("name", MENDED)
def test_a_read_is_mended_or_else_watched(name, tmp_path):
    mended, *others = ask(tmp_path, "to_host", *MENDED[name])["ways"]
    assert (mended["did"][0]["way"], watched_lines(mended)) == ("mended", [])
    assert all(any(each["after"] >= 0 for each in way["watched"]) for way in others)


@pytest.mark.parametrize(("transform", "name"), [(each, name) for each in WATCHED for name in WATCHED[each]])
def test_what_cannot_be_mended_is_watched(transform, name, tmp_path):
    ways = ask(tmp_path, transform, *WATCHED[transform][name])["ways"]
    assert ways
    for way in ways:
        assert [line for line in watched_lines(way) if "# watched" in line or line.startswith("row @")], way["edit"]


@pytest.mark.parametrize("transform", HARMLESS)
def test_a_line_that_copes_is_left_alone(transform, tmp_path):
    way = ask(tmp_path, transform, "", HARMLESS[transform])["ways"][0]
    assert way["did"][0]["way"] == "plain" and [line[:11] for line in watched_lines(way)] == ["bank.append"]


@pytest.mark.parametrize(
    "late",
    ["step and sum(bank).backward()", "if step: sum(bank).backward()", "[part.backward() for part in bank if step]"],
)
def test_a_branch_within_a_line_cannot_be_watched(late, tmp_path):
    given = ask(tmp_path, "detach", "", late)
    assert (given["ways"], given["refusal"]["key"]) == ([], "cannot_watch")


RUN_EACH = """
import json, os, runpy, sys
errors = {}
for folder in sys.argv[1:]:
    os.chdir(folder)
    sys.path[0] = folder
    sys.path_importer_cache.clear()
    sys.modules.pop("other", None)
    try:
        runpy.run_path("job.py", run_name="__main__")
    except Exception as error:
        errors[folder] = repr(error)
print(json.dumps(errors))
"""


def test_the_mended_jobs_run_with_their_branch_taken(tmp_path, torch_python):
    """On the second card. Each job's edit without its mends must fail, or it would test nothing."""
    mended, unmended = [], []
    for name, parts in MENDED.items():
        for folders, folder in (mended, tmp_path / name), (unmended, tmp_path / f"{name}, unmended"):
            files = ask(folder, "to_host", *parts)["ways"][0]["files"]
            unmend = (lambda text: text) if folders is mended else lambda text: text.replace(".came_from =", ".lost =")
            write_files(folder, {path: unmend(text) for path, text in files.items()})
            folders.append(str(folder))
    done = simulate(torch_python, "-c", RUN_EACH, *mended, *unmended, env={"LATE": 1, "DEVICE": "cuda:1"})
    assert done.returncode == 0, done.stderr
    errors = json.loads(done.stdout)
    assert {folder: errors[folder] for folder in mended if folder in errors} == {}
    assert [folder for folder in unmended if "device" not in errors.get(folder, "")] == []
