"""Usage: shapes.py CASE. Runs a model for ever, with no training, on a tensor that the case derives."""

import sys
import time

import torch
from torch import nn


class Router(nn.Module):
    def forward(self, x):
        return x[: max(1, x.argmax(0).tolist()[0])]


def harmless(x):
    print(x.sum().item(), (x > 0).sum().item(), bool(x.isnan().any()), x[0].cpu().shape, file=log)
    return x.masked_fill(x > 0, 0)[torch.arange(8, device="cuda")]


def wait(x):
    while x[0, 0].item() < 1:
        time.sleep(0.1)


CASES = {
    "mask": lambda x: x[x[:, 0] > 2],
    "nonzero": lambda x: x[(x[:, 0] > 2).nonzero()[:, 0]],
    "masked_select": lambda x: x + x.masked_select(x > 2).sum(),
    "unique": lambda x: x + x.long().unique().sum(),
    "count": lambda x: x[: int((x[:, 0] > 2).sum())],
    "inverted": lambda x: x[~(x[:, 0] > 0.5)],
    "known": lambda x: x[torch.arange(256, device="cuda") % 3 == 0],
    "waiting": wait,
    "router": Router(),
    "harmless": harmless,
}
model = nn.Linear(64, 64).cuda()
with torch.no_grad(), open("/dev/null", "w") as log:
    while True:
        model(CASES[sys.argv[1]](model(torch.randn(256, 64, device="cuda"))))
