"""Names the links of a chain of references. Only names that are in some source code are used, so never data."""

from __future__ import annotations

import dis
from types import CellType, FrameType, FunctionType, MemberDescriptorType, MethodType, TracebackType
from typing import Any, NamedTuple

import census_spelling as links
import torch
from census_roots import Roots
from census_search import CACHE, Search
from census_spelling import ATTRIBUTE, ITEM, KEY, Chain, Link, file_of, own_file
from census_tensors import STORAGE, attributes, class_dict, inherited, mro

REFERENCE, VIEW, GRAPH, EXCEPTION, CYCLE, NATIVE = range(6)
LONGEST_NAME = 120
LARGEST_RECORD = 16  # a dictionary with more entries is a collection, and its keys are data
ADDERS = ("append", "appendleft", "extend", "add", "insert", "setdefault", "update", "put")


class Name(NamedTuple):
    chain: Chain
    how: int = REFERENCE
    others: tuple[Chain, ...] = ()
    is_final: bool = False  # what lies beyond adds nothing to it
    owner: Any = None  # if this is an object's dictionary of attributes


def spelt(steps: Chain) -> str:
    return "".join({ATTRIBUTE: f".{each.name}", KEY: f"[{each.name!r}]"}.get(each.kind, "[*]") for each in steps)


