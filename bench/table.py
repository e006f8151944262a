"""The benchmarks' one table, in Markdown."""

from dataclasses import dataclass


@dataclass
class Row:
    what: str
    ours: str
    peer: str = ""
    target: str = ""
    verdict: str = ""


def judge(value: float, must: float, aim: float | None = None, higher_is_better: bool = False) -> str:
    sign = -1 if higher_is_better else 1
    if sign * value > sign * must:
        return "MISSED"
    return "met" if aim is None else "met, aim too" if sign * value <= sign * aim else "met, aim not"


def format_table(rows: list[Row]) -> str:
    lines = ["| What | vramtrace | PyTorch's recorder | Target (aim) | |", "|---|---|---|---|---|"]
    lines += [f"| {row.what} | {row.ours} | {row.peer} | {row.target} | {row.verdict} |" for row in rows]
    return "\n".join(lines)
