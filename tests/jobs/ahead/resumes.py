"""It fits from a fresh start, and keeps its whole checkpoint on the card when it resumes."""

import os

import torch

model = torch.nn.Linear(2048, 2048).cuda()
optimizer = torch.optim.AdamW(model.parameters())
if os.path.exists("last.pt") and "AFRESH" not in os.environ:
    checkpoint = torch.load("last.pt")
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
for step in range(1, 100_000):
    model(torch.ones(8, 2048, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 30_000 == 0:
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "last.pt")
