"""Chooses the names that an edit brings into a file, so that none collides and each means what it should."""

from __future__ import annotations

import ast
import builtins
import itertools
import keyword
import re

from scopes import Scopes
from source import Source, nodes

STANDARD = "contextlib", "copy", "functools", "gc", "itertools", "traceback", "weakref"


def is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.Import, ast.ImportFrom))


def package_of(statement: ast.stmt) -> str:
    name = statement.names[0].name if isinstance(statement, ast.Import) else getattr(statement, "module", "")
    return (name or "").partition(".")[0]


class Naming:
    def __init__(self, source: Source, scopes: Scopes) -> None:
        self.source, self.scopes = source, scopes
        self.taken = {*dir(builtins), *keyword.kwlist}
        for node in ast.walk(source.tree):
            if not isinstance(node, (ast.Attribute, ast.keyword, ast.Constant, ast.ImportFrom)):
                values = (value if isinstance(value, list) else [value] for _, value in ast.iter_fields(node))
                self.taken.update(each.partition(".")[0] for one in values for each in one if isinstance(each, str))
        self.added: dict[str, str] = {}
        self.imports: list[tuple[int, str]] = []  # each line with its position

    def new_name(self, *wanted: str) -> str:
        numbered = (f"{wanted[-1]}_{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain(wanted, numbered) if each not in self.taken)
        self.taken.add(name)
        return name

    def visible_imports(self, at: ast.AST) -> dict[str, str]:
        """By its full name, the name of each import that is sure to have run there, and that nothing shadows."""
        found = {}
        statements = [each for each in (at, *self.source.around(at)) if isinstance(each, ast.stmt)]
        for statement in statements:
            block = self.source.block_of(statement)
            for alias in (each for one in block[: block.index(statement)] if is_import(one) for each in one.names):  # type: ignore[attr-defined]
                variable, imported = self.scopes.variable(alias), self.scopes.imported(alias)
                if not variable or not imported or variable is not self.scopes.lookup(variable.name, at):
                    continue
                if all(isinstance(each, ast.alias) and self.scopes.imported(each) == imported for each in variable.bindings):
                    found["." * imported[1] + imported[0]] = variable.name
        return {**self.added, **found}

    def place_of_import(self, at: ast.AST, package: str) -> int:
        """Among the file's own, since code before those may prepare for them, and before the node."""
        source, body = self.source, self.source.tree.body
        outermost = next(each for each in (at, *source.around(at)) if source.parents[each] is source.tree)
        earlier = [each for each in body[: [*body].index(outermost)] if source.line(each.lineno)]  # type: ignore[arg-type]
        earlier = [
            each for each in earlier if all(other.lineno != each.end_lineno for other in body if other is not each)
        ]
        imports = [each for each in earlier if is_import(each) and package_of(each) != "__future__"]
        if imports and package in STANDARD and not source.indentation(imports[0]):
            return source.lines_of(imports[0])[0]
        if imports:
            return source.lines_of(([each for each in imports if package_of(each) == package] or imports)[-1])[1]
        has_docstring = ast.get_docstring(source.tree) is not None
        return source.lines_of(next(each for each in body[has_docstring:] if package_of(each) != "__future__"))[0]

    def add_import(self, at: ast.AST, module: str, member: str = "") -> str:
        package, own = module.partition(".")[0], member or module
        name = self.new_name(own, f"{package}_{member}" if member else f"{module}_module")
        line = f"from {module} import {member}" if member else f"import {module}"
        self.imports.append((self.place_of_import(at, package), line if name == own else f"{line} as {name}"))
        self.added[f"{module}.{member}" if member else module] = name
        return name

    def spell_member(self, at: ast.AST, module: str, member: str) -> str:
        return self.visible_imports(at).get(f"{module}.{member}") or self.add_import(at, module, member)

    def spell(self, at: ast.AST, code: str) -> str:
        snippet = Source("code.py", code.encode())
        own = {each.arg for each in nodes(snippet.tree, ast.arg)}
        data = snippet.data
        for root in reversed(nodes(snippet.tree, ast.Name)):
            if isinstance(snippet.parents[root], ast.Attribute) and root.id not in own:
                start = snippet.span(root)[0]
                parts = re.split(rb"[^\w.]", data[start:])[0].decode().split(".")
                visible = self.visible_imports(at)
                prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
                prefix = next((each for each in prefixes if each in visible), root.id)
                name = visible.get(prefix) or self.add_import(at, prefix)
                data = data[:start] + name.encode() + data[start + len(prefix) :]
        return data.decode()
