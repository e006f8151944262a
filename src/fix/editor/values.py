"""What an expression may be: where its value was made, its class, the function that it calls, and who calls that.

Every answer may name too much, never too little. An attribute is one variable for all objects of a class.
"""

from __future__ import annotations

import ast
import functools
from typing import Any, Callable, Iterable, Iterator, Optional, Tuple, TypeVar, Union

from order import reached_from
from scopes import CALLABLES, Scopes, Variable
from source import FUNCTIONS, last_name, method_name

Key = Union[str, int, None]  # of an item; None for any
Path = Tuple[Key, ...]  # from a container to what is meant
Held = Tuple[ast.AST, Path]
Classes = Optional[Tuple[ast.ClassDef, ...]]  # the user's; None if it could be anything
Method = TypeVar("Method", bound=Callable[..., Any])

LONGEST_PATH, MOST_ANCESTORS, DEEPEST_QUESTION = 5, 200, 4  # past these, a value may be anything
SEQUENCES = ast.Tuple, ast.List, ast.Set
LITERALS = (*SEQUENCES, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Constant)
GIVE_ITEM = "pop", "popleft", "get", "get_nowait", "setdefault"
GIVE_SELF = "to", "cuda", "cpu", "eval", "train", "half", "float", "bfloat16", "requires_grad_"
CALLED_BY_SYNTAX = "forward", "__call__", "__getitem__"


def remembered(method: Method) -> Method:
    """A question that leads back to itself gets None."""

    @functools.wraps(method)
    def ask(self: Values, *question: Any) -> Any:
        key = method, *question
        if key not in self.answers and (self.depth < DEEPEST_QUESTION or isinstance(question[0], ast.ClassDef)):
            self.answers[key] = None
            self.depth += 1
            self.answers[key] = method(self, *question)
            self.depth -= 1
        return self.answers.get(key)

    return ask  # type: ignore[return-value]


def cached(method: Method) -> Method:
    """For a question that can lead back to itself only through a remembered one."""

    @functools.wraps(method)
    def ask(self: Values, *question: Any) -> Any:
        key = method, *question
        return self.answers[key] if key in self.answers else self.answers.setdefault(key, method(self, *question))

    return ask  # type: ignore[return-value]


def index_of(node: ast.Subscript) -> ast.AST:
    return getattr(node.slice, "value", node.slice) if type(node.slice).__name__ == "Index" else node.slice  # 3.8


def key_of(node: ast.AST | None) -> Key:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, (str, int)) else None


def may_match(first: Key, second: Key) -> bool:
    return first is None or second is None or first == second


def parts_of(literal: ast.AST) -> list[tuple[Key, ast.expr]]:
    """What a display or a comprehension holds. A starred part stands for its items."""
    if isinstance(literal, ast.Dict):
        return [(key_of(key), value) for key, value in zip(literal.keys, literal.values) if key]
    if isinstance(literal, SEQUENCES):
        is_counted = not any(isinstance(each, ast.Starred) for each in literal.elts)
        return [(at if is_counted else None, each) for at, each in enumerate(literal.elts)]
    if isinstance(literal, (ast.ListComp, ast.SetComp, ast.GeneratorExp)):
        return [(None, literal.elt)]
    return [(None, literal.value)] if isinstance(literal, ast.DictComp) else []


