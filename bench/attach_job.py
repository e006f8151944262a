"""Trains on two threads until its input closes. A third thread notes when, and for how long, it was kept waiting."""

import hashlib
import os
import sys
import threading
import time

import torch

done = threading.Event()
results: set[str] = set()
stalls: list[str] = []


def train() -> None:
    """Each turn computes the same real values on the CPU, and takes a training step on the card."""
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, 512, batch_first=True), 6).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    matrix = torch.linspace(0, 1, 128 * 128).reshape(128, 128)
    while not done.is_set():
        model(torch.empty(8, 128, 256, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        results.add(hashlib.sha256((matrix @ matrix).sin().numpy().tobytes()).hexdigest())


def watch() -> None:
    while not done.is_set():
        start = time.time()
        time.sleep(0.001)
        if (waited := time.time() - start) > 0.002:
            stalls.append(f"{start} {waited}")


threads = [threading.Thread(target=target) for target in (train, train, watch)]
for thread in threads:
    thread.start()
while not results:
    time.sleep(0.1)
print("ready", os.getpid(), *results, flush=True)
sys.stdin.read()
done.set()
for thread in threads:
    thread.join()
print(*stalls, sep="\n")
print("results", *results)
