"""Reads settings files with their real parsers. The editor has no packages, so it borrows the job's."""

from __future__ import annotations

import configparser
import functools
import importlib
import io
import json
import re
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from configuration.shell import value_of
from configuration.store import Path, nested


class NoParser(Exception):
    pass


@functools.lru_cache(None)
def borrow(names: tuple[str, ...], folders: tuple[str, ...]) -> Any:
    """The first of these modules that can be imported."""
    own = list(sys.path)
    sys.path += folders
    try:
        for name in names:
            try:
                return importlib.import_module(name)
            except ImportError:
                continue
    finally:
        sys.path[:] = own
    raise NoParser(names[-1])


def untagged(loader: Any, tag: str, node: Any) -> Any:
    """A tag may stand for any code, which must not run here."""
    if node.id == "scalar":
        return f"{tag} {node.value}"
    return loader.construct_sequence(node, deep=True) if node.id == "sequence" else loader.construct_mapping(node, True)


def load_yaml(text: str, folders: Sequence[str]) -> Any:
    library = borrow(("yaml", "ruamel.yaml"), tuple(folders))
    is_pyyaml = library.__name__ == "yaml"
    base = getattr(library, "CSafeLoader", library.SafeLoader) if is_pyyaml else library.SafeConstructor
    loader: Any = type("Loader", (base,), {})
    loader.add_multi_constructor("", untagged)
    if is_pyyaml:
        return library.load(text, loader)
    reader = library.YAML(typ="safe", pure=True)
    reader.Constructor = loader
    return reader.load(text)


def load_toml(text: str, folders: Sequence[str]) -> Any:
    return borrow(("tomllib", "toml", "pip._vendor.tomli", "tomli"), tuple(folders)).loads(text)


def load_ini(text: str, folders: Sequence[str]) -> Any:
    parser = configparser.RawConfigParser(inline_comment_prefixes=("#", ";"))
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_file(io.StringIO(text, newline=None))
    return {name: {key: value_of(each) for key, each in section.items()} for name, section in parser.items() if section}


def yaml_entries(path: Path, word: str) -> Iterator[str]:
    yield "\n".join(f"{'  ' * depth}{key}:" for depth, key in enumerate(path)) + f" {word}"
    yield from json_entries(path, word)


def json_entries(path: Path, word: str) -> Iterator[str]:
    yield re.sub(r"null(?=}+$)", lambda _: word, json.dumps(nested(path, None)))[1:-1]


def assignments(path: Path, word: str) -> Iterator[str]:
    yield f"{'.'.join(map(str, path))} = {word}"


class Format(NamedTuple):
    name: str
    load: Callable[[str, Sequence[str]], Any]
    entries: Callable[[Path, str], Iterator[str]]  # ways to write a key with its value, below some table


YAML, INI = Format("YAML", load_yaml, yaml_entries), Format("INI", load_ini, assignments)
FORMATS = {
    ".yaml": YAML,
    ".yml": YAML,
    ".json": Format("JSON", lambda text, _: json.loads(text), json_entries),
    ".toml": Format("TOML", load_toml, assignments),
    ".ini": INI,
    ".cfg": INI,
}
