"""Usage: mlp.py WORD... Trains for ever. The words choose the optimizer and the job's habits."""

import itertools
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint_sequential

words = set(sys.argv[1:])
width, batch = (512, 32768) if "tall" in words else (4096, 8)
model = nn.Sequential(*(layer for _ in range(16) for layer in (nn.Linear(width, width, False, "cuda"), nn.ReLU())))
optimizer = (torch.optim.SGD if "sgd" in words else torch.optim.Adam)(model.parameters(), lr=0.1)
scaler = torch.amp.GradScaler(enabled="amp" in words)
inputs = torch.randn(batch, width, device="cuda")
accumulation = 24 if "accumulate" in words else 1
kept = []
print("training")

for step in itertools.count(1):
    with torch.autocast("cuda", enabled="amp" in words):
        if "checkpoint" in words:
            loss = checkpoint_sequential(model, 4, inputs, use_reentrant=False).sum()
        else:
            loss = model(inputs).sum()
    scaler.scale(loss).backward()
    is_skipped = loss.item() < 0.1 and "skip" in words
    if step % accumulation == 0 and not is_skipped:
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    if "leak" in words:
        kept.append(torch.ones(1 << 20, device="cuda"))
    if "crash" in words and step == 3:
        raise ValueError("bad batch")
    if "once" in words:
        break
    if "save" in words and step == 3:
        torch.save(model[1].state_dict(), "model.pt")
