"""FSDP on two ranks, through either of its interfaces."""

import os

import torch
import torch.distributed as dist
from mode_parts import Tower, main, row_counts
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy


def shard(net, interface):
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    if interface == "wrapper":
        return FullyShardedDataParallel(net, auto_wrap_policy=ModuleWrapPolicy([nn.Linear]), device_id=rank)
    for layer in net.layers:
        fully_shard(layer)
    return fully_shard(net)


def train(net, counts, width):
    optimizer = torch.optim.Adam(net.parameters())
    for count in counts:
        net(torch.empty(count, width, device="cuda")).mean().backward()
        optimizer.step()  # large_model
        optimizer.zero_grad()


def long_batch(interface):
    train(shard(Tower(), interface), row_counts(), 1024)


def large_model(interface):
    train(shard(Tower(12, 4096), interface), [8] * 3, 4096)


main(globals())
