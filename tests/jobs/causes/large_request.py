import torch
from parts import main, rows
from torch import nn


def pairwise_distances():
    points = rows(30000, 64)
    gaps = points[:, None] - points[None]  # pairwise_distances


def vocabulary():
    body, head = nn.Linear(64, 64).cuda(), nn.Linear(64, 60000).cuda()
    cache = [rows(25000) for _ in range(2)], torch.empty(100 << 20, dtype=torch.uint8, device="cuda")
    logits = head(body(rows(6800, 64)))  # vocabulary


main(globals())
