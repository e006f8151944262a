"""Usage: jax_fill.py CHUNK COUNT. Takes chunks until one does not fit."""

import sys

import jax.numpy as jnp
from figures import tell
from nvidia_libraries import Driver

chunk, count = map(int, sys.argv[1:])
kept = []
try:
    for index in range(count):
        kept.append(jnp.full(chunk // 4, index, jnp.float32).block_until_ready())  # site: fill
except (RuntimeError, ValueError) as error:  # which one depends on JAX's dispatch path
    if "RESOURCE_EXHAUSTED" not in str(error) and "out of memory" not in str(error).lower():
        raise
    print("out of memory")
    driver = Driver()
    driver.enter_context()  # XLA's own, which is the primary one
    tell(held=len(kept) * chunk, free_and_total=driver.free_and_total())
    raise
