"""Builds the C programs that tests run."""

import atexit
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.paths import PROGRAMS, RECORDER, ROOT, SIMULATOR, environment

RUNTIMES = {11: "libcudart.so.11.0", 12: "libcudart.so.12", 13: "libcudart.so.13"}
DRIVER = "-l:libcuda.so.1"
SHARED = ("-shared", "-fPIC")


@functools.cache
def scratch():
    folder = tempfile.mkdtemp(prefix="vramtrace-test-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@functools.cache
def build(name, *flags, major=13, compiler="cc", folder=PROGRAMS):
    """Compiles programs/NAME.c against NVIDIA's headers, with the simulator's libraries there to link."""
    output = Path(tempfile.mkdtemp(dir=scratch())) / name
    command = [compiler, "-g", "-D_GNU_SOURCE", "-Wall", "-Werror", "-Wno-deprecated-declarations", "-pthread"]
    command += ["-I", ROOT / "include", "-I", PROGRAMS, "-isystem", environment(f"cuda-{major}") / "include"]
    subprocess.run([*command, folder / f"{name}.c", "-o", output, "-L", SIMULATOR, *flags, "-ldl"], check=True)
    return output


def cuda_program(name, *flags, major=13):
    return build(name, *flags, f"-l:{RUNTIMES[major]}", DRIVER, major=major)


@functools.cache
def bare_driver():
    """The flags that link tests/programs/bare_driver.c in place of the simulator."""
    library = build("bare_driver", *SHARED, "-Wl,-Bsymbolic,-soname,libcuda.so.1")
    library.with_name("libcuda.so.1").symlink_to(library)
    return library, f"-Wl,-rpath,{library.parent}"


def bare_torch():
    return build("bare_torch", *SHARED)


def bare_program(name, *flags):
    return build(name, *flags, "-Wl,--as-needed", *bare_driver(), bare_torch())


def sim_program(name, major=13, *flags):
    """With all of the simulator's libraries."""
    return cuda_program(f"sim_{name}", *flags, "-l:libnvidia-ml.so.1", "-l:libvramtrace-sim.so", major=major)


def on_odd_disk(kind):
    """The variables that record a job whose files behave as programs/odd_disk.c says."""
    return {"LD_PRELOAD": f"{RECORDER} {build('odd_disk', *SHARED)}", "ODD_DISK": kind}
