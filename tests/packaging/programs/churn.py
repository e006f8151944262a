"""Allocates and frees as often as its argument says."""

import ctypes
import sys

cuda = ctypes.CDLL("libcudart.so.13")
block = ctypes.c_void_p()
for _ in range(int(sys.argv[1])):
    cuda.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(512))
    cuda.cudaFree(block)
