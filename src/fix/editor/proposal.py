"""What a remedy's file gives back: edits to try, in order."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from edit import Edit, Remedy, Unsuitable
from job import Job


class Proposals:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.jobs: list[dict[str, Any]] = []

    def add(self, changed: dict[str, Any], instead_of_last: bool) -> None:
        if not instead_of_last or not self.jobs or self.jobs[-1]["kinds"] != changed["kinds"]:
            self.jobs.append(changed)
            return
        last = self.jobs[-1]
        while "next" in last:
            last = last["next"]
        if (last["files"], last["command"]) != (changed["files"], changed["command"]):
            last["next"] = changed

    @contextlib.contextmanager
    def edit(self, remedy: Remedy, instead_of_last: bool = False) -> Iterator[Edit]:
        """An edit that turns out not to suit the code is left out.

        With instead_of_last, it is tried only if the one before it is not enough, or breaks the job.
        """
        with contextlib.suppress(Unsuitable, SyntaxError, UnicodeEncodeError):
            edit = Edit(self.job)
            yield edit
            self.add(edit.changed_job(remedy), instead_of_last)


def size_text(count: float) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"
