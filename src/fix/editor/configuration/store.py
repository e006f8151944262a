"""What parsers and settings files have in common: values by key path."""

from __future__ import annotations

from typing import Any, Tuple

from edit import Edit
from protocol import Frame

Path = Tuple[Any, ...]  # keys, and indices of lists
CALLEE_KEYS = "_target_", "_component_", "class_path", "target", "type"


def plain(name: str) -> str:
    return name.strip("-+").rpartition(".")[2].replace("-", "_").lower()


def is_square(value: object) -> bool:
    """Such as a crop of [512, 512], which is one setting."""
    return isinstance(value, (list, tuple)) and len(value) in (2, 3) and all(each == value[0] for each in value)


def flattened(value: Any, path: Path = ()) -> dict[Path, Any]:
    has_tables = isinstance(value, list) and any(isinstance(each, dict) for each in value)
    if not value or not (has_tables or isinstance(value, dict)):
        return {path: value}
    parts = enumerate(value) if has_tables else value.items()
    return {inner: leaf for key, each in parts for inner, leaf in flattened(each, (*path, key)).items()}


def nested(path: Path, value: Any) -> Any:
    return {path[0]: nested(path[1:], value)} if path else value


class Store:
    values: dict[Path, Any]

    def tables(self) -> dict[Path, list[Any]]:
        """The keys of each."""
        found: dict[Path, dict[Any, None]] = {}
        for path in self.values:
            for depth, key in enumerate(path):
                found.setdefault(path[:depth], {})[key] = None
        return {path: list(keys) for path, keys in found.items()}

    def callees(self) -> dict[Path, str]:
        """The tables that name what to make of their keys, as with Hydra's _target_, and that name's last part."""
        named = (
            (path, each) for path, each in self.values.items() if path[-1] in CALLEE_KEYS and isinstance(each, str)
        )
        return {path[:-1]: each.rpartition(".")[2] for path, each in named}

    def put(self, path: Path, edit: Edit, value: Any) -> Frame | None:
        """Adds the key if it is missing. It answers with the line that it wrote, if that is in a file."""
        raise NotImplementedError
