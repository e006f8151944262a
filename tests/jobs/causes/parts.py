"""What the jobs share. Each job is a function, and a comment with its name marks the line that is at fault."""

import ctypes
import sys

import torch
from torch import nn

MIB = 1 << 20


def mlp(depth, width=1024):
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.Tanh()) for _ in range(depth))).cuda()


def rows(count, width=1024):
    return torch.empty(count, width, device="cuda")


def megabytes(count, device="cuda"):
    return torch.empty(count * MIB, dtype=torch.uint8, device=device)


def train_step(net, batch):
    net(batch).mean().backward()
    net.zero_grad()


def driver_alloc(size):
    return ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))


def main(jobs):
    jobs[sys.argv[1]](*sys.argv[2:])
