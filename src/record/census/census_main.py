"""Says what keeps each CUDA storage alive. It runs in a copy of the job's process, or in a job that is ending."""

from __future__ import annotations

import gc
import struct
import sys
import time
from types import CoroutineType, FunctionType
from typing import Any

import torch
from census_modules import children, idle_weights, module_traits, outermost, weights_of
from census_names import CYCLE, GRAPH, NATIVE, REFERENCE, VIEW, Name, Names, spelt
from census_roots import Moment, Roots, globals_of, module_spaces
from census_search import Budget, Search
from census_spelling import ATTRIBUTE, GLOBAL, SMALLER, Link, Spelling, is_users
from census_tensors import (
    NO_WEIGHT,
    TRAINED_WEIGHT,
    Graphs,
    Storage,
    attributes,
    gradient_of,
    node_of,
    still_to_come,
    storage_of,
)

# As in trace/records.h and trace/format.h.
PYTHON_FRAME, CENSUS, HOLDER, HELD, MODULE_PATH, LINK = 2, 55, 56, 57, 58, 62
WHOLE, CUT_SHORT = 1, 2
IS_FINISHED, IS_LIBRARYS, IS_SHARED = 1, 4, 8
NO_ROLE, WEIGHT, GRADIENT, OPTIMIZER_STATE, NEEDLESS_GRAPH, UNTRAINED_GRAPH = range(6)
HAS_NO_OPTIMIZER, HAS_NO_BACKWARD_IN_SIGHT, HAS_NO_LOADER, NAMES_RETAIN_GRAPH = 1, 2, 4, 8
ROW = struct.Struct("=II6Q")

# As in search.h.
AT_FAILURE, AS_THREAD_ENDS, AS_JOB_ENDS = range(3)
SPARE_BYTES, IS_JOB_ENDING = range(2)

SECONDS, SECONDS_AT_THE_END, SECONDS_BESIDE_THE_JOB = 2.8, 8, 0.05
SECONDS_FOR_THE_REST, SECONDS_TO_END_IN = 0.3, 0.4
BYTES_PER_BLOCK, MOST_BLOCKS, MOST_SPACES = 170, 6_000_000, 16
BYTES_AFTER_CATCHING = 128 << 20
OWN_MODULES = {f"census_{name}" for name in ("tensors", "modules", "spelling", "roots", "search", "names", "main")}
MOST_HOLDERS, MOST_STORAGES, MOST_MODULES, MOST_LINES = 200, 50_000, 20_000, 12


def pack(rows: list[tuple[Any, ...]]) -> bytes:
    offsets: dict[str, int] = {}
    strings, packed = bytearray(), []
    for kind, *fields in rows:
        mask = 0
        for index, field in enumerate(fields):
            if type(field) is str:
                if field not in offsets:
                    offsets[field] = len(rows) * ROW.size + len(strings)
                    strings += field.encode(errors="backslashreplace") + b"\0"
                fields[index] = offsets[field]
                mask |= 1 << index
        packed.append(ROW.pack(kind, mask, *fields, *[0] * (6 - len(fields))))
    return b"".join(packed) + strings


class Holder:
    def __init__(self, name: Name, how: int, flags: int) -> None:
        self.name, self.root, self.how, self.flags = name, name.chain[0], how, flags
        self.storages: list[Storage] = []

    def size(self) -> int:
        return sum(storage.size for storage in self.storages)


def subclasses(kind: type) -> list[type]:
    children: list[type] = type.__subclasses__(kind)
    return [kind, *(each for child in children for each in subclasses(child))]


def can_list_heap(allowance: memoryview, may_wait: bool) -> bool:
    """Listing an object writes to its page. If that is too much for a job that goes on, this one may yet end."""
    blocks, until = sys.getallocatedblocks(), time.monotonic() + SECONDS_TO_END_IN * may_wait
    while (
        blocks * BYTES_PER_BLOCK > allowance[SPARE_BYTES] and not allowance[IS_JOB_ENDING] and time.monotonic() < until
    ):
        time.sleep(0.01)
    if not blocks:  # it is not Python's own allocator that has them
        return bool(allowance[IS_JOB_ENDING]) and allowance[SPARE_BYTES] > MOST_BLOCKS * BYTES_PER_BLOCK
    return blocks < MOST_BLOCKS and blocks * BYTES_PER_BLOCK < allowance[SPARE_BYTES]


