"""Runs an operator on the simulated card, so that what is allocated does not change, and then on the host."""

from __future__ import annotations

import re
from typing import Any

import torch
import values_guesses as guesses
from values_checks import passing_answer
from values_doubts import doubt_read, doubt_shape, doubt_test
from values_process import OnHost, Switched, callers, paused, process, set_reads_true
from values_shadows import (
    INDICES,
    INTEGERS,
    address_of,
    forget,
    is_dense,
    is_followed,
    is_large,
    is_plain,
    is_uniform,
    is_unknown,
    is_worth_guessing,
    read,
    set_mark,
    shadow_of,
    shadows,
    store,
    tensors_in,
)

NO_NUMBER = torch.Tensor, type(None)

# These compute no integers, and their floats depend on a model's weights or gradients.
UNCOMPUTED = re.compile(
    r"backward|_fused|embedding|_loss|attention|dropout|conv(?!ert)|(batch|layer|group|rms)_norm|addmm|rnn|lstm|sparse"
    r"|nested|quantiz|pool|upsample|_amp_foreach"
)
OVERWRITING = {"copy_", "fill_", "zero_", "random_", "bernoulli_", "uniform_", "normal_"}
KEEP_UNIFORM = {"copy_", "fill_", "zero_", "all", "any", "_is_all_true", "_is_any_true", "max", "min", "sum"}
READS = {"_local_scalar_dense", "equal", "allclose"}
TAKE_SCALAR_TO_CARD = {"isin", "searchsorted", "bucketize"}
PUTS = {"index_put", "index_put_", "_index_put_impl_"}


