"""Whether an operator, given some rows of its operands, makes those rows of its results, or their share of a sum.

The two runs' shapes show which dimension was split. An operator that is not listed here is not trusted.
"""

from __future__ import annotations

import re
from typing import Any

from .calls import Call

SUMMING, APART, MIXING, UNEVEN, UNKNOWN = "summing", "apart", "mixes", "uneven", "unknown_operator"

# The shapes say it all: a result that has the dimension once is split alike, and one that has lost it is a sum.
PRODUCTS = {"mm", "bmm", "mv", "dot"}
LOSSES = re.compile(r"(mse|smooth_l1|huber|soft_margin)_loss(_backward)?|binary_cross_entropy(_with_logits|_backward)?")
ELEMENTWISE = {
    *("cast", "add", "mul", "div", "div_rounded", "where", "masked_fill", "permute", "stack", "floor_divide"),
    *("native_dropout", "native_dropout_backward", "log_sigmoid_forward", "log_sigmoid_backward", "isin"),
    *("hardswish", "hardswish_backward", "hardsigmoid", "hardsigmoid_backward", "hardtanh", "hardtanh_backward"),
    *("leaky_relu", "leaky_relu_backward", "elu", "elu_backward", "gelu", "softplus", "softplus_backward", "mish"),
    *("mish_backward", "threshold", "_prelu_kernel", "_prelu_kernel_backward", "select_backward"),
}
# Each works along the dimensions that it is given, and on all if it is given none.
ALONG_DIMENSIONS = {
    *("sum", "prod", "max", "min", "amax", "amin", "argmax", "argmin", "any", "all", "var", "std", "var_mean"),
    *("std_mean", "logsumexp", "linalg_vector_norm", "norm", "median", "kthvalue", "topk", "sort", "cumsum", "cumprod"),
    *("_softmax", "_safe_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data", "glu"),
    *("glu_backward", "cat", "slice", "slice_backward", "flip", "roll", "gather", "scatter", "scatter_add"),
    *("_fft_r2c", "_fft_c2r", "_fft_c2c"),
}
REORDERING = "cat", "slice", "slice_backward", "flip", "gather", "scatter"
BATCH_FIRST = re.compile(
    r"(convolution|native_group_norm|(_?adaptive_)?(max|avg)_pool\dd(_with_indices)?|_?upsample_\w+|grid_sampler_\dd"
    r"|(cudnn|native)_batch_norm|(reflection|replication)_pad\dd|im2col|col2im|pixel_(un)?shuffle|nll_loss(2d)?"
    r"|_scaled_dot_product_\w+_attention|_thnn_fused_(lstm|gru)_cell)(_forward|_backward|_backward_impl)?"
)
SHARED = {"weight", "bias", "running_mean", "running_var", "input_bias", "hidden_bias", "save_mean", "save_invstd"}


def along_dimensions(call: Call, dims: dict[int, int]) -> str:
    given = call.options.get("dim", call.options.get("dims"))
    at, dim = next(iter(dims.items()))
    rank = len(call.operands[at].shape)
    worked = {each % rank for each in ([given] if isinstance(given, int) else given or range(rank))}
    if any(each.shape and at not in dims for at, each in enumerate(call.operands)) or len(set(dims.values())) > 1:
        return UNKNOWN
    if dim in worked and call.name in REORDERING:  # which later operators may undo
        return UNKNOWN
    return APART if dim not in worked else SUMMING if call.name == "sum" else MIXING


def on_last_dimensions(call: Call, dims: dict[int, int]) -> int | None:
    """How many it works on, if it is such an operator."""
    if re.fullmatch(r"(native_layer|_fused_rms)_norm(_backward)?", call.name):
        return len(call.options["normalized_shape"])
    if call.name == "constant_pad_nd":
        return len(call.options["pad"]) // 2
    return 2 if call.name in ("tril", "triu") else None


