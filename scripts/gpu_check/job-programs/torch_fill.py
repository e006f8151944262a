"""Usage: torch_fill.py CHUNK COUNT. Takes chunks until one does not fit."""

import sys

import torch
from figures import tell

chunk, count = map(int, sys.argv[1:])
weights = torch.ones(256, 256, device="cuda")
print((weights @ weights).sum().item())  # loads kernels and cuBLAS, which the ledger must account for
kept = []
try:
    for _ in range(count):
        kept.append(torch.empty(chunk, dtype=torch.uint8, device="cuda"))  # site: fill
except torch.OutOfMemoryError:
    print("out of memory")
    tell(held=len(kept) * chunk, free_and_total=torch.cuda.mem_get_info())
    tell(allocated=torch.cuda.memory_allocated(), reserved=torch.cuda.memory_reserved())
    raise
