"""PyTorch workloads that check their own results. Usage: workloads.py NAME...; prints the name of each that passes."""

import sys

import torch
from torch import nn
from torch.nn import functional

MIB = 1 << 20


def train(net: nn.Module, *shape: int, steps: int = 2) -> None:
    optimizer = torch.optim.SGD(net.cuda().parameters(), 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        output = net(torch.empty(*shape, device="cuda"))
        (output[0] if isinstance(output, tuple) else output).mean().backward()
        optimizer.step()
    assert all(p.grad is not None and p.grad.shape == p.shape for p in net.parameters())


def failures() -> int:
    return int(torch.cuda.memory_stats().get("num_ooms", 0))


def transformer() -> None:
    net = nn.TransformerEncoder(nn.TransformerEncoderLayer(128, 4, 256, batch_first=True), 2).cuda()
    optimizer, scaler = torch.optim.Adam(net.parameters()), torch.amp.GradScaler()
    for _ in range(3):
        torch.ones(1).cuda()  # leaves a 1 in the block that found_inf gets next
        with torch.autocast("cuda"):
            loss = net(torch.empty(4, 64, 128, device="cuda")).mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    assert [int(state["step"]) for state in optimizer.state.values()] == [3] * len(list(net.parameters()))


def attention() -> None:
    for dtype in (torch.float16, torch.bfloat16, torch.float32):
        query = torch.empty(2, 8, 2048, 64, device="cuda", dtype=dtype, requires_grad=True)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        functional.scaled_dot_product_attention(query, query, query, is_causal=True).sum().backward()
        assert torch.cuda.max_memory_allocated() - before < 2 * 8 * 2048 * 2048 * 2, "the scores were materialised"


def convolutions() -> None:
    for benchmark in (False, True):
        torch.backends.cudnn.benchmark = benchmark
        flat = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.MaxPool2d(2), nn.ConvTranspose2d(16, 4, 3))
        train(flat, 4, 3, 32 + benchmark, 32)
        train(flat.to(memory_format=torch.channels_last), 4, 3, 32 + benchmark, 32)
        train(nn.Sequential(nn.Conv3d(2, 8, 3), nn.BatchNorm3d(8)), 2, 2, 8 + benchmark, 8, 8)
    torch.backends.cudnn.benchmark = False


@torch.no_grad()
def workspace_fallback() -> None:
    convolution = nn.Conv2d(16, 16, 3, padding=1, bias=False).cuda()
    image = torch.empty(1, 16, 1024, 1024, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    convolution(image)
    assert torch.cuda.max_memory_allocated() - before >= image.nbytes + 32 * MIB, "no workspace was taken"

    torch.cuda.empty_cache()
    filler = torch.empty(torch.cuda.mem_get_info()[0] - image.nbytes - 24 * MIB, dtype=torch.uint8, device="cuda")
    failed = failures()
    assert convolution(image).shape == image.shape
    assert failures() > failed
    del filler
    torch.cuda.empty_cache()


def recurrent() -> None:
    for net in (nn.LSTM(16, 32, 2, dropout=0.1, bidirectional=True), nn.LSTM(16, 32, 2, proj_size=8), nn.GRU(16, 32)):
        train(net, 10, 4, 16)
        (storage,) = {p.untyped_storage().data_ptr(): p.untyped_storage() for p in net.parameters()}.values()
        assert storage.nbytes() == sum(p.nbytes for p in net.parameters())


def streams() -> None:
    torch.cuda.empty_cache()
    side, block = torch.cuda.Stream(), torch.empty(64 * MIB, device="cuda")
    address = block.data_ptr()
    with torch.cuda.stream(side):
        block.mul_(2)
    block.record_stream(side)
    del block
    first, second = torch.empty(64 * MIB, device="cuda"), torch.empty(64 * MIB, device="cuda")
    assert first.data_ptr() != address, "the block was reused while the other stream was busy"
    assert second.data_ptr() == address


def pinned() -> None:
    batch = torch.arange(8).pin_memory()
    assert batch.is_pinned()
    assert batch.cuda(non_blocking=True).tolist() == list(range(8))


def graphs() -> None:
    net, batch = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Linear(30, 8)).cuda(), torch.empty(2, 3, 32, 32, device="cuda")
    graphed = torch.cuda.make_graphed_callables(net, (batch,))
    graphed(batch).sum().backward()
    assert net[0].weight.grad is not None
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert torch.cuda.is_current_stream_capturing()
        doubled = batch * 2
    graph.replay()
    assert doubled.shape == batch.shape


def read_back() -> None:
    values = torch.tensor([3, 1, 2]).cuda()
    assert values.clone().tolist() == [3, 1, 2]
    assert values[1].item() == 1
    del values
    assert torch.zeros(3, dtype=torch.int64, device="cuda").tolist() == [0, 0, 0], "a stale value"
    assert torch.ones(1000, device="cuda").nonzero().shape == (1000, 1)
    assert not torch.randn(4 * MIB, device="cuda").cpu().any()


def runtime_compiled() -> None:
    assert torch.special.i0e(torch.empty(8, device="cuda")).shape == (8,)


def data_parallel() -> None:
    train(nn.DataParallel(nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64))), 16, 64)
    assert torch.cuda.max_memory_allocated(1) > 0


def out_of_memory() -> None:
    held = []
    try:
        while True:
            held.append(torch.empty(100 * MIB, dtype=torch.uint8, device="cuda"))
    except torch.cuda.OutOfMemoryError:
        assert held
        assert torch.cuda.mem_get_info()[0] < 140 * MIB
    held.clear()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info()[0] > 1024 * MIB


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
        print(name, flush=True)
