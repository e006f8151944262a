"""Hands a model to a library once it is made, and goes on with what the library gives back."""

from __future__ import annotations

from functools import partial
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Writing
from models import Made, made_models
from project import Project
from protocol import Did, Stack


class AdaptModel(NamedTuple):
    """Ways: `once`, for each model that the job makes."""

    call: str  # code, with MODEL for the model
    makers: Sequence[str]  # callees that make one
    stack: Stack = ()  # of its forward pass
    module: str = ""


def write(action: AdaptModel, made: Made, edit: Edit) -> Did:
    call = edit.code(made.source, made.statement, action.call).replace("MODEL", made.name)
    edit.insert(made.source, made.statement, f"{made.name} = {call}", after=True)
    return Did("adapt_model", "once", [made.source.frame(made.statement)], [made.name], new=call)


def ways(project: Project, action: AdaptModel) -> Iterator[Writing]:
    for made in made_models(project, action.stack, action.module, action.makers):
        yield partial(write, action, made)
