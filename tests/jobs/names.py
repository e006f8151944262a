"""Jobs whose memory is kept by a variable. A comment with the job's name marks the line that stores it."""

import collections
import functools
import gc
import os
import signal
import sys
import threading
import time

import torch
from torch import nn

MIB = 1 << 20


def megabytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


def rows(count):
    return torch.empty(count, 1024, device="cuda")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(1024)
        self.mlp = nn.Sequential(nn.Linear(1024, 2048), nn.Tanh(), nn.Linear(2048, 1024))

    def forward(self, x):
        return x + self.mlp(self.norm(x))


class Model(nn.Module):
    def __init__(self, depth=2):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(depth))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def train(model, steps, count=64):
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(steps):
        model(rows(count)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    return optimizer


def closure():
    model, seen = Model().cuda(), []
    model.layers[1].register_forward_hook(lambda *call: seen.append(call[2]))  # closure
    train(model, 3)
    with torch.no_grad():
        while True:
            model(rows(8192))


def keyed_by_user():
    sessions = {}
    for number in range(1000):
        sessions[f"user_{'hun'}ter{number}"] = {"state": megabytes(40)}  # keyed_by_user


def pooled_views():
    model, pooled = Model().cuda().eval(), collections.deque()
    with torch.inference_mode():
        while True:
            pooled.append(model(rows(8192))[0])  # pooled_views


class Meter:
    __slots__ = ("total",)

    def __init__(self):
        self.total = 0

    def add(self, value):
        self.total += value  # summed_metric


def summed_metric():
    model, meter = Model().cuda(), Meter()
    optimizer = torch.optim.SGD(model.parameters())
    while True:
        output = model(rows(2048))
        output.mean().backward()
        meter.add((rows(8192) @ model.layers[0].norm.weight).sum())
        optimizer.step()


class Node:
    def __init__(self, parent):
        self.parent, self.children, self.state = parent, [], megabytes(20)  # trees
        if parent:
            parent.children.append(self)


def trees():
    gc.disable()
    while True:
        Node(Node(None))


@functools.lru_cache(None)
def load_model(name):
    return nn.Linear(16384, 16384, device="cuda")


def cached_models():
    load_model("first")
    load_model("second")


def old_model():
    teacher = nn.Linear(16384, 16384, device="cuda")  # old_model
    with torch.no_grad():
        teacher(torch.empty(1, 16384, device="cuda"))
    train(Model(8).cuda(), 5, 6000)


def two_keepers():
    layers = [nn.Linear(16384, 16384, device="cuda")]
    teacher = nn.Sequential(*layers)
    train(Model(8).cuda(), 5, 6000)


def read_by_the_failing_line():
    table = torch.empty(250_000, 1024, device="cuda")
    torch.clamp(table, min=0)


def model_still_needed():
    teacher = nn.Linear(16384, 16384, device="cuda")
    train(Model(8).cuda(), 5, 6000)
    print(teacher)


def retry_inside_except():
    def attempt(count):
        work = megabytes(count)
        megabytes(count)

    try:
        attempt(1200)
    except torch.cuda.OutOfMemoryError:
        attempt(600)


def in_a_thread():
    def serve():
        answers = []
        while True:
            answers.append(megabytes(40))  # in_a_thread

    def spin():
        while worker.is_alive():
            sum(range(1000))

    worker = threading.Thread(target=serve)
    worker.start()
    threading.Thread(target=spin).start()
    worker.join()
    sys.exit(1)


def inner_loop():
    model, memory = Model().cuda(), []
    optimizer = torch.optim.SGD(model.parameters())
    while True:
        for _ in range(5):
            with torch.no_grad():
                memory.append(model(rows(2048)))  # inner_loop
        model(rows(64)).mean().backward()
        optimizer.step()


def frozen_encoder():
    encoder, head = Model(12).cuda().requires_grad_(False), nn.Linear(1024, 8).cuda()
    optimizer = torch.optim.SGD(head.parameters())
    head(encoder(rows(12000).requires_grad_())).mean().backward()


def frozen_after_trained():
    stem, encoder = nn.Linear(1024, 1024).cuda(), Model(12).cuda().requires_grad_(False)
    optimizer = torch.optim.SGD(stem.parameters())
    encoder(stem(rows(12000))).mean().backward()


def unrolled():
    cell, state = Model().cuda(), rows(256)
    optimizer = torch.optim.SGD(cell.parameters())
    with torch.autocast("cuda", torch.float16, cache_enabled=False):
        for _ in range(500):
            state = cell(state)
    state.mean().backward()


def foreach_step():
    model = nn.Sequential(*(nn.Linear(4096, 4096, bias=False, device="cuda") for _ in range(6)))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.empty(1, 4096, device="cuda")).mean().backward()
    optimizer.step()


def distances():
    points = torch.empty(20000, 3, dtype=torch.float64, device="cuda")
    points @ points.T


def half_precision():
    train_half = Model(12).cuda().half()
    optimizer = torch.optim.SGD(train_half.parameters())
    train_half(rows(40000).half()).mean().backward()


def on_request():
    import vramtrace

    stash = [megabytes(100) for _ in range(3)]
    vramtrace.report()
    sys.stdin.read()
    print(len(stash))


def attached():
    stash = []
    print(os.getpid(), flush=True)
    while sys.stdin.readline():
        stash.append(megabytes(8))
        print(flush=True)


def survivor(witness):
    """Everything that a search could wrongly set off leaves a word in the file, whichever process it happens in."""

    def tell(word):
        with open(witness, "a") as file:
            print(word, file=file)

    class Nosy:
        def __getattribute__(self, name):
            tell(name)
            return object.__getattribute__(self, name)

        __dict__ = property(lambda self: tell("__dict__"))
        __class__ = property(lambda self: tell("__class__"))

        def __repr__(self):
            tell("repr")

        def __hash__(self):
            tell("hash")

        def __del__(self):
            tell("del")

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            tell("torch function")

    nosy, garbage = Nosy(), Nosy()
    object.__setattr__(nosy, "tensor", megabytes(300))
    object.__setattr__(garbage, "itself", garbage)
    gc.disable()
    del garbage
    watched = megabytes(200).as_subclass(Watched)
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved, lambda saved: tell("unpack")):
        loss = Model().cuda()(rows(64)).mean()
    signal.signal(signal.SIGCHLD, lambda *_: tell("SIGCHLD"))
    os.register_at_fork(before=lambda: tell("fork"), after_in_child=lambda: tell("forked"))
    for _ in range(3):
        try:
            megabytes(4000)
        except torch.cuda.OutOfMemoryError:
            time.sleep(0.05)
        try:
            tell(os.waitpid(-1, os.WNOHANG | 0x40000000))  # __WALL
        except ChildProcessError:
            continue
    try:
        megabytes(4000)
    finally:
        os._exit(1)


globals()[sys.argv[1]](*sys.argv[2:])
