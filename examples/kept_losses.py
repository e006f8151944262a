"""Keeps each validation loss as a tensor, and with it the whole graph. Try: vramtrace run --sim 8G -- python ..."""

import torch
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(2048, 2048), nn.GELU()) for _ in range(8))).cuda()

for _ in range(10):
    model(torch.randn(4096, 2048, device="cuda")).square().mean().backward()

model.eval()
losses = []
for _ in range(100):
    losses.append(model(torch.randn(4096, 2048, device="cuda")).square().mean())
