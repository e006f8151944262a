import torch
from parts import main


def pinned_dataset():
    torch.empty(400 << 20, dtype=torch.uint8, pin_memory=True)  # pinned_dataset


def prefetched_batches():
    queue = []
    for _ in range(100):
        queue.append(torch.empty(16 << 20, dtype=torch.uint8).pin_memory())  # prefetched_batches


main(globals())
