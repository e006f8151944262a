"""One of the user's files, and questions about its syntax."""

from __future__ import annotations

import ast
import codecs
import functools
import io
import itertools
import tokenize
from typing import Iterator, TypeVar

from protocol import Frame

Node = TypeVar("Node", bound=ast.AST)
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
LOOPS = ast.For, ast.While
BYTES = "latin-1"  # it carries any bytes as text, such as through JSON


def last_name(node: ast.AST) -> str:
    """AdamW, for AdamW, torch.optim.AdamW and a call of either."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def nodes(root: ast.AST, kind: type[Node]) -> list[Node]:
    found = (node for node in ast.walk(root) if isinstance(node, kind))
    return sorted(found, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))


def own_nodes(statement: ast.AST, kind: type[Node]) -> list[Node]:
    """Leaves out those of the statements under it."""
    parts = (each for each in ast.iter_child_nodes(statement) if not isinstance(each, (ast.stmt, ast.ExceptHandler)))
    return [node for part in parts for node in nodes(part, kind)]


def method_name(node: ast.AST) -> str:
    """step, for optimizer.step(), and nothing for step()."""
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((each for each in call.keywords if each.arg == name), None)


def argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    given = keyword(call, name)
    return given.value if given else call.args[position] if position < len(call.args) else None


def index_of(node: ast.Subscript) -> ast.AST:
    """Python 3.8 wraps it."""
    return getattr(node.slice, "value", node.slice) if type(node.slice).__name__ == "Index" else node.slice


def integer(node: ast.AST | None) -> int | None:
    value = literal(node)
    return value if type(value) is int else None


def literal(node: ast.AST | None) -> object:
    """None for what is not one."""
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return None


def plain_encoding(data: bytes) -> str:
    return "utf-8" if data.decode(errors="ignore").encode() == data else BYTES


class Source:
    """Positions count bytes of UTF-8, as Python's own do. A file that is not Python has an empty tree."""

    def __init__(self, path: str, saved: bytes) -> None:
        self.path, self.saved = path, saved
        is_python = path.endswith(".py")
        encoding = tokenize.detect_encoding(io.BytesIO(saved).readline)[0] if is_python else plain_encoding(saved)
        self.encoding = encoding.replace("-sig", "")
        self.text = saved.decode(self.encoding)
        if self.text.encode(self.encoding) != saved:
            raise ValueError("an edit would change other lines too")
        self.data = data = self.text.encode()
        self.tree = ast.parse(saved if is_python else "")
        self.newline = "\r\n" if b"\r\n" in data else "\n"
        self.line_starts = [0, 0, *itertools.accumulate(map(len, data.splitlines(keepends=True)))]
        self.line_starts[1] = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self.line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)
        return self.line_starts[node.lineno] + node.col_offset, end

    def code(self, node: ast.expr | ast.stmt) -> str:
        return self.data[slice(*self.span(node))].decode()

    def lines_of(self, first: ast.stmt, last: ast.stmt | None = None) -> tuple[int, int]:
        top = min([first.lineno, *(each.lineno for each in getattr(first, "decorator_list", ()))])
        return self.line_starts[top], self.line_starts[((last or first).end_lineno or 0) + 1]

    def indentation(self, statement: ast.stmt) -> str:
        """Or else all that comes before it on its line."""
        return self.data[self.line_starts[statement.lineno] : self.span(statement)[0]].decode()

    def indent_unit(self) -> str:
        bodies = (getattr(each, "body", ()) for each in self.tree.body)
        found = (self.indentation(body[0]) for body in bodies if body)
        return next((each for each in found if each.isspace()), "    ")

    def line(self, number: int) -> str:
        return self.data[self.line_starts[number] : self.line_starts[number + 1]].decode().rstrip()

    @functools.cached_property
    def lines_in_strings(self) -> set[int]:
        """Those that begin inside one, so that indenting them would change it."""
        found: set[int] = set()
        starts = []
        for token in tokenize.generate_tokens(io.StringIO(self.text, newline=None).readline):
            kind = tokenize.tok_name[token.type]
            if kind.endswith(("STRING", "STRING_START")):
                starts.append(token.start[0])
            if kind.endswith(("STRING", "STRING_END")):
                found.update(range(starts.pop() + 1, token.end[0] + 1))
        return found

    def frame(self, node: ast.expr | ast.stmt) -> Frame:
        return Frame(self.path, node.lineno, getattr(self.scope_of(node), "name", "<module>"))

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """From the inside out."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_at(self, line: int) -> ast.stmt | None:
        covering = [each for each in nodes(self.tree, ast.stmt) if each.lineno <= line <= (each.end_lineno or 0)]
        return covering[-1] if covering else None

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def line_starter(self, statement: ast.stmt) -> ast.stmt:
        """The nearest before which a line can go: itself, unless it follows a colon or a semicolon, or is an elif."""
        holders = (each for each in (statement, *self.around(statement)) if isinstance(each, ast.stmt))
        for each in holders:
            first = next(one for one in self.block_of(each) if (one.end_lineno or 0) >= each.lineno)
            if not self.indentation(first).strip() and not self.code(first).startswith("elif "):
                return first
        return statement

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next(each for each in self.around(node) if isinstance(each, (*FUNCTIONS, ast.Module)))

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        fields = (value for _, value in ast.iter_fields(self.parents[statement]))
        return next(block for block in fields if isinstance(block, list) and statement in block)

    def loops_around(self, node: ast.AST) -> list[ast.For | ast.While]:
        """Within its function, from the inside out."""
        inside = itertools.takewhile(lambda each: not isinstance(each, FUNCTIONS), self.around(node))
        return [each for each in inside if isinstance(each, LOOPS)]