def is_lookup(call: Call, split: dict[str, int]) -> bool:
    """By indices that are split, or along another dimension than the one that is."""
    indices = [each.name for each in call.operands if each.name.startswith("ind")]
    if call.name not in ("embedding", "index_select", "index") or len(split) > 1 or len(indices) > 1:
        return False
    if "self" not in split:
        return (
            bool(indices)
            and indices[0] in split
            and (call.name != "index" or "bool" not in str(call.operands[1].dtype))
        )
    if call.name == "index_select":
        return bool(call.options["dim"] % len(call.operands[0].shape) != split["self"])
    return bool(call.options["indices"][split["self"] : split["self"] + 1] == [None])


def treatment(call: Call, dims: dict[int, int]) -> str:
    """`dims` has the split dimension of each operand that has one. SUMMING allows results of both kinds."""
    name, options = call.name, call.options
    split = {call.operands[at].name: dim for at, dim in dims.items()}
    is_backward = "backward" in name
    if name in PRODUCTS or LOSSES.fullmatch(name):
        return SUMMING
    if name in ("addmm", "baddbmm", "_cdist_forward", "_euclidean_dist") or name in ELEMENTWISE or call.is_pointwise:
        return APART if name != "isin" or "test_elements" not in split else MIXING
    if name in ("expand", "repeat"):
        shape, dim = call.operands[0].shape, split["self"]
        return APART if shape[dim] == call.results[0][dim - len(shape)] else UNKNOWN
    if name in ALONG_DIMENSIONS:
        return along_dimensions(call, dims)
    if name == "embedding_dense_backward":
        return MIXING if options["scale_grad_by_freq"] else SUMMING
    if "rows" in split:
        ranks = {len(each.shape) for each in call.operands if each.name in ("rows", "indices")}
        is_apart = "self" in split and not any(dims.values()) and max(ranks) == len(call.operands[1].shape)
        return APART if is_apart and None not in options["indices"] else UNKNOWN
    if is_lookup(call, split):
        return APART
    last = on_last_dimensions(call, dims)
    if last is not None:
        is_apart = all(dim < len(call.operands[at].shape) - last for at, dim in dims.items())
    elif name.startswith("_cudnn_rnn"):
        sequences = {"input", "output", "grad_output"} if options["batch_first"] else set()
        is_apart = not options["batch_sizes"] and all(dim == (each not in sequences) for each, dim in split.items())
    elif name.startswith("nll_loss") and options["reduction"] == 1:  # a mean that could not be made a sum
        return UNEVEN if any(each.name == "weight" for each in call.operands) else UNKNOWN
    elif "batch_norm" in name and split.get("input") == 1:  # by channels, as instance norm folds its batch
        return APART
    elif BATCH_FIRST.fullmatch(name):
        is_norming = "batch_norm" in name and options.get("training", options.get("train", True))
        is_apart = not any(dims.values()) and not is_norming
    else:
        return UNKNOWN
    if not is_apart or SHARED & split.keys():
        return MIXING
    return SUMMING if is_backward or "loss" in name else APART


def is_bent(call: Call) -> bool:
    """Whether it is known that its results for the parts of a sum do not add up."""
    return call.name not in ("add", "cast", "where") and (call.is_pointwise or "norm" in call.name)


def is_aside(call: Call, result: int, is_as_large: bool) -> bool:
    """A further result that is the same for any rows, such as attention's seed, or that nothing depends on."""
    if call.name == "_cudnn_rnn":
        return result > 2 or is_as_large
    return result > 0 and is_as_large and bool(BATCH_FIRST.fullmatch(call.name))


def differing(mine: Any, theirs: Any) -> list[int] | None:
    """The dimensions in which a shape is smaller. None if it is not a part of the other."""
    if len(mine) != len(theirs) or any(a > b or not a and b for a, b in zip(mine, theirs)):
        return None
    return [dim for dim, (a, b) in enumerate(zip(mine, theirs)) if a != b]
