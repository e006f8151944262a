"""Embeds a corpus and leaves every result on the card. Try: vramtrace run --sim 8G -- python ..."""

import torch
from torch import nn

encoder = nn.Sequential(nn.Linear(768, 16384), nn.GELU(), nn.Linear(16384, 768)).cuda()
project = nn.Linear(768, 1024).cuda()

index = []
with torch.no_grad():
    for _ in range(1000):
        hidden = encoder(torch.randn(8192, 768, device="cuda"))
        index.append(project(hidden))
