"""Halves its batch when it runs out of memory, and then never ends. With room, cuDNN's search dwarfs its tensors."""

import argparse
import time

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=16)
size = wanted = parser.parse_args().batch_size
torch.backends.cudnn.benchmark = True
weight = torch.randn(128, 128, 3, 3, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([weight])


def step():
    features = torch.randn(size, 128, 128, 128, device="cuda")
    torch.conv2d(features, weight, padding=1).repeat(1, 8, 1, 1).relu().mean().backward()
    optimizer.step()


for _ in range(8):
    try:
        step()
    except torch.OutOfMemoryError:
        size //= 2
if size < wanted:
    time.sleep(600)
