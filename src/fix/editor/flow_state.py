"""A tensor on its way through the user's code, and what the libraries' names are known to do with one."""

from __future__ import annotations

import ast
from typing import NamedTuple

from values import Path, may_match

# How a value stands to what was stored. An ALIAS has not been changed by the edit, but no longer shares its memory.
SAME, VIEW, COMPUTED, ALIAS = range(4)
# What a line does with it: it needs it on the card, writes to it, does both, or starts a backward pass from it.
MEETS_CARD, CHANGES, CANNOT_BE_MENDED, DIFFERENTIATES = range(4)

MOST_STATES = 5000  # what spreads further than this cannot be shown to be safe

ADD_ONE = "append", "appendleft", "add", "insert", "setdefault", "put", "put_nowait"
ADD_MANY = "extend", "extendleft", "update"
TIDY = {"clear", "keys", "reverse", "rotate", "move_to_end", "qsize", "empty", "full"}
SAME_ANYWHERE = {"item", "tolist", "shape", "size", "ndim", "dim", "numel", "dtype", "element_size", "keys", "numpy"}
TAKE_ANYTHING = {
    *("len", "print", "float", "int", "bool", "str", "repr", "isinstance", "is_tensor", "hasattr", "shuffle"),
    *("format", "debug", "info", "warning", "add_scalar"),
}
KEEP_ITEMS = {"list", "tuple", "sorted", "reversed", "iter", "tqdm", "deque", "dict", "copy", "deepcopy", "islice"}
PICK_FEW = {"sample", "choices"}
JOINS = {"cat", "concat", "concatenate", "stack", "vstack", "hstack", "sum", "max", "min", "pad_sequence"}
VIEWS = {
    *("view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "t", "transpose", "permute", "narrow", "select"),
    *("expand", "detach", "contiguous", "float", "half", "to", "chunk", "split", "unbind", "values", "items"),
    *("get", "cpu", "cuda"),
}
INDEXING = "Tuple", "Slice", "Index", "ExtSlice"
WITHOUT_GRAPHS = {"time", "os", "math", "numpy", "json", "logging", "open", "sklearn"}
OF_GRAPH = {"grad", "grad_fn", "requires_grad", "register_hook", "retain_grad"}


class State(NamedTuple):
    node: ast.AST
    path: Path = ()  # from the node's value to what is followed
    kinship: int = SAME
    is_mixed: bool = False  # other items beside it may be on the card
    is_few: bool = False  # of all that is stored
    is_taken: bool = True  # unlike another name for its container, which may be older than it

    def at(self, node: ast.AST, path: Path | None = None) -> State:
        return self._replace(node=node, path=self.path if path is None else path)

    def reordered(self, node: ast.AST) -> State:
        """In a container whose items may have other keys now."""
        return self._replace(node=node, path=(None, *self.path[1:]), is_mixed=self.is_mixed or self.path[0] is not None)

    def derived(self, node: ast.AST, kinship: int = COMPUTED) -> list[State]:
        if self.kinship == ALIAS and kinship == COMPUTED:
            return []
        return [State(node, (), max(self.kinship, kinship), self.is_mixed)]

    def item(self, node: ast.AST, key: str | int | None = None) -> list[State]:
        if not self.path:
            return self.derived(node, VIEW)
        is_mixed = self.is_mixed or (key is None and self.path[0] is not None)
        state = self._replace(node=node, path=self.path[1:], is_mixed=is_mixed, is_taken=True)
        return [state] * may_match(key, self.path[0])
