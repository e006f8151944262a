"""Sets a variable in the job's environment."""

from __future__ import annotations

import itertools
import os
from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, SetVariable


def set_variable(name: str, edit: Edit, value: object) -> None:
    words, prefix = edit.command, f"{name}="
    if os.path.basename(words[0]) != "env" or words[1].startswith("-"):
        words = ["env", *words]
    count = next(at for at, word in enumerate(words) if at and "=" not in word)
    others = [word for word in words[1:count] if not word.startswith(prefix)]
    edit.command = [words[0], *others, f"{prefix}{value}", *words[count:]]


def ways(project: Project, action: SetVariable) -> Iterator[Writing]:
    def write(edit: Edit) -> Did:
        given = itertools.takewhile(lambda word: "=" in word, edit.command[1:])
        old = [word.partition("=")[2] for word in given if word.startswith(f"{action.name}=")]
        set_variable(action.name, edit, action.value)
        return Did("set_variable", "variable", [], [action.name], old[-1] if old else None, action.value)

    yield write
