"""Adds up the gradients of parts of a batch in the job's own loop."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from accumulation.lowering import Lowering
from accumulation.splitting import Splitting
from accumulation.step import Step
from edit import Edit, Writing
from passing import taking_call
from project import Project
from protocol import Accumulate, Did
from settings import Found, Settings


def ways(project: Project, action: Accumulate) -> Iterator[Writing]:
    step, settings = Step(project, action.stack), Settings(project)
    number = settings.find(action.setting) if action.setting else None
    looks_summed = step.looks_summed()

    # Where the loader's own line has the size, that line should go on saying how much is on the card at once.
    node = number and number.code and number.code[1].node
    is_in_loader = bool(node and settings.is_loaders(taking_call(project.scopes, node)))

    def split(is_summed: bool, edit: Edit) -> Did:
        return Splitting(step).write(action.parts, is_summed, edit)

    def lower(number: Found, is_summed: bool, edit: Edit) -> Did:
        return Lowering(step, settings, number).write(action.parts, is_summed, edit)

    for is_summed in looks_summed, not looks_summed:
        found: list[Writing] = [partial(split, is_summed)]
        if number and (number.value or 0) > 0 and number.value % action.parts == 0:
            found.insert(0 if is_in_loader else 1, partial(lower, number, is_summed))
        yield from found
