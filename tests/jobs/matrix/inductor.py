"""Training under torch.compile, with Inductor's Triton kernels."""

import torch
from mode_parts import Tower, main, row_counts, rows


def long_batch():
    net = torch.compile(Tower().cuda(), dynamic=True)
    for count in row_counts():
        net(rows(count)).mean().backward()  # long_batch
        net.zero_grad()


main(globals())
