"""Jobs that capture CUDA graphs."""

import random

import torch
from mode_parts import Tower, main, rows


def graph_for_each_shape(is_shared=False):
    """Each graph keeps the memory of its temporaries in a pool of its own."""
    net, graphs = Tower().cuda(), []
    with torch.no_grad():
        net(rows(8))
        for count in range(25000, 24000, -50):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=graphs[0].pool() if is_shared and graphs else None):
                net(rows(count)).sum()
            graph.replay()
            graphs.append(graph)


def graphs_then_long_run():
    net, graphs = Tower().cuda(), [torch.cuda.CUDAGraph() for _ in range(3)]
    with torch.no_grad():
        net(rows(8))
        for graph in graphs:
            with torch.cuda.graph(graph):
                net(rows(24000)).sum()
    for count in random.Random(0).choices(range(1, 200000), k=200000):
        torch.empty(count, device="cuda")
    rows(150000)


def kept_replays():
    net, batch, kept = Tower(4).cuda(), rows(16384), []
    net(batch).mean().backward()
    net.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = net(batch)
        output.mean().backward()
    for _ in range(100):
        graph.replay()
        kept.append(output.detach().clone())  # kept_replays


main(globals())
