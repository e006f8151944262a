"""Gives a library's option a value, as a flag, a key in a settings file or a keyword."""

from __future__ import annotations

import ast
import fnmatch
from functools import partial
from typing import Any, Callable, Iterator, Optional

from configuration.shell import value_of
from edit import Edit, Unsuitable, Writing, dotted
from project import Project
from protocol import Did, Frame, SetOption
from settings import Settings
from source import Source, integer, keyword, literal, nodes

Put = Callable[[Edit, Any], Optional[Frame]]


def as_setting(action: SetOption, name: str, put: Put, old: Any, value: Any, edit: Edit) -> Did:
    if action.multiplies:
        value = (old if type(old) is int and old > 0 else 1) * int(action.value)
    place = put(edit, value)
    before, after = (None if each is None else str(each) for each in (old, value))
    return Did("set_option", "key" if place else "flag", [place] if place else [], [name], before, after)


def new_value(action: SetOption, source: Source, value: str, given: ast.expr | None) -> str:
    if given and action.multiplies:
        number = integer(given)
        return str(number * int(value)) if number else f"{dotted(source, given)} * {value}"
    entries, old = literal(ast.parse(value, mode="eval").body), literal(given)
    if not given or not isinstance(entries, dict) or isinstance(given, ast.Constant):
        return value
    if isinstance(old, dict) and set(old) <= set(entries):
        return value
    if isinstance(old, dict) and {**old, **entries} == old:
        return source.code(given)
    kept = source.code(given) if isinstance(given, ast.Dict) else f"({dotted(source, given)} or {{}})"
    return f"{{**{kept}, {value[1:]}"


def as_keyword(action: SetOption, takers: list[tuple[ast.Call, str]], edit: Edit) -> Did:
    places, old, new = [], None, action.value
    for call, name in takers:
        source, given = edit.project.scopes.source_of(call), keyword(call, name)
        old = source.code(given.value) if given else None
        new = new_value(action, source, edit.code(source, call, action.value), given.value if given else None)
        edit.set_keyword(source, call, name, new)
        places.append(source.frame(call))
    return Did("set_option", "keyword", places, [takers[-1][1]], old, new)


def in_settings(settings: Settings, action: SetOption, value: Any) -> Iterator[Writing]:
    """Where the job has a setting of that name."""
    for found in (each for each in settings.outside_code() if each.key == action.name):
        if value is True if found.is_switch else not found.choices or value in found.choices:
            yield partial(as_setting, action, found.name, found.put, found.value, value)


def as_new_key(settings: Settings, action: SetOption, value: Any) -> Iterator[Writing]:
    """In a table that names the callee, as Hydra's _target_ does, or that holds others of its keywords."""
    for store in settings.composed:
        callees = store.callees()
        for table, keys in store.tables().items():
            is_named = any(fnmatch.fnmatchcase(callees.get(table, ""), each) for each in action.calls)
            if is_named or (set(keys) & set(action.siblings) and table not in callees):
                for found in settings.as_new_key(store, (*table, action.name), None):
                    yield partial(as_setting, action, found.name, found.put, None, value)


def add_entry(source: Source, beside: ast.expr, name: str, edit: Edit, value: Any) -> Frame:
    quote, before = source.code(beside)[0], source.line(beside.lineno)[: beside.col_offset]
    gap = source.newline + before if before.isspace() else " "
    at = source.span(beside)[0]
    edit.splice(source, at, at, f"{quote}{name}{quote}: {value!r},{gap}")
    return source.frame(beside)


def as_new_entry(project: Project, action: SetOption, value: Any) -> Iterator[Writing]:
    """In a dict of the code's, for a library that takes no keywords."""
    for source in project.sources:
        for table in nodes(source.tree, ast.Dict):
            keys = {literal(key): key for key in table.keys if isinstance(key, ast.Constant)}
            beside = next((keys[each] for each in action.siblings if each in keys), None)
            if beside and action.name not in keys:
                yield partial(
                    as_setting, action, action.name, partial(add_entry, source, beside, action.name), None, value
                )


def ways(project: Project, action: SetOption) -> Iterator[Writing]:
    settings, value = Settings(project), literal(ast.parse(action.value, mode="eval").body)
    found = [] if value is None else [*in_settings(settings, action, value)]

    every = (call for source in project.sources for call in nodes(source.tree, ast.Call))
    named = ((call, each.arg or "") for call in every for each in call.keywords)
    takers = [pair for pair in named if any(fnmatch.fnmatchcase(pair[1], alias) for alias in action.aliases)]
    calls = [call for call in project.calls(action.calls) if not any(keyword(call, each) for each in action.unless)]
    takers = takers or [(call, action.name) for call in calls if keyword(call, action.name) or not action.only_if_given]
    may_take_table = all(not keyword(*pair) and not all(each.arg for each in pair[0].keywords) for pair in takers)
    if value is not None and may_take_table and not action.only_if_given:
        found += as_new_key(settings, action, value)
        found += () if action.calls else as_new_entry(project, action, value)
    if takers:
        found.append(partial(as_keyword, action, takers))
    if action.flags and (not project.sources or project.calls(action.parsers)):
        given = settings.command.find(action.flags)
        put, old = partial(settings.command.give, action.flags), value_of(given[1].word) if given else None
        found.append(partial(as_setting, action, action.flags[0], put, old, action.flag_value))
    if not found:
        raise Unsuitable("not_found")
    yield from found
