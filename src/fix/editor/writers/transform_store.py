"""Changes tensors as they are stored, and mends or watches all that may read them later."""

from __future__ import annotations

import ast
import functools
from typing import Any, Iterator, NamedTuple, Sequence

from edit import TIGHT, Edit, Unsuitable, Writing
from flow import Flow
from flow_state import ALIAS, COMPUTED, JOINS, SAME, VIEWS, State
from mending import FROM_HOST, HELPERS, plan_mends
from order import reached_from
from project import Project
from protocol import Chain, Did, Stack, Step
from source import Source, last_name, method_name, nodes
from stores import Store, field_argument, find_stores, is_empty, path_of
from values import SEQUENCES, Path, is_read, may_match, parts_of
from watching import watch, watch_ways_to

METHODS = {"detach": "detach", "clone": "clone", "to_host": "cpu", "models_to_host": "cpu"}
CONTAINERS = {"list": "[{}]", "tuple": "tuple({})", "dict": "{{{}}}"}
ITEM = Step("item")


class TransformStore(NamedTuple):
    """The ways are

    plain     calls a method of each tensor
    tolerant  calls a function that lets other things pass
    mended    does so too, and brings them back from host RAM wherever the card may be needed
    """

    chain: Chain
    transform: str  # detach, clone, to_host or models_to_host
    drops_graph: bool = False  # to_host detaches too
    stack: Stack = ()  # of the line that is thought to store them


class Part(NamedTuple):
    """Of a stored value."""

    node: ast.expr
    steps: Sequence[Step]
    is_many: bool


