"""A loader's batch: how large it is, and copies of it that may be cut short."""

from __future__ import annotations

import copy
import functools
import operator
import types
from collections.abc import Mapping
from typing import Any, Iterator, NamedTuple, Tuple

import torch
from values_process import Switched, set_reads_true

Shape = Tuple[int, ...]
ROOT = "$"  # of paths, such as $.labels.*
DEEPEST, MOST_FIELDS = 5, 8
NO_DATA = int, float, bytes, type, types.ModuleType, types.FunctionType, torch.utils.data.Dataset


class Field(NamedTuple):
    """Several samples that are not stacked count as if they were padded."""

    shape: Shape
    elements: int


def product(sizes: Shape) -> int:
    return functools.reduce(operator.mul, sizes, 1)


def leaves(value: Any, path: str = ROOT) -> Iterator[tuple[str, Any]]:
    """Tensors, arrays, texts and lists of numbers. Those of a list of samples share a path."""
    if isinstance(value, (torch.Tensor, str)) or type(value).__name__ == "ndarray":
        yield path, value
    elif isinstance(value, NO_DATA) or path.count(".") >= DEEPEST:
        return
    elif not isinstance(value, (list, tuple)):
        for key, part in (value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).items():
            yield from leaves(part, f"{path}.{key}")
    elif value and type(value[0]) in (int, float) and type(value[-1]) in (int, float):
        yield path, value
    else:
        are_fields = (
            path == ROOT and len(value) <= MOST_FIELDS and not all(isinstance(x, (Mapping, str)) for x in value)
        )
        for at, part in enumerate(value):
            yield from leaves(part, f"{path}.{at if are_fields else '*'}")


def shape_of(leaf: Any) -> Shape:
    if isinstance(leaf, (str, list, tuple)):
        return (len(leaf),)
    return (leaf.numel(),) if getattr(leaf, "is_nested", False) else tuple(leaf.shape)


def fields_of(value: Any) -> dict[str, Field]:
    found = list(leaves(value))
    has_data = any(getattr(leaf, "ndim", 0) > 1 for _, leaf in found)  # then texts are only names
    shapes: dict[str, list[Shape]] = {}
    for path, leaf in found:
        if not (has_data and isinstance(leaf, str)):
            shapes.setdefault(path, []).append(shape_of(leaf))
    return {
        path: Field((len(all), *map(max, zip(*all))) if "*" in path else all[0], sum(map(product, all)))
        for path, all in shapes.items()
    }


def replaced(value: Any, change: Any) -> Any:
    """A copy of its containers, since jobs move a batch in place."""
    return copy.deepcopy(value, {id(leaf): change(leaf) for _, leaf in leaves(value) if not isinstance(leaf, list)})


class Batch:
    def __init__(self, value: Any, step: int, indices: Any = None) -> None:
        self.value, self.step, self.indices = value, step, indices
        self.fields = fields_of(value)
        self.grown = ""  # the largest of the fields in which it set a record
        self.before: Batch | None = None
        self.cards: dict[int, Any] = {}

    def sizes(self) -> Iterator[tuple[tuple[str, int], int]]:
        """Memory may follow the elements, those with padding, the square of a length, or all the fields together."""
        if len(self.fields) > 1:
            yield (self.largest(), 3), sum(product(field.shape) for field in self.fields.values())
        for path, (shape, elements) in self.fields.items():
            yield (path, 0), elements
            yield (path, 1), product(shape)
            yield (path, 2), product(shape) * max(shape[1:], default=1)

    def largest(self) -> str:
        return max(self.fields, key=lambda path: self.fields[path].elements, default="")

    def shape(self) -> Shape:
        return self.fields[self.grown or self.largest()].shape if self.fields else ()

    def leaf(self, path: str) -> Any:
        return next((leaf for other, leaf in leaves(self.value) if other == path), None)

    def kept(self) -> Batch:
        """A copy that takes none of the card's memory."""

        def to_host(leaf: Any) -> Any:
            if not getattr(leaf, "is_cuda", False):
                return leaf
            moved = leaf.detach().cpu()
            kept.cards[id(moved)] = leaf.device
            return moved

        kept = copy.copy(self)
        kept.cards = dict(self.cards)
        with Switched(set_reads_true, True):
            kept.value = replaced(self.value, to_host)
        return kept

    def made(self, long: int = 0, short: int = 0) -> Any:
        """For the job, with each dimension of the one length cut to the other."""

        def restored(leaf: Any) -> Any:
            card = self.cards.get(id(leaf))
            if long and isinstance(leaf, torch.Tensor) and long in leaf.shape:
                leaf = leaf[tuple(slice(short if size == long else None) for size in leaf.shape)].contiguous()
            elif long and getattr(leaf, "dtype", None) is torch.long and leaf.ndim == 1 and long in leaf:
                leaf = leaf.clamp(max=short)  # the samples' lengths
            return leaf if card is None else leaf.to(card)

        return replaced(self.value, restored)

    def take(self) -> Any:
        value, self.value = self.value, None
        return value

    def length_beside(self, usual: Batch, batch_size: int) -> int:
        """The size of the one dimension, other than the batch's, in which it is larger; or zero."""
        if self.grown not in usual.fields or "*" in self.grown or not torch.is_tensor(self.leaf(self.grown)):
            return 0
        own, other = self.shape(), usual.fields[self.grown].shape
        grown = [mine for mine, its in zip(own, other) if mine != its]
        is_of_sample = len(own) == len(other) > 1 and len(grown) == 1 and batch_size in (0, *own)
        return grown[0] if is_of_sample and product(own) > product(other) and grown[0] != batch_size else 0

    def sample_lengths(self, path: str) -> list[int]:
        """Without padding, which a mask shows, or else a run of equal values at the end."""
        rows = self.leaf(path)
        if not torch.is_tensor(rows) or rows.ndim != 2 or rows.is_cuda:
            return []
        for other, mask in leaves(self.value):
            if other.endswith("attention_mask") and shape_of(mask) == shape_of(rows):
                return list(mask.ne(0).sum(1).tolist())
        padding = rows.eq(rows[:, -1:]).flip(1).cumprod(1).sum(1).tolist()
        return [rows.shape[1] - (run if 1 < run < rows.shape[1] else 0) for run in padding]
