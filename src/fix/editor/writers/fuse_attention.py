"""Replaces attention that is written by hand with scaled_dot_product_attention."""

from __future__ import annotations

import ast
import re
from functools import partial
from typing import Iterator, NamedTuple

from edit import Edit, Unsuitable, Writing, bracketed, dotted
from liveness import is_set_between, reads_after
from models import last_place
from project import Project
from protocol import Did, Stack
from source import argument, arguments, integer, last_name, literal, method_name, nodes

SCORES = r"(?P<all>.*)(?P<i>\w)(?P<d>\w),(?P=all)(?P<j>\w)(?P=d)->(?P=all)(?P=i)(?P=j)"
WEIGHING = r"(?P<all>.*)(?P<i>\w)(?P<j>\w),(?P=all)(?P=j)(?P<d>\w)->(?P=all)(?P=i)(?P=d)"
CASTS = "float", "to", "type", "type_as", "contiguous"


class FuseAttention(NamedTuple):
    """Ways: `call`."""

    stack: Stack  # that made the scores, or something of their shape
    rank: int = 0  # of the scores, if the run shows it. The kernels that save memory take only four dimensions


def operands(node: ast.AST, equation: str) -> list[ast.expr]:
    """Of a product of matrices, or of an einsum with that equation."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return [node.left, node.right]
    if not isinstance(node, ast.Call) or node.keywords:
        return []
    if last_name(node) == "einsum" and len(node.args) == 3:
        return node.args[1:] if re.fullmatch(equation, str(literal(node.args[0])).replace(" ", "")) else []
    owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
    return [*owner, *node.args][-2:] if last_name(node) in ("matmul", "bmm") else []


class Attention:
    """Follows the scores from their product to that with the values."""

    def __init__(self, project: Project, product: ast.expr, dimensions: int) -> None:
        self.project, self.scopes, self.source = project, project.scopes, project.scopes.source_of(product)
        self.dimensions = dimensions
        self.query, key = operands(product, SCORES)
        self.key = self.source.code(key) if last_name(product) == "einsum" else self.transposed(key)
        self.inputs = [self.query, key]  # which are now evaluated at the last line
        self.passed: list[ast.stmt] = []
        self.scale = "1.0"
        self.options: dict[str, str] = {}
        self.is_biased = self.has_softmax = False
        value = product
        while True:
            use = self.use_of(value)
            parent = self.scopes.parents[use]
            value = self.scopes.parents[parent] if isinstance(parent, ast.Attribute) else parent  # type: ignore[assignment]
            if self.has_softmax and operands(value, WEIGHING)[:1] == [use]:
                break
            self.take(use, value)
        self.last, self.values = value, operands(value, WEIGHING)[1]
        if any(is_set_between(self.scopes, each, value, self.passed) for each in self.inputs):
            raise self.refusal(value)

    def refusal(self, node: ast.AST, key: str = "not_separable") -> Unsuitable:
        return Unsuitable(key, self.source, self.source.statement_of(node))

    def is_last(self, dimension: ast.expr | None, back: int = 1) -> bool:
        return integer(dimension) in (-back, self.dimensions - back)

    def transposed(self, key: ast.expr) -> str:
        if isinstance(key, ast.Attribute) and key.attr == "mT":
            return self.source.code(key.value)
        swapped = key.args if isinstance(key, ast.Call) and method_name(key) == "transpose" else []
        if all(any(self.is_last(each, back) for each in swapped) for back in (1, 2)):
            return self.source.code(key.func.value)  # type: ignore[attr-defined]
        return f"{dotted(self.source, key)}.transpose(-2, -1)"

    def use_of(self, value: ast.expr) -> ast.expr:
        """Steps that change the variable in place, or only under an `if`, are taken on the way."""
        first = self.scopes.parents[value]
        if not isinstance(first, ast.Assign):
            return value
        variable, block = self.scopes.variable(first.targets[0]), self.source.block_of(first)
        if not variable or len(first.targets) > 1:
            raise self.refusal(first)
        self.passed.append(first)
        for statement in block[block.index(first) + 1 :]:
            names = [each for each in nodes(statement, ast.Name) if self.scopes.variable(each) is variable]
            reads = [each for each in names if each in variable.reads]
            if not names:
                continue
            if len(reads) != 1:
                break
            if self.take_update(statement, reads[0], names):
                self.passed.append(statement)
                continue
            if self.source.statement_of(reads[0]) is not statement:
                break
            for read in reads_after(self.scopes, variable, statement) if names == reads else ():
                raise self.refusal(read, "read_later")
            return reads[0]
        raise self.refusal(first)

    def take_update(self, statement: ast.stmt, read: ast.Name, names: list[ast.Name]) -> bool:
        test = statement.test if isinstance(statement, ast.If) and len(statement.body + statement.orelse) == 1 else None
        step = statement.body[0] if test and isinstance(statement, ast.If) else statement
        is_reassigned = isinstance(step, ast.Assign) and step.targets[0] in names
        if isinstance(step, ast.AugAssign) and step.target is read:
            self.take(read, ast.BinOp(read, step.op, step.value), test)
        elif isinstance(step, (ast.Assign, ast.Expr)) and (
            (test and is_reassigned) or method_name(step.value)[-1:] == "_"
        ):
            if not is_reassigned and not isinstance(step, ast.Expr):
                return False
            self.take(read, step.value, test)
        else:
            return False
        return True

    def take(self, scores: ast.expr, step: ast.AST, test: ast.expr | None = None) -> None:
        """Notes what one step does to them, if the test holds."""
        name, value = self.option_of(scores, step)
        if name in self.options or (test and name not in ("attn_mask", "dropout_p")):
            raise self.refusal(scores)
        if test:
            self.inputs.append(test)
            value = f"({value}) if {self.source.code(test)} else {'None' if name == 'attn_mask' else 0.0}"
        self.options.update({name: value} if name else {})

    def option_of(self, scores: ast.expr, step: ast.AST) -> tuple[str, str]:
        source = self.source
        if isinstance(step, ast.BinOp) and scores in (step.left, step.right) and not self.has_softmax:
            other = step.right if step.left is scores else step.left
            self.inputs.append(other)
            if isinstance(step.op, ast.Add):
                self.is_biased = True
                return "attn_mask", source.code(other)
            if not self.is_biased and (type(step.op) is ast.Mult or (type(step.op) is ast.Div and step.left is scores)):
                factor = source.code(other) if isinstance(other, ast.Constant) else dotted(source, other)
                is_only = self.scale == "1.0" and type(step.op) is ast.Mult
                sign = "*" if type(step.op) is ast.Mult else "/"
                self.scale = (
                    source.code(other) if is_only else f"({self.scale}) {sign} {factor}".replace("(1.0)", "1.0")
                )
                return "", ""
        if not isinstance(step, ast.Call):
            raise self.refusal(scores)
        is_method = getattr(step.func, "value", None) is scores
        if not is_method and scores not in step.args[:1]:
            raise self.refusal(scores)
        name, at = last_name(step).rstrip("_"), int(not is_method)
        makers = [] if is_method else [each for each, _ in self.project.values.origins(step.func)]
        layer = makers[0] if makers and all(last_name(each) == last_name(makers[0]) for each in makers) else None
        if is_method and name in CASTS:
            return "", ""
        self.inputs += [each for each in arguments(step) if each is not scores]
        if name == "masked_fill" and len(step.args) == at + 2 and not self.has_softmax:
            return "attn_mask", self.mask(*step.args[at:])
        if isinstance(layer, ast.Call) and last_name(layer) == "Softmax":
            name, step, at = "softmax", layer, 0
        if name == "softmax" and self.is_last(argument(step, at, "dim")) and not self.has_softmax:
            self.has_softmax = True
            return "", ""
        if self.has_softmax and self.project.is_call(step, ["torch.nn.functional.dropout"]):
            share, training = argument(step, 1, "p"), argument(step, 2, "training")
            code = source.code(share) if share else "0.5"
            return "dropout_p", f"{code} if {source.code(training)} else 0.0" if training and not literal(
                training
            ) else code
        if self.has_softmax and layer and last_name(layer) == "Dropout":
            return "dropout_p", "{0}.p if {0}.training else 0.0".format(source.code(step.func))
        raise self.refusal(scores)

    def mask(self, hidden: ast.expr, filling: ast.expr) -> str:
        """A finite filling is added, so that a row with nothing to attend to still gets the mean of the values."""
        code, number = self.source.code(filling), literal(filling)
        if re.fullmatch(r"""-\s*(float\(.inf.\)|\w+\.inf)|float\(.-inf.\)""", code):
            return f"~{dotted(self.source, hidden)}"
        if not (isinstance(number, (int, float)) and number <= -1e4):
            raise self.refusal(filling)
        self.is_biased = True
        return f"{dotted(self.source, hidden)}.to({dotted(self.source, self.query)}.dtype) * {code}"


def likely_rank(project: Project, product: ast.expr) -> int:
    """With a wrong one, the call builds the scores after all, which its trial shows."""
    if isinstance(product, ast.Call) and last_name(product) == "einsum":
        return len(str(literal(product.args[0])).replace(" ", "").partition(">")[2].replace("...", "bh"))
    has_heads = re.search(r"heads?\b|_head|\bn_?h\b", project.scopes.source_of(product).text)
    return 4 if has_heads and last_name(product) != "bmm" else 3


def write(project: Project, action: FuseAttention, product: ast.expr, edit: Edit) -> Did:
    rank = action.rank or likely_rank(project, product)
    attention, place = Attention(project, product, rank), last_place(project, action.stack)
    source, last = attention.source, attention.last
    lines = (*attention.passed, source.statement_of(last))
    if not any(place.statement in ast.walk(each) for each in lines):
        raise Unsuitable("not_found")
    tensors = [source.code(attention.query), attention.key, source.code(attention.values)]
    added = 4 - rank
    if added:
        tensors = [f"{each if each.isidentifier() else f'({each})'}[{', '.join(['None'] * added)}]" for each in tensors]
    options = [f"{name}={value}" for name, value in {**attention.options, "scale": attention.scale}.items()]
    name = edit.code(source, last, "torch.nn.functional.scaled_dot_product_attention")
    parts = [f"{each}," for each in (*tensors, *options)]
    edit.replace(source, last, bracketed(source, last, f"{name}(", parts, ")" + "[0]" * added))
    for statement in attention.passed:
        edit.remove(source, statement)
    return Did("fuse_attention", "call", [source.frame(last)])


def ways(project: Project, action: FuseAttention) -> Iterator[Writing]:
    place = last_place(project, action.stack)
    scope = place.source.scope_of(place.statement)
    for each in nodes(scope, ast.expr):
        if each.lineno <= (place.statement.end_lineno or 0) and operands(each, SCORES):
            yield partial(write, project, action, each)
