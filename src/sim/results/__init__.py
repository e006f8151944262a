"""Measures a job's results on a card that computes no floats. docs/contributing/search.md gives the method.

start.c runs this before the job's first line. It seeds each generator that is imported, and then loads the rest.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import random
import sys
from typing import Any, Callable

SEED = 0
sources: dict[str, str] = {}  # of the other modules, from start.c


def seed_numpy(module: Any) -> None:
    module.seed(SEED)
    module.bit_generator.randbits = random.Random(SEED).getrandbits  # for default_rng()


def follow_torch(torch: Any) -> None:
    torch.manual_seed(SEED)
    if tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 4):
        importlib.import_module(".crash" if "VRAMTRACE_TRIAL_CRASH" in os.environ else ".hooks", __name__).install()


AFTER_IMPORT: dict[str, Callable[[Any], None]] = {"numpy.random": seed_numpy, "torch": follow_torch}


class Importer:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.rpartition(".")[0] == __name__:
            return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec: Any = next(filter(None, others), None) if name in AFTER_IMPORT else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_change(module: Any) -> None:
                execute(module)
                AFTER_IMPORT[name](module)

            spec.loader.exec_module = execute_and_change
        return spec

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        """A file in PyTorch's folder counts as plumbing."""
        name = module.__name__.rpartition(".")[2]
        folder = getattr(sys.modules.get("torch"), "__path__", [""])[0]
        file = f"{folder}/<simulator: results.{name}>"
        exec(compile(sources[name], file, "exec"), vars(module))


def start() -> None:
    random.seed(SEED)
    os.register_at_fork(after_in_child=lambda: random.seed(SEED))
    sys.meta_path.insert(0, Importer())
    if "VRAMTRACE_TRIAL_CRASH" not in os.environ:
        importlib.import_module(".clock", __name__).install()
    for name in AFTER_IMPORT.keys() & sys.modules.keys():
        AFTER_IMPORT[name](sys.modules[name])
