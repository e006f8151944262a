"""Which variable each name in the user's files means, by Python's own rules and through imports."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from typing import Any, Iterator, Sequence

from source import FUNCTIONS, Node, Source

COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
CALLABLES = (*FUNCTIONS, ast.Lambda)


class Variable:
    """There is one object for each, so `is` tells them apart."""

    def __init__(self, scope: ast.AST, name: str) -> None:
        self.scope, self.name = scope, name
        self.bindings: list[ast.AST] = []  # targets, parameters, definitions, imports' aliases and except clauses
        self.reads: list[ast.Name] = []  # the target of += is both


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.arg):
        return node.arg
    name = getattr(node, "name", None) or getattr(node, "rest", None)  # definitions, except clauses and patterns
    return name if isinstance(name, str) else None


def evaluated_outside(node: ast.AST) -> list[ast.AST]:
    """The parts of a scope's node that belong to the scope around it."""
    if isinstance(node, COMPREHENSIONS):
        return [node.generators[0].iter]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *node.keywords]
    if not isinstance(node, CALLABLES):
        return []
    annotations = (getattr(each, "annotation", None) for each in ast.iter_child_nodes(node.args))
    parts = *getattr(node, "decorator_list", ()), *node.args.defaults, *node.args.kw_defaults, *annotations
    return [each for each in (*parts, getattr(node, "returns", None)) if each]


