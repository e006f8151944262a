import ctypes

import torch
from parts import MIB, main, mlp, rows, train_step

cuda = ctypes.CDLL("libcuda.so.1")


def arena():
    torch.empty(1, device="cuda")
    cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(1400 * MIB))  # arena
    train_step(mlp(16), rows(8000))


def leaky_decoder():
    net = mlp(8)
    for _ in range(200):
        cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(20 * MIB))  # leaky_decoder
        train_step(net, rows(8000))
        torch.cuda.empty_cache()


main(globals())