class Names:
    def __init__(self, search: Search, roots: Roots) -> None:
        self.search, self.roots, self.spelling = search, roots, roots.spelling
        self.cycles: dict[int, list[Any]] = {}
        self.known: dict[int, Name] = {}
        self.labels: dict[int, dict[int, tuple[object, bool]]] = {}  # each part's key, and whether it is an attribute
        self.classes: dict[int, str] = {}

    def of_class(self, value: Any) -> str:
        return self.spelling.of_class(type(value))

    def step(self, owner: Any, key: Any = None, is_attribute: bool = False) -> Chain:
        kind = owner if issubclass(type(owner), type) else type(owner)
        is_literal = type(key) is str and key.isidentifier() and key in self.spelling.literals
        is_spelt = self.spelling.has_attribute(key, kind) if is_attribute else is_literal
        how, name = (ATTRIBUTE if is_attribute else KEY, key) if is_spelt else (ITEM, "")
        of_class = self.classes.get(id(kind)) or self.classes.setdefault(id(kind), self.spelling.of_class(kind))
        return (Link(how, name, of_class, "", issubclass(kind, torch.nn.Module)),)

    def find_labels(self, value: Any, is_attributes: bool) -> dict[int, tuple[object, bool]]:
        kind = type(value)
        pairs: list[tuple[object, Any]] = list(attributes(value).items())
        if issubclass(kind, type):
            pairs = list(class_dict(value).items())
        elif is_attributes:
            pairs = list(dict.items(value))
        elif issubclass(kind, torch.nn.Module):
            for table in "_parameters", "_buffers", "_modules":
                pairs += dict.items(attributes(value).get(table, {}))
        fields = inherited(kind, "_fields")
        if issubclass(kind, tuple) and type(fields) is tuple:
            pairs += zip(fields, tuple.__iter__(value))
        for each in mro(kind):
            for name, slot in class_dict(each).items():
                if type(slot) is MemberDescriptorType and not name.startswith("__"):
                    try:
                        pairs.append((name, slot.__get__(value)))
                    except AttributeError:
                        continue
        labels = {id(part): (key, True) for key, part in pairs}
        if issubclass(kind, dict) and not is_attributes and dict.__len__(value) <= LARGEST_RECORD:
            labels.update((id(part), (key, False)) for key, part in list(dict.items(value)))
        return labels

    def label(self, parent: Any, part: Any, owner: Any = None) -> Chain:
        """The owner is the object whose dictionary of attributes the parent is."""
        if type(parent) in (list, tuple):
            return self.step(parent)
        if type(parent) in (CellType, MethodType):
            return ()
        if id(parent) not in self.labels:
            self.labels[id(parent)] = self.find_labels(parent, owner is not None)
        return self.step(parent if owner is None else owner, *self.labels[id(parent)].get(id(part), ()))

    def ring(self, cycle: list[Any]) -> tuple[Chain, ...]:
        objects = [each for each in cycle if not any(each is attributes(other) for other in cycle)]
        chains: list[Chain] = []
        for each, following in zip(objects, objects[1:] + objects[:1]):
            is_inner = chains and type(each) in (list, tuple, dict, set)
            start = chains.pop() if is_inner else (Link(links.INSTANCE, self.of_class(each)),)
            chains.append(start + self.label(each, following))
        return (*chains[:6], chains[0][:1])

    def root_name(self, value: Any) -> Name:
        if id(value) in self.cycles:
            return Name((Link(links.INSTANCE, self.of_class(value)),), CYCLE, self.ring(self.cycles[id(value)]))
        if id(value) in self.search.roots:
            chain = self.roots.chain_of(self.search.roots[id(value)])
            return Name(chain, is_final=chain[0].kind == links.FORWARD_PASS)
        if issubclass(type(value), (torch.Tensor, STORAGE)):
            return Name((Link(0),), NATIVE)
        return Name((Link(links.TEMPORARY, self.of_class(value)),), is_final=True)

    def extend(self, name: Name, parent: Any, value: Any) -> Name:
        if name.is_final:
            has_frame = name.how == EXCEPTION and type(value) is FrameType and value.f_code.co_flags & 1
            is_named = has_frame and not name.others and self.spelling.is_written(value.f_code)
            return name._replace(others=((Link(links.FRAME, value.f_code.co_name),),)) if is_named else name
        if type(value) is CellType and type(name.owner) is FunctionType:
            code = name.owner.__code__
            return Name(self.spelling.of_variable(code, code.co_freevars[[*map(id, parent)].index(id(value))]))
        if type(parent) is FunctionType and value is parent.__closure__:
            return name._replace(owner=parent)
        if type(value) is dict and (value is attributes(parent) or issubclass(type(parent), type)):
            return name._replace(owner=parent)
        chain = name.chain + self.label(parent, value, name.owner if type(parent) is dict else None)
        if len(chain[0].owner) + sum(len(each.name) + 1 if each.name else 3 for each in chain) > LONGEST_NAME:
            return name._replace(chain=(*name.chain, Link(links.MORE)), is_final=True)
        return name._replace(chain=chain, owner=None)

    def restart(self, name: Name, value: Any) -> Name:
        """Some things are better known by their own names than by the way to them."""
        kind = type(value)
        if name.is_final:
            return name
        if issubclass(kind, (BaseException, TracebackType, FrameType)) and name.how != CYCLE:
            return name._replace(how=EXCEPTION, is_final=True)
        if kind is CACHE:
            function, home = attributes(value).get("__qualname__"), attributes(value).get("__module__")
            words = function.replace(".<locals>", "").split(".") if type(function) is str else [""]
            is_spelt = all(self.spelling.has(word, [home]) for word in words)
            root = Link(links.CACHED, str(function), "", own_file(file_of(home))) if is_spelt else Link(links.CACHED)
            return Name((root,), is_final=True)
        return Name((Link(links.CLASS, self.spelling.of_class(value)),)) if issubclass(kind, type) else name

    def of(self, value: Any) -> Name:
        chain = []
        while value is not None and id(value) not in self.known:
            chain.append(value)
            value = self.search.parents.get(id(value))
        for each in reversed(chain):
            name = self.root_name(each) if value is None else self.extend(self.known[id(value)], value, each)
            self.known[id(each)] = self.restart(name, each)
            value = each
        return self.known[id(value)]

    def storing_line(self, chain: Chain) -> tuple[str, str, int] | None:
        """Where the user's code adds to that variable or attribute, or else assigns it, if there is only one place."""
        at = max(at for at, each in enumerate(chain) if each.kind not in (KEY, ITEM))
        if chain[at].kind not in (links.LOCAL, links.GLOBAL, ATTRIBUTE) or not chain[at].name:
            return None
        (kind, word, owner, *_), inside = chain[at], chain[at + 1 :]
        is_attribute, keys = kind == ATTRIBUTE, [each.name for each in inside[:1] if each.name]
        additions, assignments = set(), set()
        keyed: set[tuple[str, str, int]] = set()
        for code in self.roots.users_code:
            variables = code.co_varnames + code.co_freevars + code.co_cellvars
            if not self.spelling.is_written(code) or word not in code.co_names + variables:
                continue
            if kind == links.LOCAL and word in code.co_varnames and code.co_name != owner:
                continue
            starts, line, loaded_at, keyed_at = dict(dis.findlinestarts(code)), 0, 0, 0
            is_just_loaded = False
            for instruction in dis.get_instructions(code):
                line = starts.get(instruction.offset) or line
                place, operation, value = (code.co_filename, code.co_name, line), instruction.opname, instruction.argval
                keyed_at = line if "CONST" in operation and value in keys else keyed_at
                is_adding = operation == "STORE_SUBSCR" or (value in ADDERS and (is_just_loaded or bool(keys)))
                if is_adding and loaded_at == line:
                    additions.add(place)
                    keyed.update([place] * (keyed_at == line))
                is_ours = (word in value if type(value) is tuple else value == word) and "CONST" not in operation
                is_ours = is_ours and (("ATTR" in operation) == is_attribute or bool(kind == links.GLOBAL and owner))
                is_just_loaded = is_ours and operation.startswith("LOAD")
                loaded_at = line if is_just_loaded else loaded_at
                if is_ours and operation.startswith("STORE"):
                    assignments.add((*place, loaded_at == line or (is_attribute and code.co_name != "__init__")))
        updates = {each[:3] for each in assignments if each[3]}
        places = keyed or (additions if inside else None) or updates or {each[:3] for each in assignments}
        return places.pop() if len(places) == 1 else None
