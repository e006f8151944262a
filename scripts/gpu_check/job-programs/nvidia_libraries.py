"""The driver and NVML through ctypes."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p


class CallFailed(Exception):
    pass


class Library:
    def __init__(self, name: str) -> None:
        self._library = ctypes.CDLL(name)

    def call(self, name: str, *arguments: object) -> None:
        if status := self._library[name](*arguments):
            raise CallFailed(f"{name} returned {status}")

    def integer(self, name: str, *arguments: object) -> int:
        """For a function whose first argument receives the result. So is handle."""
        result = c_int()
        self.call(name, byref(result), *arguments)
        return result.value

    def handle(self, name: str, *arguments: object) -> c_void_p:
        result = c_void_p()
        self.call(name, byref(result), *arguments)
        return result


class Driver(Library):
    def __init__(self) -> None:
        super().__init__("libcuda.so.1")
        self.call("cuInit", 0)
        self.device = self.integer("cuDeviceGet", 0)

    def enter_context(self) -> None:
        self.call("cuCtxSetCurrent", self.handle("cuDevicePrimaryCtxRetain", self.device))

    def total(self) -> int:
        return self.handle("cuDeviceTotalMem_v2", self.device).value or 0

    def free_and_total(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value


class Nvml(Library):
    def __init__(self, driver: Driver) -> None:
        super().__init__("libnvidia-ml.so.1")
        self.call("nvmlInit_v2")
        uuid = ctypes.create_string_buffer(16)
        driver.call("cuDeviceGetUuid_v2", uuid, driver.device)
        text = "-".join(uuid.raw[start:end].hex() for start, end in ((0, 4), (4, 6), (6, 8), (8, 10), (10, 16)))
        self._card = c_void_p()
        self.call("nvmlDeviceGetHandleByUUID", f"GPU-{text}".encode(), byref(self._card))

    def memory(self) -> dict[str, int]:
        words = (c_uint64 * 5)(40 | 2 << 24)  # nvmlMemory_v2_t, which starts with its size and version
        self.call("nvmlDeviceGetMemoryInfo_v2", self._card, words)
        return dict(zip(("total", "reserved", "free", "used"), words[1:], strict=True))

    def bytes_by_pid(self) -> dict[int, int]:
        count = c_uint(128)
        words = (c_uint64 * (3 * count.value))()  # nvmlProcessInfo_t: pid, bytes, two instance ids
        self.call("nvmlDeviceGetComputeRunningProcesses_v3", self._card, byref(count), words)
        return {words[3 * i] & 0xFFFFFFFF: words[3 * i + 1] for i in range(count.value)}
