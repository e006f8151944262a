"""A DataLoader that pins its batches on a thread of its own."""

from mode_parts import Tower, main, rows
from torch.utils.data import DataLoader


def kept_batches():
    net, kept = Tower(2).cuda(), []
    loader = DataLoader([rows(4096, "cpu")] * 40, batch_size=None, num_workers=1, pin_memory=True)
    for batch in loader:
        net(batch.cuda(non_blocking=True)).mean().backward()
        kept.append(batch)


main(globals())
