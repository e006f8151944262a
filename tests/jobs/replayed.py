"""Runs workloads, each in a fork of its own, and prints what PyTorch says of each.

Usage: replayed.py WORKLOAD... where a workload is a seed or a model's name, optionally followed by @SETTINGS.
"""

import json
import os
import random
import sys

import torch
from torch import nn


def random_workload(seed):
    rng = random.Random(seed)
    streams = [torch.cuda.default_stream()] + [torch.cuda.Stream() for _ in range(rng.choice([0, 0, 1, 2]))]
    largest, budget = rng.uniform(22, 29), rng.uniform(300, 1500) * 2**20
    usual_sizes = [int(2 ** rng.uniform(6, largest)) for _ in range(12)]
    repeats, flushes, shares = rng.choice([0, 0.5, 0.9]), rng.choice([0, 0, 0.003]), rng.choice([0, 0.1])
    live, held = [], 0
    for _ in range(1500):
        if live and (held > budget or rng.random() < 0.4):
            tensor = live.pop(rng.choice([-1, rng.randrange(len(live))]))
            held -= tensor.numel()
            if rng.random() < shares:
                tensor.record_stream(rng.choice(streams))
            del tensor
        else:
            size = rng.choice(usual_sizes) if rng.random() < repeats else int(2 ** rng.uniform(0, largest))
            with torch.cuda.stream(rng.choice(streams)):
                live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
            held += size
        if rng.random() < flushes:
            torch.cuda.empty_cache()


def train(model, loss_of, sizes=(6, 9, 4, 12)):
    optimizer = torch.optim.Adam(model.cuda().parameters())
    for size in sizes:
        loss_of(size).backward()
        optimizer.step()
        optimizer.zero_grad()


def transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 6)
    train(model, lambda size: model(torch.empty(size, 300, 512, device="cuda")).mean())


def conv_net():
    stages = [nn.Sequential(nn.Conv2d(c, 2 * c, 3, 2), nn.BatchNorm2d(2 * c), nn.ReLU()) for c in (8, 16, 32, 64)]
    model = nn.Sequential(*stages)
    train(model, lambda size: model(torch.empty(4 * size, 8, 400, 400, device="cuda")).mean())


def lstm():
    model = nn.LSTM(512, 1024, 3)
    train(model, lambda size: model(torch.empty(20 * size, 32, 512, device="cuda"))[0].mean())


def gpt2():
    model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=384, n_head=6))

    def loss_of(size):
        tokens = torch.zeros(size, 96, dtype=torch.long, device="cuda")
        return model(tokens, labels=tokens).loss

    train(model, loss_of)


def resnet50():
    model = timm.create_model("resnet50")
    train(model, lambda size: model(torch.empty(size, 3, 224, 224, device="cuda")).mean())


def graphs():
    model, batch = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(6))).cuda(), torch.empty(3000, 1024).cuda()
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        model(batch).mean().backward()
    for _ in range(2):
        model.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            model(batch).mean().backward()
        graph.replay()
        scratch = [torch.empty(size << 20, dtype=torch.uint8, device="cuda") for size in (3, 30, 300)]
        del scratch, graph


def memory_pool():
    pool = torch.cuda.MemPool()
    for size in (40, 7, 90):
        with torch.cuda.use_mem_pool(pool):
            torch.empty(size << 20, dtype=torch.uint8, device="cuda")
        torch.empty(size << 20, dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()
    del pool
    torch.empty(200 << 20, dtype=torch.uint8, device="cuda")


def capped():
    torch.cuda.set_per_process_memory_fraction(0.45)
    for size in range(100, 700, 37):
        torch.empty(size << 20, dtype=torch.uint8, device="cuda")


def run(workload):
    name, _, settings = workload.partition("@")
    if settings:
        torch._C._accelerator_setAllocatorSettings(settings)
    try:
        random_workload(int(name)) if name.isdigit() else globals()[name]()
        fits = True
    except torch.cuda.OutOfMemoryError:
        fits = False
    result = {"workload": workload, "pid": os.getpid(), "fits": fits, "peak": torch.cuda.max_memory_reserved()}
    print(json.dumps(result | {"released": torch.cuda.memory_stats()["num_device_free"]}), flush=True)
    os._exit(0 if fits else 1)


if any(not word.partition("@")[0].isdigit() for word in sys.argv[1:]):
    import torch._dynamo  # optimizers import it, which is slow
if any(word.startswith("gpt2") for word in sys.argv[1:]):
    import timm
    from transformers import GPT2Config, GPT2LMHeadModel
for word in sys.argv[1:]:
    if os.fork() == 0:
        run(word)
    os.wait()
