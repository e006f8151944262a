"""Fails with much on the host. It prints the time before, and again after a stretch of work if it lives on."""

import contextlib
import sys
import time

import torch


class Sample:
    def __init__(self) -> None:
        self.tensor: torch.Tensor | None = None


holds, ending = sys.argv[1:]
heap = [Sample() for _ in range({"a million objects": 1_000_000, "ten million objects": 10_000_000}.get(holds, 1))]
offloaded = torch.ones(4 << 30 if "4 GiB" in holds else 1, dtype=torch.uint8)
if "registered" in holds:
    torch.cuda.cudart().cudaHostRegister(offloaded.data_ptr(), offloaded.numel(), 0)
heap[-1].tensor = torch.empty(1 << 28, device="cuda")
print(time.time(), flush=True)
with contextlib.suppress(*[torch.cuda.OutOfMemoryError] * (ending == "lives on")):
    torch.empty(1 << 28, device="cuda")
time.sleep(0.001)  # the GIL changes hands
for sample in heap[-1_000_000:]:  # it writes to pages that the copy still shares
    sample.tensor = sample.tensor
print(time.time(), flush=True)
sys.exit(1)
