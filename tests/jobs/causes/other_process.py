import os
import subprocess
import sys

import torch
import torch.distributed as dist
from parts import main, megabytes, mlp, rows, train_step
from torch import nn

HOLDER = """
import ctypes as c, sys
cuda, context = c.CDLL("libcuda.so.1"), c.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0), cuda.cuCtxSetCurrent(context)
print(cuda.cuMemAlloc_v2(c.byref(c.c_uint64()), c.c_size_t(int(sys.argv[1]) << 20)), flush=True)
sys.stdin.read()
"""


def untraced_neighbour(size="1000"):
    preload = [name for name in os.environ["LD_PRELOAD"].split(":") if "libvramtrace.so" not in name]
    env = os.environ | {"LD_PRELOAD": ":".join(preload)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, size], env=env, **pipes) as neighbour:
        assert neighbour.stdout.readline() == b"0\n"
        print(neighbour.pid, flush=True)
        train_step(mlp(16), rows(8000))


def no_room_for_a_context():
    untraced_neighbour("1600")


def start_rank():
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    return rank, nn.parallel.DistributedDataParallel(mlp(8), device_ids=[rank])


def stray_checkpoint():
    rank, net = start_rank()
    if rank:
        checkpoint = torch.empty(900 << 20, dtype=torch.uint8, device="cuda:0")  # stray_checkpoint
    dist.barrier()
    train_step(net, rows(16000))


def one_rank_overflows():
    rank, net = start_rank()
    for step in range(4):
        net(rows(60000 if (rank, step) == (1, 3) else 2000)).mean().backward()  # one_rank_overflows


def healthy_ranks():
    rank, net = start_rank()
    for _ in range(5):
        train_step(net, rows(2000))
    megabytes(100 * (rank + 1))
    dist.destroy_process_group()


main(globals())
