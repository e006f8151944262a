"""Builds and runs the programs beside this file."""

import functools
from pathlib import Path

from record.recording import SHARED, execute, recording_to
from record.recording import build as build_from

PROGRAMS = Path(__file__).parent / "programs"


def build(name, *flags):
    return build_from(name, *flags, folder=PROGRAMS)


@functools.cache
def bare_driver():
    """The flags that link programs/bare_driver.c in place of the simulator."""
    library = build("bare_driver", *SHARED, "-Wl,-Bsymbolic,-soname,libcuda.so.1")
    library.with_name("libcuda.so.1").symlink_to(library)
    return library, f"-Wl,-rpath,{library.parent}"


def bare_torch():
    return build("bare_torch", *SHARED)


def bare_program(name, *flags):
    return build(name, *flags, "-Wl,--as-needed", *bare_driver(), bare_torch())


def run(folder, *command, env=None, status=0):
    result = execute(*command, env=recording_to(folder, env))
    assert result.returncode == status, result.stderr
    return result


def held(process):
    (device,) = process["devices"]
    return device["ledger"]["outside_allocator"]