class Writer:
    def __init__(self, project: Project, action: TransformStore, stores: list[Store], way: str) -> None:
        self.values, self.scopes = project.values, project.scopes
        self.action, self.stores, self.way = action, stores, way
        self.is_model, self.is_moved = action.transform == "models_to_host", action.transform.endswith("to_host")
        self.joins: dict[ast.AST, ast.expr] = {}  # by each part of what they join
        self.moved = Flow(self.values, is_moved=True, has_models=self.is_model)
        self.parts = [part for each in stores for part in self.parts_of(each.value, each.steps, each.is_many)]
        self.brackets: list[tuple[Any, str, str]] = []
        self.follow(self.moved)

    def parts_of(self, value: ast.expr, steps: Sequence[Step], is_many: bool) -> list[Part]:
        """The smallest expressions that hold the tensors."""
        value, is_plain = self.scopes.live(value), self.way == "plain"
        field = field_argument(self.values, value, steps[0].name) if steps and steps[0].kind == "attribute" else None
        joined = value.args[0] if isinstance(value, ast.Call) and last_name(value) in JOINS and value.args else None
        if not is_read(value) and hasattr(value, "ctx"):
            return [Part(value, steps, is_many)]
        if is_empty(value) or (not isinstance(value, SEQUENCES) and self.moved.is_number(value)):
            return []
        if isinstance(value, ast.Starred):
            return self.parts_of(value.value, [ITEM, *steps], True)
        if isinstance(value, ast.IfExp):
            return [*self.parts_of(value.body, steps, is_many), *self.parts_of(value.orelse, steps, is_many)]
        if field:
            return self.parts_of(field, steps[1:], False)
        if (
            self.is_moved
            and not steps
            and isinstance(joined, SEQUENCES)
            and not any(store.is_addition for store in self.stores)
        ):  # as in seen = torch.cat([seen, new])
            parts = self.parts_of(joined, [ITEM], False)
            self.joins.update((part.node, value) for part in parts)
            return parts
        if is_many and isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):  # as in seen = seen + [new]
            sides = [each for each in (value.left, value.right) if parts_of(each)]
            if sides:
                return [part for side in sides for part in self.parts_of(side, steps, True)]
        if (
            parts_of(value)
            and path_of(steps)
            and (is_plain or is_many or not isinstance(value, (*SEQUENCES, ast.Dict)))
        ):
            chosen = (
                part for key, part in parts_of(value) if isinstance(key, int) or may_match(key, path_of(steps)[0])
            )
            return [part for each in chosen for part in self.parts_of(each, steps[1:], False)]
        return [Part(value, steps, is_many)]

    def follow(self, flow: Flow) -> Flow:
        flow.ends = {part.node for part in self.parts}
        flow.stored_values = {store.value for store in self.stores}
        seeds = []
        for node, steps, is_many in self.parts:
            path = path_of(steps) if self.way == "plain" and not self.is_model else path_of(steps)[:is_many]
            seeds.append(State(self.joins[node], (), COMPUTED) if node in self.joins else State(node, path))
        return flow.follow(seeds)

    def other_names(self) -> list[State]:
        """What may be read after the store, and was the same object or shared its memory."""
        starts: list[ast.AST] = [part.node for part in self.parts if part.node not in self.joins]
        found: list[State] = []
        for start in starts:
            for node, path in self.values.ancestors([(start, ())]):
                bases = [part for _, part in parts_of(node)] * (not path)
                if method_name(node) in VIEWS or isinstance(node, ast.Subscript):
                    bases.append(getattr(node, "func", node).value)  # type: ignore[union-attr]
                starts += (each for each in bases if each not in starts)
                variable = self.scopes.resolve(node) if is_read(node) else None
                if variable and not self.scopes.dotted_name(node):
                    reads = reached_from(self.scopes, variable, node, self.scopes.references(variable))
                    found += (State(each, path) for each in reads)
                elif isinstance(node, ast.Attribute) and is_read(node):
                    found += self.moved.stored_in_attribute(State(node, path), node.value, node.attr)
        stored = {each for store in self.stores for each in ast.walk(store.value)}
        kinship = SAME if self.is_model else ALIAS
        return [each._replace(kinship=kinship) for each in found if each.node not in stored]

    def plain_code(self, edit: Edit, source: Source, part: Part) -> str:
        """With a NUL where the part's own code goes."""
        is_detached = method_name(part.node) == "detach"
        suffix = ".detach()" * (self.action.drops_graph and not is_detached) + f".{METHODS[self.action.transform]}()"
        steps = part.steps[: len(path_of(part.steps))] if self.is_model else part.steps
        is_doubtful = self.is_model and len(self.parts) > len(self.stores)  # which of them is the model
        is_doubtful |= len(self.stores) > 1 and not self.joins  # a trial may not reach them all
        is_doubtful |= not self.has_one_origin(part.node, path_of(steps))
        if is_doubtful or any(step.kind == "attribute" or step.owner not in CONTAINERS for step in steps):
            raise Unsuitable("layout", source, part.node)
        items = [edit.naming(source).new_name("t", "each", "part") for _ in steps]
        code = ["\0", *items][-1] + suffix
        for step, item, whole in reversed([*zip(steps, items, ["\0", *items])]):
            key = edit.naming(source).new_name("key", "name") if step.owner == "dict" else ""
            loop = f"{key}: {code} for {key}, {item} in {whole}.items()" if key else f"{code} for {item} in {whole}"
            code = CONTAINERS[step.owner].format(loop)
        return code if isinstance(part.node, TIGHT) else code.replace("\0", "(\0)")

    def tolerant_code(self, edit: Edit, source: Source, node: ast.expr) -> str:
        is_bare = isinstance(node, ast.Tuple) and source.span(node)[0] == source.span(node.elts[0])[0]
        value = "(\0)" if is_bare else "\0"
        name, code = HELPERS[self.action.transform]
        code = code.replace(".cpu()", ".detach().cpu()") if self.action.drops_graph else code
        return f"{edit.define(source, node, name, code)}({value})"

    def has_one_origin(self, node: ast.AST, path: Path = (), depth: int = 0) -> bool:
        """Then a trial shows that it is always a tensor. Otherwise it may be None or a number on another way there."""
        origins = list(self.values.origins(node, path))
        if any(each in self.moved.ends and each is not node for each, _ in origins):  # its own earlier value
            return True
        operands = [
            each for origin, _ in origins if isinstance(origin, ast.BinOp) for each in (origin.left, origin.right)
        ]
        others = (each for each in operands if not self.moved.is_number(each))
        return len(origins) == 1 and depth < 4 and all(self.has_one_origin(each, (), depth + 1) for each in others)

    def iterables(self) -> list[ast.expr]:
        return [each.iter for store in self.stores for each in nodes(store.value, ast.comprehension)]

    def undoes_each_store(self) -> bool:
        """Whether the whole collection would come back to the card beside the store, so that nothing is gained."""

        def block_of(node: ast.AST) -> list[ast.stmt]:
            source = self.scopes.source_of(node)
            return source.block_of(source.statement_of(node))

        beside = [block_of(store.value) for store in self.stores]
        return any(
            isinstance(node, ast.Name)
            and node.id == self.action.chain.name
            and bool(self.action.chain.steps)
            and any(block_of(node) is each for each in beside)
            for node in plan_mends(self.moved).whole
        )

    def change_stores(self, edit: Edit) -> None:
        for part in self.parts:
            source = self.scopes.source_of(part.node)
            code = (
                self.plain_code(edit, source, part)
                if self.way == "plain"
                else self.tolerant_code(edit, source, part.node)
            )
            if is_read(part.node) or not hasattr(part.node, "ctx"):
                opening, _, closing = code.partition("\0")
                self.brackets.append((part.node, opening, closing))
            else:
                own = source.code(part.node)
                edit.insert(source, source.statement_of(part.node), f"{own} = " + code.replace("\0", own), after=True)
            if self.way == "plain":
                watch(edit, [part.node], -1, self.iterables())

    def write(self, edit: Edit) -> Did:
        if not self.parts:
            raise Unsuitable("no_store")
        self.brackets = []
        self.change_stores(edit)
        stored = self.parts[0].node
        way = self.way
        if way == "mended":
            mends = plan_mends(self.moved)
            for node in mends.each + mends.whole:
                name = edit.define(self.scopes.source_of(node), node, "from_host", FROM_HOST)
                self.brackets.append((node, f"map({name}, " if node in mends.each else f"{name}(", ")"))
            watch_ways_to(edit, self.moved, mends.unsure, stored)
            way = way if mends.each or mends.whole else "tolerant"
        elif self.is_moved:
            watch_ways_to(edit, self.moved, self.moved.breaks(), stored)
        if self.action.transform == "detach" or self.action.drops_graph:
            detached = self.follow(Flow(self.values, is_moved=False))
            watch_ways_to(edit, detached, detached.breaks(), stored)
        if self.action.transform != "detach":
            others = Flow(self.values, is_moved=True, has_models=self.is_model)
            others.ends = self.moved.ends
            others.follow(self.other_names())
            watch_ways_to(edit, others, (state for state, _ in others.risks), stored)
        self.put_brackets(edit)
        places = [self.scopes.source_of(part.node).frame(part.node) for part in self.parts]
        return Did("transform_store", way, list(dict.fromkeys(places)))

    def put_brackets(self, edit: Edit) -> None:
        """They may nest, so the outer one opens first and closes last."""
        spans = [(self.scopes.source_of(node), node, opening, closing) for node, opening, closing in self.brackets]
        spans.sort(key=lambda each: each[0].span(each[1])[0] - each[0].span(each[1])[1])
        for source, node, opening, _ in spans:
            edit.splice(source, source.span(node)[0], source.span(node)[0], opening)
        for source, node, _, closing in reversed(spans):
            edit.splice(source, source.span(node)[1], source.span(node)[1], closing)


