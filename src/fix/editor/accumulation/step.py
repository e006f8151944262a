"""The statements of a training step, and how values pass between them."""

from __future__ import annotations

import ast
from typing import Iterable, Iterator, Sequence, Union

from batches import bound_value
from edit import TIGHT, Edit, Unsuitable
from liveness import is_written, variables_set
from project import Project
from protocol import Stack
from scopes import Variable
from source import LOOPS, argument, literal, method_name, nodes
from training import backward_calls, loss_of, span_to_backward

Slot = Union[Variable, str]  # a variable, or the code of an attribute such as self.loss
FILLING = "append", "extend", "update", "add"


def jumps(statement: ast.AST) -> Iterator[ast.stmt]:
    """That leave it."""
    if isinstance(statement, (ast.Break, ast.Continue, ast.Return)):
        yield statement
    for child in ast.iter_child_nodes(statement):
        yield from (each for each in jumps(child) if isinstance(each, ast.Return) or not isinstance(statement, LOOPS))


def calls_method(statements: Iterable[ast.stmt], name: str) -> bool:
    return any(method_name(call) == name for each in statements for call in nodes(each, ast.Call))


class Step:
    def __init__(self, project: Project, stack: Stack) -> None:
        self.project, self.scopes = project, project.scopes
        places = project.places(stack)
        spans = ((each, span_to_backward(self.scopes, each.statement)) for each in reversed(places))
        found = next((each for each in spans if each[1]), None)
        if not found:
            raise Unsuitable("not_found" if places else "not_editable")
        self.place, span = found
        self.source = self.place.source
        self.forward, self.backward = span[0], span[-1]
        self.block = self.source.block_of(self.backward)
        self.before, self.after = (
            self.block[: self.block.index(self.backward)],
            self.block[self.block.index(self.backward) + 1 :],
        )
        self.loops = self.source.loops_around(self.backward)
        calls = backward_calls(self.scopes, self.backward)  # one for each branch, as with and without a scaler
        self.losses = [each for each in map(loss_of, calls) if each]
        whole = self.loops[0] if self.loops else self.source.scope_of(self.backward)
        is_repeated = any(isinstance(each, LOOPS) for each in ast.walk(self.backward))
        # Each branch may go on to the optimizer's step.
        self.branches = self.opening_branches() if calls_method([self.backward], "step") else []
        if len(self.losses) != len(backward_calls(self.scopes, whole)) or is_repeated:
            raise self.unsuitable(self.backward)
        if any(each.arg in ("retain_graph", "create_graph") for call in calls for each in call.keywords):
            raise self.unsuitable(self.backward, "read_later")
        self.feeding: list[ast.stmt] = []  # those before the backward pass that the loss depends on
        needed = {slot for each in calls for slot in self.reads(each)}
        for statement in reversed(self.before):
            if self.sets(statement) & needed or statement is self.forward:
                self.feeding.insert(0, statement)
                needed |= self.reads(statement)

    def opening_branches(self) -> list[list[ast.stmt]]:
        """Those of an if and its else, each of which begins with the backward pass from a variable."""
        branches = [self.backward.body, self.backward.orelse] if isinstance(self.backward, ast.If) else [[]]
        for branch in branches:
            calls = backward_calls(self.scopes, branch[0]) if branch and isinstance(branch[0], ast.Expr) else []
            if not calls or len(self.losses) != 2 or not all(map(self.slot, self.losses)):
                raise self.unsuitable(self.backward)
        return branches

    def unsuitable(self, statement: ast.stmt, key: str = "loop_shape") -> Unsuitable:
        return Unsuitable(key, self.source, statement)

    def slot(self, node: ast.AST) -> Slot | None:
        if isinstance(node, ast.Attribute):
            return self.source.code(node)
        return self.scopes.variable(node) if isinstance(node, ast.Name) else None

    def reads(self, code: ast.AST) -> set[Slot]:
        read = (each for each in ast.walk(code) if isinstance(getattr(each, "ctx", None), ast.Load))
        updated = (each.target for each in nodes(code, ast.AugAssign))
        return set(filter(None, map(self.slot, (*read, *updated))))

    def sets(self, code: ast.AST) -> set[Slot]:
        """With what it fills or changes in place."""
        changed: list[ast.AST] = [each for each in nodes(code, ast.Attribute) if is_written(each)]
        changed += [each.value for each in nodes(code, ast.Subscript) if is_written(each)]
        for call in (each.value for each in nodes(code, ast.Expr) if isinstance(each.value, ast.Call)):
            if isinstance(call.func, ast.Attribute) and (call.func.attr in FILLING or call.func.attr.endswith("_")):
                changed.append(call.func.value)
        return {*variables_set(self.scopes, [code]), *filter(None, map(self.slot, changed))}

    def values(self, node: ast.expr, code: Iterable[ast.AST]) -> list[ast.expr]:
        """That the code assigns to this variable or attribute."""
        stores = (each for one in code for each in nodes(one, ast.expr) if is_written(each))
        values = (bound_value(self.scopes, each) for each in stores if self.slot(each) == (self.slot(node) or node))
        return list(filter(None, values))

    def terms(self, value: ast.expr, code: Sequence[ast.AST]) -> list[ast.expr]:
        """The value, and all that it is worked out from by arithmetic alone."""
        found = [value]
        for term in found:
            parts = [term.left, term.right] if isinstance(term, ast.BinOp) else self.values(term, code)
            found += [
                each for each in ([term.operand] if isinstance(term, ast.UnaryOp) else parts) if each not in found
            ]
        return found

    def looks_summed(self) -> bool:
        """Over the samples. It only orders the ways."""
        terms = self.terms(self.losses[0], self.before)
        calls = [each for each in terms if isinstance(each, ast.Call)]
        reductions = (argument(each, len(each.args), "reduction") for call in calls for each in self.makers(call))
        is_divided = any(isinstance(getattr(each, "op", None), ast.Div) for each in terms)
        return not is_divided and "sum" in (*map(method_name, calls), *map(literal, reductions))

    def makers(self, call: ast.Call) -> list[ast.Call]:
        """The call, and those that may have made the criterion that it calls."""
        origins = (each for each, _ in self.project.values.origins(call.func) if isinstance(each, ast.Call))
        return [call, *(each for origin in origins for each in nodes(origin, ast.Call))]

    def weighing(self, loss: ast.expr, share: str) -> tuple[str, str]:
        """What goes before and after it."""
        if not isinstance(loss, TIGHT):
            return "(", f") * {share}"
        return ("(", f" * {share})") if isinstance(self.source.parents[loss], ast.Attribute) else ("", f" * {share}")

    def weigh_loss(self, edit: Edit, share: str) -> None:
        for loss in self.losses:
            for at, text in zip(self.source.span(loss), self.weighing(loss, share)):
                edit.splice(self.source, at, at, text)
