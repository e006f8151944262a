"""One epoch of a DataLoader, as it is read ahead of the job."""

from __future__ import annotations

import collections
import contextlib
import heapq
import itertools
import weakref
from typing import Any, Iterator

from ahead_batches import Batch, fields_of
from torch.utils.data import BatchSampler, IterableDataset, dataloader

MOST_DRAWN = 2048  # samples that are read again, to find the largest
SPOT_CHECKS = 8
STACKING = "default_collate", "torch_default_data_collator", "default_data_collator", "list_data_collate"

read_batch = dataloader._BaseDataLoaderIter.__next__
asked_indices: weakref.WeakKeyDictionary[Any, collections.deque[Any]] = weakref.WeakKeyDictionary()


def layers_of(sampler: Any) -> Iterator[Any]:
    """Accelerate and Lightning wrap the sampler."""
    for _ in range(6):
        if sampler is not None:
            yield sampler
        inner = getattr(sampler, "batch_sampler", None)
        sampler = getattr(sampler, "sampler", None) if inner is None else inner


def batch_size_of(sampler: Any) -> int:
    """Zero if it cannot be told."""
    size = next((each.batch_size for each in layers_of(sampler) if type(getattr(each, "batch_size", None)) is int), 0)
    return size if 0 < size < 1 << 32 else 0


def is_shuffled(source: Any) -> bool:
    names = type(source).__name__, type(getattr(source, "_ex_iterable", None)).__name__
    by_name = any(word in name for name in names for word in ("Random", "Shuffl", "LengthGrouped"))
    return by_name or getattr(source, "shuffle", None) is True


class Epoch:
    def __init__(self, batches: Any) -> None:
        self.reference = weakref.ref(batches)  # its workers must end when the job drops it
        self.dataset, self.collate = batches._dataset, batches._collate_fn
        self.samplers = list(layers_of(batches._index_sampler))
        self.batch_size = batch_size_of(batches._index_sampler)
        self.is_mapped = not isinstance(self.dataset, IterableDataset)
        self.has_plain_batches = self.is_mapped and any(type(each) is BatchSampler for each in self.samplers)
        self.is_random = any(map(is_shuffled, [*self.samplers, self.dataset, getattr(self.dataset, "dataset", None)]))
        self.length = 0  # in batches; zero if unknown
        with contextlib.suppress(Exception):
            self.length = len(batches) if self.is_mapped else 0
        self.is_endless = self.is_mapped and not self.length  # its sampler may go round and round
        with contextlib.suppress(Exception):
            self.length = self.length or -(-len(self.dataset) // (self.batch_size or 1))
        self.error: Exception | None = None  # the loader's own
        self.step = 0
        self.has_ended = self.has_varied = False
        self.first: Batch | None = None
        self.last_fields: Any = None
        self.records: dict[tuple[str, int], int] = {}
        self.heaviest: list[tuple[int, int, Any]] = []  # a heap of batches: elements, step and indices
        self.drawn = bytearray()  # a bit for each sample

    def read(self) -> Batch | None:
        try:
            value = read_batch(self.reference())
        except StopIteration:
            self.has_ended = True
            return None
        except Exception as error:
            self.error = error
            raise
        self.step += 1
        asked = asked_indices.get(self.reference())
        batch = Batch(value, self.step, asked.popleft() if asked else None)
        if batch.fields != self.last_fields:
            self.weigh(batch)
        if self.is_random and self.has_plain_batches and isinstance(batch.indices, list):
            self.remember_draw(batch)
        return batch

    def weigh(self, batch: Batch) -> None:
        self.first, self.last_fields = self.first or batch, batch.fields
        main = self.first.largest()
        if main in batch.fields and self.step != self.length:
            self.has_varied |= batch.fields[main] != self.first.fields[main]
        grown = [key for key, size in batch.sizes() if size > self.records.get(key, 0)]
        self.records.update((key, size) for key, size in batch.sizes() if key in grown)
        batch.grown = max((path for path, _ in grown), key=lambda path: batch.fields[path].elements, default="")

    def holds_record(self, batch: Batch) -> bool:
        return any(size == self.records[key] for key, size in batch.sizes() if key[0] == batch.grown)

    def remember_draw(self, batch: Batch) -> None:
        entry = sum(field.elements for field in batch.fields.values()), batch.step, batch.indices
        is_full = len(self.heaviest) * self.batch_size >= max(MOST_DRAWN, self.batch_size)
        (heapq.heappushpop if is_full else heapq.heappush)(self.heaviest, entry)
        with contextlib.suppress(TypeError, IndexError):
            self.drawn = self.drawn or bytearray(len(self.dataset) // 8 + 1)
            for index in batch.indices:
                self.drawn[index >> 3] |= 1 << (index & 7)

    def samples(self, indices: list[Any]) -> list[Any]:
        get_all = getattr(self.dataset, "__getitems__", None)
        return get_all(indices) if get_all else [self.dataset[index] for index in indices]

    def is_of_one_shape(self) -> bool:
        """Samples that are stacked must be alike, unless the sampler keeps their kinds apart."""
        if self.has_varied or self.batch_size < 2 or getattr(self.collate, "__name__", "") not in STACKING:
            return False
        with contextlib.suppress(Exception):  # a data set may work only in a worker
            if self.has_plain_batches:
                last = len(self.dataset) - 1
                spots = map(fields_of, self.samples([last * at // SPOT_CHECKS for at in range(SPOT_CHECKS + 1)]))
                return len({max(each.values(), key=lambda field: field.elements) for each in spots}) == 1
        return False

    def has_images_of_one_shape(self) -> bool:
        return not self.has_varied and self.first is not None and len(self.first.shape()) >= 4

    def undrawn(self) -> Iterator[int]:
        """Those that another epoch may draw: a last batch that was dropped, or what sampling has missed."""
        weights = getattr(self.samplers[-1], "weights", None)
        if self.drawn and (weights is not None or getattr(self.samplers[-1], "data_source", None) is self.dataset):
            missed = (index for index in range(len(self.dataset)) if not self.drawn[index >> 3] >> (index & 7) & 1)
            yield from (index for index in missed if weights is None or weights[index] > 0)

    def worst_draw(self, has_time: Any) -> Batch | None:
        """A batch of the largest samples, if it would set a record."""

        def elements(index: Any) -> int:
            return sum(field.elements for field in fields_of(self.samples([index])[0]).values())

        heavy = [index for *_, indices in sorted(self.heaviest, reverse=True) for index in indices]
        indices = itertools.chain(heavy if self.has_varied else (), self.undrawn())
        with contextlib.suppress(Exception):
            largest = heapq.nlargest(self.batch_size, itertools.takewhile(lambda _: has_time(), indices), elements)
            batch = Batch(self.collate(self.samples((largest + heavy)[: self.batch_size])), 0)
            self.weigh(batch)
            return batch.kept() if batch.grown else None
        return None
