"""Faults as people write them. The argument picks one, and all but slow_leak end once they are mended."""

import functools
import sys
import time
from collections import namedtuple

import torch
from torch import nn

Transition = namedtuple("Transition", "state action done")


def mlp(depth, width=1024):
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(depth))).cuda()


def rows(count, width=1024):
    return torch.empty(count, width, device="cuda")


def loss_of(net, count):
    return net(rows(count)).square().mean()


def validate(net):
    total = 0
    for _ in range(40):
        total += loss_of(net, 4096)
    return total


def shared_step():
    net = mlp(4)
    optimizer = torch.optim.SGD(net.parameters())
    for _ in range(4):
        loss_of(net, 4096).backward()
        optimizer.step()
    validate(net)


def hidden_state():
    rnn, hidden = nn.LSTM(512, 512).cuda(), None
    optimizer = torch.optim.SGD(rnn.parameters())
    for _ in range(40):
        output, hidden = rnn(rows(8192, 512).view(64, 128, 512), hidden)
        output.mean().backward(retain_graph=True)
    optimizer.step()


def records():
    net, outputs = mlp(1), []
    with torch.no_grad():
        for number in range(60):
            outputs.append({"number": number, "features": net(rows(4096))})


def replay():
    net, memory = mlp(1), []
    for step in range(100):
        memory.append(Transition(rows(2048), step % 4, False))
        net(torch.cat([each.state for each in memory[-2:]])).mean().backward()


def views():
    net, firsts = mlp(1), []
    with torch.no_grad():
        for _ in range(60):
            firsts.append(net(rows(4096))[0])


class Request:
    def __init__(self):
        self.pixels, self.reply = rows(16384), Reply(self)


class Reply:
    def __init__(self, request):
        self.request = request


def cycle():
    for _ in range(40):
        Request()


def errors():
    def attempt():
        work = rows(16384)
        raise TimeoutError

    failures = []
    for _ in range(30):
        try:
            attempt()
        except TimeoutError as error:
            failures.append(error)


@functools.lru_cache(None)
def load(name):
    return mlp(7, 4096)


def cache():
    load("first")
    load("second")


def second_model():
    model = mlp(7, 4096)
    model = mlp(7, 4096)


def folds():
    results = []
    for _ in range(3):
        net = mlp(7, 2048)
        optimizer = torch.optim.Adam(net.parameters())
        for _ in range(4):
            net(rows(8, 2048)).mean().backward()
            optimizer.step()
        results.append((net, optimizer))


def all_pairs():
    queries, keys = rows(30000, 64), rows(20000, 64)
    distances = torch.cdist(queries, keys)
    nearest = distances.argmin(dim=1)
    assert nearest.shape == (30000,)


def whole_dataset():
    net = mlp(2)
    with torch.no_grad():
        assert len(net(rows(50000))) == 50000


def foreach():
    net = mlp(10, 2048)
    optimizer = torch.optim.Adam(net.parameters())
    for _ in range(3):
        net(rows(8, 2048)).mean().backward()
        optimizer.step()


def slow_leak():
    net, losses = mlp(1, 256), []
    while True:
        loss = net(rows(64, 256)).mean()
        loss.backward(retain_graph=True)
        losses.append(loss)
        time.sleep(0.005)


def one_tensor():
    rows(700000)


globals()[sys.argv[1]](*sys.argv[2:])
