"""Operators that read a count back from a kernel, in C++, and go on by it. The host works it out beforehand."""

from __future__ import annotations

import ctypes
import functools
from typing import Any, Callable, Tuple

import torch
from values_doubts import doubt_shape
from values_process import OnHost, Switched, paused, process, set_reads_true
from values_special import merge, true_values

MOST_MULTIPLICATIONS = 1 << 22  # that the host makes, to count a product's entries
SPARSE_KEYS = torch._C.DispatchKey.SparseCUDA, torch._C.DispatchKey.SparseCsrCUDA

Counts = Tuple[int, ...]


def coordinates(sparse: Any) -> Any:
    """On the host, or None if they are unknown."""
    if sparse.layout is torch.sparse_coo:
        return true_values(sparse._indices())
    if sparse.dim() != 2 or sparse.layout not in (torch.sparse_csr, torch.sparse_csc):
        return None
    by_rows = sparse.layout is torch.sparse_csr
    starts = true_values(sparse.crow_indices() if by_rows else sparse.ccol_indices())
    others = true_values(sparse.col_indices() if by_rows else sparse.row_indices())
    if starts is None or others is None:
        return None
    return torch._convert_indices_from_csr_to_coo(starts, others, transpose=not by_rows)


def count_product(left: Any, right: Any) -> Counts:
    """Its multiplications, and its entries. Left to itself, cuSPARSE's stand-in takes all rows to be equally long."""
    if torch.strided in (left.layout, right.layout):
        return ()
    first, second = coordinates(left), coordinates(right)
    if first is None or second is None:
        doubt_shape(b"made-up shape")
        return ()
    multiplications = int(second[0].bincount(minlength=len(right))[first[1]].sum())
    if multiplications > MOST_MULTIPLICATIONS:
        return multiplications, multiplications
    a, b = (
        merge(indices, torch.ones(indices.shape[1], device="cpu"), sparse.shape)
        for indices, sparse in ((first, left), (second, right))
    )
    return multiplications, torch.sparse.mm(a, b)._nnz()


def count_selected(sparse: Any, dim: int, index: Any) -> Counts:
    if sparse.layout is not torch.sparse_coo or dim % sparse.dim() >= sparse.sparse_dim():
        return ()
    size, indices, chosen = sparse.shape[dim], coordinates(sparse), true_values(index)
    if indices is None or chosen is None:
        doubt_shape(b"made-up shape")
        return (sparse._nnz() * -(-index.numel() // size),)
    return (int(indices[dim % sparse.dim()].bincount(minlength=size)[chosen].sum()),)


def count_reduced(sparse: Any, dims: list[int], *_: Any) -> Counts:
    """At most one for each row. Other reductions need no help."""
    return (min(len(sparse), sparse._nnz()),) if list(dims) in ([1], [-1]) else ()


def counting(name: str, count: Callable[..., Counts], expect: Any, keys_wanted: tuple[Any, ...]) -> None:
    """`expect` gives the counts to whoever will read them, and takes zeros as the end of that."""
    base, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, base), overload or "default")
    later_keys = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(operator.redispatch, keys & later_keys, *args, **kwargs)
        counts: Counts = ()
        if any(map(keys.has, keys_wanted)):
            with OnHost():
                counts = count(*args)
        if not counts:
            return run()
        expect(*map(ctypes.c_uint64, counts))
        try:
            with paused(), Switched(set_reads_true, True):
                return run()
        finally:
            expect(*(ctypes.c_uint64() for _ in counts))

    library.m.impl(name, "BackendSelect", kernel, True)  # a sparse tensor has none of our keys


if hasattr(torch.library.Library, "fallback") and hasattr(torch._C.DispatchKeySet, "raw_repr"):
    library = torch.library.Library("aten", "IMPL")
    expect_product, expect_count = process.vramtrace_sim_expect_product, process.vramtrace_sim_expect_count
    counting("_sparse_sparse_matmul", count_product, expect_product, SPARSE_KEYS)
    counting("addmm.out", lambda _, left, right: count_product(left, right), expect_product, SPARSE_KEYS)
    counting("index_select", count_selected, expect_count, SPARSE_KEYS)
    for reduction in "_sparse_csr_sum.dim_dtype", "_sparse_csr_prod.dim_dtype":
        counting(reduction, count_reduced, expect_count, SPARSE_KEYS)
    # PyTorch 2.16 factors one panel after another, until its kernel says that it has reached the last column.
    counting("linalg_ldl_factor_ex", lambda matrix: matrix.shape[-1:], expect_count, (torch._C.DispatchKey.CUDA,))
