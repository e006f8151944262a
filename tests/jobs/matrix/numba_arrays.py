"""Numba takes each array straight from the driver, and frees in batches."""

import numpy
from numba import cuda

MIB = 1 << 20


@cuda.jit
def fill(values):
    values[cuda.grid(1)] = 1


kept = []
for _ in range(100):
    scratch = cuda.to_device(numpy.zeros(MIB, numpy.uint8))
    result = cuda.device_array(64 * MIB, numpy.uint8)  # kept_results
    fill[1024, 256](result)
    kept.append(result)
    print(len(kept))
