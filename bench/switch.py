"""Turns the preloaded recorder off and on in a running job. switch.c does the work."""

import ctypes
import os
import re
import subprocess

LOOKUP_ROUTES, ROUTE_CODE_SIZE, ROUTE_SIZE = 512, 32, 16  # as in src/record/hooks/


class Switch:
    def __init__(self, library: str) -> None:
        self.library = ctypes.PyDLL(library)
        recorder = next(path for path in re.split("[: ]", os.environ["LD_PRELOAD"]) if "libvramtrace.so" in path)
        symbols = subprocess.check_output(["nm", "--defined-only", recorder], text=True)
        self.offsets = {words[2]: int(words[0], 16) for words in map(str.split, symbols.splitlines())}

    def behind_route(self, base: int, offset: int) -> int | None:
        route = (offset - self.offsets["lookup_route_code"]) // ROUTE_CODE_SIZE
        if route not in range(LOOKUP_ROUTES):
            return None
        return ctypes.c_void_p.from_address(base + self.offsets["routes"] + route * ROUTE_SIZE + 8).value

    def find_hooks(self) -> None:
        """Once the job has made every call, and while they are in place."""
        signature = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
        if not self.library.find_hooks(signature(self.behind_route)):
            raise SystemExit("no hook was found")

    def turn(self, is_on: bool) -> None:
        self.library.set_hooks(is_on)
