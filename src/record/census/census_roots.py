"""The job's own variables, and which of them it will read again."""

from __future__ import annotations

import dis
import sys
from collections import deque
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, Iterator, NamedTuple

import census_spelling as links
from census_spelling import Chain, Link, Spelling, file_of, is_users, namespace, nested_code, own_file
from census_tensors import class_name

ENDS_OF_FLOW = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_ABSOLUTE")
WORDS_OF_FAILURE = "out of memory", "ALLOC_FAILED"
MOST_WAITING = 256
NAME_ACCESSES = ("_FAST", "_NAME", "_GLOBAL", "_DEREF")


class Root(NamedTuple):
    name: str
    value: Any
    module: str = ""  # if it is a global, whose name has yet to be checked
    chain: Chain = ()  # if it is not


def accesses(instruction: dis.Instruction) -> tuple[set[str], set[str]]:
    """What it reads and what it overwrites. One instruction may stand for two."""
    name, value = instruction.opname, instruction.argval
    if not name.startswith(("LOAD", "STORE", "DELETE")) or not any(kind in name for kind in NAME_ACCESSES):
        return set(), set()
    names = list(value) if type(value) is tuple else [value]
    if name == "STORE_FAST_LOAD_FAST":
        return {names[1]} - {names[0]}, {names[0]}
    return (set(names), set()) if name.startswith("LOAD") else (set(), set(names))


def names_still_read(frame: FrameType, at: int) -> set[str]:
    """By the statement that is running, or on some way on from it before they are assigned again."""
    code = list(dis.get_instructions(frame.f_code))
    index_at = {instruction.offset: index for index, instruction in enumerate(code)}
    jumps = {*dis.hasjrel, *dis.hasjabs}
    effects = [accesses(instruction) for instruction in code]
    following = []
    for index, instruction in enumerate(code):
        ends = instruction.opname in ENDS_OF_FLOW or instruction.opname.startswith("JUMP_BACKWARD")
        targets = [index_at[instruction.argval]] if instruction.opcode in jumps else []
        following.append(targets + ([] if ends or index + 1 == len(code) else [index + 1]))

    def reach(start: int) -> set[int]:
        reached, pending = set(), [start]
        while pending:
            index = pending.pop()
            if index not in reached:
                reached.add(index)
                pending += following[index]
        return reached

    here = max((index for offset, index in index_at.items() if offset <= at), default=0)
    while here and not (effects[here - 1][1] or code[here - 1].opname == "POP_TOP"):
        here -= 1
    order = sorted(reach(here), reverse=True)
    read: dict[int, set[str]] = {index: set() for index in order}
    has_changed = True
    while has_changed:
        has_changed = False
        for index in order:
            later = set().union(*(read[each] for each in following[index]))
            now = later - effects[index][1] | effects[index][0]
            has_changed |= len(now) > len(read[index])
            read[index] = now
    handlers = set(range(len(code))) - reach(0)  # no jump leads to them
    in_handlers = (effects[index][0] for index in handlers if index > here)
    return read[here].union(*in_handlers, frame.f_code.co_cellvars, frame.f_code.co_freevars)


