"""What one check saw."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


class Stop(Exception):
    """The check has failed and cannot go on."""


class NotRun(Exception):
    """The check needs something that this machine or the simulated GPU lacks."""


@dataclass
class Result:
    name: str
    expectations: list[tuple[bool, str]] = field(default_factory=list)
    figures: Json = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    why_not_run: str = ""
    seconds: float = 0

    def expect(self, holds: bool, claim: str) -> None:
        self.expectations.append((holds, claim))

    def expect_equal(self, what: str, seen: object, wanted: object) -> None:
        self.expect(seen == wanted, f"{what}: {seen!r}" + ("" if seen == wanted else f", expected {wanted!r}"))

    def expect_between(self, what: str, seen: int, low: int, high: int) -> None:
        self.expect(low <= seen <= high, f"{what}: {seen}, allowed {low} to {high}")

    @property
    def failures(self) -> list[str]:
        return [claim for holds, claim in self.expectations if not holds]

    @property
    def status(self) -> str:
        if self.failures:
            return "FAILED"
        if self.why_not_run:
            return "not run"
        return "passed" if self.expectations else "observed"
