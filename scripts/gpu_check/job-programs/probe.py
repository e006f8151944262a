"""Describes the first GPU and this Python. Exits with status 77 if there is no GPU."""

import ctypes
import platform
import sys
from importlib import metadata
from pathlib import Path

from figures import tell
from nvidia_libraries import CallFailed, Driver, Nvml

COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76
FRAMEWORKS = ("torch", "cupy", "jax", "numba", "nvidia-cudnn")
MODEL_LIBRARIES = ("accelerate", "bitsandbytes", "liger", "peft", "transformers", "trl")

try:
    driver = Driver()
except (OSError, CallFailed) as error:
    print(error, file=sys.stderr)
    sys.exit(77)

name = ctypes.create_string_buffer(256)
driver.call("cuDeviceGetName", name, len(name), driver.device)
major = driver.integer("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MAJOR, driver.device)
minor = driver.integer("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MINOR, driver.device)
tell(card=name.value.decode(), total=driver.total(), architecture=f"{major}{minor}")
tell(cards=driver.integer("cuDeviceGetCount"), driver_cuda=driver.integer("cuDriverGetVersion"))
try:
    tell(used_by_others=Nvml(driver).memory()["used"])
except (OSError, CallFailed) as error:
    tell(used_by_others=0, nvml=str(error))

versions = {package.name or "": package.version for package in metadata.distributions()}
tell(
    python=platform.python_version(),
    packages={name: versions[name] for name in sorted(versions) if name.startswith(FRAMEWORKS + MODEL_LIBRARIES)},
    wheel_libraries=[str(folder) for entry in sys.path for folder in Path(entry).glob("nvidia/cu[0-9d]*/lib")],
)
