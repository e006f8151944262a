"""Follows what an edit has moved or detached through the job's code, to the lines that it could break.

A trial shows only that the lines which it ran still work, so it has to reach these.
"""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator, Tuple

from job import Job
from source import FUNCTIONS, LOOPS, Source, calls, last_name, nodes, uses
from stores import ADDS_MANY, ADDS_ONE

Read = Tuple[Source, ast.expr]

# What these give is no tensor, or is the same wherever the tensor is.
PLAIN = "item tolist numpy shape size ndim dim numel dtype clear keys len print float int bool str isinstance save dump"
REGROUPING = (
    "cat concat stack vstack hstack list tuple sorted reversed enumerate zip sample choice sum mean max min tqdm"
)
DIFFERENTIATING = r"\w*backward|grad"


def is_number(node: ast.AST) -> bool:
    parts = (each for each in ast.walk(node) if isinstance(each, (ast.Name, ast.Attribute)))
    return last_name(node) == "len" or not any(parts)


def assigns(statement: ast.AST, name: str) -> bool:
    """Whenever it runs."""
    if isinstance(statement, ast.With):
        return any(assigns(each, name) for each in statement.body)
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return any(each.id == name and isinstance(each.ctx, ast.Store) for one in targets for each in nodes(one, ast.Name))


def can_see(source: Source, read: ast.expr, target: ast.Name) -> bool:
    """Whether the read may find what was stored there, and not a later value."""
    holders = set(source.around(target))
    for outer in source.around(read):
        if isinstance(outer, (*FUNCTIONS, *LOOPS)) and outer in holders:
            return True
        block = source.block_of(outer) if isinstance(outer, ast.stmt) else []
        for earlier in reversed(block[: block.index(outer)] if isinstance(outer, ast.stmt) else block):
            if earlier in holders or assigns(earlier, target.id):
                return earlier in holders
    return True


def reads_of_holder(job: Job, holder: dict[str, Any]) -> list[Read]:
    function, _, name = holder["name"].rpartition("(): ")
    word = name.partition("[")[0].rpartition(".")[2]
    is_local = bool(function) and "." not in name.partition("[")[0]
    found = [(source, read) for source in job.sources for read in uses(source.tree, word)]
    return [
        (source, read)
        for source, read in found
        if not is_local or any(getattr(each, "name", "") == function for each in source.around(read))
    ]


