"""Finds the backward passes in the user's code."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

from passing import functions_named
from scopes import Scopes, Variable
from source import FUNCTIONS, last_name, method_name, nodes
from values import Values


def starts_backward(scopes: Scopes, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = last_name(node)
    is_named = name == "backward" or (name.endswith("_backward") and len(node.args) == 1)
    return is_named or scopes.dotted_name(node.func) == "torch.autograd.grad"


def backward_calls(scopes: Scopes, root: ast.AST) -> list[ast.Call]:
    return [call for call in nodes(root, ast.Call) if starts_backward(scopes, call)]


def loss_of(backward: ast.Call) -> ast.expr | None:
    """As in loss.backward(), accelerator.backward(loss) and scaler.scale(loss).backward()."""
    owner = backward.func.value if isinstance(backward.func, ast.Attribute) else None
    if last_name(backward) == "grad" or len(backward.args) > 1:
        return None
    loss = backward.args[0] if backward.args else owner
    return loss.args[0] if isinstance(loss, ast.Call) and method_name(loss) == "scale" and loss.args else loss


def decided(scopes: Scopes, test: ast.expr, constants: dict[Variable | None, object]) -> bool | None:
    """What a test gives, if it only compares constants."""
    names = nodes(test, ast.Name)
    if any(isinstance(each, (ast.Call, ast.Attribute)) for each in ast.walk(test)) or not all(
        scopes.variable(n) in constants for n in names
    ):
        return None
    values = {name.id: constants[scopes.variable(name)] for name in names}
    try:
        return bool(eval(compile(ast.Expression(test), "", "eval"), values))
    except (TypeError, ArithmeticError, LookupError):
        return None


def reachable_calls(scopes: Scopes, node: ast.AST, constants: dict[Variable | None, object]) -> Iterator[ast.Call]:
    children = [*ast.iter_child_nodes(node)]
    if isinstance(node, ast.If) and decided(scopes, node.test, constants) is not None:
        children = [*(node.body if decided(scopes, node.test, constants) else node.orelse)]
    if isinstance(node, ast.Call):
        yield node
    for child in children:
        yield from reachable_calls(scopes, child, constants)


def constants_given(values: Values, call: ast.Call, function: ast.AST) -> dict[Variable | None, object]:
    given = {**dict(values.defaults(function)), **{each: value for value, each, _ in values.bind(call, function)}}
    variables = ((values.scopes.variable(each), value) for each, value in given.items())
    return {
        each: value.value
        for each, value in variables
        if each and len(each.bindings) == 1 and isinstance(value, ast.Constant)
    }


def may_train(values: Values, code: ast.AST, running: Sequence[ast.AST] = ()) -> bool:
    """Whether it or a function that it names has a backward pass, which no constant argument rules out.

    A method of an object is followed only if it is among the running functions.
    """
    pending: list[tuple[ast.AST, dict[Variable | None, object]]] = [(code, {})]
    for node, constants in pending:
        for call in reachable_calls(values.scopes, node, constants):
            if starts_backward(values.scopes, call):
                return True
            methods = (each for each in running if getattr(each, "name", None) == method_name(call))
            called = (
                (each, constants_given(values, call, each)) for each in (*functions_named(values, call), *methods)
            )
            pending += (each for each in called if each not in pending)
    return False


def statement_in(scopes: Scopes, block: list[ast.stmt], node: ast.AST) -> ast.stmt | None:
    """The one of the block that holds the node."""
    around = {node, *scopes.around(node)}
    return next((each for each in block if each in around), None)


def span_to_backward(scopes: Scopes, forward: ast.stmt) -> list[ast.stmt]:
    """The statements of one block from that with the forward pass to the next with a backward pass, if there is one."""
    source = scopes.source_of(forward)
    for outer in (forward, *source.around(forward)):
        if isinstance(outer, FUNCTIONS):
            break
        if isinstance(outer, ast.stmt):
            block = source.block_of(outer)
            start = block.index(outer)
            ends = [at for at in range(start + (outer is not forward), len(block)) if backward_calls(scopes, block[at])]
            if ends:
                return block[start : ends[0] + 1]
    return []
