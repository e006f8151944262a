"""Usage: cupy_fill.py CHUNK COUNT. Takes chunks until one does not fit."""

import sys

import cupy
from figures import tell

chunk, count = map(int, sys.argv[1:])
kept = []
try:
    for _ in range(count):
        kept.append(cupy.empty(chunk, dtype=cupy.uint8))  # site: fill
except cupy.cuda.memory.OutOfMemoryError:
    print("out of memory")
    tell(held=len(kept) * chunk, free_and_total=cupy.cuda.runtime.memGetInfo())
    raise
