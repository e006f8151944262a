"""Usage: torch_timed.py STEPS. Tells a step's median milliseconds, for a batch that fills the card's time and one that
leaves it waiting for the CPU."""

import statistics
import sys
import time

import torch
from figures import tell
from torch import nn

WARM_UP = 5

model = nn.Sequential(*(nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True) for _ in range(4))).cuda()
optimizer = torch.optim.AdamW(model.parameters())


def median_step(sequences: int, length: int) -> float:
    batch = torch.randn(sequences, length, 768, device="cuda")
    times = []
    for _ in range(WARM_UP + int(sys.argv[1])):
        start = time.perf_counter()
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return round(1e3 * statistics.median(times[WARM_UP:]), 3)


tell(full_batch=median_step(8, 512), tiny_batch=median_step(1, 16))
tell(blocks=torch.cuda.memory_stats()["allocation.all.allocated"])
