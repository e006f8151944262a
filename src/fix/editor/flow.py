"""Follows what an edit has moved, copied or detached through the user's code, to all that it could break."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Callable, Iterable, Iterator

import flow_state as known
from edit import Unsuitable
from flow_state import (
    ALIAS,
    CANNOT_BE_MENDED,
    CHANGES,
    COMPUTED,
    DIFFERENTIATES,
    MEETS_CARD,
    SAME,
    VIEW,
    State,
)
from lookups import attribute_reads, evaluations_of, hands_out, lookups_after, reads_by_name
from scopes import CALLABLES, COMPREHENSIONS
from source import arguments, keyword, last_name, method_name
from training import starts_backward
from values import GIVE_ITEM, LITERALS, LONGEST_PATH, SEQUENCES, Path, Values, index_of, is_read, key_of, parts_of


class Flow:
    """Of tensors that are now in host RAM, or else of ones that have lost their graph."""

    def __init__(self, values: Values, is_moved: bool, has_models: bool = False) -> None:
        self.values, self.scopes, self.parents = values, values.scopes, values.parents
        self.is_moved, self.has_models = is_moved, has_models
        self.seeds: list[State] = []
        self.ends: set[ast.AST] = set()  # what the edit itself changes
        self.stored_values: set[ast.AST] = set()  # all that goes into the container
        self.inside: set[ast.AST] = set()  # functions whose results are seeds already
        self.earlier: dict[State, list[State]] = {}
        self.later: dict[State, list[State]] = defaultdict(list)
        self.risks: dict[tuple[State, int], None] = {}

    def follow(self, seeds: Iterable[State]) -> Flow:
        pending = [each for each in dict.fromkeys(seeds) if each not in self.earlier]
        self.seeds += pending
        self.earlier.update((each, []) for each in pending)
        for state in pending:
            if len(self.earlier) > len(self.seeds) + known.MOST_STATES:
                raise Unsuitable("too_many_lines")
            if state.node in self.ends and state not in self.seeds:
                if state.kinship != SAME and self.seeds[0].kinship == SAME:  # it would be noted as from the host
                    self.risk(state, MEETS_CARD)
                continue
            for following in self.step(state):
                if len(following.path) > LONGEST_PATH:
                    self.risk(state, CANNOT_BE_MENDED)
                    continue
                if following not in self.earlier:
                    pending.append(following)
                self.earlier.setdefault(following, []).append(state)
                self.later[state].append(following)
        return self

    @staticmethod
    def closure(starts: Iterable[State], following: Callable[[State], Iterable[State]]) -> list[State]:
        found = dict.fromkeys(starts)
        pending = list(found)
        for state in pending:
            new = [each for each in following(state) if each not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return list(found)

    def risk(self, state: State, kind: int) -> None:
        kinds = (MEETS_CARD, CHANGES, CANNOT_BE_MENDED) if self.is_moved else (CANNOT_BE_MENDED, DIFFERENTIATES)
        if kind == CHANGES and self.is_moved or kind in kinds and state.kinship != ALIAS:
            self.risks[state, kind] = None

    def breaks(self) -> list[State]:
        """Where the job may fail or go wrong if nothing is brought back. What is stored may be changed where it is."""
        return [state for state, kind in self.risks if kind != CHANGES or state.kinship == ALIAS]

    def is_number(self, node: ast.AST, depth: int = 0) -> bool:
        """Or anything else that is surely no tensor."""
        if isinstance(node, (ast.Constant, ast.JoinedStr)):
            return True
        if isinstance(node, ast.Call):
            return last_name(node) in {*known.SAME_ANYWHERE, "len", "int", "float", "str", "range"}
        if isinstance(node, ast.Attribute) and (node.attr in known.SAME_ANYWHERE or self.scopes.dotted_name(node)):
            return True
        if isinstance(node, (ast.Name, ast.Attribute)):
            origins = [each for each, _ in self.values.origins(node)] if depth < 3 else [node]
            return all(
                isinstance(each, (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Call)) and self.is_number(each, depth + 1)
                for each in origins
            )
        parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, (ast.expr, ast.keyword)))
        return not isinstance(node, COMPREHENSIONS) and all(self.is_number(each, depth) for each in parts)

    def gives_no_graph(self, call: ast.Call) -> bool:
        """As far as its name shows. The user's own functions may."""
        is_known = last_name(call) in {
            *known.SAME_ANYWHERE,
            *known.TAKE_ANYTHING,
            *known.KEEP_ITEMS,
            "detach",
            "range",
            "zip",
            "enumerate",
        }
        package = self.scopes.dotted_name(call.func).partition(".")[0]
        return (is_known or package in known.WITHOUT_GRAPHS) and not (self.values.callees(call) or [()])[0]

    def is_device(self, node: ast.AST) -> bool:
        def is_one(origin: ast.AST) -> bool:
            is_text = isinstance(key_of(origin), (str, int)) or isinstance(origin, ast.JoinedStr)
            return is_text or last_name(origin) == "device"

        return last_name(node) == "device" or all(is_one(each) for each, _ in self.values.origins(node))

    def meet(self, state: State, others: Iterable[ast.AST]) -> None:
        if self.is_moved and not all(self.is_number(each) for each in others if each is not state.node):
            self.risk(state, MEETS_CARD)

    def change(self, state: State, others: Iterable[ast.AST]) -> None:
        """In place."""
        if state.kinship == COMPUTED:
            self.meet(state, others)
            return
        self.risk(state, CHANGES)
        if self.is_moved and not all(map(self.is_number, others)):
            self.risk(state, CANNOT_BE_MENDED)

    def is_being_stored(self, node: ast.AST) -> bool:
        return node in self.stored_values or getattr(self.parents[node], "value", None) in self.stored_values

    def fill(self, state: State, container: ast.AST, path: Path) -> list[State]:
        """Every name for the container now leads to it."""
        is_mixed = state.is_mixed or not self.is_being_stored(state.node)
        filled = state._replace(is_mixed=is_mixed, is_few=False, is_taken=False)
        if isinstance(container, ast.Subscript) and not is_read(container):
            path, container = (key_of(index_of(container)), *path), container.value
        aliases = self.values.ancestors([(container, path)])
        found = [
            filled.at(node, inner)
            for node, inner in aliases
            if len(inner) >= len(path) and not isinstance(node, ast.Constant)
        ]
        for each in [each for each in found if isinstance(each.node, ast.Attribute) and is_read(each.node)]:
            found += self.stored_in_attribute(each, each.node.value, each.node.attr)  # type: ignore[attr-defined]
        return found

    def stored_in_attribute(self, state: State, owner: ast.AST, name: str) -> list[State]:
        reads = attribute_reads(self.values, self.values.classes(owner), name)
        # A tensor is not called, so x.sum() does not read a meter's sum.
        reads = [each for each in reads if self.has_models or not self.values.is_called(each[0])]
        return [state.at(node, (*keys, *state.path)) for node, keys in reads]

    def stored(self, state: State) -> Iterator[State]:
        target = state.node
        variable = self.scopes.resolve(target)
        if variable:
            is_own = target in variable.bindings
            reads = self.values.reaches(variable, target) if is_own else self.scopes.references(variable)
            yield from map(state.at, reads)
            by_name, evaluations = dict(reads_by_name(self.values, variable)), evaluations_of(self.values, variable)
            later = lookups_after(self.values, variable, target, [*by_name, *evaluations])
            yield from (state.at(node, (*by_name[node], *state.path)) for node in later if node in by_name)
            for call in (each for each in later if each not in by_name):
                for result in state.derived(call):
                    self.risk(result, CANNOT_BE_MENDED)
                    yield result
        elif isinstance(target, ast.Attribute):
            yield from self.stored_in_attribute(state, target.value, target.attr)
        elif isinstance(target, ast.Subscript):
            yield from self.fill(state, target, state.path)
        elif isinstance(target, ast.Starred):
            yield state.at(target.value, (None, *state.path))
        for key, part in parts_of(target):
            yield from state.item(part, key)

    def returned(self, state: State, function: ast.AST, keys: Path) -> Iterator[State]:
        if function not in self.inside:
            if hands_out(self.values, function) and (self.is_moved or not getattr(function, "name", "").endswith("__")):
                self.risk(state, MEETS_CARD if self.is_moved else DIFFERENTIATES)
            is_mixed = state.is_mixed or len(self.values.results(function)) > 1
            for caller in self.values.callers(function):
                yield state._replace(node=caller, path=(*keys, *state.path), is_mixed=is_mixed)

    def method_of_container(self, state: State, call: ast.Call, name: str) -> Iterator[State]:
        if name in GIVE_ITEM:
            yield from state.item(call, key_of(call.args[0]) if call.args and name != "pop" else None)
        elif name in ("values", "copy", "items", "popitem"):
            keys: Path = {"items": (None, 1), "popitem": (1,), "values": (None,)}.get(name, state.path[:1])
            yield state.at(call, (*keys, *state.path[1:]))._replace(is_mixed=state.item(call)[0].is_mixed)
        elif name not in (*known.ADD_ONE, *known.ADD_MANY, *known.TIDY):
            self.risk(state, CANNOT_BE_MENDED if self.is_moved else MEETS_CARD)
            yield from state.derived(call)

    def method(self, state: State, call: ast.Call, name: str) -> Iterator[State]:
        functions, is_sure = self.values.callees(call) or ([], False)
        if is_sure:
            yield from (state.at(each) for function in functions for each in self.values.parameters(function)[:1])
        elif state.path:
            yield from self.method_of_container(state, call, name)
        elif starts_backward(self.scopes, call) or name in known.OF_GRAPH:
            self.risk(state, DIFFERENTIATES)
        elif self.is_moved and (name in ("cpu", "cuda", "numpy") or (name == "to" and self.names_device(call))):
            yield from state.derived(call, ALIAS) if state.kinship != COMPUTED else ()
        elif name not in known.SAME_ANYWHERE and (self.is_moved or name != "detach"):
            is_change = name.endswith("_") or name in ("append", "extend", "update", "pop", "clear", "insert")
            (self.change if is_change else self.meet)(state, arguments(call))
            yield from state.derived(call, VIEW if is_change or name in known.VIEWS else COMPUTED)

    def names_device(self, call: ast.Call) -> bool:
        return bool(keyword(call, "device")) or any(map(self.is_device, call.args[:1]))

    def attribute(self, state: State, parent: ast.Attribute) -> Iterator[State]:
        call = self.parents[parent]
        if isinstance(call, ast.Call) and call.func is parent:
            yield from self.method(state, call, parent.attr)
        elif state.path:  # a record's fields are followed by their names
            if parent.attr in (*known.ADD_ONE, *known.ADD_MANY, *GIVE_ITEM, "__getitem__"):
                self.risk(state, CANNOT_BE_MENDED)
        elif not is_read(parent):
            self.change(state, [getattr(call, "value", call)])
        elif parent.attr in ("device", "is_cuda", "is_cpu"):
            self.risk(state, MEETS_CARD)
        elif parent.attr in known.OF_GRAPH and not self.is_moved:
            self.risk(state, DIFFERENTIATES)
        elif parent.attr not in known.SAME_ANYWHERE and (self.is_moved or parent.attr != "data"):
            yield from state.derived(parent, VIEW)

    def subscript(self, state: State, parent: ast.Subscript) -> Iterator[State]:
        index, statement = index_of(parent), self.parents[parent]
        if state.path and isinstance(index, ast.Slice):
            is_few = key_of(index.upper) is not None or isinstance(index.lower, ast.UnaryOp)
            yield from [state.reordered(parent)._replace(is_few=is_few)] * is_read(parent)
        elif state.path:
            yield from state.item(parent, key_of(index)) * (is_read(parent) or isinstance(statement, ast.AugAssign))
        elif is_read(parent):
            self.meet(state, [index])
            yield from state.derived(parent, VIEW)
        else:
            self.change(state, [index, getattr(statement, "value", index)])

    def regrouped(self, state: State, call: ast.Call, argument: ast.AST) -> list[State] | None:
        """What a known function makes of a container. None for any other."""
        name, rest = last_name(call), state.path[1:]
        if keyword(call, "key") or not (self.scopes.dotted_name(call.func) or name == "tqdm"):
            return None
        items = state._replace(is_mixed=bool(state.path) and state.item(call)[0].is_mixed)
        if name == "zip" and isinstance(argument, ast.Starred):
            return [state.at(call, (state.path[0], None, *rest))] if state.path else state.derived(call, VIEW)
        if name in ("zip", "enumerate") and state.path:
            return [items.at(call, (None, call.args.index(argument) if name == "zip" else 1, *rest))]  # type: ignore[arg-type]
        if name in ("dict", "OrderedDict") and rest[:1] == (1,):  # of pairs
            return [items.at(call, (None, *rest[1:]))]
        if name in ("dict", "copy", "deepcopy") and (state.path or name == "deepcopy"):
            return [state.at(call)]
        if name in (*known.KEEP_ITEMS, *known.PICK_FEW) and state.path:
            return [state.reordered(call)._replace(is_few=state.is_few or name in known.PICK_FEW)]
        if name in ("next", "choice", "zip", "enumerate", *known.KEEP_ITEMS):
            return state.item(call)
        is_plain = self.scopes.dotted_name(call.func).rpartition(".")[0] in ("torch", "torch.nn.functional")
        if name in known.JOINS or (is_plain and not state.path and not name.endswith(("_", "_like"))):
            self.meet(state, (each for each in arguments(call) if each is not argument))
            if name in known.JOINS and (items.is_mixed or isinstance(argument, ast.Starred)):
                self.risk(state, MEETS_CARD)
            return state.derived(call)
        return None

    def passed(self, state: State, call: ast.Call, argument: ast.AST) -> Iterator[State]:
        name = last_name(call)
        functions, is_sure = self.values.callees(call) or ([], False)
        given = self.parents[argument]
        is_spread = isinstance(given, ast.keyword) and not given.arg
        if any(getattr(each, "name", "") == "forward" for each in functions):  # it is mended here, and not in the model
            self.risk(state, MEETS_CARD)
        for function in functions:
            for each, parameter, keys in self.values.bind(call, function):
                for one in (state.item(parameter) if is_spread else [state]) * (each is argument):
                    yield one.at(parameter, (*keys, *one.path))
        fields = self.values.fields(call)
        is_numpys = self.scopes.dotted_name(call.func).startswith(("numpy.", "sklearn.", "math."))
        if is_sure or is_numpys or name in known.TAKE_ANYTHING or (name == "load_state_dict" and self.is_moved):
            return
        if fields:
            is_counted = argument in call.args and not any(isinstance(each, ast.Starred) for each in call.args)
            at = call.args.index(argument) if is_counted else None  # type: ignore[arg-type]
            at = fields.index(given.arg) if isinstance(given, ast.keyword) and given.arg in fields else at
            for one in state.item(argument) if is_spread else [state]:
                for field in fields if at is None else fields[at : at + 1]:
                    yield from self.stored_in_attribute(one, call, field)
                yield from [one.at(call, (at, *one.path))] * self.is_tuple(call)
        elif method_name(call) in (*known.ADD_ONE, *known.ADD_MANY) and not self.may_be_arithmetic(call):
            is_many = name in known.ADD_MANY and state.path and not getattr(given, "arg", None)
            path = state.path[1:] if is_many else state.path
            yield from self.fill(state, call.func.value, (None, *path))  # type: ignore[attr-defined]
            if name == "update" and not state.path:  # as a metric's is
                self.risk(state, MEETS_CARD)
        elif name == "setattr" and isinstance(key_of(call.args[1]), str):
            yield from self.stored_in_attribute(state, call.args[0], str(key_of(call.args[1])))
        elif self.scopes.dotted_name(call.func) in ("torch.save", "pickle.dump", "pickle.dumps", "joblib.dump"):
            loads = (each for each in self.scopes.all(ast.Call) if last_name(each) in ("load", "loads"))
            home = self.scopes.dotted_name(call.func).partition(".")[0]
            for each in loads if self.is_moved else ():
                place = keyword(each, "map_location") or each.args[1:]
                if self.scopes.dotted_name(each.func).startswith(f"{home}.") and not place:
                    yield state.at(each)
        else:
            regrouped = self.regrouped(state, call, argument)
            yield from self.given_to_library(state, call) if regrouped is None else regrouped

    def is_tuple(self, record: ast.Call) -> bool:
        kinds = [each for each in self.values.definitions(record.func) if isinstance(each, ast.ClassDef)]
        is_typed = any("NamedTuple" in map(last_name, each.bases) for each in kinds)
        return is_typed or not (kinds or self.scopes.dotted_name(record.func))

    def may_be_arithmetic(self, call: ast.Call) -> bool:
        """As in torch.add(a, b) and a.add(b), whose results are used."""
        return method_name(call) == "add" and not isinstance(self.parents[call], ast.Expr)

    def given_to_library(self, state: State, call: ast.Call) -> Iterator[State]:
        name = self.scopes.dotted_name(call.func)
        is_written = getattr(self.parents[state.node], "arg", "") == "out"
        if is_written or name.endswith("_") or name.startswith("torch.distributed."):
            self.change(state, [call])
        self.risk(state, DIFFERENTIATES if starts_backward(self.scopes, call) and not self.is_moved else MEETS_CARD)
        yield from state.derived(call)
        if method_name(call).endswith("_") and not self.is_moved:  # as in total.add_(loss)
            yield from self.fill(state, call.func.value, ())  # type: ignore[attr-defined]
        for callback in arguments(call):  # as in map(f, ours) and Thread(target=f, args=(ours,))
            for function in self.values.functions(callback)[0] if isinstance(callback, (ast.Name, ast.Lambda)) else ():
                if getattr(function, "name", "") not in ("forward", "__call__"):
                    yield from (one for each in self.values.parameters(function) for one in state.derived(each))

    def step(self, state: State) -> Iterator[State]:
        node = state.node
        parent = self.parents[node]
        if isinstance(parent, ast.AugAssign) and parent.target is node:
            if not state.path:
                self.change(state, [parent.value])
            yield from self.stored(state)
        elif not isinstance(node, ast.expr) or (hasattr(node, "ctx") and not is_read(node)):
            yield from self.stored(state)
        elif isinstance(parent, ast.Attribute):
            yield from self.attribute(state, parent)
        elif isinstance(parent, ast.Subscript) and parent.value is node:
            yield from self.subscript(state, parent)
        elif isinstance(parent, ast.Starred):
            yield from state.item(parent)
        elif isinstance(parent, ast.Call) and parent.func is node:
            if not state.path:  # or else it is another class's method of the same name
                self.risk(state, MEETS_CARD)
                yield from state.derived(parent)
        elif isinstance(parent, (ast.Call, ast.keyword)):
            call = parent if isinstance(parent, ast.Call) else self.parents[parent]
            yield from self.passed(state, call, node) if isinstance(call, ast.Call) else ()
        else:
            yield from self.used(state, node, parent)

    def used(self, state: State, node: ast.expr, parent: ast.AST) -> Iterator[State]:
        if getattr(parent, "test", None) is node or isinstance(parent, (ast.Expr, ast.FormattedValue, ast.Assert)):
            return
        if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            targets = parent.targets if isinstance(parent, ast.Assign) else [parent.target]
            if (
                not self.is_being_stored(node)
                and not state.path
                and any(type(each) is ast.Subscript for each in targets)
            ):
                self.risk(state, MEETS_CARD)  # that may be a tensor's
            yield from map(state.at, [*targets, *[parent] * isinstance(parent, ast.NamedExpr)])
        elif isinstance(parent, ast.AugAssign) and state.path:
            yield from self.fill(state, parent.target, (None, *state.path[1:]))
        elif isinstance(parent, ast.AugAssign):
            self.risk(state, MEETS_CARD)
            yield from state.derived(parent.target)
        elif isinstance(parent, (ast.For, ast.AsyncFor, ast.comprehension)):
            yield from state.item(parent.target) * (parent.iter is node and not self.is_dictionary(node))
        elif isinstance(parent, (ast.Return, ast.Yield, ast.YieldFrom, ast.Lambda)):
            function = self.scopes.function_around(node)
            yield from self.returned(state, function, (None,) * isinstance(parent, ast.Yield))
        elif isinstance(parent, (*SEQUENCES, ast.Dict, *COMPREHENSIONS)) and not self.is_index(parent):
            keys = [key for key, part in parts_of(parent) if part is node]
            keys = [None] if isinstance(parent, ast.List) else keys  # its items may change places
            is_mixed = state.is_mixed or (keys == [None] and len(parts_of(parent)) > 1)
            yield state._replace(node=parent, path=(*keys, *state.path), is_mixed=is_mixed)
        elif isinstance(parent, ast.IfExp) and self.scopes.live(parent) is not parent:
            yield from [state.at(parent)] * (self.scopes.live(parent) is self.scopes.live(node))
        elif isinstance(parent, (ast.IfExp, ast.BoolOp, ast.Await)):
            yield state._replace(node=parent, is_mixed=True)
        elif isinstance(parent, ast.BinOp) and state.path:
            self.meet(state, (each for each in (parent.left, parent.right) if not isinstance(each, LITERALS)))
            yield state.reordered(parent)._replace(is_mixed=True)
        elif isinstance(parent, ast.Compare) and (state.path or isinstance(parent.ops[0], (ast.Is, ast.IsNot))):
            return
        elif isinstance(parent, (ast.BinOp, ast.Compare, ast.UnaryOp)):
            self.meet(state, (each for each in ast.iter_child_nodes(parent) if isinstance(each, ast.expr)))
            yield from state.derived(parent) * (not isinstance(getattr(parent, "op", None), ast.Not))
        elif isinstance(parent, ast.arguments) and isinstance(self.parents[parent], CALLABLES):
            yield from (state.at(each) for each, value in self.values.defaults(self.parents[parent]) if value is node)
        else:  # as an index, a context or a pattern's subject
            self.risk(state, CANNOT_BE_MENDED if hasattr(parent, "cases") else MEETS_CARD)

    def is_dictionary(self, node: ast.AST) -> bool:
        """Going through one gives only its keys."""
        kinds = ((last_name(each) or type(each).__name__, path) for each, path in self.values.origins(node))
        return all(
            kind in ("Dict", "DictComp", "dict", "defaultdict", "OrderedDict") and not path for kind, path in kinds
        )

    def is_index(self, node: ast.AST) -> bool:
        outer = next((each for each in self.scopes.around(node) if type(each).__name__ not in known.INDEXING), None)
        return isinstance(outer, ast.Subscript) and outer.value not in (node, *self.scopes.around(node))
