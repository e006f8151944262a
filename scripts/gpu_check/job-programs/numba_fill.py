"""Usage: numba_fill.py CHUNK COUNT. Takes chunks until one does not fit."""

import sys

from figures import tell
from numba import cuda

chunk, count = map(int, sys.argv[1:])
kept = []
try:
    for _ in range(count):
        kept.append(cuda.device_array(chunk, "uint8"))  # site: fill
except Exception as error:  # its class depends on whether numba-cuda is installed
    if "OUT_OF_MEMORY" not in str(error):
        raise
    print("out of memory")
    tell(held=len(kept) * chunk, free_and_total=list(cuda.current_context().get_memory_info()))
    raise
