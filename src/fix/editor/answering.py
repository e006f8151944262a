"""Hands each action to its writer, and gathers the ways."""

from __future__ import annotations

import importlib
import itertools
from typing import Any

from edit import Edit, Writing, noting
from project import Project
from protocol import Answer, Refusal, Request, Way, from_json, to_json
from settings import Settings

MOST_WAYS = 8


def writings(project: Project, action: dict[str, Any], refusals: list[Refusal]) -> list[Writing]:
    writer = importlib.import_module(f"writers.{action['do']}")
    kind = getattr(writer, writer.ways.__annotations__["action"])
    typed = from_json(kind, {key: value for key, value in action.items() if key != "do"})
    found: list[Writing] = []
    with noting(refusals):
        found.extend(writer.ways(project, typed))
    return found


def write(project: Project, actions: list[dict[str, Any]]) -> Answer:
    refusals: list[Refusal] = []
    ways: list[Way] = []
    choices = itertools.product(*(enumerate(writings(project, action, refusals)) for action in actions))
    # Actions that belong together are likeliest to work when they are written alike.
    for chosen in sorted(choices, key=lambda each: max(at for at, _ in each) - min(at for at, _ in each)):
        with noting(refusals):
            edit = Edit(project)
            way = edit.finish([writing(edit) for _, writing in chosen])
            if all((way.files, way.command) != (other.files, other.command) for other in ways):
                ways.append(way)
    return Answer(ways[:MOST_WAYS]) if ways else Answer([], refusals[0] if refusals else Refusal("not_found"))


def answer(asked: dict[str, Any]) -> Any:
    request = from_json(Request, asked)
    project = Project(request)
    if request.actions[0]["do"] == "find_settings":
        settings = Settings(project)
        found = [*settings.described(request.actions[0].get("value", 0))]
        return to_json(Answer([], None, found, settings.files.unread))
    return to_json(write(project, request.actions))
