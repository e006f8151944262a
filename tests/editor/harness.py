"""Reads the cases in cases/ACTION/NAME.toml, and asks the editor about them.

    action   the action's keys but "do", which is the folder's name. `also` lists more actions, each with its "do"
    job      job.py as a diff: each line begins with a space, "-" or "+". `files` has others, by name
    command  ["python", "job.py"] unless given. `command_after` is what it becomes
    request  more keys of the request. Those in `opened` are names of `files`
    way      which of the ways the case shows, from 0. `ways` lists all their keys, if that matters
    did      keys that the first action's `did` must have. Its `places` are written as "job.py:3"
    watched  the texts of the lines to watch, in the changed files; none unless given
    refusal  its key, instead of a way. `refused_at` is a part of its line
    results  "same", "close" or "differ": both versions run with PyTorch, and their variables `result` are compared

In an action, "@text" is the frame of the first line that holds the text, "<module call>" is PyTorch's frames between
a call of a module and its forward, "/path.py:function" is a library's frame, and "?name" is a setting's id.
"""

import ast
from pathlib import Path

import tomllib
from answering import answer
from support.paths import ROOT, environment

EDITOR = ROOT / "src/fix/editor"
KEYS = "action also job files command command_after request way ways did watched refusal refused_at results"
MODULE_CALL = {"file": "/lib/site-packages/torch/nn/modules/module.py", "line": 1, "is_module_call": True}


def packages_in():
    """Where the editor finds a job's parsers of YAML and TOML."""
    return [str(environment("yaml") / "site-packages")]


def version(diff, mark):
    lines = diff.splitlines()
    assert all(line[:1] in " +-" for line in lines), "each line must begin with a space, + or -"
    return "".join(line[1:] + "\n" for line in lines if line[:1] in ("", " ", mark))


def write_files(folder, files, saved=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(text))


class Case:
    def __init__(self, path):
        self.name = f"{path.parent.name}/{path.stem}"
        self.keys = tomllib.loads(path.read_text())
        assert set(self.keys) <= set(KEYS.split()), self.name
        self.actions = [{"do": path.parent.name, **self.keys.get("action", {})}, *self.keys.get("also", [])]
        diffs = ({"job.py": self.keys["job"]} if "job" in self.keys else {}) | self.keys.get("files", {})
        self.before = {name: version(diff, "-") for name, diff in diffs.items()}
        self.after = {name: version(diff, "+") for name, diff in diffs.items()}
        self.command = self.keys.get("command", ["python", "job.py"])
        self.command_after = self.keys.get("command_after", self.command)

    def frame(self, folder, part):
        for name, text in self.before.items():
            if part in text:
                line = text[: text.index(part)].count("\n") + 1
                kinds = ast.FunctionDef, ast.AsyncFunctionDef
                functions = [each for each in ast.walk(ast.parse(text)) if isinstance(each, kinds)]
                around = [each.name for each in functions if each.lineno < line <= each.end_lineno]
                return {"file": str(folder / name), "line": line, "function": ["<module>", *around][-1]}
        raise LookupError(f"no line of {self.name} holds {part!r}")

    def expanded(self, request, value):
        if isinstance(value, dict):
            return {key: self.expanded(request, each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.expanded(request, each) for each in value]
        if value == "<module call>":
            return MODULE_CALL
        if isinstance(value, str) and value.startswith("@"):
            return self.frame(Path(request["folder"]), value[1:])
        if isinstance(value, str) and value.startswith("/") and ".py:" in value:
            file, function = value.split(":")
            return {"file": f"/lib/site-packages{file}", "line": 1, "function": function}
        if isinstance(value, str) and value.startswith("?"):
            settings = answer(request | {"actions": [{"do": "find_settings"}]})["settings"]
            return next(each["id"] for each in settings if each["name"] == value[1:])
        return value

    def request(self, folder, saved=str.encode):
        """Writes the files there first."""
        write_files(folder, self.before, saved)
        request = {"folder": str(folder), "command": self.command, **self.keys.get("request", {})}
        request["opened"] = [str(folder / name) for name in request.get("opened", ())]
        if any(name.endswith((".yaml", ".yml", ".toml")) for name in self.before) or "parsers" in request:
            request["packages_in"] = packages_in()
        return request | {"actions": self.expanded(request, self.actions)}


CASES = [Case(path) for path in sorted(Path(__file__).parent.glob("cases/*/*.toml"))]
