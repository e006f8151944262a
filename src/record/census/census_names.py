"""Puts a chain of references into words. Only names that are in some source code are shown, so never the job's data."""

from __future__ import annotations

import dis
import re
from types import CellType, FrameType, FunctionType, MemberDescriptorType, MethodType, TracebackType
from typing import Any, NamedTuple

import torch
from census_roots import A_LOCAL, IN_PROGRESS, Roots
from census_search import CACHE, Search
from census_tensors import STORAGE, attributes, class_dict, inherited, mro

REFERENCE, VIEW, GRAPH, EXCEPTION, CYCLE, NATIVE = range(6)
LONGEST_NAME = 120
LARGEST_RECORD = 16  # a dictionary with more entries is a collection, and its keys are data
ADDERS = ("append", "appendleft", "extend", "add", "insert", "setdefault", "update", "put")


class Name(NamedTuple):
    text: str
    how: int = REFERENCE
    detail: str = ""
    is_final: bool = False  # what lies beyond adds nothing to it
    is_cache: bool = False
    owner: Any = None  # if this is an object's dictionary of attributes


class Names:
    def __init__(self, search: Search, roots: Roots) -> None:
        self.search, self.roots, self.spelling = search, roots, roots.spelling
        self.cycles: dict[int, list[Any]] = {}
        self.known: dict[int, Name] = {}
        self.labels: dict[int, dict[int, tuple[object, bool]]] = {}  # each part's key, and whether it is an attribute

    def of_class(self, value: Any) -> str:
        return self.spelling.of_class(type(value))

    def attribute(self, key: object, owner: Any) -> str:
        kind = owner if issubclass(type(owner), type) else type(owner)
        return f".{key}" if self.spelling.has_attribute(key, kind) else "[*]"

    def entry(self, key: object) -> str:
        return f"[{key!r}]" if type(key) is str and key.isidentifier() and key in self.spelling.literals else "[*]"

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

    def label(self, parent: Any, part: Any, owner: Any = None) -> str:
        """The owner is the object whose dictionary of attributes the parent is."""
        if type(parent) in (list, tuple):
            return "[*]"
        if type(parent) in (CellType, MethodType):
            return ""
        if id(parent) not in self.labels:
            self.labels[id(parent)] = self.find_labels(parent, owner is not None)
        key, is_attribute = self.labels[id(parent)].get(id(part), (None, False))
        return self.attribute(key, parent if owner is None else owner) if is_attribute else self.entry(key)

    def links(self, cycle: list[Any]) -> str:
        objects = [each for each in cycle if not any(each is attributes(other) for other in cycle)]
        words: list[str] = []
        for each, following in zip(objects, objects[1:] + objects[:1]):
            owner = words.pop() if words and type(each) in (list, tuple, dict, set) else self.of_class(each)
            words.append(owner + self.label(each, following))
        return " -> ".join([*words[:6], self.of_class(objects[0])])

    def root_name(self, value: Any) -> Name:
        if id(value) in self.cycles:
            return Name(self.of_class(value), CYCLE, self.links(self.cycles[id(value)]))
        if id(value) in self.search.roots:
            name = self.roots.name_of(self.search.roots[id(value)])
            return Name(name, is_final=name == IN_PROGRESS)
        if issubclass(type(value), (torch.Tensor, STORAGE)):
            return Name("", NATIVE)
        return Name(f"a temporary {self.of_class(value)}", is_final=True)

    def extend(self, name: Name, parent: Any, value: Any) -> Name:
        if name.is_final:
            has_frame = name.how == EXCEPTION and type(value) is FrameType and value.f_code.co_flags & 1
            is_named = has_frame and not name.detail and self.spelling.is_written(value.f_code)
            return name._replace(detail=f"{value.f_code.co_name}()") if is_named else name
        if type(value) is CellType and type(name.owner) is FunctionType:
            cells = [id(cell) for cell in parent]
            code = name.owner.__code__
            variable = self.spelling.of_variable(code, code.co_freevars[cells.index(id(value))])
            return Name(variable or A_LOCAL)
        if type(parent) is FunctionType and value is parent.__closure__:
            return name._replace(owner=parent)
        if type(value) is dict and (value is attributes(parent) or issubclass(type(parent), type)):
            return name._replace(owner=parent)
        text = name.text + self.label(parent, value, name.owner if type(parent) is dict else None)
        if len(text) > LONGEST_NAME:
            return name._replace(text=name.text + "...", is_final=True)
        return name._replace(text=text, owner=None)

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
            function = function if all(self.spelling.has(word, [home]) for word in words) else "a function"
            return Name(f"the cache of {function}", is_final=True, is_cache=True)
        return Name(self.spelling.of_class(value)) if issubclass(kind, type) else name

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

    def storing_line(self, name: str) -> tuple[str, str, int] | None:
        """Where the user's code adds to that variable or attribute, or else assigns it, if there is only one place."""
        match = re.search(r"(\w+)((?:\[[^]]*\])*)$", name)
        if not match or " " in name.rpartition("(): ")[2]:
            return None
        word, is_attribute = match[1], name[: match.start()].endswith(".")
        keys = re.findall(r"^\['(\w+)'\]", match[2])
        additions, assignments = set(), set()
        keyed: set[tuple[str, str, int]] = set()
        for code in self.roots.users_code:
            if not self.spelling.is_written(code) or word not in (
                *code.co_names,
                *code.co_varnames,
                *code.co_freevars,
                *code.co_cellvars,
            ):
                continue
            if "(): " in name and not is_attribute and word in code.co_varnames and f"{code.co_name}(" not in name:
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
                is_ours = is_ours and ("ATTR" in operation) == is_attribute
                is_just_loaded = is_ours and operation.startswith("LOAD")
                loaded_at = line if is_just_loaded else loaded_at
                if is_ours and operation.startswith("STORE"):
                    assignments.add((*place, loaded_at == line or (is_attribute and code.co_name != "__init__")))
        updates = {each[:3] for each in assignments if each[3]}
        places = keyed or (additions if match[2] else None) or updates or {each[:3] for each in assignments}
        return places.pop() if len(places) == 1 else None
