"""What vLLM and Triton need to run on the simulator."""

from __future__ import annotations

import functools
import importlib.machinery
import sys
from typing import Any

import torch
from values_process import OnHost
from values_shadows import FLOATS, forget, store, tensors_in


def count_sampled_tokens(module: Any) -> None:
    """A kernel counts each request's new tokens. None runs here, so vLLM would wait for ever for a first one."""
    sample = module.Sampler.__call__

    @functools.wraps(sample)
    def wrapper(sampler: Any, logits: Any, input_batch: Any, *args: Any, **kwargs: Any) -> Any:
        output = sample(sampler, logits, input_batch, *args, **kwargs)
        if hasattr(input_batch, "prefill_len_np") and getattr(output, "num_sampled", None) is not None:
            read = input_batch.num_computed_prefill_tokens_np + input_batch.num_scheduled_tokens
            store(output.num_sampled, torch.from_numpy(read >= input_batch.prefill_len_np), is_made_up=False)
        return output

    module.Sampler.__call__ = wrapper


def use_our_runtime(module: Any) -> None:
    """PyTorch loads NVIDIA's runtime by its path. Sleep mode finds that copy, and calls it through ctypes."""
    module.find_loaded_library = lambda _: f"libcudart.so.{str(torch.version.cuda).partition('.')[0]}"
    for functions in list(module.CudaRTLibrary.path_to_dict_mapping.values()):
        functions.update(module.CudaRTLibrary().funcs)


def forget_kernels_floats(module: Any) -> None:
    """A kernel's results often begin as zeros, which would still pass for true."""
    run = module.JITFunction.run

    @functools.wraps(run)
    def wrapper(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        with OnHost():
            for tensor in tensors_in([args, list(kwargs.values())]):
                if tensor.dtype in FLOATS:
                    forget(tensor)
        return run(kernel, *args, **kwargs)

    module.JITFunction.run = wrapper


CHANGES = {
    "triton.runtime.jit": forget_kernels_floats,
    "vllm.v1.worker.gpu.sample.sampler": count_sampled_tokens,
    "vllm.distributed.device_communicators.cuda_wrapper": use_our_runtime,
}


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path, target) if name in CHANGES else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                CHANGES[name](module)

            spec.loader.exec_module = execute_and_change
        return spec


sys.meta_path.insert(0, Finder)
for imported in CHANGES.keys() & sys.modules.keys():
    CHANGES[imported](sys.modules[imported])