class Operator:
    def __init__(self, name: str) -> None:
        space, _, self.name = name.partition(".")[0].partition("::")
        self.op = getattr(getattr(getattr(torch.ops, space), self.name), name.partition(".")[2] or "default")
        tags, arguments = self.op.tags, self.op._schema.arguments
        self.is_computed = not UNCOMPUTED.search(self.name)
        self.counts = torch.Tag.dynamic_output_shape in tags or "unique" in self.name
        self.names = [each.name for each in arguments]
        self.is_random = "generator" in self.names
        self.keeps_uniform = not self.is_random and (torch.Tag.pointwise in tags or self.name in KEEP_UNIFORM)
        self.tensor_places = [at for at, each in enumerate(arguments) if str(each.type) == "Tensor"]
        self.written = [each.name for each in arguments if each.alias_info and each.alias_info.is_write]
        self.unread = {each.name for each in arguments if each.is_out} | (
            {"self"} if self.name in OVERWRITING else set()
        )
        if self.name.startswith("_amp_foreach"):  # it finds no infinity
            self.written.remove("found_inf")
        self.wraps_scalar = wraps_scalar(self.op._schema)

    def on_card(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # As in x + 1. PyTorch has unwrapped the number for us, and nothing in Python can wrap it again.
        places = [at for at in self.tensor_places if at < len(args) and not isinstance(args[at], NO_NUMBER)]
        if not places:
            return self.op.redispatch(keys, *args, **kwargs)
        tensors, given = tensors_in(args), list(args)
        if torch._C._len_torch_dispatch_stack() or not all(map(is_plain, tensors)):
            with paused():
                return self.op.overloadpacket(*args, **kwargs)
        with OnHost():
            for at in places:
                dtype = torch.result_type(tensors[-1], args[at])
                exact = torch.float64 if isinstance(args[at], float) else None
                given[at] = torch.tensor(args[at], dtype=exact, device="cpu").to(dtype)
        return self.op.redispatch(keys, *given, **kwargs)

    def is_beyond_us(self, args: tuple[Any, ...]) -> bool:
        """The usual case, which must be quick: unknown floats are changed in place, and stay unknown."""
        if self.written != ["self"] or self.name in PUTS or not is_unknown(args[0]):
            return False
        return not self.unread or (self.name == "copy_" and is_unknown(args[1])) or is_in_backward()

    def run(self, keys: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with torch._C.DisableTorchFunction():
            call = None if self.is_beyond_us(args) else Call(self, args, kwargs)
        if call is None:
            return self.on_card(keys, args, kwargs)
        if call.is_alone:
            with paused():
                result = self.on_card(keys, args, kwargs)
        elif call.is_true or call.passing is not None:
            with Switched(set_reads_true, True):
                result = self.on_card(keys, args, kwargs)
        else:
            result = self.on_card(keys, args, kwargs)
        with torch._C.DisableTorchFunction():
            return call.finish(result)


def is_in_backward() -> bool:
    """And not recomputing."""
    return bool(torch._C._current_graph_task_id() != -1 and not torch.is_grad_enabled())


def wraps_scalar(schema: Any) -> bool:
    """These put a number on the card in a form that PyTorch cannot pass to Python, as in 2 ** x."""
    kinds = [str(each.type) for each in schema.arguments[:2]]
    is_named = schema.name.partition("::")[2] in TAKE_SCALAR_TO_CARD
    return "number" in kinds and "Tensor" in kinds and (kinds[0] == "number" or is_named)


class Call:
    """One call of an operator. Its inputs are taken before the card has it, since its parts may change them.

    It must be in no cycle of references, which would keep its tensors on the card.
    """

    def __init__(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.operator, self.args, self.name = operator, args, operator.name
        self.named = {**dict(zip(operator.names, args)), **kwargs}
        self.read = tensors_in([value for name, value in self.named.items() if name not in operator.unread])
        self.written = tensors_in([self.named.get(name) for name in operator.written])
        self.inputs: dict[str, Any] | None = None
        self.is_made_up, self.is_shrunk, self.is_true = True, False, False
        self.passing: bool | None = None
        self.has_unknown = any(map(is_unknown, self.read))
        if self.has_unknown and not self.written and self.name not in guesses.GUESSED:
            self.dismiss_weights()
        if operator.is_computed and not self.has_unknown:
            with OnHost():
                self.take_inputs()
        if self.name in READS and not self.is_true and (len(args) > 1 or args[0].dtype is torch.bool):
            self.passing = passing_answer(callers())
        self.is_alone = operator.wraps_scalar or (self.name in PUTS and self.sorts_large_index())

    def dismiss_weights(self) -> None:
        """These are part of a model, so they need not bring their operators here again."""
        for tensor in self.read:
            base = tensor if tensor._base is None else tensor._base
            if is_unknown(tensor) or (isinstance(base, torch.nn.Parameter) and tensor.dtype not in INTEGERS):
                forget(tensor)
                set_mark(tensor, False)
                set_mark(base, False)

    def sorts_large_index(self) -> bool:
        """Its parts would take long on the host, for nothing."""
        indices = tensors_in(self.named["indices"])
        return all(each.dtype in INDICES for each in indices) and any(map(is_large, indices))

    def take_inputs(self) -> None:
        if not all(map(is_dense, self.read + self.written)) or torch._C._cuda_isCurrentStreamCapturing():
            return
        found: dict[int, Any] = {id(each): shadow_of(each) for each in self.read if each.is_cuda}
        is_made_up = any(each.is_made_up for each in found.values())
        self.is_shrunk = self.operator.keeps_uniform and all(
            each.numel() and is_uniform(each, found[id(each)]) if each.is_cuda else not each.dim() for each in self.read
        )
        for each in () if self.is_shrunk else filter(is_large, self.read):
            is_blank = each.is_cuda and is_uniform(each, found[id(each)])
            if (is_blank and (is_made_up or not is_followed(each))) or (is_made_up and not is_worth_guessing(each)):
                return
        unread, written = self.operator.unread, self.operator.written
        inputs = {
            name: self.take(each, found, name in written) for name, each in self.named.items() if name not in unread
        }
        if self.operator.is_random:
            inputs["generator"] = self.host_generator()
        self.inputs, self.is_made_up, self.is_true = inputs, is_made_up, not is_made_up

    def take(self, value: Any, found: dict[int, Any], is_written: bool) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.take(each, found, is_written) for each in value]
        if not isinstance(value, torch.Tensor):
            return torch.device("cpu") if isinstance(value, torch.device) else value
        tensor = read(value, found[id(value)]) if value.is_cuda else value.detach()
        tensor = first_of(tensor) if self.is_shrunk else tensor
        return tensor.clone() if is_written else tensor

    def host_generator(self) -> Any:
        """It follows the card's, so that what is recomputed from a saved state comes out the same."""
        device = next(each.device for each in self.written + self.read if each.is_cuda)
        cards = self.named.get("generator") or torch.cuda.default_generators[device.index]
        return torch.Generator().manual_seed(hash((cards.initial_seed(), cards.get_offset())) % 2**63)

    def finish(self, result: Any) -> Any:
        if self.name in READS:
            return self.answer(result)
        targets = list({id(each): each for each in self.written + tensors_in([result])}.values())
        values: list[Any] = []
        if self.inputs is not None or (self.has_unknown and self.name in guesses.GUESSED):
            with OnHost():
                values = self.guess(targets) if self.inputs is None else self.compute(self.inputs, targets)
        values = values if len(values) == len(targets) else [None] * len(targets)
        if self.operator.counts and self.is_made_up and targets:
            with OnHost():
                self.doubt_count(targets[0], values[0])
        for tensor, value in zip(targets, values):
            if value is None or not self.deliver(tensor, value):
                self.lose(tensor)
        return result

    def is_wanted(self, targets: list[Any]) -> bool:
        """A kernel is likely to go on writing to floats that another operator has made for itself."""
        on_card = [each for each in targets if each.is_cuda]
        floats = [each for each in on_card if each.dtype not in INTEGERS]
        sized = floats if self.is_shrunk else on_card
        if not all(address_of(each) in shadows or is_followed(each) for each in sized):
            return False
        if self.is_made_up and not all(
            is_worth_guessing(each) or (self.is_shrunk and each.is_cuda) for each in targets
        ):
            return False
        return len(floats) < len(targets) or bool(not is_in_backward() and process.vramtrace_sim_is_called_by_job())

    def compute(self, inputs: dict[str, Any], targets: list[Any]) -> list[Any]:
        """A value for each target."""
        if not self.is_wanted(targets):
            return []
        for name in self.operator.unread:
            like = self.named[name]
            shape = (1,) * like.dim() if self.is_shrunk else (0,) if self.operator.counts else like.shape
            inputs[name] = torch.empty(shape, dtype=like.dtype, device="cpu")
        if self.name == "histc":  # only CUDA's takes integers
            inputs["self"] = inputs["self"].double()
        result = self.on_host(inputs)
        if self.is_shrunk and self.name == "sum":
            result = result * (self.read[0].numel() // targets[0].numel())
        values = tensors_in([[inputs.get(name) for name in self.operator.written], result])
        return list({id(each): each for each in values}.values())

    def on_host(self, inputs: dict[str, Any]) -> Any:
        positional = self.operator.names[: len(self.args)]
        others = {name: value for name, value in inputs.items() if name not in positional}
        return self.operator.op(*(inputs[name] for name in positional), **others)

    def guess(self, targets: list[Any]) -> list[Any]:
        if not all(map(is_dense, self.read + targets)) or torch._C._cuda_isCurrentStreamCapturing():
            return []
        if self.name in guesses.RANKINGS:
            has_ranks = targets[-1].dtype is torch.int64 and is_worth_guessing(targets[-1]) and is_followed(targets[-1])
            return [None] * (len(targets) - 1) + [
                guesses.ranks(self.name, self.named, targets[-1]) if has_ranks else None
            ]
        if self.written:
            return []
        if self.name == "ceil":  # as of a width, which is then made a size
            return [torch.ones((), device="cpu")]
        certain = guesses.certain_answer(self.name, self.args)
        if certain is not None:
            self.is_made_up = False
            return [torch.tensor(certain, device="cpu")]
        inputs = guesses.stand_ins(self.name, self.args)
        if self.operator.counts and inputs[0].shape != self.args[0].shape:
            return []
        if is_large(targets[0]):
            inputs = [first_of(each) if isinstance(each, torch.Tensor) else each for each in inputs]
        return tensors_in([self.on_host({**self.named, **dict(zip(self.operator.names, inputs))})])

    def deliver(self, tensor: Any, value: Any) -> bool:
        with OnHost():
            if self.operator.counts and tensor.shape != value.shape:  # the card counted nothing
                with torch._C._AutoDispatchBelowADInplaceOrView():
                    tensor.resize_(value.shape)
            if tensor.is_cuda:
                store(tensor, value, self.is_made_up, is_new=not self.written)
            else:
                tensor.detach().copy_(value)
                if self.is_made_up:
                    doubt_read()
            return True
        return False

    def doubt_count(self, tensor: Any, value: Any) -> None:
        is_emptied = not tensor.numel() and all(each.numel() for each in self.read)
        if value is not None and tensor.shape != value.shape:
            doubt_shape(b"made-up shape", value.shape[:1])
        elif is_emptied and (self.name in guesses.COUNTING or any(map(has_made_up_integers, self.read))):
            doubt_shape(b"empty result", [0])

    def lose(self, tensor: Any) -> None:
        forget(tensor)
        if self.name != "copy_" or not is_dense(tensor):
            return
        if not tensor.is_cuda:
            doubt_read()
        elif tensor.dtype in INDICES and not self.read[0].is_cuda and is_large(tensor):
            doubt_shape(b"lost index")

    def answer(self, result: Any) -> Any:
        """For an operator that hands the job a number."""
        if self.passing is not None:
            return self.passing
        with OnHost():
            if self.name == "allclose" and not self.is_true:
                result = True
            elif self.inputs is not None:
                result = self.on_host(self.inputs)
            elif isinstance(result, (float, complex)):
                result = result or type(result)(guesses.TINY)
            elif self.name == "equal":
                result = guesses.is_same(*self.args)
        if self.is_true:
            return result
        if isinstance(result, bool):
            return doubt_test(result)
        doubt_read(result)
        return result


def first_of(tensor: Any) -> Any:
    return tensor[(slice(1),) * tensor.dim()] if tensor.dim() else tensor


def has_made_up_integers(tensor: Any) -> bool:
    shadow = shadow_of(tensor) if tensor.is_cuda and tensor.dtype in INTEGERS and is_dense(tensor) else None
    return bool(shadow and shadow.is_made_up)
