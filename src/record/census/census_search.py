"""Finds the shortest way from a variable to each tensor, by what the collector knows of every object.

A heap may be far too large to search whole, so the crowded parts of it wait. An object's crowding is about the
logarithm of how many others are reached in ways like its own: the rows of a data set have much, and `trainer.history`
has little.
"""

from __future__ import annotations

import functools
import gc
import heapq
import itertools
import sys
import time
from collections import Counter, deque
from types import FrameType, TracebackType
from typing import Any, Iterable, Iterator, List, Tuple

import torch
from census_roots import Root
from census_tensors import BASE, STORAGE, attributes, class_dict, storage_of

PLAIN, TENSOR, MODULE, IDLE, OPAQUE, CONTAINER = range(6)
CACHE = type(functools.lru_cache(None)(len))
CONTAINERS: tuple[Any, ...] = (dict, list, tuple, set, frozenset, deque)
MOST_OBJECTS, MOST_FINISHED, BYTES_PER_OBJECT = 4_000_000, 200_000, 250
WIDE, HANDFUL = 4096, 256  # a container with more parts is read a handful at a time
FIRST_WORK, WORK_OF_A_TURN, WORK_FOR_EACH_START = 50_000, 10_000, 150_000  # in references
SHARE = 0.6  # of what is left, that one stage may spend on what is crowded

Level = List[Tuple[int, List[Any]]]  # groups of objects, each with its crowding


