import functools
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUNTIMES = {11: "libcudart.so.11.0", 12: "libcudart.so.12", 13: "libcudart.so.13"}


@pytest.fixture(scope="session")
def sim(vramtrace):
    """Runs a command on simulated cards."""

    def run(*command, card="2x1G", options=(), failures=(), env=None):
        flags = [word for option in options for word in ("--sim-option", option)]
        flags += [word for failure in failures for word in ("--sim-fail", failure)]
        inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        return subprocess.run(
            [vramtrace, "sim", card, *flags, "--", *command],
            env=inherited | (env or {}),
            capture_output=True,
            text=True,
            timeout=180,
        )

    return run


@pytest.fixture(scope="session")
def sim_program(build, cuda_home, tmp_path_factory):
    """Builds one of programs/ against NVIDIA's headers and the simulator's libraries."""

    @functools.cache
    def compile_program(name, major=13, *flags):
        program = tmp_path_factory.mktemp("sim") / name
        libraries = [RUNTIMES[major], "libcuda.so.1", "libnvidia-ml.so.1", "libvramtrace-sim.so"]
        command = ["cc", "-D_GNU_SOURCE", "-Wall", "-Werror", *flags, "-isystem", cuda_home(major) / "include"]
        command += [HERE / f"programs/{name}.c", "-o", program, "-L", build / "lib/vramtrace/sim", "-pthread", "-ldl"]
        subprocess.run([*command, *(f"-l:{library}" for library in libraries)], check=True)
        return program

    return compile_program
