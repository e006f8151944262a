"""Adds up the gradients of parts of a batch in the job's own loop."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from accumulation.lowering import Lowering
from accumulation.splitting import Splitting
from accumulation.step import Step
from edit import Writing
from project import Project
from protocol import Accumulate
from settings import Settings


def ways(project: Project, action: Accumulate) -> Iterator[Writing]:
    step, settings = Step(project, action.stack), Settings(project)
    number = settings.find(action.setting) if action.setting else None
    looks_summed = step.is_summed(step.losses[0], step.before)
    for is_summed in looks_summed, not looks_summed:
        yield partial(lambda summed, edit: Splitting(step).write(action.parts, summed, edit), is_summed)
        if number and number.value % action.parts == 0:
            yield partial(
                lambda summed, edit: Lowering(step, settings, number).write(action.parts, summed, edit), is_summed
            )
