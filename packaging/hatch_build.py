"""Puts the native tree into the wheel: the one that `make wheel` has prepared, or else one built here and now."""

from __future__ import annotations

import os
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeTree(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("vramtrace has no editable install: run make, and put python/ on PYTHONPATH")
        self.scratch = tempfile.TemporaryDirectory(prefix="vramtrace-")
        tree = os.environ.get("VRAMTRACE_WHEEL_TREE") or self.build_tree()
        platform = os.environ.get("VRAMTRACE_WHEEL_PLATFORM") or sysconfig.get_platform().replace("-", "_")
        build_data["force_include"][tree] = "vramtrace/native"
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)

    def build_tree(self) -> str:
        tree = f"{self.scratch.name}/native"
        # PREPARE=true, or make would install what is missing behind pip's back.
        settings = ["PREPARE=true", f"BUILD={self.scratch.name}/build", "DESTDIR=", f"PREFIX={tree}"]
        make = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", "install", *settings]
        for command in (["packaging/check-headers"], make):
            if subprocess.call(command, cwd=self.root):
                raise SystemExit(1)
        return tree

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
