"""Jobs that run long enough for their traces to be summed up and cut down. Each prints PyTorch's own figures."""

import json
import sys

import torch

MIB = 1 << 20


def tiles(count, size):
    return [torch.empty(size, dtype=torch.uint8, device="cuda") for _ in range(count)]


def train(steps, each_step=lambda step: None):
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(2))).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(steps):
        figures["steps"] = step + 1
        model(torch.empty(8 + step * 7919 % 251, 256, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch._foreach_neg(scratch)  # many events in little time
        each_step(step)
    return model


def spike():
    def each_step(step):
        if step == 300:
            tiles(1, 700 * MIB)

    train(700, each_step)


def slow_leak():
    kept = []
    train(100_000, lambda step: kept.append(torch.empty(MIB // 2, device="cuda")))  # slow leak


def late_leak():
    model, kept = train(1030), []
    with torch.no_grad():
        while True:
            kept.append(model(torch.empty(40_000, 256, device="cuda")).clone())  # late leak


def fragmented():
    kept = []

    def each_step(step):
        if step == 200:
            tiles(8, 100 * MIB)
            kept.extend(torch.empty(10 * MIB, dtype=torch.uint8, device="cuda") for _ in range(80))  # pins
            kept[:] = kept[::5]

    train(700, each_step)
    tiles(1, 400 * MIB)


scratch = tiles(100, 4096)
figures = {}
try:
    globals()[sys.argv[1]]()
finally:
    figures |= {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
    print(json.dumps(figures))