def is_read(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


class Values:
    def __init__(self, scopes: Scopes) -> None:
        self.scopes, self.parents = scopes, scopes.parents
        self.answers: dict[Any, Any] = {}
        self.depth = 0

    # Classes and their attributes.

    def class_of_method(self, function: ast.AST) -> ast.ClassDef | None:
        owner = self.scopes.scope_of[function]
        is_static = "staticmethod" in map(last_name, getattr(function, "decorator_list", ()))
        return owner if isinstance(owner, ast.ClassDef) and not is_static else None

    def definitions(self, expression: ast.AST) -> list[ast.AST]:
        variable = self.scopes.resolve(expression)
        return [each for each in variable.bindings if isinstance(each, (*FUNCTIONS, ast.ClassDef))] if variable else []

    @remembered
    def ancestry(self, kind: ast.ClassDef) -> tuple[ast.ClassDef, ...]:
        bases = [each for base in kind.bases for each in self.definitions(base) if isinstance(each, ast.ClassDef)]
        return (kind, *(each for base in bases for each in self.ancestry(base) or ()))

    @remembered
    def family(self, kind: ast.ClassDef) -> tuple[ast.ClassDef, ...]:
        """All that `self` may be in one of its methods."""
        return tuple(each for each in self.scopes.all(ast.ClassDef) if kind in (self.ancestry(each) or [each]))

    @remembered
    def classes(self, expression: ast.AST) -> Classes:
        """Of an object, or the class itself. It is empty for a literal, a module and a library's object."""
        found: list[ast.ClassDef] = []
        for origin, path in self.origins(expression):
            maker = origin.func if isinstance(origin, ast.Call) else origin
            own = [each for each in (origin, *self.definitions(maker)) if isinstance(each, ast.ClassDef)]
            function = self.scopes.scope_of[origin]
            method_of = self.class_of_method(function) if origin in self.parameters(function)[:1] else None
            dotted = self.scopes.dotted_name(maker)
            is_librarys = dotted and (maker is origin or dotted.rpartition(".")[2][0].isupper())
            is_plain = isinstance(origin, (*LITERALS, ast.alias)) or dotted in (
                "list",
                "dict",
                "set",
                "collections.deque",
            )
            if path or not (own or method_of or is_librarys or is_plain):
                return None
            found += (self.family(method_of) or [method_of]) if method_of else own
        return tuple(dict.fromkeys(found))

    def may_be(self, expression: ast.AST, classes: Classes) -> bool:
        own = None if classes is None else self.classes(expression)
        return own is None or classes is None or not (own or classes) or bool(set(own) & set(classes))

    @cached
    def members(self, classes: Classes, name: str) -> list[Variable]:
        """What the bodies of these classes, and of their bases, bind to the name."""
        kinds = self.scopes.all(ast.ClassDef) if classes is None else classes
        tables = (self.scopes.variables[each] for kind in kinds for each in self.ancestry(kind) or [kind])
        return list(dict.fromkeys(table[name] for table in tables if name in table))

    @cached
    def attribute_uses(self, classes: Classes, name: str) -> list[ast.Attribute]:
        return [each for each in self.scopes.attributes[name] if self.may_be(each.value, classes)]

    @cached
    def is_users_attribute(self, name: str) -> bool:
        return bool(self.members(None, name)) or not all(map(is_read, self.scopes.attributes[name]))

    def fields(self, call: ast.Call) -> list[str]:
        """In order, if it makes a named tuple, a dataclass or a namespace."""
        maker = self.scopes.only_value(self.scopes.resolve(call.func))
        if isinstance(maker, ast.Call) and last_name(maker) == "namedtuple" and len(maker.args) > 1:
            words = (each.value for each in ast.walk(maker.args[1]) if isinstance(each, ast.Constant))
            return " ".join(map(str, words)).replace(",", " ").split()
        for kind in self.definitions(call.func):
            if isinstance(kind, ast.ClassDef) and not self.members((kind,), "__init__"):
                body = [each for base in reversed(self.ancestry(kind)) for each in base.body]
                return [last_name(each.target) for each in body if isinstance(each, ast.AnnAssign)]
        is_namespace = self.scopes.dotted_name(call.func) in ("types.SimpleNamespace", "argparse.Namespace")
        return [each.arg or "" for each in call.keywords] if is_namespace else []

    # Functions and their calls.

    def parameters(self, function: ast.AST) -> list[ast.arg]:
        """Those that a position can fill."""
        return [*function.args.posonlyargs, *function.args.args] if isinstance(function, CALLABLES) else []

    def methods(self, classes: Classes, *names: str) -> list[ast.AST]:
        bindings = (each for name in names for member in self.members(classes, name) for each in member.bindings)
        return [each for each in bindings if isinstance(each, FUNCTIONS)]

    def functions(self, expression: ast.AST) -> tuple[list[ast.AST], bool]:
        """The user's that a call of it may run, and whether it can run no other."""
        found: list[ast.AST] = []
        is_sure = True
        if isinstance(expression, ast.Attribute) and not self.scopes.resolve(expression):
            if not self.is_users_attribute(expression.attr):
                return [], False
            is_super = isinstance(expression.value, ast.Call) and last_name(expression.value) == "super"
            owner = next((each for each in self.scopes.around(expression) if isinstance(each, ast.ClassDef)), None)
            classes = self.ancestry(owner)[1:] if is_super and owner else self.classes(expression.value)
            found = [each for each in self.methods(classes, expression.attr) if not self.is_property(each)]
            if found or is_super:
                return found, bool(found and classes)
        for origin, path in self.origins(expression):
            if isinstance(origin, ast.ClassDef):
                own = self.methods((origin,), "__init__")[:1]
            elif isinstance(origin, ast.Attribute) and origin is not expression:
                own = self.methods(self.classes(origin.value), origin.attr)
            else:
                own = [origin] if isinstance(origin, CALLABLES) else []
            own = own or self.methods(self.classes(origin) or (), "forward", "__call__")
            found, is_sure = found + own, is_sure and bool(own) and not path
        return found, is_sure and bool(found)

    @remembered
    def callees(self, call: ast.Call) -> tuple[list[ast.AST], bool] | None:
        return self.functions(call.func)

    @cached
    def mentions(self, function: ast.AST) -> list[ast.expr]:
        """By name. An __init__ is named by its class."""
        owner, name = self.scopes.scope_of[function], getattr(function, "name", "")
        if not isinstance(owner, ast.ClassDef):
            variable = self.scopes.variable(function)
            return self.scopes.references(variable) if variable else []
        family = self.family(owner) or (owner,)
        makers = filter(None, map(self.scopes.variable, family if name == "__init__" else ()))
        made = [each for variable in makers for each in self.scopes.references(variable)]
        return [*filter(self.is_called, made), *filter(is_read, self.attribute_uses(family, name))]

    def is_called(self, expression: ast.AST) -> bool:
        return getattr(self.parents[expression], "func", None) is expression

    def is_property(self, function: ast.AST) -> bool:
        return any(last_name(each).endswith("property") for each in getattr(function, "decorator_list", ()))

    @cached
    def escapes(self, function: ast.AST) -> bool:
        """Whether something other than a call by name may run it: a library, or Python itself."""
        mentions, name = self.mentions(function), getattr(function, "name", "")
        is_special = name in CALLED_BY_SYNTAX or (name.startswith("__") and name != "__init__")
        return is_special or not mentions or not (self.is_property(function) or all(map(self.is_called, mentions)))

    def named_callers(self, function: ast.AST) -> list[ast.AST]:
        if self.is_property(function):
            return [each for each in self.mentions(function) if not self.is_called(each)]
        return [self.parents[each] for each in self.mentions(function) if self.is_called(each)]

    @remembered
    def callers(self, function: ast.AST) -> list[ast.AST]:
        """The expressions that may give its result."""
        found = self.named_callers(function)
        if getattr(function, "name", "") == "__getitem__":
            taken = filter(is_read, self.scopes.all(ast.Subscript))
            found += (each for each in taken if function in self.methods(self.classes(each.value) or (), "__getitem__"))
        elif self.escapes(function):
            found += (each for each in self.scopes.all(ast.Call) if function in (self.callees(each) or [()])[0])
        return list(dict.fromkeys(found))

    def bind(self, call: ast.Call, function: Any) -> Iterator[tuple[ast.expr, ast.arg, Path]]:
        """Each argument with a parameter that may get it, and its key there. A starred one stands for its items."""
        is_by_class = isinstance(call.func, ast.Attribute) and self.definitions(call.func.value)
        is_of_class = "classmethod" in map(last_name, getattr(function, "decorator_list", ()))
        is_bound = bool(self.class_of_method(function)) and (is_of_class or not is_by_class)
        places, spec = self.parameters(function)[is_bound:], function.args
        is_counted = not any(isinstance(each, ast.Starred) for each in call.args)
        for at, argument in enumerate(call.args):
            yield from ((argument, each, ()) for each in (places[at : at + 1] if is_counted else places))
            if spec.vararg and (at >= len(places) or not is_counted):
                yield argument, spec.vararg, (None,)
        for given in call.keywords:
            named = [each for each in (*places, *spec.kwonlyargs) if given.arg in (each.arg, None)]
            yield from ((given.value, each, ()) for each in named)
            if spec.kwarg and not (named and given.arg):
                yield given.value, spec.kwarg, (given.arg,)

    @cached
    def results(self, function: ast.AST) -> list[Held]:
        """Each with its key in what the call gives."""
        if isinstance(function, ast.Lambda):
            return [(function.body, ())]
        own = (each for each in ast.walk(function) if self.scopes.scope_of[each] is function)
        given = (each for each in own if isinstance(each, (ast.Return, ast.Yield, ast.YieldFrom)))
        return [(each.value, (None,) * isinstance(each, ast.Yield)) for each in given if each.value]

    # Where a value comes from.

    @cached
    def reaches(self, variable: Variable, binding: ast.AST) -> list[ast.AST]:
        """The reads that may see what this binding stored."""
        reads = self.scopes.references(variable)
        return [*reads] if len(variable.bindings) == 1 else reached_from(self.scopes, variable, binding, reads)

    def given_to(self, target: ast.AST, path: Path) -> Iterator[Held | None]:
        parent = self.parents[target]
        if isinstance(target, ast.arg):
            function = self.scopes.scope_of[target]
            is_self = self.class_of_method(function) and target in self.parameters(function)[:1]
            yield from [None] * bool(is_self or self.escapes(function))
            for argument, keys in () if is_self else self.arguments_for(target):
                yield (argument, path[len(keys) :]) if len(path) >= len(keys) else None
            yield from ((value, path) for each, value in self.defaults(function) if each is target)
        elif isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            yield from [(parent.value, path)] if parent.value else []
        elif isinstance(parent, (ast.For, ast.AsyncFor, ast.comprehension)):
            yield parent.iter, (None, *path)
        elif isinstance(parent, SEQUENCES):
            yield parent, (next(key for key, part in parts_of(parent) if part is target), *path)
        elif not isinstance(parent, ast.Delete):
            yield None
            if isinstance(parent, ast.AugAssign):  # it may be the same object as before
                yield from self.bindings_of(target, path)

    @cached
    def arguments_for(self, parameter: ast.arg) -> list[Held]:
        function = self.scopes.scope_of[parameter]
        calls = (each for each in self.named_callers(function) if isinstance(each, ast.Call))
        return [(given, keys) for call in calls for given, each, keys in self.bind(call, function) if each is parameter]

    def defaults(self, function: Any) -> list[tuple[ast.arg, ast.expr]]:
        places, spec = self.parameters(function), function.args
        pairs = *zip(reversed(places), reversed(spec.defaults)), *zip(spec.kwonlyargs, spec.kw_defaults)
        return [(parameter, value) for parameter, value in pairs if value]

    def bindings_of(self, node: ast.AST, path: Path) -> Iterator[Held | None]:
        variable = self.scopes.resolve(node)
        if variable:
            found = [each for each in variable.bindings if node in self.reaches(variable, each)]
            found += self.stores_from_outside(variable)
            yield from ((each, path) for each in found) if found else [None]
        elif (
            isinstance(node, ast.Attribute) and self.is_users_attribute(node.attr) and not self.scopes.dotted_name(node)
        ):
            classes = self.classes(node.value)
            stores = (each for each in self.scopes.attributes[node.attr] if not is_read(each))
            found = [each for each in stores if self.may_be(each.value, classes)]
            found += (each for member in self.members(classes, node.attr) for each in member.bindings)
            for each in found:
                yield from self.results_of(each, path) if self.is_property(each) else [(each, path)]
            yield from [None] * (not classes or not found or any(type(self.parents[e]) is ast.AnnAssign for e in found))
        else:
            yield None

    @cached
    def stores_from_outside(self, variable: Variable) -> list[ast.AST]:
        """As in settings.device = "cpu"."""
        stores = (each for each in self.scopes.attributes[variable.name] if not is_read(each))
        return [each for each in stores if self.scopes.resolve(each) is variable]

    def results_of(self, function: ast.AST, path: Path) -> Iterator[Held | None]:
        for value, keys in self.results(function):
            yield (value, path[len(keys) :]) if len(path) >= len(keys) else None

    def before(self, node: ast.AST, path: Path) -> Iterator[Held | None]:
        """One step back. None if it may have been made here, or by what we cannot see."""
        if isinstance(node, ast.arg) or (hasattr(node, "ctx") and not is_read(node)):
            yield from self.given_to(node, path)
        elif isinstance(node, (ast.Name, ast.Attribute)):
            yield from self.bindings_of(node, path)
        elif isinstance(node, ast.Subscript):
            is_slice = isinstance(node.slice, ast.Slice)
            yield from [None] * (is_slice and not path)
            yield node.value, path if is_slice else (key_of(index_of(node)), *path)
        elif isinstance(node, ast.Starred):
            yield node.value, (None, *path)
        elif isinstance(node, ast.IfExp):
            live = self.scopes.live(node)
            yield from ((each, path) for each in ([node.body, node.orelse] if live is node else [live]))
        elif isinstance(node, (ast.BoolOp, ast.NamedExpr, ast.Await)):
            yield from ((each, path) for each in (node.values if isinstance(node, ast.BoolOp) else [node.value]))
        elif isinstance(node, ast.Call):
            yield from self.before_call(node, path)
        else:
            parts = [(part, path[1:]) for key, part in parts_of(node) if path and may_match(key, path[0])]
            yield from parts
            yield from [None] * (not parts or not isinstance(node, ast.Tuple))  # a list may be added to

    def before_call(self, call: ast.Call, path: Path) -> Iterator[Held | None]:
        functions, is_sure = self.callees(call) or ([], False)
        functions = [each for each in functions if getattr(each, "name", "") != "__init__"]
        for function in functions:
            yield from self.results_of(function, path)
        name, receiver = method_name(call), getattr(call.func, "value", call)
        if name in GIVE_SELF and not functions and self.classes(receiver):
            yield receiver, path
        elif not (is_sure and functions):
            yield None
            if name in GIVE_ITEM:
                yield receiver, (key_of(call.args[0]) if call.args and name != "pop" else None, *path)

    def walk_back(self, starts: Iterable[Held]) -> Iterator[tuple[Held, bool]]:
        """All that the value may have passed through, each with whether it may have been made there."""
        pending = list(dict.fromkeys(starts))
        seen, most = set(pending), len(pending) + MOST_ANCESTORS
        for held in pending:
            is_made = False
            for earlier in self.before(*held) if len(seen) < most else [None]:
                if earlier is None or len(earlier[1]) > LONGEST_PATH:
                    is_made = True
                elif earlier not in seen:
                    seen.add(earlier)
                    pending.append(earlier)
            yield held, is_made

    def ancestors(self, starts: Iterable[Held]) -> list[Held]:
        return [held for held, _ in self.walk_back(starts)]

    def origins(self, expression: ast.AST, path: Path = ()) -> Iterator[Held]:
        return (held for held, is_made in self.walk_back([(expression, path)]) if is_made)
