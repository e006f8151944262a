"""Jobs for the page's tests, which call the driver directly. Usage: paged.py JOB"""

import ctypes
import os
import subprocess
import sys

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()


def start(device=0):
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    cuda.cuCtxSetCurrent(context)


def allocator(file, function="work"):
    """A function that allocates MiB from a file of that name."""
    scope = {"cuda": cuda, "ctypes": ctypes}
    source = """def work(size):
        address = ctypes.c_uint64()
        return None if cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size << 20)) else address"""
    exec(compile(source, file, "exec"), scope)
    scope["work"].__code__ = scope["work"].__code__.replace(co_name=function)
    return scope["work"]


def spike():
    start()
    allocator("weights.py")(100)
    batch = allocator("batch.py")
    for step in range(10000):
        cuda.cuMemFree_v2(batch(10))
        if step == 3333:
            cuda.cuMemFree_v2(allocator("spike.py")(900))
    allocator("late.py")(50)


def churn():
    start()
    sites = [allocator(f"site{number}.py") for number in range(300)]
    held = [site(1) for site in sites]
    for turn in range(100000):
        cuda.cuMemFree_v2(held[turn % 300])
        held[turn % 300] = sites[turn % 300](1 + turn % 7)


def names():
    start()
    for name in sys.argv[2:]:
        allocator(name, name)(200)
    allocator(sys.argv[2])(5000)
    sys.exit(1)


def ranks():
    for rank in range(4):
        subprocess.check_call([sys.executable, __file__, "rank"], env={**os.environ, "RANK": str(rank)})


def rank():
    start(int(os.environ["RANK"]))
    allocator("weights.py")(400)
    if os.environ["RANK"] == "2":
        allocator("checkpoint.py")(600)


globals()[sys.argv[1]]()
