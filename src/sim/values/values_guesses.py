"""Plausible answers about floats that nobody has computed: they are finite, lie between 0 and 1, and rank evenly."""

from __future__ import annotations

import cmath
import functools
from typing import Any

import torch
from values_shadows import LARGE, address_of, is_unknown, read, shadow_of

TINY = 1e-30  # a single number is as good as zero, but a job can divide by it and take its logarithm
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
NEVER_SO = {"isnan", "isinf", "isposinf", "isneginf"}
COUNTING = {"nonzero", "count_nonzero", "_unique", "_unique2", "unique_dim", "unique_consecutive"}
SORTING_OUT = {"all", "any", "logical_not", "logical_and", "logical_or", "isin", "bucketize", "searchsorted"}
RANKINGS = {"argmax", "argmin", "max", "min", "topk", "sort", "kthvalue", "median", "multinomial"}
STOOD_IN_FOR = COMPARISONS | COUNTING | SORTING_OUT
GUESSED = STOOD_IN_FOR | NEVER_SO | RANKINGS | {"ceil"}

# Far from a vocabulary's special tokens, which are at its ends, also in the joined vocabularies of a beam search.
FIRST_CHOICE = 0.381966


def is_same(first: Any, second: Any) -> bool:
    return isinstance(second, torch.Tensor) and all(
        look(first) == look(second)
        for look in (address_of, torch.Tensor.storage_offset, torch.Tensor.size, torch.Tensor.stride)
    )


def certain_answer(name: str, args: tuple[Any, ...]) -> bool | None:
    """What holds for any finite float."""
    if name in NEVER_SO:
        return False
    if name in COMPARISONS and is_same(args[0], args[1]):
        return name in ("eq", "le", "ge")
    if name in COMPARISONS and isinstance(args[1], float) and not cmath.isfinite(args[1]):
        return bool(getattr(torch, name)(torch.zeros((), device="cpu"), args[1]))
    return None


@functools.lru_cache(None)
def pool(length: int) -> Any:
    """Longer ones begin alike. No value is near an end, so a filter against degenerate ones lets all pass."""
    generator = torch.Generator().manual_seed(0)
    return torch.empty(length, dtype=torch.float32, device="cpu").uniform_(0.02, 0.98, generator=generator)


def stand_ins(name: str, args: tuple[Any, ...]) -> list[Any]:
    """The same for the same shape, so that a mask agrees with its opposite, and with itself when it is recomputed."""
    shapes = [each.shape for each in args if isinstance(each, torch.Tensor)]
    is_equality = name in ("eq", "ne") and all(map(is_unknown, args[:2]))
    whole = torch.broadcast_tensors(*(pool(1).view(()).expand(each) for each in shapes))[0] if is_equality else None
    largest = max(each.numel() for each in shapes)

    def stand_in(at: int, tensor: Any) -> Any:
        if tensor.numel() == 1 and not is_equality:
            return torch.full(tensor.shape, TINY, dtype=torch.float32, device="cpu")
        shape = tensor.shape if whole is None else whole.shape
        if max(largest, shape.numel()) >= LARGE - 1:
            return torch.full((), 0.5, dtype=torch.float32, device="cpu")
        start = 0 if is_equality else min(at, 1)
        values = pool(max(1 << (shape.numel() + 1).bit_length(), 4096))[start : start + shape.numel()].view(shape)
        # As in x == x.max(), which holds somewhere.
        return values[tuple(slice(size) for size in (1,) * (len(shape) - tensor.dim()) + tuple(tensor.shape))]

    def for_host(at: int, value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or not value.is_cuda:
            return value
        shadow = shadow_of(value)
        return read(value, shadow) if shadow else stand_in(at, value)

    return [for_host(at, each) for at, each in enumerate(args)]


def ranks(name: str, named: dict[str, Any], indices: Any) -> Any:
    """Each row takes the choices after the last row's, so that no row repeats one, and experts get equal shares."""
    source = named["self"]
    dim: Any = named.get("dim", None if name in ("argmax", "argmin") else -1)
    choices = source.numel() if dim is None or not source.dim() else source.shape[dim]
    shape = list(indices.shape)
    is_several = name in ("topk", "sort", "multinomial") and len(shape) > 0
    if is_several:
        shape.append(shape.pop(dim))
    first = int(choices * FIRST_CHOICE)
    order = torch.arange(first, first + indices.numel(), device="cpu")
    if name == "sort" and is_several:  # the first few of each row are as topk's
        order = order.view(-1, choices) + torch.arange(indices.numel() // choices, device="cpu")[:, None]
    order = order.remainder_(choices).view(shape)
    return order.movedim(-1, dim) if is_several else order
