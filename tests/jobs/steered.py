"""Jobs whose way depends on values. Each prints what it saw."""

import ctypes
import gc
import json
import queue
import sys
import threading

import torch
import torch.distributed as dist
from torch import nn


def llama(device):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 64, "hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, eos_token_id=None, **sizes)).to(device)
    masks = []
    model.model.layers[0].register_forward_pre_hook(
        lambda _, args, kwargs: masks.append(kwargs["attention_mask"] is not None), with_kwargs=True
    )
    prompt = torch.full((4, 6), 5, device=device)
    mask = torch.ones_like(prompt)
    model(prompt, attention_mask=mask)
    mask[0, :2] = 0
    tokens = model.generate(prompt, attention_mask=mask, max_new_tokens=6, pad_token_id=1)
    return {"tokens": tokens.shape[1], "masks": masks}


def allocations(state):
    net = nn.Sequential(nn.Embedding(500, 256), nn.Linear(256, 500)).cuda()
    optimizer = torch.optim.Adam(net.parameters())
    ctypes.PyDLL(None).vramtrace_sim_pause_values(state == "off")
    gc.disable()
    torch.cuda.memory._record_memory_history(context=None)
    for _ in range(2):
        tokens = torch.arange(512, device="cuda").view(8, 64) % 500
        mask = tokens % 2 == 1
        scores = net(tokens).masked_fill(mask[..., None], 0) * (mask[..., None] * 0.5 + 1)
        scores = torch.where(mask[..., None], scores, 1.0).gather(2, tokens[..., None].expand(-1, -1, 500))
        nn.functional.cross_entropy(scores[tokens[:, 0] % 8].flatten(0, 1), tokens.flatten()).backward()
        (scores.topk(2).indices.sum() + (scores > 0.5).any() + 2 ** torch.linspace(0, 1, 9, device="cuda").sum()).item()
        nn.utils.clip_grad_norm_(net.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
    events = [[each["action"], each["size"]] for each in torch.cuda.memory._snapshot()["device_traces"][0]]
    return {"events": events, "count": mask.sum().item()}


def exchange(rank, store):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=2)
    gathered, sent = [None, None], [f"from {rank}"]
    dist.all_gather_object(gathered, {"rank": 1, "more": "x" * 99} if rank else {"rank": 0})
    dist.broadcast_object_list(sent, src=1)
    total = torch.arange(2, device="cuda") + rank + 1
    dist.all_reduce(total)
    rate = torch.tensor(rank + 0.25, device="cuda")
    dist.all_reduce(rate)
    if rank == 0:
        print(json.dumps({"gathered": gathered, "sent": sent, "sum": [*total.tolist(), (rate * 2).item()]}))
    dist.destroy_process_group()


def objects(store):
    torch.multiprocessing.spawn(exchange, args=(store,), nprocs=2)
    sys.exit()


def compiled():
    @torch.compile
    def advance(position, lengths, x):
        position.add_(1)
        x = x * lengths[:, None]
        torch._dynamo.graph_break()
        return x.sin()

    position, lengths = torch.full((), 5, device="cuda"), torch.full((3,), 6, device="cuda")
    for _ in range(3):
        advance(position, lengths, torch.empty(3, 8, device="cuda"))
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    return {"changed": position.item(), "beside": lengths.sum().item(), "graphs": graphs}


def left_by_compiler():
    """The compiler gives up on a function, which then runs with its hook still in place."""

    def scaled(lengths, x):
        for _ in range(2):
            torch._dynamo.graph_break()
            x = (x.half() * 2).float()
        if lengths.sum() != 18:
            sys.exit(1)
        return (lengths + 1).tolist(), x.sum().item() > 0

    @torch.compile(backend="eager")
    def leave(x):
        sys.exit(0 if len(x) else 1)

    seen = torch.compile(scaled, backend="eager")(torch.full((3,), 6, device="cuda"), torch.ones(8, device="cuda"))
    print(json.dumps([*seen, torch._dynamo.utils.counters["stats"]["unique_graphs"]]))
    leave(torch.ones(8, device="cuda"))


def total():
    return torch.arange(4, device="cuda").sum().item()


def traced():
    def tracer(*_):
        return tracer

    sys.settrace(tracer)
    return [total(), sys.gettrace() is tracer]


def threads():
    """The first begins before CUDA does, and the second starts CUDA while the main thread waits."""
    tensors, totals = queue.Queue(), []
    both = [
        threading.Thread(target=lambda: totals.append(tensors.get().sum().item())),
        threading.Thread(target=lambda: (totals.append(total()), tensors.put(torch.full((2,), 4, device="cuda")))),
    ]
    for thread in both:
        thread.start()
    for thread in both:
        thread.join()
    return totals


def graph():
    """Ten million edges, of which each tenth is a loop and half are there twice."""
    nodes = torch.arange(10_000_000) % 5_000_000
    edges = torch.stack([nodes, nodes + (nodes % 10 > 0)]).cuda()
    kept = edges[:, edges[0] != edges[1]]
    matrix = torch.sparse_coo_tensor(kept, torch.ones(kept.shape[1], device="cuda"), (5_000_001,) * 2).coalesce()
    return [kept.shape[1], matrix._nnz(), matrix.indices()[:, -1].tolist()]


def ranked():
    return len(torch.empty(1024, 1024, device="cuda").sort().indices)


def waiting():
    for _ in range(5000):
        if torch.empty(4, device="cuda").sum() > 1:
            break


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
