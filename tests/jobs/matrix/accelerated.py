"""Accelerate wraps the model, the optimizer and the loader of the user's own loop."""

import torch
from accelerate import Accelerator
from mode_parts import Tower, main, row_counts, rows
from torch.utils.data import DataLoader


def long_batch():
    accelerator, net = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2), Tower(16)
    loader = DataLoader([rows(count, "cpu") for count in row_counts()], batch_size=None)
    net, optimizer, loader = accelerator.prepare(net, torch.optim.Adam(net.parameters()), loader)  # weights
    for batch in loader:
        with accelerator.accumulate(net):
            accelerator.backward(net(batch).mean())
            optimizer.step()  # optimizer_state
            optimizer.zero_grad()


main(globals())
