"""Usage: torch_train.py MODEL OVERSIZED. Trains for a few steps, and tells PyTorch's own peaks."""

import sys
from typing import Any

import torch
from figures import tell
from torch import nn


def train(model: Any, batch: Any) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(3):
        loss = model(batch).square().mean()
        if step == 0:  # later losses depend on the order of atomic additions
            print(f"first loss {loss.item():.4f}")
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def transformer() -> None:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(2)]
    train(nn.Sequential(*layers, nn.Linear(256, 10)).cuda(), torch.randn(16, 128, 256).cuda())


def convnet() -> None:
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 3)]
    train(nn.Sequential(*layers).cuda(), torch.randn(32, 3, 96, 96).cuda())


def graphs() -> None:
    model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 512)).cuda()
    batch = torch.randn(1024, 512).cuda()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model(batch).square().mean().backward()
    model.zero_grad()
    with torch.cuda.graph(graph, stream=stream):
        loss = model(batch).square().mean()
        loss.backward()
    for _ in range(3):
        graph.replay()
    print(f"loss {loss.item():.4f}")

    try:
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream):
            batch.add_(1)
            torch.empty(int(sys.argv[2]), dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print("out of memory during capture")
    graph.replay()
    print(f"then {torch.ones(1 << 20, device='cuda').sum().item()}")


torch.manual_seed(0)
{"transformer": transformer, "convnet": convnet, "graphs": graphs}[sys.argv[1]]()
torch.cuda.synchronize()
tell(
    peak_allocated=torch.cuda.max_memory_allocated(),
    peak_reserved=torch.cuda.max_memory_reserved(),
    expandable=any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()),
)
