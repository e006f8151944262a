"""Runs a workload, and prints what PyTorch itself says of its memory as the process ends. Usage: oracle.py NAME"""

import json
import os
import random
import sys

import torch
from torch import nn


def train(model, batch):
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        model(batch).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    return model, optimizer, model(batch)


def transformer():
    layer = nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    return train(nn.TransformerEncoder(layer, 4).cuda(), torch.empty(16, 200, 256, device="cuda"))


def conv_net():
    stages = [nn.Sequential(nn.Conv2d(c, 2 * c, 3, 2), nn.BatchNorm2d(2 * c), nn.ReLU()) for c in (3, 6, 12, 24)]
    return train(nn.Sequential(*stages).cuda(), torch.empty(24, 3, 333, 333, device="cuda"))


def random_mix():
    """Fills the card, so that the allocator also flushes, retries and fails."""
    rng = random.Random(7)
    streams = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
    live = []
    for turn in range(4000):
        if live and rng.random() < 0.47:
            tensor = live.pop(rng.randrange(len(live)))
            for stream in rng.sample(streams, rng.choice([0, 0, 1, 2])):
                tensor.record_stream(stream)
            del tensor
        else:
            with torch.cuda.stream(rng.choice(streams)):
                try:
                    live.append(torch.empty(int(2 ** rng.uniform(0, 28)), dtype=torch.uint8, device="cuda"))
                except torch.cuda.OutOfMemoryError:
                    del live[: len(live) // 3]
        if turn % 1500 == 999:
            torch.cuda.empty_cache()
    for tensor in live[-5:]:
        for stream in streams:
            tensor.record_stream(stream)
    del live[-5:], tensor
    return live


kept = globals()[sys.argv[1]]()
truth = {
    "peak_allocated": torch.cuda.max_memory_allocated(),
    "peak_reserved": torch.cuda.max_memory_reserved(),
    "stats": torch.cuda.memory_stats(),
    "free": torch.cuda.mem_get_info()[0],
    "segments": torch.cuda.memory_snapshot(),
}
print(json.dumps(truth), flush=True)
os._exit(0)
