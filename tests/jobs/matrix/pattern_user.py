"""Usage: pattern_user.py LIBRARY PERCENT JOB. A script on top of a framework's calling pattern."""

import ctypes
import sys

MIB = 1 << 20
framework = ctypes.CDLL(sys.argv[1])
framework.new_buffer.restype = ctypes.c_bool


def kept_buffers(count=100):
    for _ in range(count):
        if not framework.new_buffer(ctypes.c_size_t(64 * MIB)):  # kept_buffers
            raise MemoryError("RESOURCE_EXHAUSTED")


def few_buffers():
    kept_buffers(3)


def another_library():
    if ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(400 * MIB)):
        raise MemoryError("no room")


framework.start(int(sys.argv[2]))  # start
globals()[sys.argv[3]]()
