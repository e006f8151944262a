"""Computes a job's small integer and boolean tensors on the host too, so that masks, lengths and stop flags are true.

marks.c gives such tensors a spare dispatch key, which leads their operators here. Each still runs on the simulated card
first, so what is allocated does not change. What comes from floats reads as zero, and is remembered as made up.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import re
import sys
import threading
import traceback
from typing import Any, Callable, Iterator

import torch

KEY = "AutocastIPU"  # of the keys that PyTorch ignores when it asks for a tensor's type, the one that nobody uses
DISPATCH_KEY = getattr(torch._C.DispatchKey, KEY)
LATER_KEYS = torch._C._dispatch_keyset_full_after(DISPATCH_KEY)
LARGEST, LARGEST_INDEX, MOST_BYTES = 8 << 20, 128 << 20, 512 << 20
INDICES = {torch.int32, torch.int64}
FOLLOWED = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
NO_NUMBER = torch.Tensor, type(None)
TESTS_WHEN_STUCK = 2000

# These compute no integers. Leaving them out only saves time.
IGNORED = re.compile(
    r"backward|_foreach|_fused|embedding|_loss|attention|dropout|empty|resize|sym_|sparse|nested|quantiz"
    r"|::(set_|record_stream|is_pinned|is_set_to|_unsafe_view)\b"
)
OVERWRITING = {"copy_", "fill_", "zero_", "random_", "bernoulli_"}
SHAPE_ALONE = re.compile(r"_like$|^new_")

process = ctypes.PyDLL(None)
note = getattr(process, "vramtrace_note", lambda *_: None)
set_reads_true = getattr(process, "vramtrace_probe_set_reads_true", lambda _: 0)
watch_lines = getattr(process, "vramtrace_probe_watch_lines", lambda: None)


class Shadow:
    """A storage's bytes on the host. The storage owns it, so it can never pass to the next tensor at that address."""

    total = 0

    def __init__(self, size: int) -> None:
        self.size = size
        Shadow.total += size
        self.storage = torch.zeros(size, dtype=torch.uint8, device="cpu").untyped_storage()
        self.is_made_up = True

    def __del__(self) -> None:
        type(self).total -= self.size


def is_plain(tensor: Any) -> bool:
    """A wrapper, such as a DTensor, comes here again with the tensors inside it."""
    return type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def is_followed(tensor: Any) -> bool:
    largest = LARGEST_INDEX if tensor.dtype in INDICES else LARGEST
    return tensor.dtype in FOLLOWED and tensor.layout is torch.strided and tensor.untyped_storage().nbytes() <= largest


def is_large_index(value: Any) -> bool:
    """On the host, where its values are real."""
    is_index = isinstance(value, torch.Tensor) and not value.is_cuda and value.dtype in INDICES
    return is_index and value.numel() * value.element_size() > LARGEST


def is_large(tensor: Any) -> bool:
    return bool(tensor.is_cuda and tensor.untyped_storage().nbytes() > LARGEST)


def shadow_of(tensor: Any) -> Shadow:
    storage = tensor.untyped_storage()
    old: Shadow | None = vars(storage).get("shadow")
    if old and old.size == storage.nbytes():
        return old
    if Shadow.total + storage.nbytes() > MOST_BYTES * (1 if is_large(tensor) else 2):  # small ones must find room
        raise MemoryError
    new = storage.shadow = Shadow(storage.nbytes())
    if old:
        kept = min(old.size, new.size)
        ctypes.memmove(new.storage.data_ptr(), old.storage.data_ptr(), kept)
        new.is_made_up = old.is_made_up
    return new


def on_host(tensor: Any) -> Any:
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype, device="cpu").set_(shadow_of(tensor).storage, *layout)


def forget(tensor: Any) -> None:
    if is_plain(tensor) and tensor.is_cuda and tensor.dtype in FOLLOWED and tensor.layout is torch.strided:
        vars(tensor.untyped_storage()).pop("shadow", None)