def functions_and_optimizers() -> list[Any]:
    """The user's own, found by only reading the heap."""
    spaces = module_spaces()
    own = [space for space in spaces.values() if is_users(space.get("__file__"))][:MOST_SPACES]
    return gc.get_referrers(spaces.get("__main__", {}), *own, *subclasses(torch.optim.Optimizer))


class Census:
    def __init__(self, everything: list[Any], moment: Moment, budget: Budget) -> None:
        kinds = {id(kind): kind for kind in map(type, everything)}.values()

        def instances(base: type) -> list[Any]:
            wanted = {id(kind) for kind in kinds if issubclass(kind, base)}
            return [each for each in everything if id(type(each)) in wanted]

        functions = [each for each in everything if type(each) is FunctionType]
        self.modules, self.optimizers = instances(torch.nn.Module), instances(torch.optim.Optimizer)
        self.has_loader = any(issubclass(kind, torch.utils.data.DataLoader) for kind in kinds)
        moment.add_waiting([each.cr_frame for each in instances(CoroutineType)])
        self.roots = Roots(moment, functions, Spelling())
        unwanted = [sys.modules, *sys.modules.values(), *self.roots.modules.values(), *moment.frames, *moment.raised]
        self.search = Search(unwanted, budget)
        self.names = Names(self.search, self.roots)
        self.reads_autograd = True  # not while another thread may be changing it
        groups = [group for each in self.optimizers for group in attributes(each).get("param_groups", ())]
        trained = {id(each) for group in groups if type(group) is dict for each in group["params"]}
        self.graphs = Graphs(trained, idle_weights(self.modules[:MOST_MODULES], trained))
        self.holders: dict[tuple[Any, ...], Holder] = {}
        self.tensor_at: dict[int, Any] = {}
        self.claimed: set[int] = set()
        self.views: dict[int, list[tuple[Name, int, Storage]]] = {}
        self.roles: dict[int, tuple[int, str]] = {}

    def claim(self, name: Name, how: int, flags: int, storage: Storage) -> None:
        if storage.size and storage.address not in self.claimed and name.how != NATIVE:
            self.claimed.add(storage.address)
            how = name.how or how
            chain = sum(name.others, ()) if how == CYCLE else name.chain  # all that one cycle keeps is one fault
            key = how, chain[0].owner, *(each[:2] for each in chain)
            self.holders.setdefault(key, Holder(name, how, flags)).storages.append(storage)

    def claim_found(self, flags: int) -> None:
        tensors, self.search.tensors = self.search.tensors, []
        with_graphs = []
        for count, tensor in enumerate(tensors):
            if count % 1024 == 1023 and self.search.is_spent():
                break
            storage, node = storage_of(tensor), node_of(tensor) if self.reads_autograd else None
            if node is not None:
                with_graphs.append((tensor, storage))
            if storage is None:
                continue
            name = self.names.of(tensor)
            self.tensor_at.setdefault(storage.address, tensor)
            if storage.viewed * 2 < storage.size:
                self.views.setdefault(storage.address, []).append((name, flags, storage))
            elif node is None:
                self.claim(name, REFERENCE, flags, storage)
            gradient = gradient_of(tensor) if storage.dtype and self.reads_autograd else None
            gradients = None if gradient is None else storage_of(gradient)
            if gradients:
                chain = name.chain if name.is_final else (*name.chain, Link(ATTRIBUTE, "grad", "Tensor"))
                self.claim(name._replace(chain=chain), REFERENCE, flags, gradients)
        for tensor, storage in with_graphs:
            self.claim_graph(tensor, storage, flags)

    def claim_graph(self, tensor: Any, own: Storage | None, flags: int) -> None:
        name, how = self.names.of(tensor), REFERENCE
        for count, (saved, reach) in enumerate(self.graphs.walk(tensor)):
            if reach != TRAINED_WEIGHT:
                self.roles.setdefault(saved.address, (NEEDLESS_GRAPH if reach == NO_WEIGHT else UNTRAINED_GRAPH, ""))
            if saved.address not in self.claimed and (own is None or saved.address != own.address):
                how = GRAPH
                self.claim(name, GRAPH, flags, saved)
            if count % 256 == 255 and self.search.is_spent():
                break
        if own and own.viewed * 2 >= own.size:
            self.claim(name, how, flags, own)

    def claim_views(self) -> None:
        """Views that show most of a storage between them, as its chunks do, waste nothing."""
        for views in self.views.values():
            name, flags, storage = views[0]
            viewed = sum(view.viewed for _, _, view in views)
            self.claim(name, VIEW if viewed * 2 < storage.size else REFERENCE, flags, storage._replace(viewed=viewed))
        self.views = {}

    def keep_in_use(self, addresses: set[int]) -> None:
        """A model that no code reads again is still at work while a graph that is in use leads to its weights."""
        holders = self.holders.values()
        at_work = {each.root for each in holders if any(held.address in addresses for held in each.storages)}
        for holder in holders:
            if holder.root in at_work:
                holder.flags &= ~IS_FINISHED

    def name_other_keepers(self) -> None:
        plain = (each for each in self.holders.values() if each.flags == IS_FINISHED and each.how == REFERENCE)
        holders = sorted(plain, key=Holder.size, reverse=True)[:MOST_LINES]
        tensors = [self.tensor_at.get(holder.storages[-1].address) for holder in holders]
        for holder, roots in zip(holders, self.search.finished_roots_of(tensors, self.roots.finished)):
            chains = (self.roots.chain_of(root) for root in roots if not (root.module and root.name.startswith("_")))
            others = [chain for chain in chains if len(chain) == 1 and chain[0] != holder.root]
            holder.name = holder.name._replace(others=tuple(others[:4]))

    def search_packages(self) -> None:
        roots = []
        for name in self.roots.packages:
            if self.search.is_spent():
                return
            roots += globals_of(name, self.roots.modules[name])
        self.search.start_from(roots)

    def run(self, everything: list[Any] | None, knows_future: bool) -> None:
        for roots in self.roots.used:
            self.search.start_from(roots)
        self.search.catch_up()
        self.claim_found(0)
        for roots in self.roots.of_libraries:
            self.search.start_from(roots)
        self.search.catch_up()
        # What was not searched may still use a variable. The far corners of packages, which are mostly code, do not.
        flags = IS_FINISHED if knows_future and not self.search.is_spent() and not self.search.is_cut_short else 0
        self.search_packages()
        self.search.catch_up()
        self.claim_found(IS_LIBRARYS)
        self.claim_views()
        self.search.budget.deadline = max(self.search.budget.deadline, time.thread_time() + SECONDS_FOR_THE_REST)
        in_training = set(self.graphs.leaves)
        self.search.finish_with(self.roots.finished)
        self.claim_found(flags)
        self.claim_views()
        self.keep_in_use(in_training)
        self.name_other_keepers()
        if everything is None or self.search.is_spent() or self.search.is_cut_short:
            self.search.is_cut_short = True
            return
        self.names.cycles = self.search.start_from_unreached(everything, [self.modules, self.optimizers])
        self.optimizers = [each for each in self.optimizers if self.names.of(each).how != CYCLE]
        self.claim_found(0)
        self.claim_views()

    def glance(self) -> None:
        """While the job's other threads go on."""
        self.search.postpones, self.search.is_cut_short = False, True
        roots = [root for roots in (*self.roots.used, self.roots.finished) for root in roots]
        self.search.start_from(sorted(roots, key=lambda root: bool(root.module)))
        self.claim_found(0)
        self.claim_views()

    def module_paths(self) -> dict[int, str]:
        paths: dict[int, str] = {}
        pending = []
        for root in outermost(self.modules):
            name = self.names.of(root)
            start, steps = name.chain[0], name.chain[1:]
            text = f"{start.owner}." * bool(start.kind == GLOBAL and start.owner) + start.name + spelt(steps)
            is_plain = not name.is_final and start.name and text != "self"
            pending.append((root, text if is_plain else self.names.of_class(root)))
        for module, path in pending:
            if id(module) not in paths:
                paths[id(module)] = path
                pending += ((each, path + spelt(self.names.step(module, key, True))) for key, each in children(module))
        return paths

    def find_roles(self, paths: dict[int, str]) -> None:
        def note(tensor: Any, role: int, path: str) -> None:
            storage = storage_of(tensor) if issubclass(type(tensor), torch.Tensor) else None
            if storage:
                self.roles[storage.address] = role, path

        homes = {}
        for module in self.modules:
            path = paths.get(id(module), "")
            for weight in dict.values(attributes(module).get("_parameters", {})):
                if weight is not None:
                    homes[id(weight)] = path
                    note(weight, WEIGHT, path)
                    note(gradient_of(weight) if self.reads_autograd else None, GRADIENT, path)
        for optimizer in self.optimizers:
            states = attributes(optimizer).get("state")
            for weight, state in dict.items(states) if isinstance(states, dict) else ():
                for tensor in dict.values(state) if type(state) is dict else ():
                    note(tensor, OPTIMIZER_STATE, homes.get(id(weight), ""))

    def may_train(self) -> bool:
        return (
            bool(self.optimizers)
            or not self.reads_autograd
            or any({"backward", "grad"} & set(code.co_names) for code in self.roots.users_code)
        )

    def is_training(self) -> bool:
        """Whether the modules that an optimizer has are all in train mode."""
        trained = [attributes(each) for each in self.modules if self.graphs.trained & weights_of(each)]
        return bool(trained) and all(each.get("training") is True for each in trained)

    def traits(self) -> int:
        running = [frame.f_code for frame in self.roots.moment.frames if "/torch/nn/" not in frame.f_code.co_filename]
        is_in_sight = any("backward" in name or name == "grad" for code in running for name in code.co_names)
        return (
            HAS_NO_OPTIMIZER * (not self.optimizers and self.reads_autograd)
            | HAS_NO_BACKWARD_IN_SIGHT * (not is_in_sight and self.reads_autograd)
            | HAS_NO_LOADER * (not self.has_loader and not self.search.is_cut_short)
            | NAMES_RETAIN_GRAPH * ("retain_graph" in self.roots.keywords())
        )

    def rows(self) -> list[tuple[Any, ...]]:
        self.modules = list({id(each): each for each in self.modules + self.search.modules}.values())
        paths = self.module_paths()
        self.find_roles(paths)
        holders = sorted(self.holders.values(), key=Holder.size, reverse=True)
        smaller = Holder(Name((Link(SMALLER),)), REFERENCE, IS_LIBRARYS)
        smaller.storages = [storage for holder in holders[MOST_HOLDERS:] for storage in holder.storages]
        rows: list[tuple[Any, ...]] = []
        room = MOST_STORAGES
        for rank, holder in enumerate(holders[:MOST_HOLDERS] + [smaller] * bool(smaller.storages)):
            line = self.names.storing_line(holder.name.chain) if rank < MOST_LINES else None
            if line and not holder.flags & IS_LIBRARYS:
                rows.append((PYTHON_FRAME, *line))
            viewed = sum(storage.viewed for storage in holder.storages) if holder.how == VIEW else 0
            rows += ((LINK, *link) for link in sum(holder.name.others, holder.name.chain))
            rows.append((HOLDER, holder.how, holder.flags | IS_SHARED * (holder.root in self.roots.shared), viewed))
            for storage in holder.storages[:room]:
                rows.append((HELD, storage.address, *self.roles.get(storage.address, (NO_ROLE, "")), storage.dtype))
            self.search.is_cut_short |= len(holder.storages) > room
            room = max(room - len(holder.storages), 0)
        traits = module_traits(self.modules[:MOST_MODULES])
        for module in self.modules[:MOST_MODULES]:
            path = paths.get(id(module), "")
            rows.append((MODULE_PATH, id(module), self.names.of_class(module), path, traits.get(id(module), 0)))
        state = CUT_SHORT if self.search.is_cut_short else WHOLE
        to_come = still_to_come(self.optimizers) if self.reads_autograd else (0, 0)
        return [*rows, (CENSUS, state, self.may_train(), self.is_training(), *to_come, self.traits())]


