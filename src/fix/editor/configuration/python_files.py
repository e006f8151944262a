"""Python files that only assign values, such as nanoGPT's and MMEngine's configs."""

from __future__ import annotations

import ast
from typing import Any, Iterator

from edit import Edit, Unsuitable
from protocol import Frame
from source import FUNCTIONS, Source, last_name, literal

from configuration.store import Path, Store, nested


def only_assigns(source: Source) -> bool:
    working = (*FUNCTIONS, ast.ClassDef, ast.For, ast.While, ast.Try)
    return source.path.endswith(".py") and not any(isinstance(each, working) for each in ast.walk(source.tree))


def entries(node: ast.AST) -> list[tuple[Any, ast.expr]]:
    """Of a module's assignments, or of a dict however it is written."""
    if isinstance(node, ast.Module):
        assignments = (each for each in node.body if isinstance(each, ast.Assign))
        return [(each.targets[0].id, each.value) for each in assignments if isinstance(each.targets[0], ast.Name)]
    if isinstance(node, ast.Dict):
        return [(key.value, each) for key, each in zip(node.keys, node.values) if isinstance(key, ast.Constant)]
    is_dict = isinstance(node, ast.Call) and last_name(node) == "dict"
    return [(each.arg, each.value) for each in getattr(node, "keywords", ()) if is_dict and each.arg]


def descendants(node: ast.AST, path: Path = ()) -> Iterator[tuple[Path, ast.expr]]:
    for key, value in entries(node):
        yield (*path, key), value
        yield from descendants(value, (*path, key))


def code_of(value: Any) -> str:
    if isinstance(value, dict):
        return f"dict({', '.join(f'{key}={code_of(each)}' for key, each in value.items())})"
    return repr(value)


class PythonFile(Store):
    def __init__(self, source: Source) -> None:
        self.source = source
        self.nodes = dict(descendants(source.tree))
        self.values = {path: literal(node) for path, node in self.nodes.items() if not entries(node)}

    def put(self, path: Path, edit: Edit, value: Any) -> Frame | None:
        source = self.source
        depth = max(at for at in range(len(path) + 1) if not at or path[:at] in self.nodes)
        node, code = self.nodes.get(path[:depth]), code_of(nested(path[depth + 1 :], value))
        if not node:
            last = source.tree.body[-1]
            edit.insert(source, last, f"{path[0]} = {code}", after=True)
            return source.frame(last)
        if depth == len(path):
            edit.replace(source, node, code)
        elif isinstance(node, ast.Dict):
            at = source.span(node)[0] + 1
            edit.splice(source, at, at, f"{path[depth]!r}: {code}, ")
        elif isinstance(node, ast.Call) and last_name(node) == "dict":
            edit.set_keyword(source, node, path[depth], code)
        else:
            raise Unsuitable("layout", source, node)
        return source.frame(node)
