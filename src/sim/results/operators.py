"""Sees each operator that the job runs, and gives its results their fingerprints."""

from __future__ import annotations

import functools
import threading
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .calls import Call
from .fingerprints import Finding, Unfollowed, digest, jobs_line
from .storages import MADE_UP, attach, contents_of, is_made_up, region_of, trust_in
from .tensors import begin, current, guarded, is_followed, observers, process, require_dense, store, value_of
from .timing import clock, timed
from .translation import Operator, call_of_view, operand_of, take_arguments, tensors_in, value_of_view, values_of

operator_of = functools.lru_cache(None)(Operator)
STATISTICS = "running_mean", "running_var"
READS = "_local_scalar_dense", "equal", "allclose"
KEEP_VALUES = "record_stream", "set", "resize", "is_pinned", "_has_compatible_shallow_copy_type"


class Thread(threading.local):
    is_in_module = is_in_step = False
    is_in_update = False  # of an optimizer that is followed as a whole
    batch: Any = None  # the shape of what the outermost module was given, until it is counted
    has_gradients = False  # of that call


thread = Thread()


def generator_state(named: dict[str, Any], tensors: list[Any]) -> Any:
    device = torch.device(named.get("device") or tensors[0].device)
    generator = named.get("generator")
    if device.type != "cuda":
        return digest((generator or torch.default_generator).get_state().tolist())
    index = torch.cuda.current_device() if device.index is None else device.index
    generator = generator or torch.cuda.default_generators[index]
    return generator.initial_seed(), generator.get_offset()


def undeclared_writes(operator: Operator, named: dict[str, Any]) -> list[str]:
    """State that an operator updates beside its results, though its schema does not say so."""
    if "batch_norm" in operator.name and named.get("training", named.get("train", "no_" not in operator.name)):
        return [name for name in STATISTICS if named.get(name) is not None]
    return ["dropout_state"] if operator.name == "_cudnn_rnn" and named["train"] and named["dropout"] else []


def manner_of(call: Call, result: Any) -> str | None:
    """What chose its kernel, if that is not the usual one, and it rounds."""
    if call.name in ("cat", "stack", "index", "index_select") or not result.is_floating_point():
        return None
    is_cudnns = call.name.startswith("convolution")
    return "host" if result.is_cpu else "no cuDNN" if is_cudnns and not torch.backends.cudnn.enabled else None


def copies_storage(operator: Operator, named: dict[str, Any]) -> bool:
    """As deepcopy and torch.save do, byte for byte."""
    pair = [named["self"], named["src"]] if operator.name == "copy" else []
    return (
        bool(pair)
        and all(
            isinstance(each, torch.Tensor)
            and each.dtype is torch.uint8
            and each.dim() == 1
            and each.is_contiguous()
            and each.nbytes == each.untyped_storage().nbytes() == pair[0].nbytes
            for each in pair
        )
        and bool(contents_of(pair[1]))
    )


