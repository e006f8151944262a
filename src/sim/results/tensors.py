"""From tensors to their fingerprints and back, and the process's one observer."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import multiprocessing
import os
from pathlib import Path
from typing import Any, Iterator

import torch

from .comparison import Comparison
from .fingerprints import Finding, Origin, Unfollowed, Value, constant, digest, jobs_line
from .observers import Observer, Original
from .record import ROW_HASH_BYTES
from .storages import Contents, attach, contents_of, is_number, real_values, region_of

MOST_ROWS = 1 << 17

process = ctypes.PyDLL(None)
observers: dict[int, Observer] = {}  # by pid, so that a loader's workers have none


def current() -> Any:
    """The observer, once the job has used the card and until it has concluded."""
    observer = observers.get(os.getpid())
    return observer if observer and observer.is_on else None


def begin() -> None:
    """Each process is compared with the one that had its rank."""
    rank = os.environ.get("RANK") or "".join(map(str, multiprocessing.current_process()._identity))
    folder, original = Path(os.environ["VRAMTRACE_TRIAL_RESULTS"]), os.environ.get("VRAMTRACE_TRIAL_ORIGINAL")
    name = f"{rank}-{len(list(folder.glob(f'{rank}-*.begun')))}"
    is_compared = original and Path(original, name).exists()
    observer = Comparison(folder / name, Path(original or "", name)) if is_compared else Original(folder / name)
    observers[os.getpid()] = observer
    if original and not is_compared:
        observer.give_up(Finding("processes"))


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Around our own work: it is not followed, and no fault of it reaches the job."""
    was_accounted = process.vramtrace_probe_account_for_kernels(True)
    try:
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            yield
    except Exception as error:
        if current():
            is_known = isinstance(error, Unfollowed)
            current().give_up(error.args[0] if is_known else Finding("fault", jobs_line(), repr(error)))
    finally:
        process.vramtrace_probe_account_for_kernels(was_accounted)


def is_followed(tensor: Any) -> bool:
    return bool(tensor.is_cuda or (tensor.layout is torch.strided and tensor.is_cpu and contents_of(tensor)))


def hash_bytes(tensor: Any, rows: int) -> bytes:
    data = memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())).cast("B")
    size = len(data) // rows
    return b"".join(hashlib.sha256(data[at : at + size]).digest()[:ROW_HASH_BYTES] for at in range(0, len(data), size))


def value_of_data(tensor: Any) -> Value:
    """Real values stand for themselves."""
    if not tensor.numel():
        return constant(0)
    is_batch = tensor.dim() and len(tensor) <= MOST_ROWS and not isinstance(tensor, torch.nn.Parameter)
    tensor = tensor.detach().resolve_conj().resolve_neg().contiguous()
    hashes, flat = hash_bytes(tensor, len(tensor) if is_batch else 1), tensor.view(-1)
    is_uniform = flat[0].item() == flat[-1].item() and flat.equal(flat[:1].expand_as(flat))
    value = constant(flat[0].item()) if is_uniform else Value(Origin(digest(hashes, tensor.dtype)))
    current().on_data(value, (tensor.dtype, tuple(tensor.shape[1:])), hashes if is_batch else b"")
    return value


def require_dense(tensor: Any) -> None:
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise Unfollowed(Finding("sparse", jobs_line()))


def value_of(tensor: Any) -> Value:
    require_dense(tensor)
    if is_number(tensor):
        return constant(real_values(tensor).item())
    contents = contents_of(tensor)
    if not contents and tensor.is_cuda and tensor.numel():
        raise Unfollowed(Finding("foreign", jobs_line()))
    if not contents or not tensor.numel():
        return value_of_data(tensor)
    region = region_of(tensor)
    if region not in contents.views:
        contents.views[region] = contents.mixture(region)
        current().on_mixture(contents.views[region])
    value: Value = contents.views[region]
    if tensor.is_conj() or tensor.is_neg():
        return Value(Origin(digest(value.key(), tensor.is_conj(), tensor.is_neg())))
    return value


def store(tensor: Any, value: Value, is_new: bool, trust: int) -> None:
    contents = contents_of(tensor)
    if not contents:
        contents, storage = Contents(), tensor.untyped_storage()
        if not is_new and tensor.is_cpu and tensor.nbytes < storage.nbytes():  # the rest keeps its real values
            whole = torch.empty(0, dtype=tensor.dtype, device="cpu").set_(storage)
            contents.write(region_of(whole), value_of_data(whole))
        attach(tensor, contents)
    contents.trust = max(trust, contents.trust) if tensor.nbytes < tensor.untyped_storage().nbytes() else trust
    region = region_of(tensor)
    if tensor.numel() and (region not in contents.views or contents.views[region].key() != value.key()):
        current().write(contents, region, value)
