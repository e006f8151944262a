"""Makes one link of a cycle a weak reference."""

from __future__ import annotations

import ast
import functools
from typing import Iterator, NamedTuple, Sequence

from edit import Edit, Unsuitable, Writing
from lookups import attribute_reads
from project import Project
from protocol import Chain, Did
from source import last_name, nodes
from stores import assigned, classes_named
from values import Classes, Values, is_read
from watching import watch, watch_with_callers


class WeakenLink(NamedTuple):
    """There is a way, `proxy`, for each link that may be the one back."""

    chains: Sequence[Chain]  # the cycle's links, each from an instance to the next


def is_link_back(values: Values, target: ast.Attribute, value: ast.expr) -> bool:
    """To what an object is handed, or to the one that hands itself over. What an object makes, it owns."""
    variable = values.scopes.variable(value)
    parameters = values.parameters(values.scopes.function_around(target))
    if not variable or not all(isinstance(each, ast.arg) for each in variable.bindings):
        return False
    is_of_self = any(last_name(target.value) == each.arg for each in parameters[:1])
    return is_of_self != (variable.bindings[0] in parameters[:1])


def copies_of(values: Values, classes: Classes) -> Iterator[ast.Call]:
    """A weak reference does not come back from a pickle as it went in."""
    for call in values.scopes.all(ast.Call):
        if last_name(call) in ("save", "dump", "dumps", "deepcopy") and call.args:
            parts = (values.classes(each) or () for each in nodes(call.args[0], ast.expr))
            yield from [call] * any(kind in (classes or ()) for part in parts for kind in part)


def weaken(edit: Edit, link: Chain, cycle: Sequence[Chain]) -> Did:
    values, scopes, name = edit.project.values, edit.project.scopes, link.steps[0].name
    classes, places = classes_named(values, link.name), []
    for target in (each for each in values.attribute_uses(classes, name) if not is_read(each)):
        source, value = scopes.source_of(target), assigned(values, target)
        value = value and scopes.live(value)
        if value and is_link_back(values, target, value):
            passed = values.ancestors([(value, ())])
            if any(node is target for node, _ in passed):  # there is no proxy of a proxy
                raise Unsuitable("layout", source, target)
            code = source.code(value)
            unless = (
                ""
                if all(values.classes(each) for each, _ in values.origins(value))
                else f"None if {code} is None else "
            )
            edit.replace(source, value, f"{unless}{edit.code(source, value, 'weakref.proxy')}({code})")
            places.append(source.frame(target))
            watch(edit, [target])
    if not places:
        raise Unsuitable("no_link")
    # Its object may be gone by the time that it is read.
    members = tuple(kind for each in cycle for kind in classes_named(values, each.name) or ())
    reads = [node for node, _ in attribute_reads(values, classes, name)]
    watch_with_callers(edit, [*reads, *copies_of(values, members)])
    return Did("weaken_link", "proxy", places, [f"{link.name}.{name}"])


def ways(project: Project, action: WeakenLink) -> Iterator[Writing]:
    for link in reversed(action.chains):
        if [step.kind for step in link.steps] == ["attribute"]:
            yield functools.partial(weaken, link=link, cycle=action.chains)
