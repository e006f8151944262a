"""Jobs whose failure comes late. A token takes 256 KiB in each of a few activations of a batch of 4."""

import itertools
import os
import sys
import time

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, IterableDataset

LONG = int(os.environ.get("LONG", 3000))
PLACE = int(os.environ.get("PLACE", 2538))  # in batch 635
COUNT = int(os.environ.get("COUNT", 4000))


def length_of(index):
    return LONG if index == PLACE else 20 + index * 7 % 41


class Documents(Dataset):
    def __init__(self, length_of=length_of, count=COUNT):
        self.length_of, self.count = length_of, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.arange(self.length_of(index)) % 90 + 1


class Stream(IterableDataset):
    def __iter__(self):
        return map(Documents().__getitem__, range(COUNT))


def pad(rows):
    return pad_sequence(rows, batch_first=True)


def padded(data=None, **options):
    return DataLoader(Documents() if data is None else data, batch_size=4, collate_fn=pad, **options)


torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
model = nn.Sequential(nn.Embedding(100, 64), nn.Linear(64, 16384), nn.GELU(), nn.Linear(16384, 64)).cuda()
optimizer = torch.optim.AdamW(model.parameters())


def step(ids):
    model(ids.cuda()).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def train(loader):
    for ids in loader:
        step(ids)


def plain():
    train(padded())


def workers():
    train(padded(num_workers=2, persistent_workers=True, pin_memory=True))


def stream():
    train(padded(Stream()))


def shuffled():
    train(padded(shuffle=True))


def joined():
    """Four long samples, which are hardly ever drawn together."""
    data = Documents(lambda index: 3000 if index % 1000 == 500 else 30)
    torch.manual_seed(0)
    train(DataLoader(data, batch_size=4, shuffle=True, collate_fn=torch.cat))


def ascending():
    train(padded(Documents(lambda index: 1 + index * 3 // 4)))


def accumulating():
    for index, ids in enumerate(padded()):
        model(ids.cuda()).sum().backward()
        if (index + 1) % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()


def stops_early():
    done = 0
    for ids in padded():
        step(ids)
        done += 1  # noqa: SIM113
        if done == 300:
            break


def sliced():
    for ids in itertools.islice(padded(), 300):
        step(ids)


def counted():
    batches = iter(padded())
    for _ in range(300):
        step(next(batches))


def counted_in_rounds():
    batches = iter(padded())
    for _ in range(7):
        for turn in range(100):
            step(next(batches))


def pairs():
    """Neither half of batch 635 is the longest of its kind."""
    lengths = {100: (2000, 20), 200: (20, 2000), 634: (1500, 1500)}

    def collate(rows):
        return [torch.ones(4, length, dtype=torch.long) for length in lengths.get(rows[0], (20, 20))]

    for source, target in DataLoader(range(700), collate_fn=collate):
        step(torch.cat([source, target], 1))


def endless():
    class Again:
        def __iter__(self):
            return itertools.cycle(list(range(at, at + 4)) for at in range(0, COUNT, 4))

    Again.batch_size = 4
    batches = iter(DataLoader(Documents(), batch_sampler=Again(), collate_fn=pad))
    while True:
        step(next(batches))


def lets_go_of_a_local():
    """Looking at the loop's variables must not keep their tensors."""
    for index, ids in enumerate(padded(Documents(lambda index: 30))):
        large = None
        large = torch.empty(100 << 20, device="cuda")
        step(ids)


def uncopyable():
    for ids, _ in DataLoader(Documents(count=100), 4, collate_fn=lambda rows: (pad(rows), sys.stdout)):
        step(ids)


def counts_its_samples():
    """It cannot have steps skipped, since it keeps a count that is no count of steps."""
    samples = 0
    for ids in padded():
        step(ids)
        samples += len(ids)
    assert samples == COUNT


def one_shape():
    train(DataLoader(Documents(lambda index: 30, 10**7), 4))


def slow_data():
    train(padded(Documents(lambda index: time.sleep(0.01) or length_of(index), 10**6)))


def evaluates():
    train(padded(Documents(lambda index: 30)))
    with torch.no_grad():
        for ids in padded():
            model(ids.cuda())


def collects_features():
    with torch.no_grad():
        features = [model(ids.cuda()).mean(1).cpu() for ids in padded(Documents(lambda index: 30, 20000))]
    everything = torch.cat(features).cuda()
    everything @ everything.T


def leaks(epochs="1000", lets_go=""):
    kept = []
    for _ in range(int(epochs)):
        kept = [] if lets_go else kept
        for ids in padded(Documents(lambda index: 30, 400)):
            step(ids)
            kept.append(torch.empty(1 << 20, dtype=torch.uint8, device="cuda"))


def two_ranks():
    global model
    torch.distributed.init_process_group("nccl")
    model = nn.parallel.DistributedDataParallel(model)
    train(padded(sampler=torch.utils.data.DistributedSampler(Documents(), shuffle=False)))
    torch.distributed.barrier()


def main(jobs):
    jobs[sys.argv[1]](*sys.argv[2:])


if __name__ == "__main__":
    main(globals())
