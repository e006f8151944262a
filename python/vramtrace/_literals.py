"""Tells the words that a job's source spells out from those that it got at run time, which may be secrets."""

from __future__ import annotations

import functools
import re
from types import CodeType, FrameType
from typing import Iterable, Iterator

MOST_FRAMES = 32
WORD = re.compile(r"[^\W\d_]+")


def strings_in(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, (tuple, frozenset)):
            yield from strings_in(constant)


@functools.lru_cache(256)
def words_in(code: CodeType) -> frozenset[str]:
    return frozenset(word for text in (*strings_in(code.co_consts), *code.co_names) for word in WORD.findall(text))


def spelled_words(text: str, frame: FrameType | None) -> str:
    """Those of the text that the frame's code or a caller's has."""
    if frame and any(constant is text for constant in frame.f_code.co_consts):
        return text
    unknown = set(WORD.findall(text))
    for _ in range(MOST_FRAMES):
        if frame and unknown:
            unknown -= words_in(frame.f_code)
            frame = frame.f_back
    return " ".join(word for word in text.split() if unknown.isdisjoint(WORD.findall(word)))
