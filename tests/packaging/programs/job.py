"""Holds memory, says its pid, and once told runs out of memory. With the argument "fit" it stops short of that."""

import ctypes
import os
import sys

cuda = ctypes.CDLL("libcudart.so.13")
size = ctypes.c_size_t(64 << 20)
cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), size)
if sys.argv[1:] == ["fit"]:
    sys.exit(0)
print(os.getpid(), flush=True)
sys.stdin.readline()
while not cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), size):
    pass
sys.exit(7)
