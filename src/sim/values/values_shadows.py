"""The values of tensors on a card, kept on the host. They are either true, or made up from floats that are unknown."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import weakref
from pathlib import Path
from typing import Any

import torch

MIB = 1 << 20
SMALL_FLOATS, LARGE = MIB // 4, 8 * MIB
INDICES = {torch.int32, torch.int64}
INTEGERS = {torch.bool, torch.uint8, torch.int8, torch.int16} | INDICES
FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128}

# Of the keys that PyTorch ignores when it asks for a tensor's type, these are the ones that nobody uses with CUDA.
FOLLOWED_KEY, FLOAT_KEY, SMALL_FLOAT_KEY = "AutocastIPU", "AutocastHPU", "AutocastXLA"


def bits_of(key: str) -> int:
    return int(torch._C.DispatchKeySet(torch._C._dispatch_key_parse(key)).raw_repr())


def offset_of(word: int, address: int) -> int:
    return next(at for at in range(0, 512, 8) if ctypes.c_uint64.from_address(address + at).value == word)


@functools.lru_cache(None)
def layout() -> tuple[int, int, int]:
    """Where a tensor has its keys and a storage its size, and the key of a tensor whose values we may have."""
    sample = torch.empty(12345, dtype=torch.uint8, device="cpu")
    keys = offset_of(torch._C._dispatch_keys(sample).raw_repr(), sample._cdata)
    return keys, offset_of(sample.numel(), torch._C._storage_address(sample)), bits_of(FOLLOWED_KEY)


@functools.lru_cache(None)
def room_for_large() -> int:
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit in "memory.max", "memory/memory.limit_in_bytes":
        with contextlib.suppress(OSError, ValueError):
            ram = min(ram, int(Path("/sys/fs/cgroup", limit).read_text()))
    return min(ram // 8, 2048 * MIB)


class Shadow:
    """A storage's values. The storage owns it, so it can never pass to the next tensor at that address."""

    total = 0

    def __init__(self, size: int, dtype: Any, number: Any, is_made_up: bool) -> None:
        """Every element is that number, which takes no RAM, until the bytes are asked for."""
        self.size, self.dtype, self.number, self.is_made_up = size, dtype, number, is_made_up
        self.storage: Any = None

    def spread(self) -> Any:
        if self.storage is None:
            # Small integers must always find room.
            room = room_for_large() if self.size > LARGE else 256 * MIB if self.dtype in FLOATS else None
            if Shadow.total + self.size > (room or room_for_large() + 512 * MIB):
                raise MemoryError
            count = -(-self.size // self.dtype.itemsize)
            self.storage = torch.full((count,), self.number, dtype=self.dtype, device="cpu").untyped_storage()
            Shadow.total += self.size
        return self.storage

    def values_of(self, tensor: Any) -> Any:
        """For src/sim/results, which cannot import this module."""
        return read(tensor, self)

    def __del__(self) -> None:
        if self.storage is not None:
            type(self).total -= self.size


# By the storage's address. Asking a tensor for its storage would add an owner, and autograd counts those.
shadows: weakref.WeakValueDictionary[int, Shadow] = weakref.WeakValueDictionary()


def tensors_in(values: Any) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += tensors_in(value)
    return found


def is_plain(tensor: Any) -> bool:
    """A wrapper, such as a DTensor, comes here again with the tensors inside it."""
    return type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def is_dense(tensor: Any) -> bool:
    return is_plain(tensor) and tensor.layout is torch.strided and not tensor.is_nested


def address_of(tensor: Any) -> int:
    return int(torch._C._storage_address(tensor)) if torch._C._has_storage(tensor) else 0


def storage_size(tensor: Any) -> int:
    return ctypes.c_uint64.from_address(torch._C._storage_address(tensor) + layout()[1]).value


def is_large(tensor: Any) -> bool:
    return bool(tensor.numel() * tensor.element_size() > LARGE)


def is_list(tensor: Any) -> bool:
    """Such as a graph's edges or a detector's labels. It may be longer than a mask, a weight or an activation."""
    return bool(tensor.numel() <= 4 * max(tensor.shape, default=1))


def is_worth_guessing(tensor: Any) -> bool:
    return not is_large(tensor) or is_list(tensor)


def is_followed(tensor: Any) -> bool:
    if tensor.dtype in INDICES:
        largest = 512 * MIB if is_list(tensor) else 128 * MIB if Shadow.total < 512 * MIB else LARGE
    elif tensor.dtype in INTEGERS:
        largest = 64 * MIB if tensor.dtype is torch.bool and is_list(tensor) else LARGE
    else:
        largest = -1 if tensor.dtype not in FLOATS else LARGE if is_list(tensor) else SMALL_FLOATS
    return storage_size(tensor) <= largest


def set_mark(tensor: Any, is_marked: bool) -> None:
    """For floats. marks.c marks all integers."""
    offset, _, bit = layout()
    keys = ctypes.c_uint64.from_address(tensor._cdata + offset)
    keys.value = keys.value | bit if is_marked else keys.value & ~bit


def attach(tensor: Any, shadow: Shadow) -> Shadow:
    tensor.untyped_storage().shadow = shadows[address_of(tensor)] = shadow
    return shadow


def forget(tensor: Any) -> None:
    if shadows.pop(address_of(tensor), None):
        vars(tensor.untyped_storage()).pop("shadow", None)


def shadow_of(tensor: Any) -> Shadow | None:
    """Integers that nothing is known of are zeros, and such floats have no values at all."""
    shadow = shadows.get(address_of(tensor))
    if shadow is None:
        return Shadow(storage_size(tensor), tensor.dtype, 0, True) if tensor.dtype in INTEGERS else None
    if shadow.size == storage_size(tensor):
        return shadow
    resized = Shadow(storage_size(tensor), shadow.dtype, shadow.number, shadow.is_made_up)
    if shadow.storage is not None:
        forget(tensor)
        if not is_followed(tensor):
            return shadow_of(tensor)
        ctypes.memmove(resized.spread().data_ptr(), shadow.storage.data_ptr(), min(shadow.size, resized.size))
    return attach(tensor, resized)


def is_unknown(value: Any) -> bool:
    is_float = isinstance(value, torch.Tensor) and value.is_cuda and value.dtype not in INTEGERS
    return is_float and address_of(value) not in shadows


def is_uniform(tensor: Any, shadow: Shadow) -> bool:
    return shadow.storage is None and (shadow.dtype is tensor.dtype or not shadow.number)


def view_of(tensor: Any, shadow: Shadow) -> Any:
    place = tensor.storage_offset(), tensor.shape, tensor.stride()
    view = torch.empty(0, dtype=tensor.dtype, device="cpu").set_(shadow.spread(), *place)
    view = view.conj() if tensor.is_conj() else view
    return view._neg_view() if tensor.is_neg() else view


def read(tensor: Any, shadow: Shadow) -> Any:
    if not is_uniform(tensor, shadow) or tensor.is_conj() or tensor.is_neg():
        return view_of(tensor, shadow)
    return torch.full((), shadow.number, dtype=tensor.dtype, device="cpu").expand(tensor.shape)


def store(tensor: Any, value: Any, is_made_up: bool, is_new: bool = False) -> None:
    """The value may be one number for all the elements. The rest of a new tensor's storage does not count."""
    size = storage_size(tensor)
    is_whole = is_new or tensor.numel() * tensor.element_size() == size
    is_float = tensor.dtype not in INTEGERS
    if is_whole and value.numel() == 1 and (not is_float or is_followed(tensor)):
        attach(tensor, Shadow(size, tensor.dtype, value.to(tensor.dtype).item(), is_made_up))
    else:
        shadow = Shadow(size, tensor.dtype, 0, is_made_up) if is_whole else shadow_of(tensor)
        has_room = shadow and (shadow.storage is not None or is_followed(tensor))
        forget(tensor)
        if not shadow or not has_room or (is_made_up and not is_worth_guessing(tensor)):
            return
        view_of(tensor, shadow).copy_(value)
        attach(tensor, shadow).is_made_up |= is_made_up
    if is_float:
        set_mark(tensor, True)
