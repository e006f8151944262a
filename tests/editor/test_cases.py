"""Each writer turns its cases' code into what they show, or refuses. harness.py describes a case."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import CASES, EDITOR, answer
from support.paths import environment

WRITERS = sorted(path.stem for path in EDITOR.glob("writers/[!_]*.py"))


def line_at(files, path, line):
    return files[path].split("\n")[line - 1].strip()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path, capsys):
    given, expected = answer(case.request(tmp_path)), case.keys
    before = {str(tmp_path / name): text for name, text in case.before.items()}
    assert capsys.readouterr().err == ""
    if "refusal" in expected:
        assert ([way["edit"] for way in given["ways"]], (given["refusal"] or {}).get("key")) == (
            [],
            expected["refusal"],
        )
        if "refused_at" in expected:
            place = given["refusal"]["place"]
            assert expected["refused_at"] in line_at(before, place["file"], place["line"])
        return
    assert given["refusal"] is None
    if "ways" in expected:
        assert [way["did"][0]["way"] for way in given["ways"]] == expected["ways"]
    way = given["ways"][expected.get("way", 0)]
    after = before | {path: text.encode("latin-1").decode() for path, text in way["files"].items()}
    for name, text in case.after.items():
        assert after[str(tmp_path / name)] == text
    assert way["command"] == case.command_after
    assert sorted(line_at(after, each["path"], each["line"]) for each in way["watched"]) == sorted(
        expected.get("watched", [])
    )
    did = way["did"][0] | {"places": [f"{Path(at['file']).name}:{at['line']}" for at in way["did"][0]["places"]]}
    assert did | expected.get("did", {}) == did

    assert {path: Path(path).read_text() for path in before} == before
    if way["edit"]:
        subprocess.run(["patch", "-s", "-p1", "--batch"], input=way["edit"].encode(), cwd=tmp_path, check=True)
    assert {path: Path(path).read_text() for path in before} == after


@pytest.mark.parametrize("case", [case for case in CASES if case.before != case.after], ids=lambda case: case.name)
def test_a_file_as_windows_saves_it(case, tmp_path):
    """With a byte order mark, carriage returns, and no end to its last line."""

    def saved(text):
        return text.rstrip("\n").replace("\n", "\r\n").encode("utf-8-sig")

    files = answer(case.request(tmp_path, saved))["ways"][case.keys.get("way", 0)]["files"]
    assert {path: text.encode("latin-1").rstrip(b"\r\n") for path, text in files.items()} == {
        str(tmp_path / name): saved(text) for name, text in case.after.items() if text != case.before[name]
    }


@pytest.mark.parametrize("writer", WRITERS)
def test_a_writer_has_a_case_and_one_that_runs(writer):
    own = [case for case in CASES if case.actions[0]["do"] == writer]
    assert [case for case in own if "refusal" not in case.keys]
    assert [case for case in own if "results" in case.keys]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_other_pythons_answer_alike(version, tmp_path):
    requests = [case.request(tmp_path / case.name) for case in CASES]
    program = "import json, sys, answering; json.dump([*map(answering.answer, json.load(sys.stdin))], sys.stdout)"
    python = environment(f"python-{version}") / "bin/python"
    said = subprocess.check_output([python, "-SBc", program], input=json.dumps(requests), cwd=EDITOR, text=True)
    for case, request, given in zip(CASES, requests, json.loads(said), strict=True):
        assert given == answer(request), case.name
