"""Finds the code that a chain of references stands for: its variables, and all that is stored at its end."""

from __future__ import annotations

import ast
from typing import Iterable, Iterator, NamedTuple, Sequence

from flow import Flow
from flow_state import ADD_MANY, ADD_ONE, SAME, State
from project import Project
from protocol import Chain, Step
from scopes import COMPREHENSIONS, Variable
from source import FUNCTIONS, arguments, last_name, method_name
from values import Classes, Held, Path, Values, index_of, is_read, key_of, may_match, parts_of

EMPTY_MAKERS = "list", "dict", "set", "deque", "defaultdict", "OrderedDict", "Queue", "field"


class Store(NamedTuple):
    value: ast.expr  # or the target, where that is one of several results
    steps: Sequence[Step]  # from there to the tensors
    is_addition: bool = False  # rather than an assignment to the variable
    is_many: bool = False  # its items are what is stored


def root_variable(project: Project, chain: Chain) -> Variable | None:
    source, scopes = project.open(chain.file) if chain.file else None, project.scopes
    if not source or source.tree not in scopes.files or chain.root not in ("local", "global"):
        return None
    if chain.root == "global":
        return scopes.global_of(source, chain.name)
    functions = scopes.by_kind[ast.FunctionDef] + scopes.by_kind[ast.AsyncFunctionDef]
    functions = [each for each in functions if each.name == chain.function]
    found = (scopes.lookup(chain.name, each.body[0]) for each in functions if scopes.source_of(each) is source)
    return next((each for each in found if each and isinstance(each.scope, FUNCTIONS)), None)


def classes_named(values: Values, name: str) -> Classes:
    return tuple(each for each in values.scopes.all(ast.ClassDef) if each.name == name) if name else None


def path_of(steps: Iterable[Step]) -> Path:
    """As far as the first attribute."""
    keys = []
    for step in steps:
        if step.kind not in ("key", "item"):
            break
        keys.append(step.name or None)
    return tuple(keys)


def assigned(values: Values, target: ast.AST) -> ast.expr | None:
    """The target itself, if no one expression is its value. None if no assignment binds it."""
    parent = values.parents[target]
    if isinstance(parent, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return parent.value
    whole = assigned(values, parent) if isinstance(parent, (ast.Tuple, ast.List)) else None
    if not whole or not isinstance(target, ast.expr):
        return None
    own = next(key for key, part in parts_of(parent) if part is target)
    parts = parts_of(whole) if isinstance(whole, (ast.Tuple, ast.List)) and is_read(whole) else []
    return next((part for key, part in parts if key is not None and key == own), target)


def is_named(value: ast.AST) -> bool:
    return isinstance(value, (ast.Name, ast.Attribute, ast.Subscript)) and is_read(value)


def is_empty(value: ast.AST) -> bool:
    """As in total = 0, seen = {"loss": []} and items = deque(maxlen=9)."""
    if isinstance(value, ast.Call):
        return last_name(value) in EMPTY_MAKERS and (
            last_name(value) == "defaultdict" or all(map(is_empty, value.args))
        )
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mult):
        return isinstance(value.left, ast.List) and is_empty(value.left)
    if isinstance(value, (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp)):
        return all(is_empty(part) for _, part in parts_of(value))
    return isinstance(value, ast.Constant)


def additions_at(values: Values, state: State, steps: Sequence[Step]) -> Iterator[Store]:
    """If that name for a container is being added to. The steps begin with the container's own."""
    parent = values.parents[state.node]
    outer = values.parents.get(parent)
    if isinstance(parent, ast.AugAssign) and parent.target is state.node:
        yield Store(parent.value, steps, True, True)
    elif isinstance(parent, ast.Subscript) and parent.value is state.node and not is_read(parent):
        value, is_many = assigned(values, parent), isinstance(parent.slice, ast.Slice)
        if value and may_match(key_of(index_of(parent)), state.path[0]):
            yield Store(value, steps[not is_many :], True, is_many)
    elif isinstance(outer, ast.Call) and outer.func is parent and not (values.callees(outer) or ([], False))[1]:
        if method_name(outer) in ADD_ONE and outer.args:
            yield Store(outer.args[-1 if method_name(outer) in ("insert", "setdefault") else 0], steps[1:], True)
        elif method_name(outer) in ADD_MANY:
            yield from (Store(each, steps, True, True) for each in outer.args)
            yield from (Store(each.value, steps[1:], True) for each in outer.keywords if each.arg)


def stores_into(values: Values, names: list[ast.AST], steps: Sequence[Step], seen: set[ast.AST]) -> list[Store]:
    """Under any name for these containers. What goes into a container that they hold comes before that container."""
    path = path_of(steps)
    starts: list[Held] = [(each, path) for each in names]
    aliases = Flow(values, is_moved=False).follow(State(*each) for each in values.ancestors(starts) if each[1])
    found: list[Store] = []
    for state in aliases.earlier:
        if 0 < len(state.path) <= len(path) and state.kinship == SAME and not state.is_mixed:
            found += additions_at(values, state, steps[len(path) - len(state.path) :])
    # In seen = torch.cat(seen), nothing new is stored.
    remade = {state.node for state, earlier in aliases.earlier.items() if found and earlier}
    for value in filter(None, (assigned(values, each) for each in names if not is_read(each))):
        made: list[ast.AST] = [value]
        if path and is_named(value):
            made = [each for each, inner in values.origins(value, path) if inner == path]
        for each in made:
            if isinstance(each, ast.expr) and not (each in remade and isinstance(each, (ast.Call, *COMPREHENSIONS))):
                found.append(Store(each, steps, False, bool(path)))
    stores = []
    for store in found:
        if store.value not in seen and not is_empty(store.value):
            seen.add(store.value)
            is_filled = store.is_addition and path_of(store.steps) and is_named(store.value)
            stores += (stores_into(values, [store.value], store.steps, seen) if is_filled else []) or [store]
    return stores


def names_for(project: Project, chain: Chain, at: int) -> list[ast.AST]:
    """All that spell the attribute at that step, or for -1 the root."""
    values = project.values
    if at < 0:
        variable = root_variable(project, chain)
        return [*variable.bindings, *values.scopes.references(variable)] if variable else []
    step = chain.steps[at]
    classes = classes_named(values, step.owner)
    members = [each for member in values.members(classes, step.name) for each in member.bindings]
    return [*members, *values.attribute_uses(classes, step.name)]


def find_stores(project: Project, chain: Chain, before: int | None = None) -> list[Store]:
    """To the last attribute before that step that the user's code stores to, or else to the root."""
    attributes = [at for at, step in enumerate(chain.steps[:before]) if step.kind == "attribute"]
    for at in reversed([-1, *attributes]):
        names = names_for(project, chain, at)
        stores = stores_into(project.values, names, chain.steps[at + 1 :], set())
        if stores:
            return stores
    return []


def field_argument(values: Values, record: ast.expr, name: str) -> ast.expr | None:
    """What becomes that field of a named tuple, a dataclass or a namespace."""
    if not isinstance(record, ast.Call) or any(isinstance(each, ast.Starred) for each in arguments(record)):
        return None
    fields = values.fields(record)
    given = dict([*zip(fields, record.args), *((each.arg or "", each.value) for each in record.keywords)])
    return given.get(name) if name in fields else None
