"""Jobs for the modes in which PyTorch takes each tensor straight from CUDA."""

import torch
from mode_parts import Tower, main, row_counts, rows


def long_batch():
    net = Tower().cuda()
    optimizer = torch.optim.Adam(net.parameters())
    for count in row_counts():
        net(rows(count)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def kept_outputs():
    net, kept = Tower(2).cuda(), []
    for _ in range(100):
        output = net(rows(16384))
        output.mean().backward()
        kept.append(output.detach().clone())  # kept_outputs


def validation_with_graphs():
    net, total = Tower().cuda(), 0
    for _ in range(3):
        net(rows(4096)).mean().backward()
    for _ in range(100):
        total += net(rows(4096)).mean()


main(globals())
