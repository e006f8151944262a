"""Asks PyTorch about tensors and their graphs, by ways that run none of the job's code."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, Callable, Iterator, NamedTuple

import torch

BASE = getattr(torch._C, "TensorBase", None) or torch._C._TensorBase
TWO_STATES = "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "Adadelta"
STORAGE = torch._C.StorageBase
NO_WEIGHT, IDLE_WEIGHT, TRAINED_WEIGHT = range(3)  # the most that a gradient could reach


class Storage(NamedTuple):
    address: int
    size: int
    viewed: int
    dtype: str


def mro(kind: type) -> tuple[type, ...]:
    return vars(type)["__mro__"].__get__(kind)  # type: ignore[no-any-return]


def class_dict(kind: type) -> Any:
    return vars(type)["__dict__"].__get__(kind)


def class_name(kind: type) -> str:
    return vars(type)["__name__"].__get__(kind)  # type: ignore[no-any-return]


def inherited(kind: type, name: str) -> Any:
    return next((class_dict(each)[name] for each in mro(kind) if name in class_dict(each)), None)


def attributes(value: Any) -> dict[str, Any]:
    descriptor = inherited(type(value), "__dict__")
    found = descriptor.__get__(value) if type(descriptor) in (GetSetDescriptorType, MemberDescriptorType) else None
    return found if type(found) is dict else {}


def read(tensor: Any, name: str) -> Any:
    return inherited(BASE, name).__get__(tensor)


def is_wrapper(kind: type) -> bool:
    """Such a subclass answers in Python, and keeps its data in plain tensors among its attributes."""
    return inherited(kind, "__torch_dispatch__") is not inherited(torch.Tensor, "__torch_dispatch__")


IS_CUDA, GRAD_FN = (inherited(BASE, name).__get__ for name in ("is_cuda", "grad_fn"))
is_plain: Callable[[type], bool] = functools.lru_cache(None)(lambda kind: not is_wrapper(kind))


def storage_of(value: Any) -> Storage | None:
    with contextlib.suppress(RuntimeError, TypeError):  # as for sparse and nested tensors
        if issubclass(type(value), STORAGE):
            size = STORAGE.nbytes(value)
            return Storage(STORAGE.data_ptr(value), size, size, "") if value.device.type == "cuda" else None
        if is_plain(type(value)) and IS_CUDA(value):
            storage = BASE.untyped_storage(value)
            viewed = BASE.numel(value) * BASE.element_size(value)
            dtype = str(read(value, "dtype")).rpartition(".")[2]
            return Storage(STORAGE.data_ptr(storage), STORAGE.nbytes(storage), viewed, dtype)
    return None


def node_of(value: Any) -> Any:
    with contextlib.suppress(RuntimeError):
        return GRAD_FN(value) if issubclass(type(value), BASE) and is_plain(type(value)) else None
    return None


def gradient_of(weight: Any) -> Any:
    return read(weight, "grad") if is_plain(type(weight)) and read(weight, "is_leaf") else None


def states_of_each_weight(optimizer: Any, group: dict[str, Any]) -> int:
    """Zero for an optimizer that is not PyTorch's own."""
    name = class_name(type(optimizer))
    if vars(torch.optim).get(name) is not type(optimizer):
        return 0
    momentum = group.get("momentum")
    has_more = group.get("amsgrad") is True or (type(momentum) is float and momentum > 0)
    return {"SGD": 0, "RMSprop": 1, **dict.fromkeys(TWO_STATES, 2)}.get(name, -has_more) + has_more


def still_to_come(optimizers: list[Any]) -> tuple[int, int]:
    """The bytes of gradients, and of optimizer state, that trained weights do not have yet."""
    gradients, state = 0, 0
    for optimizer in optimizers:
        states = attributes(optimizer).get("state")
        started = (
            {id(weight) for weight, made in dict.items(states) if type(made) is not dict or made}
            if isinstance(states, dict)
            else set()
        )
        for group in attributes(optimizer).get("param_groups", ()):
            for weight in group["params"] if type(group) is dict else ():
                storage = storage_of(weight)
                if storage and read(weight, "requires_grad"):
                    gradients += storage.viewed * (gradient_of(weight) is None)
                    state += storage.viewed * (id(weight) not in started) * states_of_each_weight(optimizer, group)
    return gradients, state


def refuse_call(frame: Any, event: str, _: Any) -> None:
    if event == "call":
        raise RuntimeError("a saved-tensor hook")


def unpack(node: Any, name: str) -> Any:
    """Before PyTorch showed the packed data, only unpacking did. A hook of the job's is stopped as it is entered."""
    profiler = sys.getprofile()
    sys.setprofile(refuse_call)
    try:
        return getattr(node, name)
    except RuntimeError:
        return None
    finally:
        sys.setprofile(profiler if callable(profiler) else None)


@functools.lru_cache(None)
def saved_names(kind: type) -> list[str]:
    return [name for each in mro(kind) for name in class_dict(each) if name.startswith("_raw_saved_")]


def saved_by(node: Any) -> Iterator[Any]:
    kind: Any = type(node)
    for name in saved_names(kind):
        try:
            raw = getattr(node, name)
        except RuntimeError:  # a backward pass has freed it
            continue
        raws = raw if type(raw) is tuple else (raw,)
        if all(hasattr(type(each), "data") for each in raws):
            found = tuple(each.data for each in raws)
        else:
            found = unpack(node, "saved_tensors" if name == "_raw_saved_tensors" else name[len("_raw") :])
        yield from found if type(found) is tuple else (found,)
    yield from attributes(node).values()


class Graphs:
    """Each node belongs to the first tensor that reaches it."""

    def __init__(self, trained: set[int], idle: set[int]) -> None:
        self.trained = trained  # the ids of tensors that an optimizer has
        self.idle = idle  # and of weights that nothing trains
        self.nodes: dict[int, Any] = {}  # also keeps the ids in use
        self.reach: dict[int, int] = {}
        self.leaves: set[int] = set()  # the addresses of the tensors that get gradients

    def weight_at(self, node: Any) -> int:
        leaf = node.variable if class_name(type(node)) == "AccumulateGrad" else None
        storage = None if leaf is None else storage_of(leaf)
        self.leaves.update([storage.address] if storage else [])
        if id(leaf) in self.idle:
            return IDLE_WEIGHT
        return TRAINED_WEIGHT if issubclass(type(leaf), torch.nn.Parameter) or id(leaf) in self.trained else NO_WEIGHT

    def walk(self, tensor: Any) -> Iterator[tuple[Storage, int]]:
        """What the graph saved, and what a gradient could reach through there."""
        pending: list[tuple[Any, list[Any] | None]] = [(node_of(tensor), None)]
        while pending:
            node, inputs = pending.pop()
            if inputs is not None:
                reach = max([self.weight_at(node), *(self.reach.get(id(each), TRAINED_WEIGHT) for each in inputs)])
                self.reach[id(node)] = reach
                for saved in saved_by(node):
                    storage = storage_of(saved) if issubclass(type(saved), BASE) else None
                    if storage:
                        yield storage, reach
            elif node is not None and id(node) not in self.nodes:
                self.nodes[id(node)] = node
                inputs = [each for each, _ in node.next_functions if each is not None]
                pending.append((node, inputs))
                pending += ((each, None) for each in inputs)