def outermost_first(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def part_of(error: BaseException, name: str) -> Any:
    return vars(BaseException)[name].__get__(error)


def with_causes(errors: list[Any]) -> list[BaseException]:
    """The newest first."""
    found: dict[int, BaseException] = {}
    for error in errors:
        if issubclass(type(error), BaseException) and id(error) not in found:
            found[id(error)] = error
            errors += part_of(error, "__cause__"), part_of(error, "__context__")
    return list(found.values())


def failure_among(errors: list[BaseException]) -> BaseException | None:
    """A job may raise its own error with the words of the real one."""
    named = [error for error in errors if class_name(type(error)) == "OutOfMemoryError"]
    worded = [
        error
        for error in reversed(errors)
        if any(type(text) is str and words in text for text in part_of(error, "args") for words in WORDS_OF_FAILURE)
    ]
    return next(iter(named + worded), None)


def entries(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


class Moment:
    """Where each thread stood at the failure. Frames that its exception has left since are known by its traceback."""

    def __init__(self, thread: int, code: int, exception: BaseException | None, is_late: bool, is_alone: bool) -> None:
        running = sys._current_frames()
        names = [frame.f_code.co_name for frame in running.values()]
        self.is_in_backward = "backward" in names or "_engine_run_backward" in names
        handled: dict[int, Any] = {} if is_alone else getattr(sys, "_current_exceptions", dict)()
        errors = {each: error[1] if type(error) is tuple else error for each, error in handled.items()}
        frames = outermost_first(running.pop(thread, None))
        is_raised = id(frames[-1].f_code) != code if code and frames else bool(code) or not self.is_in_backward
        last = None if is_alone else vars(sys).get("last_value")
        self.raised = with_causes([exception, sys.exc_info()[1], last]) if is_late or exception else []
        candidates = [errors.get(thread), *errors.values(), last] if is_raised or is_late else []
        self.failure = failure_among(self.raised) or failure_among(with_causes(candidates))
        self.handled = [error for error in errors.values() if error is not None]
        if self.failure is not None:
            earlier = with_causes([part_of(self.failure, "__context__")])
            self.handled += earlier[:1]
            self.raised = [error for error in self.raised if not any(error is each for each in earlier)]
            self.raised.append(self.failure)
        passed = [entry for error in self.raised for entry in entries(part_of(error, "__traceback__"))]
        self.places = {id(entry.tb_frame): entry.tb_lasti for entry in passed}
        if is_alone:  # the variables of a frame that is running could not be read without keeping them alive
            frames, running = [entry.tb_frame for entry in passed[1:]], {}
        else:
            frames += outermost_first(passed[0].tb_frame) if passed else []
            frames += (entry.tb_frame for entry in passed)
        frames += (frame for innermost in running.values() for frame in outermost_first(innermost))
        self.frames = [each for each in {id(each): each for each in frames}.values() if not is_ours(each)]

    def add_waiting(self, frames: list[FrameType | None]) -> None:
        """Those of the user's coroutines, each of which may be a request that is half done."""
        known = set(map(id, self.frames))
        own = [each for each in frames if each and id(each) not in known and is_users(each.f_code.co_filename)]
        self.frames += own[:MOST_WAITING]

    def still_read(self, frame: FrameType) -> set[str]:
        return names_still_read(frame, self.places.get(id(frame), frame.f_lasti))


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename == "<vramtrace>"


def module_spaces() -> dict[str, dict[str, Any]]:
    return {name: namespace(each) for name, each in list(sys.modules.items()) if type(name) is str}


def globals_of(module: str, space: dict[str, Any]) -> list[Root]:
    pairs = [(key, value) for key, value in list(space.items()) if type(key) is str]
    return [Root(key, value, module) for key, value in pairs if not (module == "sys" and key.startswith("last_"))]


class Roots:
    """In the order in which they may claim a tensor."""

    def __init__(self, moment: Moment, functions: list[FunctionType], spelling: Spelling) -> None:
        self.moment, self.spelling, self.modules = moment, spelling, module_spaces()
        self.used: list[list[Root]] = []
        self.of_libraries: list[list[Root]] = []
        self.packages: list[str] = []
        self.finished: list[Root] = []
        self.shared: set[Link] = set()  # variables whose values other threads or calls have too
        self.first_seen: dict[int, tuple[FrameType, Link]] = {}
        codes = [each.__code__ for each in functions] + [frame.f_code for frame in moment.frames]
        self.users_code = list(
            {id(each): each for code in codes if is_users(code.co_filename) for each in nested_code(code)}.values()
        )
        programs = [frame.f_code for frame in moment.frames if frame.f_back is None and not frame.f_code.co_flags & 1]
        spelling.program.update(id(each) for code in programs for each in nested_code(code))
        spelling.learn(self.users_code, is_users=True)
        spelling.learn(codes, is_users=False)
        self.add_main(functions)
        for frame in moment.frames:
            self.add_frame(frame)
        for name, space in self.modules.items():
            if name.startswith(("IPython", "ipykernel")) or space is self.modules.get("__main__"):
                continue
            if is_users(space.get("__file__")):
                self.used.append(globals_of(name, space))
            else:
                self.packages.append(name)

    def add_main(self, functions: list[FunctionType]) -> None:
        main = self.modules.get("__main__", {})
        read: set[str] = set()
        bodies = [each.__code__ for each in functions if each.__globals__ is main and each.__name__ != "<module>"]
        for frame in self.moment.frames:
            if frame.f_globals is main:
                bodies += (each for each in frame.f_code.co_consts if type(each) is CodeType)
                read |= self.moment.still_read(frame)
        read.update(name for body in bodies for code in nested_code(body) for name in code.co_names)
        # A notebook has Out, _oh and _ for one thing.
        roots = sorted(globals_of("__main__", main), key=lambda root: root.name.startswith("_"))
        self.used.append([root for root in roots if root.name in read])
        self.finished += (root for root in roots if root.name not in read)
        last = (vars(sys).get(name) for name in ("last_value", "last_traceback"))
        self.finished += (Root("", each, chain=(Link(links.LAST_ERROR, "last_value"),)) for each in last)
        self.finished += (Root("", error, chain=(Link(links.HANDLED),)) for error in self.moment.handled)

    def add_frame(self, frame: FrameType) -> None:
        code = frame.f_code
        if not code.co_flags & 1 or code.co_name.endswith("_call_impl"):  # a module's or a class's body has none
            return
        variables = [(name, value) for name, value in list(frame.f_locals.items()) if name != ".0"]
        in_layer = (
            (Link(links.FORWARD_PASS),) if "/torch/nn/" in code.co_filename and not is_users(code.co_filename) else ()
        )
        found = [Root(name, value, "", in_layer or self.spelling.of_variable(code, name)) for name, value in variables]
        self.note_shared(frame, found)
        if not is_users(code.co_filename):
            self.of_libraries.append(found)
            return
        read = self.moment.still_read(frame)
        self.used.append([root for root in found if root.name in read])
        self.finished += (root for root in found if root.name not in read)

    def note_shared(self, frame: FrameType, roots: list[Root]) -> None:
        thread = outermost_first(frame)[0]
        for root in roots:
            other, link = self.first_seen.setdefault(id(root.value), (thread, root.chain[0]))
            if root.name in ("self", "cls", *frame.f_code.co_freevars):
                self.shared.add(root.chain[0])
            if other is not thread and type(root.value) in (list, dict, deque):
                self.shared.update((link, root.chain[0]))

    def keywords(self) -> set[str]:
        """Those of the calls in the user's functions that may pass True, among other words."""
        constants = (code.co_consts for code in self.users_code if any(each is True for each in code.co_consts))
        tuples = (each for some in constants for each in some if type(each) is tuple)
        return {word for each in tuples for word in each if type(word) is str}

    def chain_of(self, root: Root) -> Chain:
        if root.chain:
            return root.chain
        module = "" if root.module == "__main__" else root.module
        if module and not self.spelling.has_module(module):
            return Link(links.GLOBAL, "modules", "sys"), Link(links.ITEM)
        if not self.spelling.has(root.name, [root.module]):
            return Link(links.GLOBAL, "", module), Link(links.ITEM)
        return (Link(links.GLOBAL, root.name, module, own_file(file_of(root.module))),)
