"""Operators whose values the host cannot get by running the same operator."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch
from values_doubts import doubt_shape
from values_operators import Operator
from values_process import OnHost, Switched, paused, process, set_reads_true
from values_shadows import (
    INTEGERS,
    LARGE,
    Shadow,
    address_of,
    attach,
    forget,
    is_dense,
    read,
    set_mark,
    shadow_of,
    shadows,
    storage_size,
    store,
    tensors_in,
)

LARGEST_MESSAGE, LARGEST_COPY = 1 << 20, 4 << 20  # that the simulated NCCL and card carry
SUMMED_FLOATS = {torch.float32, torch.float64}


def true_values(tensor: Any) -> Any:
    shadow = shadow_of(tensor)
    return read(tensor, shadow) if shadow and not shadow.is_made_up else None


class Collective(Operator):
    """The simulated NCCL carries what is in the card's memory."""

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given, carried, is_made_up = tensors_in(args), [], False
        with OnHost():
            tensors = [each for each in given if each.is_cuda and is_dense(each) and self.fits(each)]
            has_floats = any(address_of(each) in shadows for each in tensors if each.dtype in SUMMED_FLOATS)
            for tensor in tensors:
                if tensor.dtype in INTEGERS or (has_floats and tensor.dtype in SUMMED_FLOATS):
                    is_sent = address_of(tensor) in shadows or self.name.startswith("allreduce")
                    shadow = shadow_of(tensor) or Shadow(storage_size(tensor), tensor.dtype, 0, True)
                    is_made_up |= is_sent and shadow.is_made_up  # as the other ranks' values then are too
                    self.copy(tensor.untyped_storage(), shadow.spread(), shadow.size)
                    carried.append((tensor, shadow))
        result = self.on_card(keys, args, kwargs)
        with OnHost():
            for tensor in given:
                forget(tensor)
            for tensor, shadow in carried:
                self.copy(shadow.storage, tensor.untyped_storage(), shadow.size)
                attach(tensor, shadow).is_made_up = is_made_up
                set_mark(tensor, True)
        return result

    @staticmethod
    def fits(tensor: Any) -> bool:
        return bool(tensor.numel() * tensor.element_size() <= LARGEST_MESSAGE and storage_size(tensor) <= LARGEST_COPY)

    @staticmethod
    def copy(target: Any, source: Any, size: int) -> None:
        addresses = (ctypes.c_void_p(each.data_ptr()) for each in (target, source))
        process.vramtrace_sim_copy(*addresses, ctypes.c_size_t(size))


class Closeness(Operator):
    """Floats that the job expects to be close are taken to be."""

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = self.on_card(keys, args, kwargs)
        with OnHost():
            if result.is_cuda and is_dense(result) and true_values(result) is None:
                store(result, torch.tensor(True, device="cpu"), is_made_up=True)
        return result


class Unchecked(Operator):
    """What it reads back in C++ is zero, which passes its own checks."""

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with paused(), Switched(set_reads_true, True):
            return self.on_card(keys, args, kwargs)


class Suppression(Unchecked):
    """torchvision's nms. Of boxes that are unknown, none is suppressed."""

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().run(keys, args, kwargs)
        with OnHost():
            boxes, scores = map(true_values, args[:2])
            is_made_up = len(args[0]) > 0 and (boxes is None or scores is None)
            kept = torch.arange(len(args[0]), device="cpu")
            if is_made_up:
                doubt_shape(b"made-up shape", kept.shape)
            elif len(kept):
                kept = self.op(boxes.float(), scores.float(), *args[2:], **kwargs)
            store(result.resize_(kept.shape), kept, is_made_up)
        return result


class Coalescing(Unchecked):
    """The card reads back how many entries differ, and allocates by that. Of unknown ones, all do."""

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        (sparse,), count, merged = args, 0, None
        if not keys.has(torch._C.DispatchKey.SparseCUDA):
            return self.on_card(keys, args, kwargs)
        with OnHost():
            count, indices = sparse._nnz(), true_values(sparse._indices())
            if indices is None:
                doubt_shape(b"made-up shape", [count])
            elif count * 8 > LARGE and not process.vramtrace_sim_is_called_by_job():
                count = count_different(Entries(indices, sparse.shape))
            else:
                values = true_values(sparse._values())
                merged = merge(indices, torch.zeros(count, device="cpu") if values is None else values, sparse.shape)
                count = merged._nnz()
        process.vramtrace_sim_expect_count(ctypes.c_uint64(count))
        try:
            result = super().run(keys, args, kwargs)
        finally:
            process.vramtrace_sim_expect_count(ctypes.c_uint64())
        with OnHost():
            if merged is not None:
                store(result._indices(), merged._indices(), is_made_up=False)
                if values is not None:
                    store(result._values(), merged._values(), is_made_up=False)
        return result


def merge(indices: Any, values: Any, shape: Any) -> Any:
    shape = shape[: len(indices) + values.dim() - 1]
    return torch.sparse_coo_tensor(indices, values, shape, device="cpu", check_invariants=False).coalesce()


class Entries:
    """Alike by a checksum. Each backward pass transposes and sorts the same graph again."""

    def __init__(self, indices: Any, shape: Any) -> None:
        self.flat = torch.zeros(indices.shape[1], dtype=torch.int64, device="cpu")
        for row, size in zip(indices, shape):
            self.flat.mul_(size).add_(row)
        self.checksum = len(self.flat), int(self.flat.sum()), int(self.flat.dot(self.flat))

    def __hash__(self) -> int:
        return hash(self.checksum)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and self.checksum == other.checksum


@functools.lru_cache(64)
def count_different(entries: Entries) -> int:
    return len(vars(entries).pop("flat").sort().values.unique_consecutive())
