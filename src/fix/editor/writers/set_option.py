"""Gives a library's option a value, as a keyword or as a flag."""

from __future__ import annotations

import ast
import fnmatch
from functools import partial
from typing import Iterator, Sequence

from edit import Edit, Unsuitable, Writing, dotted
from flags import declared_flags, find_flag, set_flag
from project import Project
from protocol import Did, SetOption
from source import Source, integer, keyword, literal, nodes


def as_flag(action: SetOption, spellings: Sequence[str], word: str | None, default: int | None, edit: Edit) -> Did:
    at, prefix = find_flag(edit.command, spellings)
    old = edit.command[at][len(prefix) :] if at and word is not None else default and str(default)
    if action.multiplies:
        word = str(int(old or 1) * int(action.value))
    set_flag(edit.command, spellings, word)
    return Did("set_option", "flag", [], [spellings[0]], old or None, word)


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


def ways(project: Project, action: SetOption) -> Iterator[Writing]:
    word = action.flag_value or str(literal(ast.parse(action.value, mode="eval").body) or action.value)
    for flag in declared_flags(project) if project.runs_script() else ():
        if flag.key == action.name and (flag.takes_value or action.value == "True"):
            yield partial(as_flag, action, flag.spellings, word if flag.takes_value else None, integer(flag.default))

    every = (call for source in project.sources for call in nodes(source.tree, ast.Call))
    named = ((call, each.arg or "") for call in every for each in call.keywords)
    takers = [pair for pair in named if any(fnmatch.fnmatchcase(pair[1], alias) for alias in action.aliases)]
    calls = [call for call in project.calls(action.calls) if not any(keyword(call, each) for each in action.unless)]
    takers = takers or [(call, action.name) for call in calls if keyword(call, action.name) or not action.only_if_given]
    if takers:
        yield partial(as_keyword, action, takers)
    if action.flags and (not project.sources or project.calls(action.parsers)):
        yield partial(as_flag, action, action.flags, word if action.multiplies else action.flag_value, None)
    elif not takers:
        raise Unsuitable("not_found")
