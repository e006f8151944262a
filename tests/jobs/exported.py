"""Runs out of memory on one of two cards, and saves PyTorch's own snapshot of that moment."""

import os

import torch
from torch import nn

torch.cuda.memory._record_memory_history(stacks="python")
net = nn.Sequential(nn.Linear(1024, 1024), nn.Tanh(), nn.Linear(1024, 10)).cuda()
for _ in range(2):
    net(torch.empty(9000, 1024, device="cuda")).mean().backward()
    torch.cuda.empty_cache()
elsewhere = torch.empty(1_000_001, device="cuda:1")
side = torch.cuda.Stream()
with torch.cuda.stream(side):
    on_side = torch.empty(3_000_000, device="cuda")
shared = torch.empty(2_000_000, device="cuda")
shared.record_stream(side)
del shared
try:
    torch.empty(1 << 30, device="cuda")
except torch.OutOfMemoryError:
    torch.cuda.memory._dump_snapshot("own.pickle")
    os._exit(1)
