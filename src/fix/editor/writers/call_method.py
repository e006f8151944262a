"""Calls a method of a model or a pipeline before the job uses it."""

from __future__ import annotations

import ast
from functools import partial
from typing import Iterator

from edit import Edit, Writing, dotted
from models import Made, entry_place, is_object_call, makings, path_names, running_calls
from project import Project
from protocol import CallMethod, Did
from source import last_name


def write(action: CallMethod, made: Made, is_once: bool, edit: Edit) -> Did:
    edit.insert(made.source, made.statement, f"{made.name}.{action.method}", after=is_once)
    return Did(
        "call_method",
        "once" if is_once else "before",
        [made.source.frame(made.statement)],
        [made.name],
        new=action.method,
    )


def ways(project: Project, action: CallMethod) -> Iterator[Writing]:
    place = entry_place(project, action.stack)
    names, owner = path_names(action.module)[:1], f".{action.owner}" * bool(action.owner)
    here = []
    # Without an owner, what calls a module from inside a library is a trainer, and not the model.
    for call in running_calls(project.scopes, place, action.module)[: bool(owner) or place.calls_module()]:
        holder = call.func
        if isinstance(holder, ast.Attribute) and not place.calls_module() and not is_object_call(project.scopes, call):
            holder = holder.value
            if last_name(holder) == action.owner and isinstance(holder, ast.Attribute):
                holder = holder.value
            else:
                owner = ""
        names = [last_name(holder), *(() if action.owner else names)]
        here.append(Made(place.source, place.statement, dotted(place.source, holder)))
    for made in reversed(makings(project, action.stack, names, action.makers)):
        yield partial(write, action, made._replace(name=made.name + owner), True)
    for made in here:
        yield partial(write, action, made._replace(name=made.name + owner), False)
