"""Prints, as JSON, the scratch memory that cuDNN's plans take in each case that is named."""

import json
import sys

import torch
from torch.nn import functional

MIB = 1 << 20


def empty(*shape, dtype=torch.float32, **options):
    return torch.empty(shape, dtype=dtype, device="cuda", **options)


def scratch(work):
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    torch.cuda.reset_peak_memory_stats()
    result = work()
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before - result.nbytes


def forward(x, weight, **options):
    return scratch(lambda: functional.conv2d(x, weight, padding=weight.shape[-1] // 2, **options))


def transposed_layout():
    return forward(empty(4, 64, 512, 512), empty(64, 64, 3, 3))


def wide_in_half():
    return forward(empty(8, 128, 512, 512, dtype=torch.half), empty(128, 128, 3, 3, dtype=torch.half))


def pointwise():
    return forward(empty(1, 320, 1, 16000, dtype=torch.bfloat16), empty(64, 320, 1, 1, dtype=torch.bfloat16))


def depthwise():
    return forward(empty(32, 512, 64, 64, dtype=torch.half), empty(512, 1, 3, 3, dtype=torch.half), groups=512)


def split_among_clusters():
    shapes = (32, 96, 128, 128), (48, 96, 3, 3), (32, 48, 128, 128)
    x, weight, gradient = (empty(*shape, memory_format=torch.channels_last) for shape in shapes)
    options = [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [False, True, False]
    return scratch(lambda: torch.ops.aten.convolution_backward(gradient, x, weight, None, *options)[1])


def grouped_attention():
    query, key, value = (empty(4, heads, 1024, 64, dtype=torch.half, requires_grad=True) for heads in (32, 8, 8))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION):
        result = functional.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
    gradient = torch.ones_like(result)
    return scratch(lambda: torch.autograd.grad(result, query, gradient)[0])


def benchmarked():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return forward(empty(32, 64, 56, 56), empty(64, 64, 3, 3))


def with_little_room():
    """Room for the result, and for less than the first plan's 100 MiB."""
    torch.cuda.empty_cache()
    x, weight = empty(16, 128, 8, 28, 28), empty(128, 128, 3, 3, 3)
    filler = empty(torch.cuda.mem_get_info()[0] - x.nbytes - 80 * MIB, dtype=torch.uint8)
    taken = scratch(lambda: functional.conv3d(x, weight, padding=1))
    del filler
    return taken


torch.nn.functional.conv2d(empty(1, 1, 8, 8), empty(1, 1, 3, 3)).sum().item()
print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