class Scopes:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.parents: dict[ast.AST, ast.AST] = {}
        self.scope_of: dict[ast.AST, ast.AST] = {}  # a module, class, function, lambda or comprehension
        self.variables: dict[ast.AST, dict[str, Variable]] = defaultdict(dict)
        self.declared: dict[tuple[ast.AST, str], ast.AST] = {}  # by global or nonlocal
        self.by_kind: dict[type, list[Any]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.files = {source.tree: source for source in sources}
        self.stars: dict[ast.AST, list[ast.ImportFrom]] = defaultdict(list)
        self.modules: dict[tuple[str, str, int], Source | None] = {}
        for source in sources:
            self.parents.update(source.parents)
            self.enter(source.tree)
        self.bind()

    def enter(self, tree: ast.Module) -> None:
        pending: list[tuple[ast.AST, ast.AST]] = [(each, tree) for each in reversed(tree.body)]
        while pending:
            node, scope = pending.pop()
            scope = self.scope_of.setdefault(node, scope)
            self.by_kind[type(node)].append(node)
            if isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            elif isinstance(node, (ast.Global, ast.Nonlocal)):
                self.declared.update(((scope, name), node) for name in node.names)
            elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                self.stars[tree].append(node)
            elif isinstance(node, ast.NamedExpr):
                owner = scope
                while isinstance(owner, COMPREHENSIONS):
                    owner = self.scope_of[owner]
                self.scope_of[node.target] = owner
            self.scope_of.update((each, scope) for each in evaluated_outside(node))
            inner = node if isinstance(node, (*CALLABLES, *COMPREHENSIONS, ast.ClassDef)) else scope
            pending += ((each, inner) for each in reversed([*ast.iter_child_nodes(node)]))

    def bind(self) -> None:
        bound = [(node, name) for node in self.scope_of for name in [bound_name(node)] if name and name != "*"]
        for node, name in bound:
            scope = self.scope_of[node]
            declaration = self.declared.get((scope, name))
            if not isinstance(declaration, ast.Nonlocal):
                scope = self.source_of(node).tree if declaration else scope
                self.variables[scope].setdefault(name, Variable(scope, name))
        for node, name in bound:
            variable = self.lookup(name, node)
            if variable:
                variable.bindings.append(node)
        for node in self.all(ast.Name):
            if isinstance(node.ctx, ast.Load) or isinstance(self.parents[node], ast.AugAssign):
                variable = self.variable(node)
                if variable:
                    variable.reads.append(node)

    def all(self, kind: type[Node]) -> list[Node]:
        """In all the files."""
        return self.by_kind[kind]

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """From the inside out."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def source_of(self, node: ast.AST) -> Source:
        while node in self.scope_of:
            node = self.scope_of[node]
        assert isinstance(node, ast.Module)
        return self.files[node]

    def lookup(self, name: str, at: ast.AST) -> Variable | None:
        """What the name would mean where that node stands. None for a builtin, or one that nothing binds."""
        scope = own = self.scope_of.get(at, at)
        while not isinstance(scope, ast.Module):
            if scope is own or not isinstance(scope, ast.ClassDef):
                if isinstance(self.declared.get((scope, name)), ast.Global):
                    return self.global_of(self.source_of(scope), name)
                if name in self.variables[scope]:
                    return self.variables[scope][name]
            scope = self.scope_of[scope]
        return self.global_of(self.files[scope], name)

    def variable(self, node: ast.AST) -> Variable | None:
        """That a name reads, or that any of its bindings binds."""
        name = node.id if isinstance(node, ast.Name) else bound_name(node)
        return self.lookup(name, node) if name else None

    def global_of(self, source: Source, name: str) -> Variable | None:
        reached = [source]
        for each in reached:
            if name in self.variables[each.tree]:
                return self.variables[each.tree][name]
            starred = (self.find_module(each, star.module or "", star.level) for star in self.stars[each.tree])
            reached += [module for module in starred if module and module not in reached]
        return None

    def find_module(self, importer: Source, name: str, level: int = 0) -> Source | None:
        """None for one that is not the user's."""
        key = os.path.dirname(importer.path), name, level
        if key not in self.modules:
            self.modules[key] = self.search_for_module(*key)
        return self.modules[key]

    def search_for_module(self, folder: str, name: str, level: int) -> Source | None:
        if name == "__main__":
            return self.sources[0]
        relative = os.path.join(*name.split("."))
        paths = {source.path: source for source in self.sources}
        if level:
            roots = [os.path.normpath(os.path.join(folder, *[".."] * (level - 1)))]
        else:  # a package's own folder is not searched, or its logging.py would stand for Python's
            endings = f"/{relative}.py", f"/{relative}/__init__.py"
            roots = [path[: -len(each)] for path in paths for each in endings if path.endswith(each)]
            scripts = os.path.dirname(self.sources[0].path)
            roots = [root for root in roots if root == scripts or not os.path.exists(f"{root}/__init__.py")]
            roots.sort(key=lambda root: (root != folder, len(root)))
        places = (os.path.join(root, relative).rstrip("/") for root in roots)
        names = (place + ending for place in places for ending in ("/__init__.py", ".py"))
        return next((paths[each] for each in names if each in paths), None)

    def imported(self, expression: ast.AST) -> tuple[str, int] | None:
        """The dotted name that an import gives to a name, or to attributes of one, and the import's level."""
        if isinstance(expression, ast.Attribute):
            found = self.imported(expression.value)
            return found and (f"{found[0]}.{expression.attr}", found[1])
        variable = self.variable(expression) if isinstance(expression, (ast.Name, ast.alias)) else None
        bindings = [expression] if isinstance(expression, ast.alias) else variable.bindings if variable else []
        alias = next((each for each in bindings if isinstance(each, ast.alias)), None)
        if not alias:
            return None
        statement = self.parents[alias]
        if isinstance(statement, ast.ImportFrom):
            return f"{statement.module or ''}.{alias.name}".lstrip("."), statement.level
        return alias.name if alias.asname else alias.name.partition(".")[0], 0

    def module(self, expression: ast.AST) -> Source | None:
        """The user's file that it stands for."""
        found = self.imported(expression)
        return self.find_module(self.source_of(expression), *found) if found else None

    def step_through_import(self, node: ast.AST) -> Variable | None:
        """The other file's variable, for an import's alias or an attribute of a module."""
        found = self.imported(node) if isinstance(node, (ast.alias, ast.Attribute)) else None
        if not found or ("." not in found[0] and not found[1]):
            return None
        module, _, name = found[0].rpartition(".")
        source = self.find_module(self.source_of(node), module, found[1])
        return self.global_of(source, name) if source else None

    def resolve(self, expression: ast.AST) -> Variable | None:
        """The variable that a name or a module's attribute stands for, in the file that defines it."""
        is_attribute = isinstance(expression, ast.Attribute)
        variable = self.step_through_import(expression) if is_attribute else self.variable(expression)
        passed: list[Variable] = []
        while variable and variable not in passed:
            passed.append(variable)
            variable = next(filter(None, map(self.step_through_import, variable.bindings)), variable)
        return variable

    def dotted_name(self, expression: ast.AST, depth: int = 0) -> str:
        """torch.optim.AdamW, however it was imported or renamed. A builtin is its own name, and the rest are empty."""
        variable = self.resolve(expression) if isinstance(expression, (ast.Name, ast.Attribute)) else None
        if isinstance(expression, ast.Attribute) and not variable:
            owner = self.dotted_name(expression.value, depth)
            return owner and f"{owner}.{expression.attr}"
        if not variable:
            return expression.id if isinstance(expression, ast.Name) else ""
        found = next(filter(None, (self.imported(each) for each in variable.bindings if type(each) is ast.alias)), None)
        if found:
            return found[0]
        value = self.only_value(variable)
        own = self.imported(expression)
        return (self.dotted_name(value, depth + 1) if value and depth < 8 else "") or (own[0] if own else "")

    def only_value(self, variable: Variable | None) -> ast.expr | None:
        """Of one that is bound once, by a plain assignment."""
        statement = self.parents[variable.bindings[0]] if variable and len(variable.bindings) == 1 else None
        return statement.value if isinstance(statement, (ast.Assign, ast.AnnAssign)) else None

    def live(self, value: ast.expr) -> ast.expr:
        """The branch that runs, where a constant decides."""
        while isinstance(value, ast.IfExp) and isinstance(value.test, ast.Name):
            flag = self.only_value(self.variable(value.test))
            if not isinstance(flag, ast.Constant):
                break
            value = value.body if flag.value else value.orelse
        return value

    def references(self, variable: Variable) -> list[ast.expr]:
        """Its reads, and those of the files that import it."""
        if not isinstance(variable.scope, ast.Module):
            return [*variable.reads]
        aliases = [each for each in self.all(ast.alias) if each.name == variable.name]
        names = [read for each in filter(None, map(self.variable, aliases)) for read in each.reads]
        others = [each for each in (*names, *self.attributes[variable.name]) if self.resolve(each) is variable]
        return list(dict.fromkeys([*variable.reads, *others]))

    def function_around(self, node: ast.AST) -> ast.AST:
        """Or else its class or module. A comprehension is none."""
        scope = self.scope_of[node]
        while isinstance(scope, COMPREHENSIONS):
            scope = self.scope_of[scope]
        return scope
