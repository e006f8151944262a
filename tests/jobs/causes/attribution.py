"""Jobs whose memory has to be traced to the right line."""

import ctypes
import os

import torch
from parts import main, mlp, rows
from torch import nn


def installed_model():
    from zoo import Tower

    Tower().cuda()(rows(10000))  # installed_model


def compiled(backend):
    def tower(x, weight):
        for _ in range(60):
            x = (x @ weight).tanh()
        return x

    weight = torch.empty(1024, 1024, device="cuda", requires_grad=True)
    torch.compile(tower, backend=backend)(rows(10000), weight)  # compiled


def kinds():
    embed = nn.Embedding(50000, 256).cuda()  # weights
    optimizer = torch.optim.Adam(embed.parameters())
    tokens = torch.zeros(64, 512, dtype=torch.long, device="cuda")  # other
    hidden = embed(tokens)  # gradients
    hidden.sum().backward()
    del hidden
    optimizer.step()  # optimizer_state
    saved = embed(tokens).exp()  # activations
    os._exit(0)


def marked():
    recorder, net, kept = ctypes.CDLL(None), mlp(2), []
    for _ in range(9):
        recorder.vramtrace_step()
        for _ in range(3):
            net(rows(100)).mean().backward()
        recorder.vramtrace_label_begin(b"samples")
        kept.append(torch.empty(200 << 20, dtype=torch.uint8, device="cuda"))
        recorder.vramtrace_label_end()


main(globals())
