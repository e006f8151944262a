"""Changes one of the settings that were found."""

from __future__ import annotations

import ast
from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, SetSetting
from settings import Settings


def ways(project: Project, action: SetSetting) -> Iterator[Writing]:
    found = Settings(project).find(action.setting)
    value = ast.literal_eval(str(action.value))

    def write(edit: Edit) -> Did:
        place = found.turn(edit, value)
        return Did("set_setting", "number", [place] if place else [], [found.name], str(found.value), str(value))

    yield write
