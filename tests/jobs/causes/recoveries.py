"""Jobs that catch a failure, or whose other threads go on after one. The card is 2G."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from parts import main, megabytes
from torch import nn


def fallback_fails():
    try:
        megabytes(4000)
    except torch.OutOfMemoryError:
        parts = []
        while True:
            parts.append(torch.empty(64 << 20, dtype=torch.uint8, device="cuda"))  # fallback_fails


def two_threads():
    def request(barrier):
        held = torch.empty(1200 << 20, dtype=torch.uint8, device="cuda")  # two_threads
        barrier.wait(), barrier.wait()

    barrier = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(request, barrier)
        barrier.wait()
        second = pool.submit(request, barrier)
        second.exception(), barrier.wait()
        pool.map(lambda _: megabytes(1).sum(), range(200))
    with contextlib.suppress(torch.OutOfMemoryError):
        megabytes(3000)
    second.result()


def then_its_own_error():
    with contextlib.suppress(torch.OutOfMemoryError):
        megabytes(4000)
    raise RuntimeError("the config has no such key")


def halves_its_batch():
    model, size = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 100_000)).cuda(), 4096
    while True:
        try:
            for _ in range(3):
                model(torch.randn(size, 256, device="cuda")).log_softmax(1).sum().backward()
            return
        except torch.OutOfMemoryError:
            size //= 2


main(globals())
