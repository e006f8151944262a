"""Explains the changed job's values as pieces of the unchanged job's.

Once pieces are added up or joined to a whole, that is the unchanged job's value again. So weights that were trained on
the same samples, at the same scale and with no mixing of rows, have the same fingerprints in both runs.
"""

from __future__ import annotations

import bisect
import itertools
import math
from fractions import Fraction
from typing import Any, Iterator, Sequence

from . import rows as rules
from .calls import Call, Form, Operand
from .fingerprints import ZEROS, Finding, Origin, Shape, Value, jobs_line, rounded
from .pieces import Piece, Rows, follow_in_order
from .record import ROW_HASH_BYTES, Record

MOST_READINGS = 256


def in_data(record: Record, kind: Any, hashes: bytes, scale: float) -> list[Piece]:
    """For rows that come from the host."""
    data, ends, values = record.rows.get(kind, (bytearray(), [], []))
    count = len(hashes) // ROW_HASH_BYTES
    starts: dict[Any, list[int]] = {}
    at = data.find(hashes)
    while at >= 0:
        row = at // ROW_HASH_BYTES
        tensor = bisect.bisect_right(ends, row)
        first = ends[tensor - 1] if tensor else 0
        if row + count <= ends[tensor] and count < ends[tensor] - first:
            starts.setdefault((values[tensor], ends[tensor] - first), []).append(row - first)
        at = data.find(hashes, at + ROW_HASH_BYTES)
    return [
        Piece(code, whole_scale / scale, (Rows(count, total, frozenset(places)),), 1)
        for ((code, whole_scale), total), places in starts.items()
    ]


def of_slice(record: Record, call: Call) -> Iterator[Piece]:
    """It is a piece of its operand, and of any slice of that which holds it."""
    operand, dim, start = call.operands[0], call.options["dim"], call.options["start"]
    outer, total, count = math.prod(operand.shape[:dim]), operand.shape[dim], call.results[0][dim]
    code = operand.value.origin.code
    if call.options["step"] != 1 or code not in record.scales or not count:
        return
    yield Piece(code, 1.0, (Rows(count, total, frozenset([start])),), outer)
    for their_outer, their_total, first, size, whole in record.slices.get(code, ()):
        if (their_outer, their_total) == (outer, total) and first <= start <= first + size - count and count < size:
            yield Piece(whole, 1.0, (Rows(count, size, frozenset([start - first])),), outer)


class Reading:
    """A call, with each operand taken as one of its pieces, or as a whole."""

    def __init__(self, call: Call, pieces: Sequence[Piece | None]) -> None:
        self.call, self.pieces = call, pieces
        self.sums = [at for at, piece in enumerate(pieces) if piece and not piece.outer]
        self.values = [
            Value(Origin(piece.whole), operand.value.scale * piece.scale) if piece else operand.value
            for operand, piece in zip(call.operands, pieces)
        ]
        self.mixing: str | None = None

    def shared_sum(self) -> tuple[Rows, ...] | None:
        """The rows, if the results are their share of a sum as the operands are."""
        found: Any = [self.pieces[at] for at in self.sums]
        group = next((each for each in self.call.groups() if self.sums[0] in each), [])
        if len(found) < sum(map(bool, self.pieces)) or not set(self.sums) <= set(group):
            return None
        shared = found[0].rows
        for piece in found[1:]:
            shared = tuple(a.meet(b) for a, b in zip(shared, piece.rows))
            if len(shared) != len(piece.rows) or len(shared) != len(found[0].rows) or None in shared:
                return None
        for at in group:  # such as a penalty on the weights, of which every row has an equal part
            if at not in self.sums and self.values[at].origin.code != ZEROS:
                self.values[at] = self.values[at].times(float(1 / sum(each.share() for each in shared)))
        return tuple(shared)

    def split(self, form: Form) -> tuple[dict[int, int], Rows, int] | None:
        """Each operand's split dimension, the rows, and how many times they come round within that dimension."""
        dims, rounds = {}, set()
        rows: Rows | None = None
        for at, (operand, piece, theirs) in enumerate(zip(self.call.operands, self.pieces, form.operands)):
            found = rules.differing(operand.shape, theirs)
            if found == [] and not piece:
                continue
            if not found or len(found) > 1 or not (piece or operand.value.origin.code < 0):
                return None
            dim = dims[at] = found[0]
            mine: Rows | None = Rows(operand.shape[dim], theirs[dim], None)
            if piece and mine:
                times, rest = divmod(piece.outer, math.prod(theirs[:dim]))
                rounds.add(times)
                is_aligned = not rest and times and not theirs[dim] % (times * piece.rows[0].total)
                mine = mine.meet(piece.rows[0]) if is_aligned or piece.rows[0].starts is None and times else None
            rows = mine and (rows.meet(mine) if rows else mine)
            if not rows:
                return None
        return (dims, rows, min(rounds, default=1)) if rows and len(rounds) < 2 else None

    def results(self, form: Form, codes: list[int], scale: float) -> list[Piece | Origin] | None:
        if self.call.name in ("expand", "repeat") and form.operands == self.call.form().operands:
            return self.spread(form, codes[0], scale)
        found = self.split(form)
        if not found:
            return None
        dims, rows, rounds = found
        treatment = rules.treatment(self.call, dims)
        results: list[Piece | Origin] = []
        for at, (mine, theirs, code) in enumerate(zip(self.call.results, form.results, codes)):
            changed = rules.differing(mine, theirs)
            if changed and len(changed) == 1 and Fraction(mine[changed[0]], theirs[changed[0]]) == rows.share():
                results.append(Piece(code, scale, (rows,), math.prod(mine[: changed[0]]) * rounds))
            elif changed == [] and treatment == rules.SUMMING:
                results.append(Piece(code, scale, (rows,), 0))
            elif rules.is_aside(self.call, at, changed == []):
                results.append(Origin(code))
        if len(results) < len(codes) or treatment not in (rules.APART, rules.SUMMING):
            self.mixing = treatment if treatment in (rules.UNKNOWN, rules.UNEVEN) else rules.MIXING
            return None
        return results

    def spread(self, form: Form, code: int, scale: float) -> list[Piece | Origin] | None:
        """A whole is repeated for each row, so the result is any of the rows."""
        mine, theirs = self.call.results[0], form.results[0]
        dims, source = rules.differing(mine, theirs), (1,) * len(mine) + form.operands[0]
        if any(self.pieces) or not dims or len(dims) > 1 or source[dims[0] - len(mine)] != 1:
            return None
        return [Piece(code, scale, (Rows(mine[dims[0]], theirs[dims[0]], None),), math.prod(mine[: dims[0]]))]


