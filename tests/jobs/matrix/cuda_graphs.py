"""Jobs that capture CUDA graphs."""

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
