"""When a job ends on an error, decides whether the simulator may be the cause, and leaves word for launch/blame.c."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import re
import sys
import traceback
from typing import Iterator, Tuple

from values_process import OUR_FILES, is_jobs, name_line
from values_source import covers, head_of, name_of, statements_of

Line = Tuple[str, int]
MOST_REMEMBERED = 4096
NEVER_FROM_VALUES = NameError, AttributeError, ImportError, SyntaxError, TypeError, OSError, MemoryError
CUDA_ERROR = re.compile(r"\bCU[A-Z]+_[A-Z_]+|(CUDA|cuFFT|NCCL) (driver )?error|cudaError|\[CUDA\]|find an engine")
REFUSAL = re.compile(r"\bCU[A-Z_]+_(NOT_INITIALIZED|NOT_SUPPORTED|INTERNAL_ERROR|EXECUTION_FAILED)")
NO_ROOM = re.compile(r"out of memory|OUT_OF_MEMORY|ALLOC_FAILED|cublasCreate|MemoryAllocation")
EMPTINESS = re.compile(r"empty|non-zero size|by zero")
NUMBER = re.compile(r"(?<![\d.])\d+(?!\.?\d)")
# Places, and the outer sizes of a product, which always fit.
NO_SIZE = re.compile(r"(dimension|dim|tensor number|argument|entry|line|cuda:|mat)[ =#]*-?\d+|\(\d+x|x\d+\)")
MUTATORS = {"append", "extend", "add", "insert", "update", "put"}

reads: dict[tuple[Line, ...], object] = {}  # the stacks that were handed a made-up value, each with its last number
sizes: dict[int, list[Line]] = {}  # those that were made up, each with its last stack


def remember_read(lines: list[Line], number: object) -> None:
    if len(reads) < MOST_REMEMBERED:
        reads[tuple(lines)] = number


def remember_size(size: int, lines: list[Line]) -> None:
    if size in sizes or len(sizes) < MOST_REMEMBERED:
        sizes[size] = lines


def names_set_by(head: list[ast.AST]) -> Iterator[str | None]:
    for node in head:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            yield name_of(node)
        elif isinstance(node, ast.Attribute) and node.attr in MUTATORS:
            yield name_of(node.value)


class Flow:
    """The names in a file that depend on what one of its lines read."""

    def __init__(self, file: str, line: int) -> None:
        self.line = line
        self.heads = [(each, head_of(each)) for each in statements_of(file)]
        self.names: set[str | None] = set()
        count = -1
        while count < len(self.names):
            count = len(self.names)
            self.names |= {name for _, head in self.heads if self.feeds(head) for name in names_set_by(head)}

    def feeds(self, head: list[ast.AST]) -> bool:
        loads = (name_of(node) for node in head if isinstance(getattr(node, "ctx", None), ast.Load))
        return covers(head, self.line) or any(name and name in self.names for name in loads)

    def is_returned(self) -> bool:
        return any(isinstance(each, ast.Return) and self.feeds(head) for each, head in self.heads)

    def reaches(self, line: int, is_deliberate: bool) -> bool:
        """An error that the job raises itself also depends on the conditions around it."""
        return any(
            self.feeds(head)
            for each, head in self.heads
            if covers(head, line) or (is_deliberate and isinstance(each, (ast.If, ast.While)) and covers([each], line))
        )


flow_from = functools.lru_cache(None)(Flow)


def is_deliberate(place: Line) -> bool:
    return any(
        isinstance(each, (ast.Raise, ast.Assert))
        or any(name_of(node) in (".exit", "._assert") for node in head_of(each))
        for each in statements_of(place[0])
        if covers([each], place[1])
    )


def depends_on(failure: list[Line], read: tuple[Line, ...]) -> bool:
    """A value goes up the stack that read it for as long as it is returned."""
    for file, line in read:
        if not is_jobs(file) and all(file != other for other, _ in failure):
            continue
        flow = flow_from(file, line)
        places = [place for place in failure if place[0] == file]
        # A frame that is the same in both stacks has not been handed the value: its call is still under way.
        places = [place for place in places if place not in read[1:] or place == failure[0]]
        if any(flow.reaches(place[1], place == failure[0] and is_deliberate(place)) for place in places):
            return True
        if is_jobs(file) and not flow.is_returned():
            break
    return False


def find_source(error: BaseException, message: str, failure: list[Line]) -> list[Line] | None:
    """Where PyTorch itself objects, it must name a size or a number that was made up."""
    named = {int(each) for each in NUMBER.findall(NO_SIZE.sub("", message))}
    named |= {0} if EMPTINESS.search(message) else set()
    for size in sorted(sizes.keys() & named):
        if not size or depends_on(failure, tuple(sizes[size])):
            return sizes[size]
    is_open = not isinstance(error, (RuntimeError, KeyError)) or is_deliberate(failure[0])
    for read, number in reversed(list(reads.items())):
        if (is_open or number in named or 0 in named) and depends_on(failure, read):
            return list(read)
    return None


def judge(error: BaseException, failure: list[Line]) -> list[str]:
    """The kind of error, its line, and that of a made-up value which it depends on."""
    message = "" if isinstance(error, SystemExit) else str(error)
    if NO_ROOM.search(message) or isinstance(error, (KeyboardInterrupt, *NEVER_FROM_VALUES)):
        return ["own"]
    if "in DataLoader worker process" in message:  # which sees nothing of the card
        return ["own"]
    if CUDA_ERROR.search(message):
        return ["library" if REFUSAL.search(message) else "cuda", name_line(failure)]
    source = find_source(error, message, failure)
    return ["values", name_line(failure), name_line(source)] if source else ["other", name_line(failure)]


def leave_word(error: BaseException, failure: list[Line] | None = None) -> None:
    """The first process to fail is the one that counts."""
    with contextlib.suppress(Exception):
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)][::-1]
        word = judge(error, failure or [each for each in lines if not each[0].startswith(OUR_FILES)])
        with open(os.environ["VRAMTRACE_SIM_STATE"] + "/verdict", "x", encoding="utf-8") as file:
            file.write("\n".join(word))


def on_ending() -> None:
    error = getattr(sys, "last_value", None)
    if error is not None:
        leave_word(error)