def readings(record: Record, call: Call) -> Iterator[Reading]:
    choices = []
    for operand in call.operands:
        origin = operand.value.origin
        whole: list[Piece | None] = [None] if origin.code < 0 or origin.code in record.scales else []
        choices.append([each for each in origin.pieces if not each.plus] + whole)
    return (Reading(call, each) for each in itertools.islice(itertools.product(*choices), MOST_READINGS))


def explain(record: Record, call: Call, values: list[Value], findings: list[Finding]) -> Finding | None:
    """Gives the values their pieces. Returns what stood in the way, if anything did."""
    obstacle, mine = None, call.form()
    if call.name == "slice":
        values[0].origin.pieces += of_slice(record, call)
    for reading in readings(record, call):
        shared = reading.shared_sum() if reading.sums else None
        if reading.sums and not shared:
            obstacle = Finding("partial_sum" if rules.is_bent(call) else rules.UNKNOWN, jobs_line(), call.name)
            continue
        signature, scale = call.signature(reading.values)
        scale /= values[0].scale
        for form in record.forms.get(signature, ()):
            if bool(form.draw) != bool(call.draw) or form.slots != mine.slots or (form == mine and not shared):
                continue
            codes = form.codes(signature)
            found: Any = [Piece(code, scale, shared, 0) for code in codes] if shared and form == mine else None
            found = found if shared else reading.results(form, codes, scale)
            if reading.mixing:
                obstacle = Finding(
                    "batch_norm" if "batch_norm" in call.name else reading.mixing, jobs_line(), call.name
                )
            if found and call.draw:  # all else can still be compared
                findings.append(Finding("random", jobs_line(), call.name))
            for at, each in enumerate(found or ()):
                if isinstance(each, Piece):
                    values[at].origin.pieces.append(each)
                else:
                    values[at] = Value(each, values[at].scale)
    return obstacle


def sums_in(operand: Operand) -> list[Piece]:
    """With the operand's scale."""
    return [each.times(operand.value.scale) for each in operand.value.origin.pieces if not each.outer]


def accumulate(record: Record, call: Call) -> tuple[list[Piece], Finding | None]:
    """For an add: the sums that it makes, and why it makes none where it should."""
    left, right = call.operands
    if left.shape != right.shape or left.dtype != right.dtype:
        return [], None
    sums, obstacle = [], None
    for new in (each for each in sums_in(right) if not each.plus):
        if left.value.origin.code < 0 or left.value.origin.code in record.scales:
            sums.append(new._replace(plus=left.value))
        for old in (each for each in sums_in(left) if each.whole == new.whole):
            if rounded(old.scale) == rounded(new.scale):
                sums.append(old._replace(rows=old.rows + new.rows))
            else:
                obstacle = Finding("uneven", jobs_line())
    return [each for each in sums if sum(rows.share() for rows in each.rows) <= 1], obstacle


def whole_of(values: Sequence[Value], outer: int) -> tuple[int, Value] | None:
    """If the first few are a whole's rows in order: how many they are, and the whole."""
    for first in (each for each in values[0].origin.pieces if each.outer == outer):
        scale = first.scale * values[0].scale
        run = [first]
        for value in values[1:]:
            alike = (each for each in value.origin.pieces if (each.whole, each.outer) == (first.whole, outer))
            run += itertools.islice((each for each in alike if rounded(each.scale * value.scale) == rounded(scale)), 1)
            if run[-1] not in value.origin.pieces or sum(each.rows[0].share() for each in run) >= 1:
                break
        if follow_in_order(run):
            return len(run), Value(Origin(first.whole), scale)
    return None


def joined(operands: list[Operand], dim: int) -> list[Operand]:
    """The operands of a cat, with each run of pieces replaced by their whole."""
    result, at = [], 0
    while at < len(operands):
        first = operands[at]
        values = [each.value for each in operands[at:]] if first.value.origin.pieces else [first.value]
        found = whole_of(values, math.prod(first.shape[:dim]))
        size = sum(each.shape[dim] for each in operands[at : at + found[0]]) if found else 0
        shape: Shape = (*first.shape[:dim], size, *first.shape[dim + 1 :])
        result.append(first._replace(value=found[1], shape=shape) if found else first)
        at += found[0] if found else 1
    return result
