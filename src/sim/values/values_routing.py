"""Leads the operators whose values may steer a job to the host, so that its masks, counts and checks come out right.

Three spare dispatch keys do that. Integers, and floats whose values we have, bring nearly every operator here. Other
floats bring only those that make a decision of them, and small ones also those that write. marks.c hands out the keys.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import re
import sys
from typing import Any, Callable, NoReturn

import torch
import values_shadows as shadows
from values_blame import leave_word, on_ending
from values_doubts import doubt_read
from values_guesses import GUESSED
from values_operators import READS, UNCOMPUTED, Operator, wraps_scalar
from values_process import TORCH_FOLDER, OnHost, callers, is_ours, lines_of, process
from values_shadows import FLOAT_KEY, FOLLOWED_KEY, SMALL_FLOAT_KEY, bits_of, forget
from values_special import Closeness, Coalescing, Collective, Suppression, Unchecked

KEYS = FOLLOWED_KEY, FLOAT_KEY, SMALL_FLOAT_KEY
SPECIAL: dict[str, tuple[type[Operator], tuple[str, ...]]] = {
    "aten::isclose": (Closeness, (FOLLOWED_KEY, FLOAT_KEY)),
    "aten::istft": (Unchecked, (FOLLOWED_KEY, FLOAT_KEY)),
    "aten::_coalesce": (Coalescing, ("BackendSelect",)),  # a sparse tensor has none of our keys
    "torchvision::nms": (Suppression, (FOLLOWED_KEY, FLOAT_KEY)),
}

# These change no values, or do so through an operator that comes here in its turn.
IGNORED = re.compile(
    r"empty|resize|sym_|_like\b|::(new_.*|set_|set_data|record_stream|is_pinned|is_set_to|is_same_size|_unsafe_view"
    r"|_to_copy|clone|(un)?squeeze_|t_|transpose_|as_strided_|detach_|_coalesced_|_has_same_storage_numel)\b"
)


class Marks(ctypes.Structure):
    """As in marks.c."""

    _fields_ = (("words", ctypes.c_uint64 * 9), ("functions", ctypes.c_void_p * 2))


@functools.lru_cache(None)
def operator(name: str) -> Operator:
    return SPECIAL[name][0](name) if name in SPECIAL else (Collective if name.startswith("c10d") else Operator)(name)


def kernel(name: str, later_keys: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
    return operator(name).run(keys & later_keys, args, kwargs)


def keys_for(name: str) -> tuple[str, ...]:
    """A composite operator arrives here in its parts, and a view shares its tensor's shadow."""
    if IGNORED.search(name) or torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd"):
        return ()
    schema = torch._C._get_schema(*name.partition(".")[::2])
    if any(each.alias_info and not each.alias_info.is_write for each in schema.returns):
        return ()
    base = schema.name.partition("::")[2]
    if base in GUESSED or base in READS or (schema.overload_name.startswith("Scalar") and wraps_scalar(schema)):
        return FOLLOWED_KEY, FLOAT_KEY
    if schema.is_mutable or name.startswith("c10d"):
        return FOLLOWED_KEY, SMALL_FLOAT_KEY
    is_factory = not any("Tensor" in str(each.type) for each in schema.arguments[:2])
    return () if UNCOMPUTED.search(base) or is_factory else (FOLLOWED_KEY,)


def register() -> list[Any]:
    libraries = {space: torch.library.Library(space, "IMPL") for space in ("_", "aten", "c10d", "torchvision")}
    later = {
        key: torch._C._dispatch_keyset_full_after(torch._C._dispatch_key_parse(key)) for key in (*KEYS, "BackendSelect")
    }
    for key in KEYS:
        libraries["_"].fallback(torch.library.fallthrough_kernel, key)
        later[key] = later[FOLLOWED_KEY]  # the last of them
    # A fallback in Python would fail under a dispatch mode.
    names = (each for each in torch._C._dispatch_get_all_op_names() if each.startswith(("aten::", "c10d::")))
    for name in {*names, *SPECIAL}:
        space, _, rest = name.partition("::")
        for key in SPECIAL[name][1] if name in SPECIAL else keys_for(name):
            libraries[space].m.impl(rest, key, functools.partial(kernel, name, later[key]), True)
    return list(libraries.values())


def mark_tensors() -> None:
    c10 = ctypes.CDLL(TORCH_FOLDER + "lib/libtorch_python.so")  # and the libraries that it links
    functions = "28tls_is_dispatch_key_excludedENS_11DispatchKeyE", "29tls_set_dispatch_key_excludedENS_11DispatchKeyEb"
    addresses = [ctypes.cast(c10["_ZN3c104impl" + each], ctypes.c_void_p) for each in functions]
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        sizes = shadows.SMALL_FLOATS, shadows.layout()[1]
    numbers = [int(torch._C._dispatch_key_parse(key)) for key in KEYS]
    words = *map(bits_of, ("CUDA", *KEYS)), *sizes, *numbers
    process.vramtrace_sim_mark_tensors(ctypes.byref(Marks(words, tuple(addresses))))
    process.vramtrace_sim_pause_values(False)


def forgetting(increment_version: Callable[[Any], None]) -> Callable[[Any], None]:
    """torch.compile calls this for what its own kernels change."""

    @functools.wraps(increment_version)
    def wrapper(changed: Any) -> None:
        changed = [changed] if isinstance(changed, torch.Tensor) else list(changed)
        with OnHost():
            for tensor in changed:
                forget(tensor)
        increment_version(changed)

    return wrapper


def judging(leave: Callable[[Any], NoReturn]) -> Callable[..., NoReturn]:
    """Launchers catch a job's error, and exit."""

    @functools.wraps(leave)
    def wrapper(status: Any = None) -> NoReturn:
        if status:
            caught = sys.exc_info()[1]
            leave_word(caught or SystemExit(), None if caught else lines_of(callers()))
        leave(status)

    return wrapper


@ctypes.CFUNCTYPE(None)  # type: ignore[untyped-decorator]
def on_made_up_read() -> None:
    """Of a tensor that is too large to come to us."""
    frame = sys._getframe().f_back
    if frame and not is_ours(frame):
        doubt_read()


def install() -> list[Any]:
    libraries = register()
    torch.autograd.graph.increment_version = forgetting(torch.autograd.graph.increment_version)
    sys.exit = judging(sys.exit)
    atexit.register(on_ending)
    process.vramtrace_sim_watch_reads(on_made_up_read)
    atexit.register(process.vramtrace_sim_watch_reads, None)
    mark_tensors()
    return libraries


if hasattr(torch.library.Library, "fallback") and hasattr(torch._C.DispatchKeySet, "raw_repr"):
    registrations = install()