class Flow:
    """Of tensors that are now on the host, or else that have lost their graph."""

    def __init__(self, job: Job, is_moved: bool) -> None:
        self.job, self.is_moved = job, is_moved
        self.ends = {*PLAIN.split(), *(("cpu", "cuda", "to") if is_moved else ("detach", "data"))}
        self.seen: set[ast.expr] = set()
        self.at_risk: list[Read] = []
        self.is_changed = False  # in place, which a copy would not pass on

    def follow(self, reads: list[Read]) -> list[Read]:
        pending = list(reads)
        while pending:
            source, node = pending.pop()
            if node not in self.seen:
                self.seen.add(node)
                pending += self.step(source, node)
        return self.at_risk

    def meet_card(self, source: Source, node: ast.expr) -> None:
        self.at_risk += [(source, node)] * self.is_moved

    def stored_in(self, source: Source, target: ast.expr) -> Iterator[Read]:
        if isinstance(target, (ast.Subscript, ast.Starred)):
            yield from self.stored_in(source, target.value)
        elif isinstance(target, ast.Attribute):
            yield from ((each, read) for each in self.job.sources for read in uses(each.tree, target.attr))
        elif isinstance(target, ast.Name):
            owner = source.parents[target]
            is_global = any(target.id in each.names for each in nodes(source.scope_of(target), ast.Global))
            is_filled = isinstance(target.ctx, ast.Load)
            scope = source.tree if is_global or is_filled else source.scope_of(target)
            scope = source.parents[owner] if isinstance(owner, ast.comprehension) else scope
            updated = (each.target for each in nodes(scope, ast.AugAssign) if each.target is not target)
            reads = [*uses(scope, target.id), *(each for each in updated if last_name(each) == target.id)]
            yield from ((source, each) for each in reads if is_global or is_filled or can_see(source, each, target))
        for part in getattr(target, "elts", ()):
            yield from self.stored_in(source, part)

    def returned_from(self, function: ast.AST) -> list[Read]:
        return [*self.job.calls(re.escape(getattr(function, "name", "<module>")))]

    def passed_to(self, source: Source, node: ast.expr, call: ast.Call) -> Iterator[Read]:
        name = last_name(call)
        definitions = [(each, one) for each in self.job.sources for one in nodes(each.tree, ast.FunctionDef)]
        own = [(each, one) for each, one in definitions if one.name == name]
        if name in (*ADDS_ONE, *ADDS_MANY) and isinstance(call.func, ast.Attribute) and not own:
            yield from self.stored_in(source, call.func.value)
        elif own:
            for each, function in own:
                names = [parameter.arg for parameter in nodes(function.args, ast.arg) if parameter.arg != "self"]
                given = [one.arg for one in call.keywords if one.value is node and one.arg in names]
                given += [one for one, argument in zip(names, call.args) if argument is node]
                yield from ((each, read) for one in given or names for read in uses(function, one or ""))
        elif name not in self.ends:
            if re.fullmatch(DIFFERENTIATING, name):
                self.at_risk.append((source, node))
            elif name not in REGROUPING.split() or self.is_mixed(call):
                self.meet_card(source, node)
            yield source, call

    def is_mixed(self, call: ast.Call) -> bool:
        """As in torch.max(ours, other). A dimension or a count is a number."""
        return last_name(call) in ("max", "min") and sum(not is_number(each) for each in call.args) > 1

    def step(self, source: Source, node: ast.expr) -> Iterator[Read]:
        parent = source.parents[node]
        parent = source.parents[parent] if isinstance(parent, ast.keyword) else parent
        if isinstance(parent, ast.Attribute) and parent.attr in (*self.ends, *ADDS_ONE[:2], "extend"):
            return
        if isinstance(parent, ast.Subscript) and parent.value is node and isinstance(parent.ctx, ast.Store):
            node, parent = parent, source.parents[parent]
            self.is_changed = True
        self.is_changed |= isinstance(parent, ast.Attribute) and parent.attr.endswith("_")
        if isinstance(parent, ast.AugAssign) and parent.target is node:
            self.is_changed = True
            if not is_number(parent.value):
                self.meet_card(source, node)
        elif isinstance(parent, ast.Call) and parent.func is not node:
            yield from self.passed_to(source, node, parent)
        elif isinstance(parent, ast.Call):
            if re.fullmatch(DIFFERENTIATING, last_name(parent)):
                self.at_risk.append((source, node))
            elif not all(map(is_number, [*parent.args, *parent.keywords])):
                self.meet_card(source, node)
            yield source, parent
        elif isinstance(parent, (ast.Return, ast.Yield, ast.YieldFrom)):
            callers = self.returned_from(source.scope_of(parent))
            if not callers:
                self.meet_card(source, node)
            yield from callers
        elif getattr(parent, "value", None) is node or getattr(parent, "iter", None) is node:
            if isinstance(parent, ast.AugAssign):
                self.meet_card(source, node)
            for target in getattr(parent, "targets", [parent.target] if hasattr(parent, "target") else []):
                yield from self.stored_in(source, target)
            if isinstance(parent, ast.expr) and not isinstance(parent, ast.FormattedValue):
                yield from [(source, parent)] * isinstance(getattr(parent, "ctx", ast.Load()), ast.Load)
        elif isinstance(parent, ast.expr) and getattr(parent, "test", None) is not node:
            others = [each for each in ast.iter_child_nodes(parent) if each is not node]
            is_joined = (
                isinstance(parent, (ast.List, ast.Tuple)) and last_name(source.parents[parent]) in REGROUPING.split()
            )
            if (is_joined or isinstance(parent, (ast.BinOp, ast.Compare))) and not all(map(is_number, others)):
                self.meet_card(source, node)
            yield source, parent


def broken_by_moving(job: Job, reads: list[Read]) -> list[Read]:
    """Where it may meet a tensor on the card."""
    return Flow(job, True).follow(reads)


def broken_by_detaching(job: Job, reads: list[Read]) -> list[Read]:
    """Where a backward pass may start from it."""
    return Flow(job, False).follow(reads)


def broken_without_graph(job: Job, source: Source, code: ast.AST) -> list[Read]:
    """Likewise, for all that a statement or a function computes."""
    return broken_by_detaching(job, [(source, call) for call in calls(code, ".*")])
