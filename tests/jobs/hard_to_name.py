"""Jobs in which the search for names is hard or costly. Each argument is a function to run, in turn."""

import contextlib
import ctypes
import dataclasses
import functools
import gc
import itertools
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
import types

import torch

MIB = 1 << 20


def megabytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


def fill():
    kept = []
    while True:
        kept.append(megabytes(40))


def copies():
    """The RAM of each copy of this process."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/comm") as name:
            if name.read() == "vramtrace-names\n" and os.readlink(f"/proc/{pid}/cwd") == os.getcwd():
                with open(f"/proc/{pid}/smaps_rollup") as sums:
                    yield int(pid), int(sums.read().split("Private_Dirty:")[1].split()[0]) << 10


def is_searching():
    with contextlib.suppress(OSError):
        return any(
            open(f"/proc/self/task/{task}/comm").read() == "vramtrace\n" for task in os.listdir("/proc/self/task")
        )
    return True


# What stands in the way of a copy.


def old_kernel():
    ctypes.CDLL(None).personality(0x20000)  # UNAME26


def libfabric():
    with open("/proc/self/maps") as maps:
        small = next(line.split()[-1] for line in maps if "/libdl" in line or "/libgcc_s" in line)
    ctypes.CDLL(shutil.copy(small, "./libfabric.so.1"))


def registered():
    global offloaded
    offloaded = torch.empty(4096 * MIB, dtype=torch.uint8)
    torch.cuda.cudart().cudaHostRegister(offloaded.data_ptr(), offloaded.numel(), 0)


def unregistered():
    torch.cuda.cudart().cudaHostUnregister(offloaded.data_ptr())


def held_lock():
    """The copy waits for a lock for ever, and has so many pages that counting them takes longer than a tick."""
    global dataset
    dataset = bytearray(b"x") * (1024 * MIB)
    job, lock = os.getpid(), threading.Lock()
    lock.acquire()
    sys.addaudithook(lambda event, _: event == "compile" and os.getpid() != job and lock.acquire())


def many_failures():
    for _ in range(20):
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            megabytes(4000)
    for _ in range(100):
        megabytes(1)


def large_heap():
    global rows
    rows = [[[row] for row in range(2000)] for _ in range(1200)]
    rows += [{"id": row} for row in range(10_000)]


# How it goes on or ends.


def uncaught():
    fill()


def exits():
    try:
        fill()
    except Exception:
        sys.exit(1)


def exits_at_once():
    try:
        fill()
    except Exception:
        os._exit(1)


def raises_its_own():
    try:
        fill()
    except Exception as error:
        raise ValueError(f"no batch fits: {error}") from error


def in_a_thread():
    worker = threading.Thread(target=fill)
    worker.start()
    worker.join()
    sys.exit(1)


def in_a_child():
    child = multiprocessing.get_context("fork").Process(target=fill)
    child.start()
    child.join()
    sys.exit(child.exitcode)


def cleans_up():
    table = megabytes(1000)
    try:
        for _ in range(2):
            megabytes(1000).copy_(table)
    finally:
        print("done")


def survives():
    """Prints the most RAM that a copy had, and is then killed, so that no later search is made."""
    trainer = types.SimpleNamespace(data=globals().get("rows"), state=types.SimpleNamespace(history={"losses": []}))
    most = 0
    try:
        while True:
            trainer.state.history["losses"].append(megabytes(40))
    except torch.cuda.OutOfMemoryError:
        while is_searching():
            most = max([most, *(size for _, size in copies())])
            time.sleep(0.01)
        print(most, flush=True)
        traceback.print_exc()
        os.kill(os.getpid(), signal.SIGKILL)


def is_killed_during_the_search():
    gc.get_objects = lambda: any(False for _ in itertools.count())  # so the search never ends of itself
    try:
        fill()
    except torch.cuda.OutOfMemoryError:
        while not (found := list(copies())):
            time.sleep(0.001)
        print(found[0][0], flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


def names_things_at_run_time():
    words = iter([f"{'hun'}ter{number}" for number in range(10)])
    globals()[next(words)] = megabytes(100)
    row = dataclasses.make_dataclass("Row", [next(words)])(megabytes(100))
    module = sys.modules.setdefault(name := next(words), types.ModuleType(name))
    module.table = megabytes(100)
    vars(torch)[next(words)] = megabytes(100)
    holder = type(next(words), (), {"table": megabytes(100)})
    ring = type(next(words), (), {})()
    ring.itself, ring.table = ring, megabytes(100)
    del ring

    def load():
        return megabytes(100)

    load.__qualname__ = load.__name__ = next(words)
    cached = functools.lru_cache(None)(load)
    cached()
    space = {"megabytes": megabytes}
    exec(f"def run():\n    {next(words)} = megabytes(100)\n    megabytes(4000)", space)
    space["run"]()


for step in sys.argv[1:]:
    globals()[step]()
