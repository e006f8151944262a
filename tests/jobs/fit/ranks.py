"""Two ranks under torchrun, for ever. The second holds 1 GiB more."""

import itertools
import os

import torch

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
torch.distributed.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4096, 4096).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
ballast = torch.empty(rank << 30, dtype=torch.uint8, device="cuda")
for step in itertools.count():
    if step < 3:  # a collective keeps its tensors, such as DDP's first buckets, until PyTorch's watchdog next looks
        torch.distributed.group.WORLD._wait_for_pending_works()
    model(torch.randn(8, 4096, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
