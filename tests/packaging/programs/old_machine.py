"""Turns its mount namespace into a machine with only the libraries in LIB64. Usage: old_machine.py LIB64 HIDDEN..."""

import ctypes
import sys

MS_BIND = 4096
libc = ctypes.CDLL(None)
assert libc.mount(sys.argv[1].encode(), b"/lib64", None, MS_BIND, None) == 0
for folder in ["/usr/lib/x86_64-linux-gnu", *sys.argv[2:]]:
    assert libc.mount(b"none", folder.encode(), b"tmpfs", 0, None) == 0
print("ready", flush=True)
sys.stdin.read()
