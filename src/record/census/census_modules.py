"""What the job's modules say of its intent."""

from __future__ import annotations

from typing import Any, Iterator

from census_tensors import attributes

IS_IN_EVAL_MODE, ASKS_FOR_CHECKPOINTING = 1, 2  # as in trace/format.h
SWITCH_ENDINGS = "checkpointing", "use_checkpoint", "grad_checkpoint", "grad_ckpt", "with_cp"


def children(module: Any) -> list[tuple[object, Any]]:
    return [pair for pair in dict.items(attributes(module).get("_modules", {})) if pair[1] is not None]


def weights_of(module: Any) -> set[int]:
    return {id(each) for each in dict.values(attributes(module).get("_parameters", {})) if each is not None}


def outermost(modules: list[Any]) -> list[Any]:
    inner = {id(child) for module in modules for _, child in children(module)}
    return [each for each in modules if id(each) not in inner]


def descend(root: Any, seen: set[int]) -> Iterator[tuple[Any, Any]]:
    """Each module in it that is new, with the one around it."""
    pending = [(root, None)]
    for module, parent in pending:
        if id(module) not in seen:
            seen.add(id(module))
            yield module, parent
            pending += ((child, module) for _, child in children(module))


def idle_weights(modules: list[Any], trained: set[int]) -> set[int]:
    """A sharded model's optimizer has other tensors than its layers do, so to be in none is not enough."""
    idle: set[int] = set()
    seen: set[int] = set()
    for root in outermost(modules):
        parts = [module for module, _ in descend(root, seen)]
        is_trained = any(trained & weights_of(each) for each in parts)
        idle.update(
            *(weights_of(each) for each in parts if not is_trained or attributes(each).get("training") is False)
        )
    return idle - trained


def has_switch_on(value: Any) -> bool:
    names = [name for name, setting in dict.items(attributes(value)) if setting is True and type(name) is str]
    return any(name.endswith(SWITCH_ENDINGS) and "supports" not in name and "reentrant" not in name for name in names)


def module_traits(modules: list[Any]) -> dict[int, int]:
    traits: dict[int, int] = {}
    seen: set[int] = set()
    for root in outermost(modules):
        for module, parent in descend(root, seen):
            state = attributes(module)
            is_on = has_switch_on(module) or has_switch_on(state.get("config"))
            asks = ASKS_FOR_CHECKPOINTING if is_on else traits.get(id(parent), 0) & ASKS_FOR_CHECKPOINTING
            traits[id(module)] = asks | IS_IN_EVAL_MODE * (state.get("training") is False)
    return traits
