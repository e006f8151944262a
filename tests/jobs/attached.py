"""Jobs to attach to. Each prints its pid once it is under way, and goes by the lines that it is sent."""

import ctypes
import json
import os
import select
import sys
import threading
import time

import torch
from torch import nn


def is_told():
    return select.select([sys.stdin], [], [], 0)[0] and (sys.stdin.readline() or sys.exit(0))


def say(value):
    print(json.dumps(value), flush=True)


def mlp():
    return nn.Sequential(*(nn.Sequential(nn.Linear(1024, 1024), nn.Tanh()) for _ in range(4))).cuda()


def leak():
    """Leaks slowly, and fast once told."""
    net, kept, pause, step = mlp(), [], 0.01, 0
    while True:
        net(torch.empty(4000, 1024, device="cuda")).mean().backward()
        kept.append(torch.empty(300, 1024, device="cuda"))  # leak
        if (step := step + 1) == 50:
            say(os.getpid())
        pause = 0 if is_told() else pause
        time.sleep(pause)


def churn():
    """Allocates on two threads throughout, and then says what PyTorch holds."""
    done, live = threading.Event(), [torch.empty(50 << 20, device="cuda")]

    def work():
        net = mlp()
        for step in iter(range(10**9)):
            net(torch.empty(1000 + step % 7 * 900, 1024, device="cuda")).mean().backward()
            if step % 9 == 0:
                torch.cuda.empty_cache()
            if done.is_set():
                return live.append(net)

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    time.sleep(0.5)
    say(os.getpid())
    sys.stdin.readline()
    done.set()
    for thread in threads:
        thread.join()
    say([torch.cuda.memory_allocated(), torch.cuda.memory_reserved()])
    sys.stdin.readline()


def in_backward():
    class Stuck(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            say(os.getpid())
            sys.stdin.readline()
            return gradient.clone()

    Stuck.apply(mlp()(torch.empty(4000, 1024, device="cuda"))).mean().backward()
    say("finished")


def holds_the_gil():
    table = torch.empty(100 << 20, dtype=torch.uint8, device="cuda")
    say(os.getpid())
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)
    say("released")
    sys.stdin.readline()


def rank():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    table = torch.empty((int(os.environ["RANK"]) + 1) * 100 << 20, dtype=torch.uint8, device="cuda")
    os.write(1, f"{os.getpid()}\n".encode())
    time.sleep(600)


globals()[sys.argv[1]]()
