"""Sets a variable in the job's environment."""

from __future__ import annotations

import os
from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, SetVariable


def ways(project: Project, action: SetVariable) -> Iterator[Writing]:
    def write(edit: Edit) -> Did:
        words, prefix = edit.command, f"{action.name}="
        if os.path.basename(words[0]) != "env" or words[1].startswith("-"):
            words = ["env", *words]
        count = next(at for at, word in enumerate(words) if at and "=" not in word)
        old = [word[len(prefix) :] for word in words[1:count] if word.startswith(prefix)]
        others = [word for word in words[1:count] if not word.startswith(prefix)]
        edit.command = [words[0], *others, prefix + action.value, *words[count:]]
        return Did("set_variable", "variable", [], [action.name], old[-1] if old else None, action.value)

    yield write
