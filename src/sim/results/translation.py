"""From PyTorch's operators to calls on fingerprints. The many ways to write one computation become one call."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

import torch

from .calls import Call, Operand
from .fingerprints import ONES, UNSET, ZEROS, Origin, Shape, Value, constant, rounded
from .rows import LOSSES
from .storages import real_values
from .tensors import current, value_of

# These choose a place, a layout or a kernel, or repeat what the shapes say.
IGNORED = {
    *("device", "layout", "pin_memory", "memory_format", "non_blocking", "generator", "implicit", "benchmark"),
    *("output_mask", "grad_input_mask", "compute_log_sumexp", "keepdim", "size", "repeats", "input_size"),
    *("input_sizes", "bias_sizes", "N", "dtype", "total_weight", "reserve"),
}
FILLS = {"zero": 0, "zeros": 0, "ones": 1}
OVERWRITING = re.compile(
    r"copy|fill|zero|\w+_like|new_\w+|random|uniform|normal|exponential|cauchy|geometric|log_normal"
)
MEAN, SUM = 1, 2


class Operator:
    """What its schema says."""

    def __init__(self, op: Any) -> None:
        schema = op._schema
        space, _, name = schema.name.partition("::")
        self.is_collective = space == "c10d"
        self.is_in_place = name.endswith("_") and not name.endswith("__")
        self.name = (name[:-1] if self.is_in_place else name) if space == "aten" else schema.name
        self.names = [each.name for each in schema.arguments]
        self.defaults = {each.name: each.default_value for each in schema.arguments if each.has_default_value()}
        self.written = [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        self.unread = {each.name for each in schema.arguments if each.is_out}
        if self.is_collective:  # their schemas do not admit to writing
            self.written = [] if name in ("send", "barrier") else self.names[:1]
            self.unread = {each for each in self.written if each.startswith("output")}
        elif OVERWRITING.fullmatch(self.name) and (self.is_in_place or "_" in self.name) or name == "bernoulli_":
            self.unread.add("self")
        self.is_view = op.is_view or name == "_unsafe_view" or name.startswith("unsafe_split")
        self.is_reshaping = torch.Tag.inplace_view in op.tags
        self.is_seeded = torch.Tag.nondeterministic_seeded in op.tags
        self.is_pointwise = torch.Tag.pointwise in op.tags
        has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
        is_registered = torch._C._dispatch_has_kernel(op.name())
        self.is_composite = is_registered and has_kernel("CompositeImplicitAutograd") and not has_kernel("CUDA")


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [each for part in value for each in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


def operand_of(name: str, value: Any) -> Operand:
    if not isinstance(value, torch.Tensor):
        return Operand(name, constant(value), (), None)
    found = value_of(value)
    is_plain_number = not value.dim() and found.origin.code < 0
    return Operand(name, found, tuple(value.shape), None if is_plain_number else value.dtype)


def option_of(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [option_of(each) for each in value]
    if isinstance(value, (torch.Tensor, torch.ScriptObject)):
        return "given"
    return rounded(value) if isinstance(value, float) else value


def take_arguments(operator: Operator, named: dict[str, Any]) -> Call:
    """Before the operator runs, and may change them."""
    call = Call(operator.name, [], {}, [])
    call.is_pointwise = operator.is_pointwise
    for name, value in named.items():
        if name in operator.unread or name in IGNORED or value is None:
            continue
        tensors = tensors_in(value)
        is_scalar = name in ("self", "other", "value", "fill_value", "s") and isinstance(value, (int, float, complex))
        call.operands += [operand_of(name, each) for each in ([value] if is_scalar else tensors)]
        if not is_scalar and (not tensors or name == "indices" and isinstance(value, (list, tuple))):
            call.options[name] = option_of(value)
    if operator.name.startswith("nll_loss") and named["reduction"] == MEAN:
        average_over_targets(call, named)
    if operator.name in ("index", "index_put", "_index_put_impl") and numbers_rows(named["self"], named["indices"][0]):
        call.operands[1] = call.operands[1]._replace(name="rows", value=constant(1))
    return call


def numbers_rows(tensor: Any, index: Any) -> bool:
    """As in scores[torch.arange(len(scores)), chosen], which means the same for any number of rows."""
    numbers = None if index is None or index.dtype is not torch.int64 else real_values(index)
    if numbers is None or not numbers.shape[:1] == tensor.shape[:1] == (numbers.numel(),):
        return False
    return bool(numbers.flatten().equal(torch.arange(len(tensor), device="cpu")))


def average_over_targets(call: Call, named: dict[str, Any]) -> None:
    targets = real_values(named["target"])
    count = 0 if targets is None else (targets != named["ignore_index"]).sum().item()
    if named["weight"] is None and count:
        call.options["reduction"], call.scale = SUM, 1 / count


def fitted(operand: Operand, shape: Shape, dtype: Any) -> Value:
    """As it is once it has been copied to such a tensor."""
    value, is_float = operand.value, dtype.is_floating_point or dtype.is_complex
    if value.origin.code < 0 and (operand.dtype, operand.shape) != (dtype, shape):
        is_cut = value.origin.code == ONES and not is_float
        number = bool(value.scale) if dtype is torch.bool else int(value.scale) if is_cut else 0
        return constant(number) if is_cut else Value(Origin(value.origin.code), value.scale)
    if operand.dtype != dtype:
        name = "cast" if is_float or not (operand.dtype.is_floating_point or dtype is torch.bool) else "truncate"
        call = Call(name, [operand._replace(name="self")], {"dtype": dtype}, [operand.shape])
        call.is_pointwise = True
        value = current().results_of(call)[0]
    if math.prod(operand.shape) == math.prod(shape):
        return value
    return value_of_view(view_call("expand", operand._replace(value=value, dtype=dtype), {}, shape))


def view_call(name: str, operand: Operand, options: dict[str, Any], shape: Shape) -> Call:
    call = Call(name, [operand._replace(name="self")], options, [shape])
    call.is_view = True
    return call


def value_of_view(call: Call) -> Value:
    operand, order = call.operands[0], call.options.get("order")
    source = operand.value
    if source.origin.code < 0:
        return Value(Origin(source.origin.code), source.scale)
    # A copy of a transposed weight, as on the host, is transposed back in another storage than the weight's.
    if source.origin.unpermuted and source.origin.unpermuted[1:] == (order, operand.shape):
        return Value(source.origin.unpermuted[0], source.scale)
    value: Value = current().results_of(call)[0]
    if order and value.origin.code >= 0 and value.scale == source.scale:
        value.origin.unpermuted = source.origin, sorted(range(len(order)), key=order.__getitem__), call.results[0]
    return value


def scaled(operand: Operand, factor: float) -> Operand:
    return operand._replace(value=operand.value.times(factor))


def only_operand(call: Call, shape: Shape, dtype: Any) -> Operand | None:
    """Brings the call to its one form. If it only copies or scales an operand, returns that."""
    name, operands, options = call.name, call.operands, call.options
    if name in ("_to_copy", "clone", "copy", "lift_fresh_copy") or re.fullmatch(
        r"(new_)?full(_like)?|fill|scalar_tensor", name
    ):
        return operands[0]
    if name == "neg":
        return scaled(operands[0], -1)
    if name in ("add", "sub", "rsub"):
        first, second = reversed(operands) if name == "rsub" else operands
        second = scaled(second, float(options.pop("alpha", 1)) * (1 if name == "add" else -1))
        call.name, call.operands = "add", [first._replace(name="self"), second._replace(name="other")]
        return first if second.value.origin.code == ZEROS else second if first.value.origin.code == ZEROS else None
    if name == "div" and "rounding_mode" in options:
        call.name = "div_rounded"
    elif name in ("mul", "div") and dtype is not torch.bool:
        for factor, other in [operands[::-1], operands][: 2 if name == "mul" else 1]:
            if not factor.shape and factor.value.origin.code == ONES:
                return scaled(
                    other._replace(value=fitted(other, other.shape, dtype), dtype=dtype),
                    factor.value.scale ** (1 if name == "mul" else -1),
                )
    elif name in ("mean", "sum"):
        rank = len(operands[0].shape)
        call.scale = math.prod(shape) / max(math.prod(operands[0].shape), 1) if name == "mean" else 1.0
        call.name, options["dim"] = "sum", sorted(each % max(rank, 1) for each in options.get("dim") or range(rank))
    elif LOSSES.fullmatch(name) and options["reduction"] == MEAN:
        options["reduction"], call.scale = SUM, 1 / max(max(math.prod(each.shape) for each in operands), 1)
    elif name == "cat":
        call.operands = [each for each in operands if math.prod(each.shape)] or operands[:1]
        options["dim"] %= len(shape)
        return call.operands[0] if len(call.operands) == 1 else None
    return None


def values_of(call: Call, results: list[Any]) -> list[Value]:
    call.results = [tuple(each.shape) for each in results]
    shape, dtype = call.results[0], results[0].dtype
    maker = re.sub(r"^new_|_like$|_strided$|_permuted$", "", re.sub("^new_", "", call.name))
    if maker in FILLS or maker == "empty":
        return [constant(FILLS[maker]) if maker in FILLS else Value(Origin(UNSET))]
    operand = only_operand(call, shape, dtype)
    if operand:
        return [fitted(operand, shape, dtype)]
    call.options["dtype"] = dtype
    values: list[Value] = current().results_of(call)
    return values


def call_of_view(operator: Operator, named: dict[str, Any], operand: Operand, source: Any, view: Any) -> Call | None:
    """None where only its place in the storage tells."""
    name, rank, shape = operator.name, len(operand.shape), tuple(view.shape)
    if name in ("t", "transpose", "permute"):
        order = list(range(rank)) or [0]
        first, second = named.get("dim0", 0), named.get("dim1", -1)
        order[first], order[second] = order[second], order[first]
        return view_call("permute", operand, {"order": [each % len(order) for each in named.get("dims", order)]}, shape)
    if name in ("slice", "select", "unbind") or "split" in name:
        dim = named["dim"] % rank
        start = (view.storage_offset() - source.storage_offset()) // max(source.stride(dim), 1)
        count = view.numel() * operand.shape[dim] // source.numel()
        options = {"dim": dim, "start": start, "step": named.get("step", 1)}
        return view_call("slice", operand, options, (*operand.shape[:dim], count, *operand.shape[dim + 1 :]))
    if name == "expand":
        return view_call(name, operand, {}, shape)
    options = {key: option_of(each) for key, each in named.items() if key != "self"}
    return None if name == "as_strided" else view_call(name, operand, {**options, "dtype": view.dtype}, shape)
