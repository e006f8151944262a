"""Leaks before and after vramtrace attaches, and survives one failure. Usage: torch_attached.py VRAMTRACE DIR BYTES"""

import contextlib
import ctypes
import os
import subprocess
import sys
import time

import torch
from figures import tell

PR_SET_PTRACER, ANY_PROCESS = 0x59616D61, -1

model = torch.nn.Linear(2048, 2048).cuda()
kept: list[object] = []


def train(steps: int) -> None:
    for _ in range(steps):
        model(torch.empty(4096, 2048, device="cuda")).mean().backward()
        kept.append(torch.empty(1 << 20, device="cuda"))
        time.sleep(0.02)


train(20)
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(ANY_PROCESS), 0, 0, 0)  # Yama lets no child attach otherwise
command = [sys.argv[1], "attach", str(os.getpid()), "-o", sys.argv[2]]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as attach:
    assert attach.stderr
    if "recording" not in (line := attach.stderr.readline()):
        sys.exit(line)
    train(40)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        torch.empty(int(sys.argv[3]), dtype=torch.uint8, device="cuda")
    train(20)
    tell(allocated=torch.cuda.memory_allocated(), reserved=torch.cuda.memory_reserved())
    attach.terminate()
