"""Usage: measured.py LIMIT SCRIPT ARGUMENT... Runs a script, and tells PyTorch's peaks and the memory beside them.

Unless LIMIT is 0, PyTorch may reserve only that many bytes.
"""

import os
import runpy
import sys

import torch
from figures import tell
from nvidia_libraries import Driver, Nvml
from torch.optim.optimizer import register_optimizer_step_post_hook

limit, sys.argv = int(sys.argv[1]), sys.argv[2:]
sys.path[0] = os.getcwd()
driver = Driver()
nvml = Nvml(driver)
used_before = nvml.memory()["used"]
beside: list[int] = []


def look(*_: object) -> None:
    """In a container NVML has the host's pids."""
    charged = nvml.bytes_by_pid().get(os.getpid()) or nvml.memory()["used"] - used_before
    beside.append(charged - torch.cuda.memory_reserved())


# NCCL gives its memory back before a job ends.
register_optimizer_step_post_hook(look)
if limit:
    torch.cuda.set_per_process_memory_fraction(limit / driver.total())
runpy.run_path(sys.argv[0], run_name="__main__")
torch.cuda.synchronize()
look()
tell(
    peak_allocated=torch.cuda.max_memory_allocated(),
    peak_reserved=torch.cuda.max_memory_reserved(),
    beside_pytorch=max(beside),
)
