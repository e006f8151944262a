import ctypes
import sys

import torch
from parts import MIB, driver_alloc, main, mlp, rows


def index_after_training():
    net = mlp(16)
    net(rows(18000)).mean().backward()  # index_after_training
    sys.exit(driver_alloc(600 * MIB))


def second_context():
    torch.empty(1600 * MIB, dtype=torch.uint8, device="cuda")  # second_context
    sys.exit(ctypes.CDLL("libcuda.so.1").cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0))


main(globals())