class Following:
    """One operator, before and after it runs."""

    def __init__(self, operator: Operator, named: dict[str, Any], tensors: list[Any]) -> None:
        if process.vramtrace_probe_has_foreign_kernels():
            raise Unfollowed(Finding("foreign", jobs_line()))
        for each in tensors:
            require_dense(each)
        self.operator, self.named, self.tensors = operator, named, tensors
        if operator.is_view or operator.is_reshaping or copies_storage(operator, named):
            return
        self.state = undeclared_writes(operator, named)
        self.old_state = [operand_of(name, named[name]) for name in self.state]
        # Batch norm's results do not depend on the statistics that it updates.
        self.call = take_arguments(operator, {**named, **dict.fromkeys(set(self.state) & set(STATISTICS))})
        read = [each for name, value in named.items() if name not in operator.unread for each in tensors_in(value)]
        self.trust = trust_in(read)
        self.drawn_from = generator_state(named, tensors) if operator.is_seeded else None
        if operator.name in READS or operator.is_collective:
            for tensor in filter(is_made_up, read):
                current().on_read(value_of(tensor), operator.name in READS or tensor.numel() == 1)

    def finish(self, result: Any) -> None:
        operator, named = self.operator, self.named
        for each in tensors_in(result):
            require_dense(each)
        if operator.is_view:
            self.finish_views(self.tensors[0], tensors_in(result))
        elif copies_storage(operator, named):
            attach(named["self"], contents_of(named["src"]).copy()).trust = trust_in([named["src"]])  # type: ignore[union-attr]
        elif not operator.is_reshaping:
            self.finish_call(result)

    def finish_views(self, source: Any, views: list[Any]) -> None:
        contents = contents_of(source)
        if not contents or not source.numel():
            return
        operand = operand_of("self", source)
        for view in (each for each in views if each.numel()):
            region = region_of(view)
            if region not in contents.views:
                call = call_of_view(self.operator, self.named, operand, source, view)
                if call:
                    contents.views[region] = value_of_view(call)
            elif self.operator.name in ("expand", "t", "transpose", "permute") and region == region_of(source):
                current().on_same_view(call_of_view(self.operator, self.named, operand, source, view))

    def finish_call(self, result: Any) -> None:
        call, named = self.call, self.named
        written = tensors_in([named[name] for name in self.operator.written])
        # Only a new storage has no fingerprints yet. Some operators hand an operand back.
        made = [
            each for each in tensors_in(result) if not contents_of(each) and all(each is not one for one in written)
        ]
        if not written and not made:
            return
        if self.operator.is_seeded and self.drawn_from != generator_state(named, self.tensors):
            call.draw = self.drawn_from
        if call.name.startswith("nll_loss") and call.options["reduction"] == 2:
            made, asides = made[:1], made[1:]  # its count of targets is in the scale
            for each in asides:
                store(each, operand_of("count", 1).value, True, MADE_UP)
        places = {id(each): at for at, each in enumerate(result)} if isinstance(result, tuple) and not written else {}
        call.slots = tuple(places.get(id(each), len(places) + at) for at, each in enumerate(written + made))
        call.manner = manner_of(call, (written + made)[0])
        values = values_of(call, written + made)
        for at, (tensor, value) in enumerate(zip(written + made, values)):
            is_scratch = tensor.is_cpu and any(each.is_cuda for each in written + made)  # such as attention's seed
            store(tensor, value, at >= len(written), MADE_UP if is_scratch else self.trust)
        for old in self.old_state if "backward" not in call.name else ():
            update = Call(call.name + " state", [*call.operands, old], call.options, [old.shape])
            store(named[old.name], current().results_of(update)[0], False, MADE_UP)


class Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):  # it only works out shapes
            return op(*args, **kwargs)
        if any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented  # a wrapper, such as a DTensor, comes here again with the tensors inside it
        following, operator, is_on_card = None, operator_of(op), False
        if not observers or current() or clock.is_on:
            named = {**operator.defaults, **dict(zip(operator.names, args)), **kwargs}
            tensors = tensors_in(list(named.values()))
            is_on_card = getattr(named.get("device"), "type", None) == "cuda" or any(map(is_followed, tensors))
            if is_on_card and operator.is_composite:  # inference mode has not taken it apart
                with self:
                    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
            if is_on_card and not thread.is_in_update and operator.name not in KEEP_VALUES:
                with guarded():
                    if not observers:
                        begin()
                    following = current() and Following(operator, named, tensors)
        was_accounted = process.vramtrace_probe_account_for_kernels(True)
        try:
            result = op(*args, **kwargs)
        finally:
            process.vramtrace_probe_account_for_kernels(was_accounted)
        if is_on_card:
            timed(clock.on_operator, operator, named, result)
        if following and current():
            with guarded():
                following.finish(result)
        return result


def follow_this_thread() -> None:
    torch._C._push_on_torch_dispatch_stack(Mode())
    torch._C._set_only_lift_cpu_tensors(True)  # or else torch.tensor copies to the card unseen
