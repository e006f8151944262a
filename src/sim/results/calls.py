"""An operator on fingerprints. Where it is linear, its operands' scales pass through to its results.

So a gradient that comes of half a loss has the same origin, and half the scale.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple, Sequence

from .fingerprints import ZEROS, Shape, Value, digest, rounded

EACH, BOTH, FIRST = ({"self"}, {"other", "mat2", "vec", "tensor"}), ({"self", "other"},), ({"self"},)
LINEAR: dict[str, tuple[set[str], ...]] = {
    **dict.fromkeys(("mul", "mm", "bmm", "mv", "dot"), EACH),
    **dict.fromkeys(("add", "where"), BOTH),
    **dict.fromkeys(("cat", "stack"), ({"tensors"},)),
    **dict.fromkeys(("div", "sum", "cast", "permute", "expand", "repeat", "slice", "index", "index_select"), FIRST),
    **dict.fromkeys(("gather", "flip", "roll", "cumsum", "tril", "triu"), FIRST),
    **dict.fromkeys(("masked_fill", "constant_pad_nd"), ({"self", "value"},)),
    **dict.fromkeys(("scatter", "scatter_add", "slice_scatter", "select_scatter"), ({"self", "src", "value"},)),
    **dict.fromkeys(("index_put", "_index_put_impl"), ({"self", "values"},)),
}


class Operand(NamedTuple):
    name: str
    value: Value
    shape: Shape
    dtype: Any


@functools.lru_cache(None)
def linear_groups(operator: str, names: tuple[str, ...]) -> list[list[int]]:
    """The results are linear in each group of operands, taken together."""
    groups = LINEAR.get(operator, ())
    if "backward" in operator and "::" not in operator and operator != "batch_norm_backward_elemt":
        groups = ({name for name in names if name.startswith("grad")},)
    return [[at for at, name in enumerate(names) if name in group] for group in groups]


class Call:
    def __init__(
        self, name: str, operands: list[Operand], options: dict[str, Any], results: list[Shape], scale: float = 1.0
    ) -> None:
        self.name, self.operands, self.options, self.results, self.scale = name, operands, options, results, scale
        self.draw: Any = None  # the state of the generator, if it drew random numbers
        self.slots = tuple(range(len(results)))  # of its results, of which some are only made when a gradient is wanted
        self.is_pointwise = self.is_view = False
        self.manner: Any = None  # what chose its kernel, and so its rounding

    def groups(self) -> list[list[int]]:
        return linear_groups(self.name, tuple(each.name for each in self.operands))

    def signature(self, values: Sequence[Value]) -> tuple[int, float]:
        """A hash of all but its shapes, with these values for its operands, and the scale of its results."""
        scales, scale = [each.scale for each in values], self.scale
        for group in self.groups():
            scaled = [at for at in group if values[at].origin.code != ZEROS]
            lead = scales[scaled[0]] if scaled else 1.0
            scale *= lead
            for at in scaled:
                scales[at] /= lead
        operands = [
            (operand.name, value.origin.code, rounded(each), operand.dtype)
            for operand, value, each in zip(self.operands, values, scales)
        ]
        return digest(self.name, operands, self.options), scale

    def form(self) -> Form:
        return Form(tuple(each.shape for each in self.operands), tuple(self.results), self.slots, self.draw)


class Form(NamedTuple):
    """What a signature leaves out."""

    operands: tuple[Shape, ...]
    results: tuple[Shape, ...]
    slots: tuple[int, ...]
    draw: Any

    def codes(self, signature: int) -> list[int]:
        return [digest(signature, self.operands, self.draw, *each) for each in zip(self.slots, self.results)]
