"""Measures the figures that the simulated GPU assumes."""

import os
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from figures import tell
from nvidia_libraries import CallFailed, Driver, Nvml

KIB, MIB = 1 << 10, 1 << 20
driver = Driver()


def free() -> int:
    return driver.free_and_total()[0]


def allocate(size: int) -> c_void_p:
    return driver.handle("cuMemAlloc_v2", c_size_t(size))


def context() -> object:
    try:
        nvml = Nvml(driver)
        before = nvml.memory()["free"]
    finally:
        driver.enter_context()
    return before - nvml.memory()["free"]


def totals() -> object:
    memory = Nvml(driver).memory()
    return {
        "nvml_reserved": memory["reserved"],
        "nvml_total_less_cuda_total": memory["total"] - driver.total(),
        "nvml_free_less_cuda_free": memory["free"] - free(),
        "cuDeviceTotalMem_less_cuMemGetInfo": driver.total() - driver.free_and_total()[1],
    }


def nvml_processes() -> object:
    listed = Nvml(driver).bytes_by_pid()
    return {"lists_our_pid": os.getpid() in listed, "bytes": sorted(listed.values())}


def cost_of_16_blocks_by_size() -> object:
    costs = {}
    for size in (1, 4 * KIB, 128 * KIB + 1, 512 * KIB + 1, MIB, MIB + 1, 2 * MIB, 2 * MIB + 1, 5 * MIB):
        before = free()
        blocks = [allocate(size) for _ in range(16)]
        costs[size] = before - free()
        for block in blocks:
            driver.call("cuMemFree_v2", block)
    return costs


def shared_granule() -> object:
    before = free()
    first, second = allocate(1), allocate(1)
    driver.call("cuMemFree_v2", first)
    with_one = before - free()
    driver.call("cuMemFree_v2", second)
    spacing = abs((second.value or 0) - (first.value or 0))
    return {"spacing": spacing, "held_by_last_block": with_one, "held_after_it": before - free()}


def pitch_by_width() -> object:
    pitches, pitch = {}, c_size_t()
    for width in (4, 513, 4000):
        driver.call("cuMemFree_v2", driver.handle("cuMemAllocPitch_v2", byref(pitch), c_size_t(width), c_size_t(2), 4))
        pitches[width] = pitch.value
    return pitches


def array_of_1000_by_1000_floats() -> object:
    before = free()
    descriptor = (c_uint64 * 3)(1000, 1000, 0x20 | 1 << 32)  # width, height, format and one channel
    array = driver.handle("cuArrayCreate_v2", descriptor)
    cost = before - free()
    driver.call("cuArrayDestroy", array)
    return cost


def virtual_granule() -> object:
    properties = (c_int * 8)(1, 0, 1, driver.device)  # CUmemAllocationProp: pinned, on this device
    return driver.handle("cuMemGetAllocationGranularity", properties, 0).value


def pool() -> object:
    before, blocks, costs = free(), [], {}
    for size in (1, 33 * MIB):
        blocks.append(driver.handle("cuMemAllocAsync", c_size_t(size), None))
        costs[f"after_taking_{size}"] = before - free()
    for block in blocks:
        driver.call("cuMemFreeAsync", block, None)
    costs["after_freeing"] = before - free()
    driver.call("cuCtxSynchronize")
    return costs | {"after_synchronising": before - free()}


def graph_of_one_byte() -> object:
    stream, graph = driver.handle("cuStreamCreate", 1), c_void_p()
    driver.call("cuStreamBeginCapture_v2", stream, 0)
    driver.call("cuMemFreeAsync", driver.handle("cuMemAllocAsync", c_size_t(1), stream), stream)
    driver.call("cuStreamEndCapture", stream, byref(graph))
    runnable = driver.handle("cuGraphInstantiateWithFlags", graph, c_uint64(0))
    before = free()
    driver.call("cuGraphLaunch", runnable, stream)
    driver.call("cuStreamSynchronize", stream)
    launched = before - free()
    driver.call("cuDeviceGraphMemTrim", driver.device)
    return {"after_launch": launched, "after_trim": before - free()}


def stack_limit_of_4096() -> object:
    before = free()
    driver.call("cuCtxSetLimit", 0, c_size_t(4096))
    return before - free()


for fact in (
    context,
    totals,
    nvml_processes,
    cost_of_16_blocks_by_size,
    shared_granule,
    pitch_by_width,
    array_of_1000_by_1000_floats,
    virtual_granule,
    pool,
    graph_of_one_byte,
    stack_limit_of_4096,
):
    try:
        tell(**{fact.__name__: fact()})
    except (OSError, AttributeError, CallFailed) as error:
        tell(**{fact.__name__: str(error)})
