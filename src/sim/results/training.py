"""Each optimizer's steps, and the weights and buffers of all modules."""

from __future__ import annotations

import functools
import os
import weakref
from typing import Any, Callable

import torch

from .fingerprints import UNSET, Origin, Value, digest, is_in_backward, rounded
from .operators import thread
from .record import State, Step
from .storages import MADE_UP, contents_of, is_plain
from .tensors import current, guarded, is_followed, observers, store, value_of
from .timing import clock
from .translation import option_of, tensors_in

MANNERS = "foreach", "fused", "capturable"

modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by id
seen: dict[int, dict[str, Any]] = {}  # likewise: each tensor's fingerprint and count of updates, at the last look
first_layers: dict[bool, int] = {}  # by id, for passes without gradients and with


def local(tensor: Any) -> Any:
    return getattr(tensor, "_local_tensor", tensor)


def key_of(value: Any) -> Any:
    return value_of(local(value)).key() if isinstance(value, torch.Tensor) else option_of(value)


def look_at(module: Any, changed: State, state: State) -> None:
    earlier = seen.setdefault(id(module), {})
    for name, given in (*module._parameters.items(), *module._buffers.items()):
        tensor = local(given)
        is_dense = tensor is not None and is_plain(tensor) and tensor.layout is torch.strided
        contents = contents_of(tensor) if is_dense and tensor.untyped_storage().nbytes() else None
        if contents:
            key = value_of(tensor).key()
            old_key, old_updates = earlier.get(name, (key, contents.updates))
            state[key] = f"{type(module).__name__}.{name}", contents.updates - old_updates
            if key != old_key:
                changed[key] = state[key]
            earlier[name] = key, contents.updates


def look_at_modules() -> tuple[State, State]:
    """What has changed, and all of it."""
    found: tuple[State, State] = {}, {}
    for module in list(modules.values()):
        look_at(module, *found)
    return found


def noting_module(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(module: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(module, *args, **kwargs)
        if id(module) not in modules:
            modules[id(module)] = module
            seen.pop(id(module), None)
        return result

    return wrapper


def count_pass(module: Any, arguments: list[Any], is_outermost: bool) -> None:
    """An edit may call a model's parts in its place, so a pass is known by the first layer that it reaches."""
    if is_outermost or thread.batch is None:
        shapes = (each.shape for each in tensors_in(arguments) if each.dim() and not each.is_nested)
        thread.batch, thread.has_gradients = next(shapes, None), torch.is_grad_enabled()
    if thread.batch and not module._modules:
        if current() and first_layers.setdefault(thread.has_gradients, id(module)) == id(module):
            current().samples[thread.has_gradients] += thread.batch[0]
            current().elements += thread.batch.numel()
        clock.on_pass(id(module), thread.batch.numel())
        thread.batch = ()


def counting_samples(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def wrapper(module: Any, *args: Any, **kwargs: Any) -> Any:
        was_inside, thread.is_in_module = thread.is_in_module, True
        if current() or clock.is_on:
            with guarded():
                if current() and id(module) not in seen:
                    look_at(module, {}, {})
                if os.getpid() in observers and not is_in_backward():
                    count_pass(module, [*args, *kwargs.values()], not was_inside)
        try:
            return call(module, *args, **kwargs)
        finally:
            thread.is_in_module = was_inside

    return wrapper


def weights_of(optimizer: Any) -> list[tuple[Any, Any]]:
    return [(weight, group) for group in optimizer.param_groups for weight in group["params"]]


def gradients_of(optimizer: Any) -> list[Value | None]:
    return [None if each.grad is None else value_of(local(each.grad)) for each, _ in weights_of(optimizer)]


def plan_update(optimizer: Any, name: str) -> list[tuple[Any, int]]:
    """A code for each weight's new value. It leaves out the manner, and the count of steps that the rest implies."""
    scaling = [key_of(getattr(optimizer, each, None)) for each in ("grad_scale", "found_inf")]
    codes, options = [], {}
    for weight, group in weights_of(optimizer):
        if id(group) not in options:
            options[id(group)] = [(key, key_of(group[key])) for key in sorted(optimizer.defaults) if key not in MANNERS]
        state = [(key, key_of(each)) for key, each in optimizer.state.get(weight, {}).items() if key != "step"]
        if weight.grad is not None:
            codes.append(
                (weight, digest(name, options[id(group)], scaling, key_of(weight), key_of(weight.grad), state))
            )
    return codes


def apply_update(optimizer: Any, codes: list[tuple[Any, int]]) -> None:
    for weight, code in codes:
        for key, each in [("weight", weight), *optimizer.state.get(weight, {}).items()]:
            if isinstance(each, torch.Tensor) and is_followed(local(each)):
                value = Value(Origin(UNSET if key == "step" else digest(code, key)))
                store(local(each), value, False, MADE_UP)
                current().on_mixture(value)


def note_step(optimizer: Any, gradients: list[Value | None]) -> None:
    groups, (changed, state) = optimizer.param_groups, look_at_modules()
    rates = [rounded(float(each["lr"] or 0)) for each in groups if "lr" in each]
    weights = digest([key_of(each) for each, _ in weights_of(optimizer)])
    manner = [[bool(each.get(key)) if key != "foreach" else each.get(key) for key in MANNERS] for each in groups]
    current().on_step(
        Step(rates, [each and each.key() for each in gradients], weights, manner, changed), gradients, state
    )


def following_step(step: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's own optimizers compute one formula in several manners, so each of their updates is one call."""

    @functools.wraps(step)
    def wrapper(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if not current() or thread.is_in_step or not any(is_followed(local(each)) for each, _ in weights_of(optimizer)):
            return step(optimizer, *args, **kwargs)
        is_whole = step.__module__.startswith("torch.optim.") and "foreach" in optimizer.defaults
        closure, loss = [*args, *kwargs.values(), None][0], None
        gradients: list[Value | None] = []
        codes: list[tuple[Any, int]] = []
        if is_whole:
            with torch.enable_grad():
                loss, args, kwargs = closure() if closure else None, (), {}
        if current() and (is_whole or not closure):
            with guarded():
                gradients, codes = (
                    gradients_of(optimizer),
                    plan_update(optimizer, step.__qualname__) if is_whole else [],
                )
        thread.is_in_step, thread.is_in_update = True, is_whole
        try:
            result = step(optimizer, *args, **kwargs)
        finally:
            thread.is_in_step = thread.is_in_update = False
        if current():
            with guarded():
                apply_update(optimizer, codes)
                note_step(optimizer, gradients or gradients_of(optimizer))
        return loss if is_whole else result

    return wrapper


def install() -> None:
    module, optimizer = torch.nn.Module, torch.optim.Optimizer
    module.__init__, module.__setstate__ = noting_module(module.__init__), noting_module(module.__setstate__)
    module._call_impl = counting_samples(module._call_impl)
    with_hooks = optimizer.profile_hook_step
    optimizer.profile_hook_step = staticmethod(lambda step: with_hooks(following_step(step)))
