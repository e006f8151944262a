"""A value of the changed job, as a piece of one of the unchanged job's."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple, Sequence

from .fingerprints import Value


class Rows(NamedTuple):
    count: int  # type: ignore[assignment]
    total: int
    starts: frozenset[int] | None  # rows that repeat can lie in several places; None for any

    def share(self) -> Fraction:
        return Fraction(self.count, self.total)

    def meet(self, other: Rows) -> Rows | None:
        """Where both can lie."""
        if self.count * other.total != other.count * self.total:
            return None
        if self.starts is None or other.starts is None:
            return other if self.starts is None else self
        starts = self.starts if self.starts is other.starts else self.starts & other.starts
        return self._replace(starts=starts) if starts and self.total == other.total else None


class Piece(NamedTuple):
    """The origin is `scale` times some rows of the whole, or times what those rows add to it, and then `plus`."""

    whole: int
    scale: float
    rows: tuple[Rows, ...]  # only a sum has several
    outer: int  # how many times the split dimension comes round in the whole; zero for a sum
    plus: Value | None = None

    def times(self, factor: float) -> Piece:
        return self._replace(scale=self.scale * factor, plus=self.plus and self.plus.times(factor))


def tiles(parts: Sequence[Rows]) -> bool:
    """Whether they have every row once."""
    if sum(each.share() for each in parts) != 1:
        return False
    left, reached = sorted(parts, key=lambda each: len(each.starts) if each.starts else each.total), Fraction(0)
    while left:
        found = next((each for each in left if each.starts is None or reached * each.total in each.starts), None)
        if found is None:
            return False
        left.remove(found)
        reached += found.share()
    return True


def follow_in_order(run: Sequence[Piece]) -> bool:
    """Whether they are the whole's rows, from its first to its last."""
    reached = Fraction(0)
    for piece in run:
        rows = piece.rows[0]
        if rows.starts is not None and reached * rows.total not in rows.starts:
            return False
        reached += rows.share()
    return reached == 1
