import torch
from parts import main, mlp, rows, train_step
from torch import nn


def hook_keeps_features():
    net, features = mlp(4), []

    def keep(module, inputs, output):
        features.append(output.detach().clone())  # hook_keeps_features

    net[2].register_forward_hook(keep)
    for _ in range(500):
        train_step(net, rows(4000))


def every_seventh_step():
    net, samples = mlp(4), []
    for step in range(2000):
        train_step(net, rows(3000 + step * 37 % 2000))
        if step % 7 == 3:
            samples.append(torch.empty(10000, 1024, device="cuda"))  # every_seventh_step


def concatenation():
    net, results = mlp(2), rows(0)
    with torch.no_grad():
        for _ in range(500):
            results = torch.cat([results, net(rows(4000))])  # concatenation


def state_never_detached():
    cell, state, inputs = nn.GRUCell(1024, 1024).cuda(), rows(1500), rows(1500)
    for _ in range(500):
        state = cell(inputs, state)  # state_never_detached
        state.mean().backward(retain_graph=True)


def no_modules():
    table, hits = rows(4000), []
    for _ in range(500):
        query = rows(4000)
        for _ in range(3):
            query = query * table
        hits.append(query + 1)  # no_modules


main(globals())