class Budget:
    def __init__(self, allowance: memoryview, seconds: float) -> None:
        self.allowance = allowance  # the recorder keeps it up to date
        self.deadline = time.thread_time() + seconds

    def left(self, objects: int) -> tuple[float, float, float]:
        most_objects = min(MOST_OBJECTS, self.allowance[0] // BYTES_PER_OBJECT + MOST_FINISHED)
        return self.deadline - time.thread_time(), self.allowance[0], most_objects - objects


def classify(kind: type) -> int:
    if issubclass(kind, (BASE, STORAGE)):
        return TENSOR
    if issubclass(kind, torch.nn.Module):
        return MODULE
    if issubclass(kind, (BaseException, TracebackType, FrameType, CACHE)):
        return IDLE
    # A notebook's shell has its own ways to Out and _, which the user knows by those names.
    home = class_dict(kind).get("__module__")
    if type(home) is str and home.startswith(("IPython.", "ipykernel.")):
        return OPAQUE
    return CONTAINER if issubclass(kind, CONTAINERS) else PLAIN


def base_of(container: Any) -> Any:
    return next(base for base in CONTAINERS if issubclass(type(container), base))


def is_wide(value: Any) -> bool:
    if type(value) is dict or type(value) is list or type(value) is tuple:
        return len(value) > WIDE
    return issubclass(type(value), CONTAINERS) and base_of(value).__len__(value) > WIDE


def parts_of(wide: Any) -> Iterator[Any]:
    """The newest few come first. Touching a part costs a copy of the process a page, so none is touched early."""
    base = base_of(wide)
    yield from list(attributes(wide).values())
    if base is dict:
        yield from itertools.islice(reversed(dict.values(wide)), HANDFUL // 2)
        yield from dict.values(wide)
    elif base is tuple:
        yield from tuple.__getitem__(wide, slice(-HANDFUL // 2, None))
    elif base in (list, deque):
        yield from itertools.islice(base.__reversed__(wide), HANDFUL // 2)
    yield from base.__iter__(wide)


class Kinds(dict):  # type: ignore[type-arg]
    """By id, as a metaclass may define __hash__."""

    def learn(self, kind: type) -> int:
        found = self[id(kind)] = classify(kind)
        return found


class Search:
    def __init__(self, unwanted: Iterable[Any], budget: Budget) -> None:
        self.parents: dict[int, Any] = dict.fromkeys(map(id, unwanted))  # None for a root
        self.roots: dict[int, Root] = {}
        self.kinds = Kinds()
        self.tensors: list[Any] = []
        self.modules: list[Any] = []
        self.idle: list[Any] = []  # exceptions and caches, which claim only what nothing else wants
        self.postpones = True
        self.finished: list[Any] = []  # what was entered once nothing was postponed any more
        self.waiting: list[tuple[int, int, Any, Any]] = []  # a heap of groups, and of wide containers with their rest
        self.left_over: list[tuple[int, int, Any, Any]] = []  # from the earlier starts of this stage
        self.tickets = itertools.count()
        self.work = 0
        self.budget = budget
        self.is_cut_short = False

    def is_spent(self) -> bool:
        is_spent = min(self.budget.left(len(self.parents))) < 0
        self.is_cut_short |= is_spent
        return is_spent

    def start_from(self, roots: list[Root]) -> None:
        """A list of layers comes before the variable that a loop left on the last of them."""
        level: Level = []
        is_hurried = min(self.budget.left(len(self.parents))) < 0
        until = self.work + (2 * WORK_OF_A_TURN if is_hurried else WORK_FOR_EACH_START)
        for is_collection in True, False:
            values = []
            for root in roots:
                is_wanted = (type(root.value) in (list, tuple, dict, deque)) == is_collection
                if is_wanted and id(root.value) not in self.parents and gc.is_tracked(root.value):
                    self.parents[id(root.value)] = None
                    self.roots[id(root.value)] = root
                    values.append(root.value)
            level.append((0, values))
            if is_collection:
                level = self.step(level, self.work + (WORK_OF_A_TURN if is_hurried else FIRST_WORK))
        self.spread(level, WORK_OF_A_TURN if is_hurried else FIRST_WORK)
        while self.waiting and self.work < until:
            self.take_turn()
        self.left_over += self.waiting
        self.waiting = []

    def catch_up(self) -> None:
        """Ends a stage."""
        self.waiting += self.left_over
        heapq.heapify(self.waiting)
        floors = [max(each * (1 - SHARE), 0) for each in self.budget.left(len(self.parents))] if self.waiting else []
        while self.waiting and all(each > floor for each, floor in zip(self.budget.left(len(self.parents)), floors)):
            self.take_turn()
        self.is_cut_short |= bool(self.waiting)
        self.waiting, self.left_over = [], []

    def wait(self, crowding: int, wide: Any, rest: Any) -> None:
        heapq.heappush(self.waiting, (crowding, next(self.tickets), wide, rest))

    def take_turn(self) -> None:
        """Wide containers take turns, and one that has just given a tensor goes again."""
        crowding, _, wide, rest = heapq.heappop(self.waiting)
        if wide is None:
            level = [(crowding, rest)]
            while self.waiting and self.waiting[0][0] == crowding and self.waiting[0][2] is None and len(level) < 64:
                level.append((crowding, heapq.heappop(self.waiting)[3]))
            self.spread(level, WORK_OF_A_TURN)
            return
        known, parts = len(self.tensors), self.handful_of(rest)
        self.spread([self.adopt(wide, parts, crowding)], WORK_OF_A_TURN)
        if parts:
            self.wait(crowding + (not any(map(storage_of, self.tensors[known : known + 8]))), wide, rest)

    def handful_of(self, rest: Iterator[Any]) -> list[Any]:
        try:
            return list(itertools.islice(rest, HANDFUL))
        except RuntimeError:  # another thread has changed it
            self.is_cut_short = True
            return []

    def spread(self, level: Level, work: int) -> None:
        until = self.work + work
        while level:
            level = self.step(level, until)

    def adopt(self, parent: Any, parts: list[Any], crowding: int) -> tuple[int, list[Any]]:
        parents, is_tracked, found = self.parents, gc.is_tracked, []
        self.work += len(parts) + 1
        for part in parts:
            if is_tracked(part) and id(part) not in parents:
                parents[id(part)] = parent
                found.append(part)
        return crowding + len(found).bit_length(), found

    def step(self, level: Level, until: int) -> Level:
        kinds, referents, adopt = self.kinds, gc.get_referents, self.adopt
        found: Level = []
        for crowding, values in level:
            for index, value in enumerate(values):
                if self.work > until:
                    self.wait(crowding, None, values[index:])
                    break
                if kinds.get(id(type(value))) == PLAIN or self.enters(value, crowding, found):
                    group = adopt(value, referents(value), crowding)
                    if group[1]:
                        found.append(group)
            if not self.postpones and len(self.finished) < MOST_FINISHED:
                self.finished += values
        return found

    def enters(self, value: Any, crowding: int, found: Level) -> bool:
        kind = self.kinds.get(id(type(value))) or self.kinds.learn(type(value))
        if kind == CONTAINER and is_wide(value):
            rest = parts_of(value)
            found.append(self.adopt(value, self.handful_of(rest), crowding))
            self.wait(crowding + WIDE.bit_length(), value, rest)
            return False
        if kind == TENSOR:
            self.tensors.append(value)
        elif kind == MODULE:
            self.modules.append(value)
            found.append((crowding, self.claim_parts(value)))
        elif kind == IDLE and self.postpones:
            self.idle.append(value)
            return False
        return kind != OPAQUE

    def claim_parts(self, root: Any) -> list[Any]:
        """A weight is known by its module, however much nearer an optimizer's list is."""
        pending, found = [root], []
        while pending:
            module = pending.pop()
            for table in "_parameters", "_buffers", "_modules":
                parts = attributes(module).get(table)
                for part in list(dict.values(parts)) if isinstance(parts, dict) else ():
                    if part is not None and id(part) not in self.parents:
                        self.parents[id(part)] = module
                        found.append(part)
                        pending += [part] * (table == "_modules")
        return found

    def finish_with(self, roots: list[Root]) -> None:
        self.postpones = False
        self.start_from(roots)
        self.spread([(0, self.idle)], FIRST_WORK)
        self.catch_up()

    def finished_roots_of(self, tensors: list[Any], roots: list[Root]) -> list[list[Root]]:
        """For each, all the variables that must go before it can."""
        finished = {id(value): value for value in self.finished} if tensors else {}
        referrers: dict[int, list[int]] = {key: [id(self.parents[key])] for key in finished}
        for key, value in finished.items():
            for part in () if is_wide(value) else gc.get_referents(value):
                if id(part) in referrers:
                    referrers[id(part)].append(key)
        names = []
        for tensor in tensors:
            reached = pending = {id(tensor)} & finished.keys()
            while pending:
                pending = {each for part in pending for each in referrers.get(part, ())} - reached
                reached = reached | pending
            names.append([root for root in roots if id(root.value) in reached and root.value is not None])
        return names

    def start_at(self, value: Any) -> None:
        self.parents[id(value)] = None
        self.spread([(0, [value])], FIRST_WORK)
        if self.waiting:
            self.catch_up()

    def start_from_unreached(self, everything: list[Any], own_lists: list[Any]) -> dict[int, list[Any]]:
        """What no variable reaches is kept from outside the collector's sight, or else by a cycle, which it returns."""
        # Reading an object's attributes may have made a dictionary for them, since the heap was listed.
        made = {id(table): table for each in own_lists for table in map(attributes, each) if gc.is_tracked(table)}
        listed = {id(value) for value in everything if id(value) in made}
        everything += (made.pop(key) for key in made.keys() - listed)
        made.clear()
        rest = [value for value in everything if id(value) not in self.parents]
        everything.append([])  # its count is that of an object that only we refer to
        rest.append(everything[-1])
        referrers = Counter(id(part) for value in rest + own_lists for part in gc.get_referents(value))
        counts = [sys.getrefcount(value) - referrers[id(value)] for value in rest]
        for value, count in zip(rest, counts):
            if count > counts[-1] and id(value) not in self.parents and not self.is_cut_short:
                self.start_at(value)

        garbage = [value for value in rest if id(value) not in self.parents]
        referrer = {id(part): value for value in garbage for part in gc.get_referents(value)}
        cycles = {}
        for value in garbage:
            if self.kinds.learn(type(value)) != TENSOR or id(value) in self.parents or self.is_cut_short:
                continue
            chain: dict[int, Any] = {}
            while value is not None and id(value) not in chain:
                chain[id(value)] = value
                value = referrer.get(id(value))
            if value is not None and id(value) not in self.parents:
                links = list(chain.values())[list(chain).index(id(value)) :]
                head = next((each for each in links if attributes(each)), value)
                at = [id(each) for each in links].index(id(head))
                cycles[id(head)] = (links[at + 1 :] + links[: at + 1])[::-1]
                self.start_at(head)
        return cycles
