"""What the jobs of PyTorch's modes share. Each trains healthily for some steps, and then runs out of memory.

A comment with the job's name marks the line that is at fault.
"""

import json
import sys

import torch
from torch import nn

HEALTHY_STEPS = 5


class Tower(nn.Module):
    def __init__(self, depth=8, width=1024):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x).tanh()  # tower
        return x


def rows(count, device="cuda"):
    return torch.empty(count, 1024, device=device)


def row_counts():
    """The last batch is too long for a card of 2 GiB."""
    return [4096] * HEALTHY_STEPS + [60000]


def main(jobs):
    """Runs the job that the command names, and prints PyTorch's own figures whichever way it ends."""
    try:
        jobs[sys.argv[1]](*sys.argv[2:])
    finally:
        peaks = {"peak_allocated": torch.cuda.max_memory_allocated(), "peak_reserved": torch.cuda.max_memory_reserved()}
        peaks["peak_pinned"] = torch.cuda.host_memory_stats().get("allocated_bytes.peak")
        print("\n" + json.dumps(peaks | {"device": torch.cuda.current_device()}), flush=True)
