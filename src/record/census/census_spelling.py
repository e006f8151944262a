"""Tells the names that some source code spells out from those that were made at run time, which are the job's data."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from types import CodeType, ModuleType
from typing import Any, Iterable, Iterator, NamedTuple, Tuple

from census_tensors import class_dict, class_name, mro

CELLS = re.compile(r"<(ipython-input|python-input|stdin)|.*/ipykernel_\d+/")
NOTEBOOKS_OWN = re.compile(r"Out|_oh|_+\d*")
IS_HEAP_TYPE = 1 << 9
LARGEST_SOURCE = 4 << 20

# As in trace/format.h.
LOCAL, GLOBAL, LAST_ERROR, CLASS, INSTANCE, TEMPORARY, CACHED, HANDLED, FRAME, FORWARD_PASS, SMALLER = range(1, 12)
ATTRIBUTE, KEY, ITEM, MORE = range(12, 16)


class Link(NamedTuple):
    kind: int
    name: str = ""
    owner: str = ""
    file: str = ""
    is_of_module: bool = False


Chain = Tuple[Link, ...]


def is_users(file: object) -> bool:
    return type(file) is str and not any(
        part in file for part in ("-packages/", "/lib/python3.", "/lib64/python3.", "<frozen ", "<vramtrace>")
    )


def own_file(file: str) -> str:
    return file if is_users(file) else ""


def namespace(module: Any) -> dict[str, Any]:
    """Without the module's own __getattr__, which may import."""
    return vars(ModuleType)["__dict__"].__get__(module) if issubclass(type(module), ModuleType) else {}


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested_code(constant)


def file_of(module: object) -> str:
    file = namespace(sys.modules.get(module)).get("__file__") if type(module) is str else None
    return file if type(file) is str else ""


class Spelling:
    """Code that is in memory answers first. A module's own code has gone once it has run, so then its file is read."""

    def __init__(self) -> None:
        self.program: set[int] = set()  # the code of python -c, which has no file
        self.is_source = dict.fromkeys(map(file_of, list(sys.modules)), True)
        self.texts: dict[str, str] = {}
        self.words: set[str] = set()
        self.literals: set[str] = set()  # the user's own
        self.answers: dict[tuple[str, str], bool] = {}

    def is_written(self, code: CodeType) -> bool:
        """As opposed to generated, as the methods of a dataclass are."""
        file = code.co_filename
        if file not in self.is_source:
            self.is_source[file] = bool(CELLS.match(file)) or not is_users(file) or os.path.isfile(file)
        return self.is_source[file] or id(code) in self.program

    def learn(self, codes: Iterable[CodeType], is_users: bool) -> None:
        for code in filter(self.is_written, codes):
            self.words.update(code.co_names)
            if is_users:
                constants = [part for each in code.co_consts for part in (each if type(each) is tuple else [each])]
                self.literals.update(each for each in constants if type(each) is str)

    def text_of(self, file: str) -> str:
        if file not in self.texts:
            self.texts[file] = ""
            if file.endswith(".py") or file == file_of("__main__"):
                with contextlib.suppress(OSError, ValueError):
                    if os.path.isfile(file):  # and no pipe
                        with open(file, "rb") as source:
                            self.texts[file] = source.read(LARGEST_SOURCE).decode(errors="replace")
            elif not file:
                cache = namespace(sys.modules.get("linecache")).get("cache", {})
                cells = [entry for name, entry in list(cache.items()) if type(name) is str and CELLS.match(name)]
                self.texts[file] = "".join(line for entry in cells if len(entry) > 2 for line in entry[2])
        return self.texts[file]

    def has(self, word: object, modules: Iterable[object] = ()) -> bool:
        if type(word) is not str or not word.isidentifier():
            return False
        if word in self.words or word in self.literals or NOTEBOOKS_OWN.fullmatch(word):
            return True
        for file in map(file_of, modules):
            if (word, file) not in self.answers:
                text = self.text_of(file)
                self.answers[word, file] = word in text and bool(re.search(rf"\b{word}\b", text))
            if self.answers[word, file]:
                return True
        return False

    def has_attribute(self, word: object, kind: type) -> bool:
        return self.has(word, (class_dict(each).get("__module__") for each in mro(kind)))

    def has_module(self, name: str) -> bool:
        """A trace has the names of files in any case."""
        path = re.split(r"[/.]", file_of(name))
        return all(part in path or self.has(part) for part in name.split("."))

    def of_class(self, kind: type) -> str:
        """That of its nearest base, if its own was made at run time."""
        for each in mro(kind):
            home = class_dict(each).get("__module__")
            is_native = not vars(type)["__flags__"].__get__(each) & IS_HEAP_TYPE or file_of(home).endswith(".so")
            if is_native or self.has(class_name(each), [home]):
                return class_name(each)
        return "object"

    def of_variable(self, code: CodeType, name: Any) -> Chain:
        """It has no name if it was put into locals(), or is generated code's."""
        if name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars) and self.is_written(code):
            return (Link(LOCAL, name, code.co_name, own_file(code.co_filename)),)
        return Link(LOCAL), Link(ITEM)
