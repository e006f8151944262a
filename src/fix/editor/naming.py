"""Chooses the names that an edit brings into a file, so that none collides and each means what it should."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import itertools
import keyword
import re

from scopes import Scopes, Variable, bound_name
from source import Source, nodes

IMPORTS = ast.Import, ast.ImportFrom


def package_of(statement: ast.stmt) -> str:
    name = statement.names[0].name if isinstance(statement, ast.Import) else getattr(statement, "module", "")
    return (name or "").partition(".")[0]


class Naming:
    def __init__(self, source: Source, scopes: Scopes) -> None:
        self.source, self.scopes = source, scopes
        self.taken = {*dir(builtins), *keyword.kwlist, *(each.id for each in nodes(source.tree, ast.Name))}
        self.taken.update(filter(None, map(bound_name, ast.walk(source.tree))))
        self.added: dict[str, str] = {}
        self.imports: list[tuple[int, str]] = []  # each with its position
        self.definitions: dict[int, list[str]] = {}

    def new_name(self, *wanted: str) -> str:
        numbered = (f"{wanted[-1]}_{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain(wanted, numbered) if each not in self.taken)
        self.taken.add(name)
        return name

    def full_name(self, variable: Variable | None) -> str | None:
        """Of one that is only ever imported, and always as the same thing."""
        found = (
            {self.scopes.imported(each) if type(each) is ast.alias else None for each in variable.bindings}
            if variable
            else set()
        )
        only = found.pop() if len(found) == 1 else None
        return only and "." * only[1] + only[0]

    def visible_imports(self, at: ast.AST) -> dict[str, str]:
        """By its full name, the name of each import that is sure to have run there, and that nothing shadows."""
        found = dict(self.added)
        for statement in (each for each in (at, *self.source.around(at)) if isinstance(each, ast.stmt)):
            block = self.source.block_of(statement)
            earlier = (each.names for each in block[: block.index(statement)] if isinstance(each, IMPORTS))
            for variable in map(self.scopes.variable, itertools.chain(*earlier)):
                full = self.full_name(variable)
                if variable and full and variable is self.scopes.lookup(variable.name, at):
                    found[full] = variable.name
        return found

    def outermost(self, at: ast.AST) -> ast.stmt:
        around = {at, *self.source.around(at)}
        return next(each for each in self.source.tree.body if each in around)

    def place_of_import(self, at: ast.AST, package: str | None) -> int:
        """Before the node, and among the file's own imports, since code before those may prepare for them."""
        source, body = self.source, self.source.tree.body
        earlier = zip(body, body[1 : body.index(self.outermost(at)) + 1])
        imports = [each for each, then in earlier if isinstance(each, IMPORTS) and then.lineno != each.end_lineno]
        imports = [each for each in imports if package_of(each) != "__future__"]
        is_standard = package and package != "torch" and importlib.util.find_spec(package)  # no site is on its path
        if imports and is_standard and not source.indentation(imports[0]):
            return source.lines_of(imports[0])[0]
        if imports:
            return source.lines_of(([each for each in imports if package_of(each) == package] or imports)[-1])[1]
        has_docstring = ast.get_docstring(source.tree) is not None
        return source.lines_of(next(each for each in body[has_docstring:] if package_of(each) != "__future__"))[0]

    def add_import(self, at: ast.AST, module: str, member: str = "") -> str:
        package, own = module.partition(".")[0], member or module
        full = f"{module}.{member}" if member else module
        meant = self.scopes.lookup(own, at)
        is_same = self.full_name(meant) == full if meant else not member
        name = own if is_same else self.new_name(own, f"{package}_{member or 'module'}")
        line = f"from {module} import {member}" if member else f"import {module}"
        self.imports.append((self.place_of_import(at, package), line if name == own else f"{line} as {name}"))
        self.added[full] = name
        return name

    def spell_member(self, at: ast.AST, module: str, member: str) -> str:
        return self.visible_imports(at).get(f"{module}.{member}") or self.add_import(at, module, member)

    def spell(self, at: ast.AST, code: str) -> str:
        snippet = Source("code.py", code.encode())
        own = set(map(bound_name, ast.walk(snippet.tree)))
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

    def define(self, at: ast.AST, wanted: str, code: str) -> str:
        """Puts a function after the imports, once. Its code calls it NAME."""
        if code not in self.added:
            self.added[code] = self.new_name(wanted)
            text = self.spell(self.outermost(at), code).replace("NAME", self.added[code])
            text = re.sub(r"(?m)^(    )+", lambda found: len(found[0]) // 4 * self.source.indent_unit(), text)
            self.definitions.setdefault(self.place_of_import(at, None), []).append(text.strip())
        return self.added[code]

    def additions(self) -> list[tuple[int, str]]:
        """Whole lines, each with its position."""
        found = [(at, f"{line}\n") for at, line in self.imports]
        for at, functions in self.definitions.items():
            blank = itertools.takewhile(bytes.isspace, self.source.data[at:].splitlines(keepends=True)[:2])
            found.append((at, "".join(f"\n\n{each}\n" for each in functions) + "\n" * (2 - len([*blank]))))
        return found
