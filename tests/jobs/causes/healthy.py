import collections
import contextlib
import threading

import torch
from parts import main, megabytes, mlp, rows, train_step
from torch import nn


def buffer_fills_then_holds():
    net, replay = mlp(4), collections.deque(maxlen=40)
    for _ in range(120):
        replay.append(rows(6000))
        train_step(net, rows(2000))


def varying_batches():
    net = mlp(8)
    for step in range(100):
        last = net(rows(1000 + step * 7919 % 20000))
        last.mean().backward()


def epochs_with_validation():
    net = mlp(4)
    for _ in range(4):
        for _ in range(10):
            train_step(net, rows(2000))
        with torch.no_grad():
            predictions = [net(rows(8000)) for _ in range(10)]
        del predictions


def skips_large_batches():
    net = mlp(16)
    for count in [2000, 90000, 2000, 2000, 90000]:
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            train_step(net, rows(count))


def cudnn_falls_back():
    conv, image = nn.Conv2d(64, 64, 3, padding=1).cuda(), torch.empty(8, 64, 256, 256, device="cuda")
    ballast = megabytes(1460)
    with torch.no_grad():
        conv(image)


def polls_and_peers():
    def work(device):
        event = torch.cuda.Event()
        torch.empty(8, device=device).add_(1).to(1 - device)
        event.record()
        while not event.query():
            pass

    threads = [threading.Thread(target=work, args=(device,)) for device in (0, 1)]
    for thread in threads:
        thread.start()
        thread.join()


def gan():
    generator, critic = mlp(3), mlp(3)
    for _ in range(12):
        fake = generator(rows(500))
        (critic(fake.detach()).mean() - critic(rows(500)).mean()).backward()
        critic(fake).mean().backward()


main(globals())
