"""Its batch comes from a word that no parser declares, and the setting that looks like it does nothing."""

import sys

import torch

batch_size = 4096
rows = int(sys.argv[-1].partition("@")[2] or 1 << 12)
model = torch.nn.Linear(64, 65536).cuda()
optimizer = torch.optim.SGD(model.parameters())
for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(rows, 64, device="cuda")).square().mean().backward()
    optimizer.step()
