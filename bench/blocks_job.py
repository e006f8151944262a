"""Runs "WORKLOAD REPEATS" for each line of stdin, and answers with the CPU seconds and the blocks that it took."""

import argparse
import ctypes
import gc
import os
import pickle
import random
import sys
import time
from collections.abc import Callable

import torch
from switch import Switch

parser = argparse.ArgumentParser()
parser.add_argument("--history", choices=["python", "all"], help="turn on PyTorch's recorder, with these stacks")
parser.add_argument("--counter", type=ctypes.CDLL, help="counter.c as a library: count the last repeat's instructions")
parser.add_argument("--switch", type=Switch, help='switch.c as a library: also take "pairs WORKLOAD SECONDS"')
arguments = parser.parse_args()

if arguments.counter:  # which is thousands of times slower, and sees one thread
    torch.autograd.set_multithreading_enabled(False)
    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512)).cuda()
    optimizer = torch.optim.SGD(model.parameters())
else:
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False).cuda()
    optimizer = torch.optim.Adam(model.parameters())

# Or the simulator clears attention's 4 MiB workspace on the host, which sweeps the CPU's caches as no card does.
ctypes.CDLL(None).vramtrace_sim_mark_tensors(ctypes.c_uint64(), ctypes.c_uint64())


def train(batch: int = 8, length: int = 256) -> None:
    model(torch.empty(batch, length, 512, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()


def loop() -> None:
    device = torch.device("cuda", 0)
    for _ in range(20 if arguments.counter else 2000):
        torch.empty(1024, device=device)


def shapes() -> None:
    train(random.randrange(4, 12), random.randrange(32, 256))


def dump() -> None:
    """Answers with the CPU seconds, entries and bytes of PyTorch's own history."""
    start = time.process_time()
    snapshot = torch.cuda.memory._snapshot()
    size = len(pickle.dumps(snapshot))
    print(time.process_time() - start, len(snapshot["device_traces"][0]), size, flush=True)


def blocks_so_far() -> int:
    return int(torch.cuda.memory_stats()["allocation.all.allocated"])


def time_pairs(workload: Callable[[], None], seconds: float) -> None:
    """Answers with the nanoseconds a block of one step without the recorder, and with it, again and again."""
    times: list[float] = []
    arguments.switch.find_hooks()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pair, cost = len(times) // 2, {}
        for is_on in (False, True) if pair % 2 else (True, False):
            random.seed(f"{end} {pair}")
            arguments.switch.turn(is_on)
            blocks, start = blocks_so_far(), time.process_time()
            workload()
            cost[is_on] = (time.process_time() - start) / (blocks_so_far() - blocks) * 1e9
        times += cost[False], cost[True]
    arguments.switch.turn(True)
    print(*times, flush=True)


WORKLOADS: dict[str, Callable[[], None]] = {"train": train, "shapes": shapes, "loop": loop}
if arguments.history:
    torch.cuda.memory._record_memory_history(stacks=arguments.history)
random.seed(0)
gc.disable()  # its pauses would be noise, and would count against PyTorch's recorder
print(os.getpid(), flush=True)
for name, *words in map(str.split, sys.stdin):
    if name == "dump":
        dump()
        continue
    if name == "pairs":
        time_pairs(WORKLOADS[words[0]], float(words[1]))
        continue
    repeats = words[0]
    workload, blocks = WORKLOADS[name], blocks_so_far()
    if arguments.counter:
        for left in reversed(range(int(repeats))):
            if not left:
                blocks = blocks_so_far()
                arguments.counter.start_counting()
            workload()  # from one line, or the counted stacks would be new ones
        cost = arguments.counter.stop_counting()
    else:
        start = time.process_time()
        for _ in range(int(repeats)):
            workload()
        cost = time.process_time() - start
    print(cost, blocks_so_far() - blocks, flush=True)