def chosen_stores(project: Project, action: TransformStore) -> list[Store]:
    """The likeliest comes first. A move must change them all, so that what is joined is in one place."""
    steps = action.chain.steps
    first_item = next((at for at, step in enumerate(steps) if step.kind != "attribute"), None)
    stores = find_stores(project, action.chain, first_item if action.transform == "models_to_host" else None)
    statements = [place.statement for place in project.places(action.stack)]

    def likelihood(store: Store) -> tuple[bool, bool, bool]:
        source = project.scopes.source_of(store.value)
        function = getattr(source.scope_of(store.value), "name", "__init__")
        repeats = bool(source.loops_around(store.value)) or function != "__init__"
        return source.statement_of(store.value) in statements, store.is_addition, repeats

    stores.sort(key=lambda store: sum(isinstance(each, ast.If) for each in project.scopes.around(store.value)))
    stores.sort(key=likelihood, reverse=True)
    if action.transform.endswith("to_host"):
        return stores
    return [each for each in stores if likelihood(each) == likelihood(stores[0])]


def ways(project: Project, action: TransformStore) -> Iterator[Writing]:
    stores = chosen_stores(project, action)
    if not stores:
        raise Unsuitable("no_store")
    writer = functools.partial(Writer, project, action, stores)
    plain, tolerant, mended = (
        writer("plain"),
        writer("tolerant"),
        writer("mended" if action.transform == "to_host" else "tolerant"),
    )
    if action.transform == "to_host" and not (plain.joins or any(each.is_addition or each.steps for each in stores)):
        raise Unsuitable("no_store")  # it is one tensor, which is in use
    if action.transform != "to_host" or not plain.moved.breaks():
        order = [plain, mended]
    else:
        order = [plain, tolerant] if mended.undoes_each_store() else [mended, plain, tolerant]
    yield from (each.write for each in order)
