"""The settings that the editor finds in a job's command, settings files and code."""

import json

import pytest
from answering import answer
from harness import packages_in, write_files

JOB = """\
import argparse
from torch.utils.data import DataLoader as Loader
from sizes import WIDTH

parser = argparse.ArgumentParser()
parser.add_argument("-b", "--batch-size", type=int, default=64)
parser.add_argument("--crop", dest="side", type=int, default=224)
parser.add_argument("--config", default="default.toml")
args = parser.parse_args()

def make(data, size, workers=2):
    return Loader(data, size,
                  num_workers=workers)

def export(batch_size=1):
    return trace(batch_size)

train_loader = make(train_set, args.batch_size // ranks)
val_loader = Loader(val_set, 48)
options = {"batch_size": config["test"]["rows"], "rate": 0.5, "start": 0, "shuffle": True}
Loader(test_set, **options)
build(WIDTH)
"""
FILES = {
    "job.py": JOB,
    "sizes.py": "WIDTH = 512\n",
    "a.yaml": "# rows: 1\ntrain:\n  data:\n    rows: 32\ntest:\n  rate: 1.5\n  rows: 16  # few\n",
    "default.toml": "[model.head]\ndepth = 3\n",
}
OPTIONS = [
    {"name": "batch_size", "flags": ["--batch-size", "-b"], "value": 64},
    {"name": "side", "flags": ["--crop"], "value": 224},
]


def settings(folder, *words):
    write_files(folder, FILES)
    request = {"folder": str(folder), "command": ["python", "job.py", *words], "packages_in": packages_in()}
    request["opened"] = [str(folder / name) for name in FILES]
    request["parsers"] = [{"options": OPTIONS}]
    found = answer(request | {"actions": [{"do": "find_settings", "value": 1}]})["settings"]
    return [each for each in found if each["value"]]


def lines(setting):
    return {JOB.split("\n")[each["line"] - 1].strip() for each in setting["reaches"]}


def test_the_one_that_wins_comes_first(tmp_path):
    found = settings(tmp_path, "-b", "8", "--config=a.yaml", "model.depth=4")
    assert [(each["name"], each["key"], each["value"]) for each in found] == [
        ("model.depth", "depth", 4),
        ("-b", "batch_size", 8),
        ("train.data.rows", "rows", 32),
        ("test.rows", "rows", 16),
        ("WIDTH", "width", 512),
        ("model.head.depth", "depth", 3),
        ("--crop", "side", 224),
        ("batch_size", "batch_size", 64),
        ("side", "side", 224),
        ("workers", "workers", 2),
        ("batch_size", "batch_size", 1),
        ("batch_size", "batch_size", 48),
    ]
    assert len({each["id"] for each in found}) == len(found)


def test_the_names_around_a_setting(tmp_path):
    contexts = {each["value"]: each["context"] for each in settings(tmp_path, "a.yaml")}
    assert [contexts[value] for value in (32, 16, 3, 48)] == [
        ["train", "data"],
        ["test"],
        ["model", "head"],
        ["val_loader", "val_set"],
    ]


def test_the_calls_that_a_setting_reaches(tmp_path):
    reached = {each["value"]: lines(each) for each in settings(tmp_path, "a.yaml")}
    assert {"return Loader(data, size,", "num_workers=workers)"} < reached[64]
    assert reached[48] == {"val_loader = Loader(val_set, 48)"}
    assert reached[16] == {"Loader(test_set, **options)"}
    assert reached[1] == {"return trace(batch_size)"}
    assert reached[512] == {"build(WIDTH)"}


@pytest.mark.parametrize(
    ("name", "text", "reason", "line"),
    [
        ("a.yaml", "rows: 1\ntoken: hunter2: [\n", "it is not valid YAML", 2),
        ("a.toml", "rows = 1\n\ntoken = hunter2\n", "it is not valid TOML", 3),
        ("a.json", '{\n"token": hunter2}', "it is not valid JSON", 2),
    ],
)
def test_a_bad_file_is_named_but_not_quoted(tmp_path, name, text, reason, line):
    write_files(tmp_path, {name: text})
    request = {"folder": str(tmp_path), "command": ["train", name], "packages_in": packages_in()}
    given = answer(request | {"actions": [{"do": "find_settings"}]})
    assert given["unread"] == [{"file": str(tmp_path / name), "reason": reason, "line": line}]


def test_a_default_of_a_library_is_set_in_the_users_call(tmp_path):
    library = "site-packages/zoo.py"
    files = {"job.py": "model.encode(texts)\n", library: "def encode(self, texts, batch_size=32):\n    run(texts)\n"}
    write_files(tmp_path, files)
    stack = [{"file": str(tmp_path / "job.py"), "line": 1}, {"file": str(tmp_path / library), "line": 2}]
    stack[1]["function"] = "encode"
    request = {"folder": str(tmp_path), "command": ["python", "job.py"], "stacks": [stack]}
    (setting,) = answer(request | {"actions": [{"do": "find_settings"}]})["settings"]
    (way,) = answer(request | {"actions": [{"do": "set_setting", "setting": setting["id"], "value": 8}]})["ways"]
    assert (setting["value"], way["files"]) == (32, {str(tmp_path / "job.py"): "model.encode(texts, batch_size=8)\n"})


def test_a_vocabulary_is_no_setting(tmp_path):
    write_files(tmp_path, {"a.json": json.dumps({"rows": 8, "words": {"\0": 1, "\ud800": 2}})})
    request = {"folder": str(tmp_path), "command": ["train", "a.json"], "actions": [{"do": "find_settings"}]}
    assert [each["name"] for each in answer(request)["settings"]] == ["rows"]


def test_a_value_under_an_except_clause_is_found(tmp_path):
    write_files(tmp_path, {"job.py": "try:\n    import fast\nexcept ImportError:\n    rows = 4\n"})
    request = {"folder": str(tmp_path), "command": ["python", "job.py"], "packages_in": packages_in()}
    found = answer(request | {"actions": [{"do": "find_settings", "value": 1}]})["settings"]
    assert [(each["name"], each["value"]) for each in found] == [("rows", 4)]
