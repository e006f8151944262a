"""The fingerprints of a storage's views. The storage owns them, so they never pass to the next one at its address."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from .fingerprints import Origin, Value, digest, first_why

MOST_WRITES, MOST_VIEWS = 256, 1024
# A small model's floats may be true here, but they differ in their rounding, so they never stand for themselves.
REAL, LEARNED, MADE_UP = range(3)


class Region(NamedTuple):
    """In bytes. Views that differ only in shape have the same."""

    start: int
    end: int
    dtype: Any
    runs: tuple[tuple[int, int], ...]  # counts and strides; none if it is contiguous

    def overlaps(self, other: Region) -> bool:
        return self.start < other.end and other.start < self.end

    def covers(self, other: Region) -> bool:
        return self == other or (not self.runs and self.start <= other.start and other.end <= self.end)


def region_of(tensor: Any) -> Region:
    size = tensor.element_size()
    start = tensor.storage_offset() * size
    if tensor.is_contiguous():
        return Region(start, start + tensor.numel() * size, tensor.dtype, ())
    runs: list[tuple[int, int]] = []
    for count, stride in zip(tensor.shape, tensor.stride()):
        if count > 1 and runs and runs[-1][1] == count * stride:
            runs[-1] = runs[-1][0] * count, stride
        elif count > 1:
            runs.append((count, stride))
    last = sum((count - 1) * stride for count, stride in runs)
    return Region(start, start + (last + 1) * size, tensor.dtype, tuple(runs))


class Contents:
    def __init__(self) -> None:
        self.writes: list[tuple[Region, Value]] = []  # oldest first
        self.views: dict[Region, Value] = {}
        self.updates = 0
        self.trust = REAL

    def write(self, region: Region, value: Value) -> None:
        self.updates += 1
        self.writes = [each for each in self.writes if not region.covers(each[0])]
        if len(self.writes) >= MOST_WRITES:
            whole = Region(0, max(each.end for each, _ in self.writes), torch.uint8, ())
            self.writes = [(whole, self.mixture(whole))]
        self.writes.append((region, value))
        is_few = len(self.views) < MOST_VIEWS
        self.views = {each: view for each, view in self.views.items() if not each.overlaps(region)} if is_few else {}
        self.views[region] = value

    def mixture(self, region: Region) -> Value:
        """For a region that was neither written nor viewed as it is."""
        writes = [each for each in self.writes if each[0].overlaps(region)]
        if (
            writes
            and writes[-1][1].origin.code < 0
            and writes[-1][0].dtype == region.dtype
            and writes[-1][0].covers(region)
        ):
            return Value(Origin(writes[-1][1].origin.code), writes[-1][1].scale)
        reached = region.start
        for start, end in sorted(each[:2] for each, _ in writes[1:] if not each.runs):
            reached = max(reached, end) if start <= reached else reached
        del writes[: reached >= region.end]  # what it began with is all gone, and on the host may have been anything
        code = digest([(each, value.key()) for each, value in writes], region)
        return Value(Origin(code, first_why(value for _, value in writes)))

    def copy(self) -> Contents:
        twin = Contents()
        twin.writes, twin.views = list(self.writes), dict(self.views)
        return twin


def contents_of(tensor: Any) -> Contents | None:
    """None for a tensor on the host that never met the card, and so has real values."""
    return getattr(tensor.untyped_storage(), "fingerprints", None)


def attach(tensor: Any, contents: Contents | None) -> Any:
    tensor.untyped_storage().fingerprints = contents
    return contents


def is_made_up(tensor: Any) -> bool:
    """src/sim/values has the true values of some tensors on the card."""
    if tensor.is_cuda:
        shadow = getattr(tensor.untyped_storage(), "shadow", None)
        return not shadow or shadow.is_made_up
    contents = contents_of(tensor)
    return bool(contents and contents.trust == MADE_UP)


def trust_in(tensors: list[Any]) -> int:
    """What is left of it for a result of theirs."""
    if any(map(is_made_up, tensors)):
        return MADE_UP
    is_learned = (isinstance(each, torch.nn.Parameter) or getattr(contents_of(each), "trust", REAL) for each in tensors)
    return LEARNED if any(is_learned) else REAL


def real_values(tensor: Any) -> Any:
    """On the host, or None unless they are true and owe nothing to weights."""
    if trust_in([tensor]) != REAL:
        return None
    return tensor.untyped_storage().shadow.values_of(tensor) if tensor.is_cuda else tensor


def is_number(tensor: Any) -> bool:
    """Such as a count of tokens, which may scale the loss."""
    return not tensor.dim() and real_values(tensor) is not None


def is_plain(tensor: Any) -> bool:
    """A wrapper, such as a DTensor, has no storage. Its operators come again, with the tensors inside it."""
    return type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
