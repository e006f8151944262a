"""Changes a whole number that was found among the job's settings."""

from __future__ import annotations

from typing import Iterator

from edit import Edit, Writing
from project import Project
from protocol import Did, SetSetting
from settings import Settings


def ways(project: Project, action: SetSetting) -> Iterator[Writing]:
    number = Settings(project).find(action.setting)

    def write(edit: Edit) -> Did:
        command = list(edit.command)
        number.turn(edit, action.value)
        places = [number.place] if number.place and command == edit.command else []
        return Did("set_setting", "number", places, [number.name], str(number.value), str(action.value))

    yield write
