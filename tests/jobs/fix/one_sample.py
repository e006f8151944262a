"""Usage: one_sample.py blocks|functions. A registry builds the model, and its batch of one cannot be split."""

import sys

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))

    def forward(self, x):
        return x + self.inner(x)


class Waves(nn.Linear):
    def forward(self, x):
        x = super().forward(x)
        for _ in range(150):
            x = x.sin()
        return x


REGISTRY = {
    "blocks": lambda: nn.Sequential(*(nn.Sequential(*(Block() for _ in range(8))) for _ in range(2))),
    "functions": lambda: Waves(128, 128),
}


class Trainer:
    def __init__(self):
        vars(self).update(net=REGISTRY[sys.argv[1]]().cuda().bfloat16())
        self.optimizer = torch.optim.SGD(self.net.parameters(), 0.1)

    def step(self, x):
        self.optimizer.zero_grad()
        self.net(x).mean().backward()
        self.optimizer.step()


trainer = Trainer()
for _ in range(3):
    trainer.step(torch.randn(1, 1 << 16, 128, device="cuda", dtype=torch.bfloat16))