def store(tensor: Any, value: Any, is_made_up: bool) -> None:
    on_host(tensor).copy_(value)
    shadow = shadow_of(tensor)
    is_whole = tensor.numel() * tensor.element_size() == shadow.size
    shadow.is_made_up = is_made_up or (shadow.is_made_up and not is_whole)


def tensors_in(values: Any) -> list[Any]:
    if isinstance(values, (list, tuple)):
        return [tensor for value in values for tensor in tensors_in(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def has_made_up(tensors: list[Any]) -> bool:
    """Among those that are integers or booleans."""
    storages = (each.untyped_storage() for each in tensors if each.is_cuda and each.dtype in FOLLOWED)
    return any(getattr(vars(each).get("shadow"), "is_made_up", True) for each in storages)


def for_host(value: Any, may_change: bool) -> Any:
    if isinstance(value, (list, tuple)):
        return [for_host(each, may_change) for each in value]
    if isinstance(value, torch.Tensor):
        tensor = on_host(value) if value.is_cuda else value
        return tensor.clone() if may_change or not is_large(value) else tensor
    return torch.device("cpu") if isinstance(value, torch.device) else value


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """By the job's own modes."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


tests: collections.Counter[tuple[str, int]] = collections.Counter()
doubts: collections.Counter[bytes] = collections.Counter()


def doubt_shape(kind: bytes) -> None:
    """Whoever runs the job is told once, since it may end well only because of this."""
    note(kind, ctypes.c_uint64())
    doubts[kind] += 1
    if sum(doubts.values()) > 1:
        return
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frame = next((each for each in frames if not each.f_code.co_filename.startswith(torch.__path__[0] + "/")), None)
    place = f"{frame.f_code.co_filename!r}, line {frame.f_lineno}," if frame else "the job"
    what = "has an index too large to follow" if kind == b"lost index" else "takes a shape from computed values"
    print(
        f"vramtrace: {place} {what}. That reads as zero on the simulated GPU, so a real run may have other shapes, and "
        "need much more memory.",
        file=sys.stderr,
    )


def count_made_up_test() -> None:
    note(b"made-up test", ctypes.c_uint64())
    frame = sys._getframe()
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    place = frame.f_code.co_filename, frame.f_lineno
    tests[place] += 1
    if tests[place] == TESTS_WHEN_STUCK:
        print(
            f"vramtrace: {place[0]!r}, line {place[1]}, has tested a computed value {TESTS_WHEN_STUCK} times. Floats "
            "read as zero on the simulated GPU, so a job that waits for the answer to change is stuck.",
            file=sys.stderr,
        )


class Operator:
    generator = torch.Generator()  # the job's own must stay as it is

    def __init__(self, name: str) -> None:
        space, _, self.name = name.partition(".")[0].partition("::")
        self.op = getattr(getattr(getattr(torch.ops, space), self.name), name.partition(".")[2] or "default")
        self.is_collective = space == "c10d"
        self.is_ignored = torch.Tag.inplace_view in self.op.tags
        self.counts = torch.Tag.dynamic_output_shape in self.op.tags
        self.is_random = torch.Tag.nondeterministic_seeded in self.op.tags
        arguments = self.op._schema.arguments
        self.names = [each.name for each in arguments]
        self.tensor_places = [at for at, each in enumerate(arguments) if str(each.type) == "Tensor"]
        self.written = [each.name for each in arguments if each.alias_info and each.alias_info.is_write]
        self.unread = {each.name for each in arguments if each.is_out}
        if self.name in OVERWRITING or SHAPE_ALONE.search(self.name):
            self.unread.add("self")

    def on_card(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = list(args)
        # As in x + 1. PyTorch has unwrapped the number for us, and nothing in Python can wrap it again.
        places = [at for at in self.tensor_places if at < len(args) and not isinstance(args[at], NO_NUMBER)]
        if places and (torch._C._len_torch_dispatch_stack() or not all(map(is_plain, tensors_in(args)))):
            with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(DISPATCH_KEY)):
                return self.op.overloadpacket(*args, **kwargs)
        for at in places:
            with unseen():
                dtype = torch.result_type(tensors_in(args)[-1], args[at])
                given[at] = torch.tensor(args[at], device="cpu").to(dtype)
        return self.op.redispatch(keys, *given, **kwargs)

    def compute(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The result, and the arguments as they are afterwards."""
        args = for_host(args, bool(self.written))
        kwargs = {name: for_host(value, bool(self.written)) for name, value in kwargs.items()}
        if "generator" in self.names[len(args) :]:
            kwargs["generator"] = self.generator
        state = torch.get_rng_state() if self.is_random else None
        result = self.op(*args, **kwargs)
        if state is not None:
            torch.set_rng_state(state)
        return result, {**dict(zip(self.names, args)), **kwargs}

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = tensors_in([args, list(kwargs.values())])
        if self.is_ignored or not all(map(is_plain, given)):
            return self.on_card(keys, args, kwargs)
        if self.is_collective:
            return self.exchange(keys, args, kwargs)
        named = {**dict(zip(self.names, args)), **kwargs}
        written = tensors_in([named.get(name) for name in self.written])
        truth, is_made_up = None, True
        # An error is for the card to raise. Made-up indices cause some that no card would.
        with unseen(), contextlib.suppress(Exception):
            is_captured = torch._C._cuda_isCurrentStreamCapturing()
            if not is_captured and all(is_followed(each) for each in given if each.is_cuda):
                read = tensors_in([value for name, value in named.items() if name not in self.unread])
                is_made_up = has_made_up(read)
                if not (is_made_up and any(map(is_large, given))):  # zeros are not worth the time
                    truth = self.compute(args, kwargs)
        were_true = set_reads_true(truth is not None and not is_made_up)
        try:
            result = self.on_card(keys, args, kwargs)
        finally:
            set_reads_true(were_true)
        with unseen():
            if truth is None:
                if self.counts and any(not each.numel() for each in tensors_in(result)) and has_made_up(given):
                    doubt_shape(b"empty result")
                if self.name == "copy_" and args[0].is_cuda and is_large_index(args[1]):
                    doubt_shape(b"lost index")
                for tensor in written + tensors_in(result):
                    forget(tensor)
                return result
            true_result, changed = truth
            values = tensors_in([[changed.get(name) for name in self.written], true_result])
            for tensor, value in {id(pair[0]): pair for pair in zip(written + tensors_in(result), values)}.values():
                self.deliver(tensor, value, is_made_up)
        if type(result) is bool and is_made_up:
            count_made_up_test()
        return true_result if isinstance(result, (bool, int)) else result

    def deliver(self, tensor: Any, value: Any, is_made_up: bool) -> None:
        if not is_plain(tensor):
            return
        if tensor.shape != value.shape:  # the card counted nothing, as for nonzero and unique
            tensor.resize_(value.shape)
            if is_made_up:
                doubt_shape(b"made-up shape")
        if not tensor.is_cuda:
            tensor.detach().copy_(value)
        elif is_made_up and is_large(tensor):
            forget(tensor)
        elif is_followed(tensor):
            with contextlib.suppress(MemoryError, RuntimeError):
                store(tensor, value, is_made_up)

    def exchange(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The simulated NCCL carries what is in the card's memory."""
        with unseen():
            tensors = [each for each in tensors_in(args) if each.is_cuda and is_followed(each)]
            shadows = [(each.untyped_storage().data_ptr(), shadow_of(each)) for each in tensors]
        copy, address = process.vramtrace_sim_copy, ctypes.c_void_p
        for on_card, shadow in shadows:
            copy(address(on_card), address(shadow.storage.data_ptr()), ctypes.c_size_t(shadow.size))
        is_made_up = all(shadow.is_made_up for _, shadow in shadows) and self.name.startswith("allreduce")
        result = self.on_card(keys, args, kwargs)
        for tensor, (on_card, shadow) in zip(tensors, shadows):
            copy(address(shadow.storage.data_ptr()), address(on_card), ctypes.c_size_t(shadow.size))
            shadow.is_made_up, tensor.untyped_storage().shadow = is_made_up, shadow
        return result


operator = functools.lru_cache(None)(Operator)


def kernel(name: str, keys: Any, *args: Any, **kwargs: Any) -> Any:
    return operator(name).run(keys & LATER_KEYS, args, kwargs)


def isfinite(tensor: Any) -> Any:
    """Zero is finite, but a comparison that never ran says that it is not, and a job then gives up."""
    result = torch.ops.aten.isfinite.default.decompose(tensor)
    with unseen(), contextlib.suppress(MemoryError):
        if is_plain(result) and is_followed(result):
            store(result, torch.tensor(True, device="cpu"), is_made_up=False)
    return result


def forgetting(increment_version: Callable[[Any], None]) -> Callable[[Any], None]:
    """torch.compile calls this for what its own kernels change."""

    @functools.wraps(increment_version)
    def wrapper(changed: Any) -> None:
        changed = [changed] if isinstance(changed, torch.Tensor) else list(changed)
        with unseen():
            for tensor in changed:
                forget(tensor)
        increment_version(changed)

    return wrapper


def turn_on() -> None:
    """Each thread starts with the key turned off."""
    torch._C._dispatch_tls_set_dispatch_key_excluded(DISPATCH_KEY, False)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def turn_on_in_main_thread(_: None) -> int:
    """An operator that starts CUDA puts the keys back as it ends, so this comes again until it has."""
    turn_on()
    callers = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    if any(frame.f_code.co_name == "_lazy_init" or frame.f_globals is globals() for frame in callers):
        ctypes.pythonapi.Py_AddPendingCall(turn_on_in_main_thread, None)
    else:
        watch_lines()  # no sooner: Python 3.11 hangs if it traces one pending call while another waits
    return 0


def computes(name: str) -> bool:
    """A composite operator arrives here in its parts, and a view shares its tensor's shadow."""
    if IGNORED.search(name) or torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd"):
        return False
    results = torch._C._get_schema(*name.partition(".")[::2]).returns
    return not any(each.alias_info and not each.alias_info.is_write for each in results)


def install() -> list[Any]:
    libraries = {space: torch.library.Library(space, "IMPL") for space in ("_", "aten", "c10d")}
    libraries["_"].fallback(torch.library.fallthrough_kernel, KEY)
    # A fallback in Python would fail under a dispatch mode.
    for name in torch._C._dispatch_get_all_op_names():
        space, _, rest = name.partition("::")
        if space in libraries and computes(name):
            libraries[space].m.impl(rest, KEY, functools.partial(kernel, name), True)
    for key in "CUDA", "AutogradCUDA":
        libraries["aten"].m.impl("isfinite", key, isfinite, False)
    torch.autograd.graph.increment_version = forgetting(torch.autograd.graph.increment_version)
    turn_on_in_main_thread(None)
    set_native_id = threading.Thread._set_native_id  # type: ignore[attr-defined]

    def begin_thread(thread: threading.Thread) -> None:
        turn_on()
        watch_lines()
        set_native_id(thread)

    threading.Thread._set_native_id = begin_thread  # type: ignore[attr-defined]
    bits = (
        ctypes.c_uint64(torch._C.DispatchKeySet(each).raw_repr()) for each in (DISPATCH_KEY, torch._C.DispatchKey.CUDA)
    )
    process.vramtrace_sim_mark_tensors(*bits)
    return list(libraries.values())


if hasattr(torch.library.Library, "fallback") and hasattr(torch._C.DispatchKeySet, "raw_repr"):
    registrations = install()
