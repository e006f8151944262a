"""Prints what a job can see of the libraries named, after the recorder has unwound a stack, and what it inherited."""

import ctypes
import json
import os
import subprocess
import sys


def mapped():
    with open("/proc/self/maps") as maps:
        return sorted({line.split(None, 5)[5].strip() for line in maps if ".so" in line})


ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 20))
symbols = ["unw_backtrace", "_ULx86_64_step", "ZSTD_compress", "dwarf_begin", "elf_begin", "json_object", "newterm"]
seen = {"before": mapped(), "global": [name for name in symbols if hasattr(ctypes.CDLL(None), name)], "opened": {}}
for name in sys.argv[1:]:
    try:
        link_map = ctypes.cast(ctypes.CDLL(name)._handle, ctypes.POINTER(ctypes.c_char_p))
        seen["opened"][name] = link_map[1].decode()
    except OSError:
        seen["opened"][name] = None
seen["child"] = subprocess.check_output(["cat", "/proc/self/maps"], text=True)
seen["environment"] = dict(os.environ)
print(json.dumps(seen))
