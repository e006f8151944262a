"""Runs before the first line of a job on trial, and notes which options it parses and their values.

Each line that it writes is a `Parser` of src/fix/editor/protocol.py. It wraps only functions that return before the
job's work begins, so none of its frames is on the stack of an allocation.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Callable, Iterator

NOTES = os.environ["VRAMTRACE_TRIAL_SETTINGS"] + "/parsers"
DEEPEST, LONGEST_TEXT = 8, 80

running: list[Callable[..., Any]] = []


def note(options: list[dict[str, Any]], **more: Any) -> None:
    import json

    with open(NOTES, "ab", buffering=0) as file:
        file.write(json.dumps({"options": options, **more}).encode() + b"\n")


def option(name: str, value: Any, flags: Any, choices: Any = None, is_switch: bool = False) -> dict[str, Any]:
    is_plain = type(value) in (bool, int) and abs(value) < 1 << 62
    is_plain = is_plain or (type(value) is str and len(value) <= LONGEST_TEXT and value.isascii())
    words = [each for each in choices if isinstance(each, str)] if isinstance(choices, (list, tuple)) else []
    return {
        "name": name,
        "value": value if is_plain else None,
        "flags": flags,
        "choices": words,
        "is_switch": is_switch,
    }


def leaves(value: Any, name: str = "", hint: Any = None) -> Iterator[tuple[str, Any, Any]]:
    """Of dicts and dataclasses, each with its dotted name and the arguments of its annotation, as of a Literal."""
    fields = getattr(type(value), "__dataclass_fields__", None)
    if name.count(".") >= DEEPEST or not (fields or isinstance(value, dict)):
        yield name, value, getattr(hint, "__args__", None)
        return
    for key in fields or value:
        inner = f"{name}.{key}".lstrip(".")
        yield from leaves(getattr(value, key, None), inner, fields[key].type) if fields else leaves(value[key], inner)


def from_argparse(result: Any, parser: Any, args: Any = None, namespace: Any = None) -> None:
    values, actions = vars(result[0]), parser._actions
    rest = [values.get(each.dest) or [] for each in actions if each.nargs == "..." and not each.option_strings]
    names = " ".join(each.dest for each in actions if not each.option_strings)
    is_launcher = rest and any(word in names for word in ("script", "recipe", "program", "executable", "command"))
    if is_launcher or not set(args or ()) <= set(sys.argv):
        return
    options = []
    for each in actions:
        flags = sorted((flag for flag in each.option_strings if flag[:5] not in ("--no-", "--no_")), key=len)[::-1]
        if flags and each.dest in values and each.const is not False:
            options.append(option(each.dest, values[each.dest], flags, each.choices, each.nargs == 0))
    note(options, rest=len(rest[0]) if rest else 0)


def from_click(result: Any, command: Any, context: Any, args: Any) -> None:
    flagged = (each for each in command.params if each.opts[0].startswith("-") and each.name in context.params)
    note(
        [
            option(
                each.name,
                context.params[each.name],
                sorted(each.opts, key=len)[::-1],
                getattr(each.type, "choices", None),
                each.is_flag,
            )
            for each in flagged
        ]
    )


def as_flags(tree: Any, **more: Any) -> None:
    note([option(name, value, [f"--{name}"], choices) for name, value, choices in leaves(tree)], joins=True, **more)


def from_absl(result: Any, flags: Any, *args: Any, **keywords: Any) -> None:
    values = flags.flag_values_dict().items()
    as_flags({name: value.to_dict() if hasattr(value, "to_dict") else value for name, value in values})


def from_fire(result: Any, function: Any, metadata: Any) -> None:
    import inspect

    as_flags({name: each.default for name, each in inspect.signature(function).parameters.items()})


def from_jsonargparse(result: Any, *args: Any, **keywords: Any) -> None:
    tree = result.as_dict()
    as_flags(tree.get(tree.get("subcommand"), tree), is_final=True)


def from_draccus(result: Any, *args: Any, **keywords: Any) -> None:
    as_flags(result, is_final=True)


def from_hydra(result: Any, *args: Any, **keywords: Any) -> None:
    """An interpolation stays text, so that only the key that it names is a setting."""
    if keywords.get("from_shell", True):
        tree = sys.modules["omegaconf"].OmegaConf.to_container(result)
        tree.pop("hydra", None)
        note([option(name, value, [name]) for name, value, _ in leaves(tree)], joins=True, is_final=True, adds="+")


def from_tyro_object(result: Any) -> None:
    found = [(name, value, [f"--{name}"], choices, type(value) is bool) for name, value, choices in leaves(result)]
    note([option(*each) for each in found], is_final=True)


def from_tyro(run: Any, target: Any, **keywords: Any) -> Any:
    """It gives a function that calls the target, which is either the job itself or makes its settings."""
    if type(target).__name__ == "function":
        return from_tyro_object(run.keywords)
    return noting(run, from_tyro_object) if callable(run) else None


def noting(parse: Callable[..., Any], look: Callable[..., Any]) -> Callable[..., Any]:
    """`look` gets the result and the arguments, and may give another result."""

    @functools.wraps(parse)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        is_inner = any(each is not from_argparse for each in running)  # several libraries are built on argparse
        running.append(look)
        try:
            result = parse(*args, **keywords)
        finally:
            running.pop()
        with contextlib.suppress(Exception):  # a release that works otherwise must not stop the job
            result = (not is_inner and look(result, *args, **keywords)) or result
        return result

    return wrapper


# A module, a class in it or nothing, and a function.
PARSERS: dict[str, tuple[str, str, Callable[..., Any]]] = {
    "argparse": ("ArgumentParser", "parse_known_args", from_argparse),
    "click.core": ("Command", "parse_args", from_click),
    "typer._click.core": ("Command", "parse_args", from_click),
    "absl.flags._flagvalues": ("FlagValues", "__call__", from_absl),
    "fire.core": ("", "_MakeParseFn", from_fire),
    "jsonargparse._core": ("ArgumentParser", "parse_args", from_jsonargparse),
    "draccus.argparsing": ("", "parse", from_draccus),
    "hydra._internal.hydra": ("Hydra", "compose_config", from_hydra),
    "tyro._cli": ("", "_cli_impl", from_tyro),
}


def start_probe() -> None:
    """It would wait for the first question to CUDA, and many jobs make their loaders before that."""
    import ctypes

    ctypes.PyDLL(None).vramtrace_sim_start_scripts()


def watch(name: str) -> None:
    if name == "torch":
        return start_probe()
    kind, function, look = PARSERS[name]
    with contextlib.suppress(AttributeError):
        owner = getattr(sys.modules[name], kind) if kind else sys.modules[name]
        setattr(owner, function, noting(getattr(owner, function), look))


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not Finder)
        spec: Any = next(filter(None, others), None) if name in PARSERS or name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    watch(name)

            spec.loader.exec_module = execute_and_watch
        return spec


sys.meta_path.insert(0, Finder)
for imported in PARSERS.keys() & sys.modules.keys():
    watch(imported)
with open(os.path.join(os.path.dirname(NOTES), "packages"), "ab", buffering=0) as packages:
    packages.write(b"".join(os.fsencode(each) + b"\n" for each in sys.path if os.path.isabs(each)))
