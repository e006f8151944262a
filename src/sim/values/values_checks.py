"""Sees from the job's code what it tests a made-up value for, so that a check can pass and a loop can end."""

from __future__ import annotations

import ast
import bisect
import dis
import functools
import re
from types import CodeType, FrameType

from values_source import covers, head_of, name_of, statements_of

BRANCH = re.compile(r"JUMP.*_IF_(TRUE|FALSE)")
HANDS_ON = {"TO_BOOL", "PRECALL", "CALL", "CALL_FUNCTION", "COPY", "NOP", "NOT_TAKEN", "EXTENDED_ARG"}
RAISES = {"RAISE_VARARGS", "LOAD_ASSERTION_ERROR"}
ENDS = re.compile(r"JUMP|RETURN|FOR_ITER|YIELD|RERAISE")
EXITS = {"exit", "_exit", "abort", "AssertionError"}
ASSERTS = {"_assert": True, "_check": True, "_check_value": True, "assertTrue": True, "assertFalse": False}


class Bytecode:
    def __init__(self, code: CodeType) -> None:
        self.instructions = list(dis.get_instructions(code))
        self.offsets = [each.offset for each in self.instructions]

    def place_of(self, offset: int) -> int:
        return bisect.bisect_right(self.offsets, offset) - 1

    def fails_from(self, start: int) -> bool:
        """With no further choice."""
        for at, each in enumerate(self.instructions[start:], start):
            name = each.argrepr.replace("NULL|self", "").replace("NULL", "").strip(" +")
            if each.opname in RAISES or (each.opname.startswith("LOAD") and name in EXITS):
                return True
            if name == "_assert" and any(later.argval is False for later in self.instructions[at + 1 : at + 3]):
                return True
            if each.opname == "JUMP_FORWARD":
                return self.fails_from(self.place_of(each.argval))
            if ENDS.search(each.opname):
                break
        return False

    def asserted_before(self, end: int) -> bool | None:
        """As in torch._assert(x.all().item())."""
        for each in reversed(self.instructions[:end]):
            if each.opname.startswith(("POP_", "STORE_")):
                break
            if each.opname != "LOAD_CONST" and isinstance(each.argval, str) and each.argval in ASSERTS:
                return ASSERTS[each.argval]
        return None

    def next_use(self, store: int) -> int | None:
        """Where a variable that was just stored is first loaded, if nothing branches before."""
        names = self.instructions[store].argval
        if isinstance(names, tuple):  # Python 3.13 stores and loads at once
            return store if names[0] == names[1] else None
        for at, each in enumerate(self.instructions[store + 1 :], store + 1):
            if each.opname.startswith("LOAD") and each.opname != "LOAD_CONST" and each.argval == names:
                return at
            if ENDS.search(each.opname):
                break
        return None


bytecode_of = functools.lru_cache(256)(Bytecode)


@functools.lru_cache(4096)
def follow(code: CodeType, offset: int) -> tuple[bool | None, bool]:
    """The answer that passes, if one does not; and whether that is rather how the caller gets the answer True."""
    bytecode, is_same = bytecode_of(code), True
    at = start = bytecode.place_of(offset)
    while True:
        each = bytecode.instructions[at]
        branch = BRANCH.search(each.opname)
        use = bytecode.next_use(at) if each.opname.startswith("STORE_") else None
        if branch:
            jump_fails, other_fails = (bytecode.fails_from(to) for to in (bytecode.place_of(each.argval), at + 1))
            return None if jump_fails == other_fails else ((branch[1] == "TRUE") == other_fails) == is_same, False
        if each.opname == "RETURN_VALUE":
            return is_same, True
        if each.opname == "UNARY_NOT":
            is_same = not is_same
        elif use:
            at = use
        elif at > start and each.opname not in HANDS_ON:
            asserted = bytecode.asserted_before(start)
            return None if asserted is None else asserted == is_same, False
        at += 1


def passing_answer(frames: list[FrameType]) -> bool | None:
    """For the boolean that the innermost frame is reading. None unless exactly one answer would raise an error."""
    is_same = True
    for frame in frames:
        answer, is_returned = follow(frame.f_code, frame.f_lasti)
        if answer is None:
            break
        is_same = is_same == answer
        if not is_returned:
            return is_same
    return None


@functools.lru_cache(None)
def waits_for_mask(file: str, line: int) -> bool:
    """Whether a loop's only way out is that line's test of a whole mask, as when it draws again until all are good."""
    loops = [each for each in statements_of(file) if isinstance(each, ast.While) and covers([each], line)]
    if not loops:
        return False
    loop = loops[-1]
    exits = [each for each in ast.walk(loop) if isinstance(each, (ast.Break, ast.Return))]
    tests = [] if isinstance(loop.test, ast.Constant) else [head_of(loop)]
    tests += [head_of(each) for each in ast.walk(loop) if isinstance(each, ast.If) and set(each.body) & set(exits)]
    if len(tests) != 1 or len(exits) > 1 or any(isinstance(node, ast.And) for node in tests[0]):
        return False
    return covers(tests[0], line) and any(name_of(node) in (".any", ".all", ".sum") for node in tests[0])