def take_census(
    occasion: int,
    thread: int,
    code: int,
    needs_failure: int,
    shared: memoryview,
    exception: BaseException | None = None,
) -> bytes:
    for name in OWN_MODULES:
        sys.modules.pop(name, None)
    allowance = shared.cast("q")
    is_glance = occasion == AS_THREAD_ENDS
    moment = Moment(thread, code, exception, is_late=occasion != AT_FAILURE, is_alone=is_glance)
    has_failure = occasion == AT_FAILURE or moment.failure is not None
    if not has_failure and (needs_failure or is_glance):
        return b""
    if not has_failure:  # the job caught it, and may be ending well
        allowance = memoryview(struct.pack("2q", min(allowance[SPARE_BYTES], BYTES_AFTER_CATCHING), False)).cast("q")
    is_whole = not is_glance and can_list_heap(allowance, may_wait=occasion == AT_FAILURE)
    everything = gc.get_objects() if is_whole else [] if is_glance else functions_and_optimizers()
    seconds = SECONDS_BESIDE_THE_JOB if is_glance else SECONDS_AT_THE_END if allowance[IS_JOB_ENDING] else SECONDS
    with torch._C.DisableTorchFunction():
        census = Census(everything, moment, Budget(allowance, seconds))
        census.reads_autograd = occasion == AT_FAILURE or not (is_glance or moment.is_in_backward)
        if is_glance:
            census.glance()
        else:
            census.run(everything if is_whole else None, knows_future=has_failure)
        return pack(census.rows())
