"""Where values leave tensors for the rest of the job, and where the job begins and ends."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
from typing import Any, Callable

import torch

from . import timing, training
from .fingerprints import Finding, Unfollowed, Value, jobs_line
from .operators import follow_this_thread
from .output import is_lasting, line_of
from .storages import attach, is_made_up, is_plain
from .tensors import current, guarded, is_followed, process, value_of

PERIOD, MOST_INTEGERS = 1021, 1 << 20
TO_LIST = torch.Tensor.tolist


def stand_ins(tensor: Any, value: Value) -> Any:
    """Floats on the host, so that what the job goes on to compute from them shows in what it prints."""
    if not tensor.dim():
        return torch.tensor(current().stand_in(value), dtype=tensor.dtype, device="cpu")
    whole, first = current().first_element(value, tensor.numel())
    pattern = (torch.arange(first, first + PERIOD, device="cpu") % PERIOD) ** 2 % PERIOD / PERIOD
    pattern = ((pattern + 0.5) * current().stand_in(whole)).to(tensor.dtype)
    return pattern.repeat(tensor.numel() // PERIOD + 1)[: tensor.numel()].view(tensor.shape)


def replayed(tensor: Any, made_up: Any) -> Any:
    """Made-up integers depend on shapes and places, so the changed job gets those that the unchanged one read."""
    numbers = torch.as_tensor(made_up, device="cpu").flatten().tolist()
    return torch.tensor(current().integers(value_of(tensor), numbers), dtype=tensor.dtype, device="cpu").view(
        tensor.shape
    )


def is_watched(tensor: Any) -> bool:
    """To print a tensor, PyTorch turns our mode off, and reads others that it makes."""
    return bool(current() and is_plain(tensor) and torch._C._len_torch_dispatch_stack())


def is_unknown(tensor: Any) -> bool:
    return is_followed(tensor) and tensor.numel() > 0 and is_made_up(tensor)


def giving_number(method: Callable[..., Any]) -> Callable[..., Any]:
    """The operator that it runs is the read."""

    @functools.wraps(method)
    def wrapper(tensor: Any) -> Any:
        number = method(tensor)
        if is_watched(tensor):
            with guarded():
                if is_unknown(tensor) and tensor.is_floating_point():
                    number = current().stand_in(value_of(tensor)) if isinstance(number, float) else number
                elif is_unknown(tensor) and not tensor.is_complex():
                    number = type(number)(method(replayed(tensor, number)))
        return number

    return wrapper


def reading(method: Callable[..., Any], gives_elements: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_watched(tensor) or (method.__name__ == "data_ptr" and tensor.is_cuda):
            return method(tensor, *args, **kwargs)
        was_accounted = process.vramtrace_probe_account_for_kernels(True)
        try:
            result, other = method(tensor, *args, **kwargs), None
            is_few_integers = (
                not (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel() <= MOST_INTEGERS
            )
            integers = TO_LIST(tensor) if gives_elements and is_few_integers and is_followed(tensor) else None
        finally:
            process.vramtrace_probe_account_for_kernels(was_accounted)
        with guarded():
            if is_unknown(tensor) or (is_followed(tensor) and not gives_elements):
                current().on_read(value_of(tensor), tensor.numel() == 1)
            if gives_elements and is_unknown(tensor) and tensor.is_floating_point():
                other = stand_ins(tensor, value_of(tensor)).requires_grad_(
                    tensor.requires_grad and not kwargs.get("force")
                )
            elif integers is not None and is_unknown(tensor):
                other = replayed(tensor, integers)
            elif method.__name__ == "numpy" and is_followed(tensor) and not is_unknown(tensor):
                attach(tensor, None)  # its values are real, and NumPy may change them
        return result if other is None else method(other, *args, **kwargs)

    return wrapper


def watch_output() -> None:
    write, unfinished = sys.stdout.write, [""]

    def wrapper(text: str) -> int:
        if current() and isinstance(text, str):
            *lines, unfinished[0] = (unfinished[0] + text).split("\n")
            for line in filter(is_lasting, lines):
                current().on_line(line_of(line, current().steps))
        return write(text)

    sys.stdout.write = wrapper  # type: ignore[method-assign]


def end() -> None:
    timing.timed(timing.clock.write, True)
    if current():
        current().has_ended = True
        with guarded():
            if process.vramtrace_probe_has_foreign_kernels():
                raise Unfollowed(Finding("foreign", jobs_line()))
            current().end(*training.look_at_modules())


def before(first: Callable[[], None], then: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any) -> Any:
        first()
        return then(*args)

    return wrapper


def skips_padding() -> bool:
    """Attention's fast path computes what the plain one does, but for padding that an encoder leaves out."""
    names = sys._getframe(1).f_locals
    tensor = names.get("src", names.get("query"))
    return isinstance(names.get("self"), torch.nn.TransformerEncoder) or getattr(tensor, "is_nested", False)


def choose_plain_operators() -> None:
    """PyTorch would choose others for the same computation, by strides and by modes."""
    linear = torch.nn.functional.linear

    def contiguous_linear(input: Any, weight: Any, bias: Any = None) -> Any:
        return linear(input.contiguous() if current() and input.layout is torch.strided else input, weight, bias)

    torch.nn.functional.linear = contiguous_linear
    torch.jit._builtins._register_builtin(contiguous_linear, "aten::linear")
    torch.backends.mha.get_fastpath_enabled = skips_padding
    torch._C._set_graph_executor_optimize(False)


def load_by_dtype() -> None:
    """torch.load sends bytes to the card, whose fingerprint is unlike that of the same tensor moved from the host."""
    restore, rebuild = torch.serialization.default_restore_location, torch._utils._rebuild_tensor

    def restore_keeping_host(storage: Any, location: Any) -> Any:
        restored = restore(storage, location)
        if restored.device.type == "cuda" and isinstance(storage, torch.UntypedStorage):
            restored.on_host = storage
        return restored

    def rebuild_and_copy(storage: Any, offset: int, size: Any, stride: Any) -> Any:
        tensor = rebuild(storage, offset, size, stride)
        on_host = getattr(storage._untyped_storage, "on_host", None)
        if on_host is not None and 0 not in stride:
            tensor.copy_(torch.empty(0, dtype=tensor.dtype, device="cpu").set_(on_host, offset, size, stride))
        return tensor

    torch.serialization.default_restore_location = restore_keeping_host
    torch._utils._rebuild_tensor = rebuild_and_copy


def install() -> None:
    for name in "item", "__float__", "__int__":
        setattr(torch.Tensor, name, giving_number(getattr(torch.Tensor, name)))
    for name in "numpy", "tolist", "__repr__", "__reduce_ex__", "data_ptr":
        setattr(torch.Tensor, name, reading(getattr(torch.Tensor, name), name in ("numpy", "tolist", "__repr__")))
    training.install()
    timing.install()
    if sys.stdout:
        watch_output()
    choose_plain_operators()
    load_by_dtype()
    atexit.register(end)
    os._exit = before(end, os._exit)
    threading.Thread._bootstrap_inner = before(follow_this_thread, threading.Thread._bootstrap_inner)  # type: ignore[attr-defined]
    follow_this_thread()
