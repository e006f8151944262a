"""Jobs for every PyTorch from 1.0. Each runs in a fork of its own, and prints what PyTorch says of it.

Usage: versions.py JOB... where a job may be followed by @SETTINGS. A comment with a job's name marks its line at fault.
"""

import json
import os
import random
import sys
import traceback

import torch
from torch import nn

MIB = 1 << 20


def megabytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


def rows(count):
    return torch.empty(count, 1024, device="cuda")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(1024, 4096), nn.Linear(4096, 1024)

    def forward(self, batch):
        hidden = self.first(batch)  # first layer
        return self.second(torch.tanh(hidden))  # second layer


def training():
    net = Net().cuda()  # weights
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    for _ in range(5):
        optimizer.zero_grad()
        net(rows(3000)).sum().backward()  # backward
        optimizer.step()
    return net, optimizer


def growth():
    net, kept = Net().cuda(), []
    for _ in range(500):
        net(rows(2000)).sum().backward()  # backward
        kept.append(torch.empty(8192, 1024, device="cuda"))  # growth


def fragmentation():
    torch.empty(1500 * MIB, dtype=torch.uint8, device="cuda")  # buffer
    tiles = [torch.empty(50 * MIB, dtype=torch.uint8, device="cuda") for _ in range(30)]  # fragmentation
    del tiles[::2]
    megabytes(500)


def working_set():
    net = nn.Sequential(*(nn.Sequential(nn.Linear(1024, 1024), nn.Tanh()) for _ in range(40))).cuda()
    net(rows(16384)).sum().backward()  # working_set


def saved_layers():
    net = nn.Sequential(*(nn.Sequential(nn.Linear(1024, 1024), nn.Softplus()) for _ in range(40))).cuda()
    net(rows(16384))


def kept_outputs():
    net, batch = Net().cuda(), rows(8192)
    with torch.no_grad():
        return [net(batch) for _ in range(500)]


def large_model():
    tables = [nn.Parameter(rows(25000)) for _ in range(5)]
    sum(table.sum() for table in tables).backward()
    torch.optim.Adam(tables).step()


def large_product():
    torch.matmul(rows(40000), rows(40000).t())


def mixed(share=0):
    """Many equal sizes, so that ties between free blocks matter, on two streams and with the cache emptied."""
    rng = random.Random(1)
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
    usual_sizes = [int(2 ** rng.uniform(6, 27)) for _ in range(12)]
    live, held = [], 0
    for turn in range(1500):
        if live and (held > 700 * MIB or rng.random() < 0.4):
            tensor = live.pop(rng.randrange(len(live)))
            held -= tensor.numel()
            if rng.random() < share:
                with torch.cuda.stream(rng.choice(streams)):
                    tensor.fill_(1).record_stream(torch.cuda.current_stream())
            del tensor
        else:
            size = rng.choice(usual_sizes) if rng.random() < 0.7 else int(2 ** rng.uniform(0, 27))
            with torch.cuda.stream(rng.choice(streams)):
                live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
            held += size
        if turn == 1000:
            torch.cuda.empty_cache()
    return live


def mixed_and_shared():
    return mixed(share=0.1)


def waiting():
    """Leaks a step for each line that it is sent."""
    net, kept = Net().cuda(), []
    while True:
        net(rows(2000)).sum().backward()  # backward
        kept.append(torch.empty(8192, 1024, device="cuda"))  # waiting
        say(pid=os.getpid())
        if not sys.stdin.readline():
            return


def say(**facts):
    cuda = torch.cuda
    reserved = "reserved" if hasattr(cuda, "memory_reserved") else "cached"
    facts.update(
        allocated=cuda.memory_allocated(),
        reserved=getattr(cuda, "memory_" + reserved)(),
        peak_allocated=cuda.max_memory_allocated(),
        peak_reserved=getattr(cuda, "max_memory_" + reserved)(),
    )
    print(json.dumps(facts), flush=True)


def apply_settings(settings):
    if hasattr(torch._C, "_accelerator_setAllocatorSettings"):  # these versions have read the variable already
        torch._C._accelerator_setAllocatorSettings(settings)
    else:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = settings


def run(job):
    name, _, settings = job.partition("@")
    error = None
    try:
        if settings:
            apply_settings(settings)
        kept = globals()[name]()
    except (RuntimeError, ValueError):
        error = traceback.format_exc()
    if error and "out of memory" not in error:
        print(json.dumps({"job": job, "pid": os.getpid(), "error": error}), flush=True)
    else:
        say(job=job, pid=os.getpid(), error=error)
    os._exit(1 if error else 0)


if len(sys.argv) > 2:
    torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()  # its imports are slow, so they come only once
for word in sys.argv[1:]:
    if os.fork() == 0:
        run(word)
    os.wait()
