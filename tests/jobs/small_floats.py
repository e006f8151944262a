"""Prints floats that depend on no data. The argument is the device, and the CPU's are the right ones."""

import json
import sys

import torch
from torch import nn

device = sys.argv[1]
torch.set_default_device(device)


def rounded(tensor):
    return [float(f"{each:.4g}") for each in tensor.flatten().tolist()]


def steps(**options):
    model = nn.Linear(8, 8)
    optimizer = torch.optim.AdamW(model.parameters(), torch.tensor(0.5), **options)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    scaler = torch.amp.GradScaler(device, init_scale=4, growth_interval=2)
    for _ in range(3):
        scaler.scale(model(torch.ones(8)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
    return [optimizer.state[model.bias]["step"].item(), float(optimizer.param_groups[0]["lr"]), scaler.get_scale()]


betas = torch.linspace(1e-4, 0.02, 1000)
kept = (1 - betas).cumprod(0)
sigmas = ((1 - kept) / kept).sqrt()
timesteps = torch.tensor([999.0, 500.5, 1.0], device="cpu").to(device)
edited = torch.zeros(2, 3)
row = edited[1]
edited += 1.5
row.mul_(2)
edited[edited > 2] = -1
boxes = torch.tensor([[0, 0, 10, 10.5], [5, 5, 5, 9]])
exponents = torch.arange(0, 8, 2).float() / 8
entries = torch.sparse_coo_tensor([[2, 0, 2], [1, 1, 1]], [1.0, 2.0, 4.0], (3, 3)).coalesce()
results = {
    "adam": [steps(foreach=False), steps(fused=True)],
    "sigmas": rounded(sigmas[timesteps.long()]),
    "step index": (timesteps == timesteps[1]).nonzero().item(),
    "edited": edited.tolist(),
    "sound boxes": boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)].tolist(),
    "powers": [rounded(each) for each in (10000**exponents, torch.pow(2, exponents), 2 ** torch.arange(4))],
    "more powers": [rounded(each) for each in (exponents.ldexp(torch.arange(4)), torch.float_power(2, exponents))],
    "found": [torch.searchsorted(betas, 0.01).item(), torch.isin(3, torch.arange(4)).item()],
    "unique": edited.clone().requires_grad_().unique().tolist(),
    "halves": rounded(torch.full((2,), 0.25, dtype=torch.bfloat16) * 3),
    "complex": rounded(torch.polar(torch.ones(2), torch.tensor([0.5, 1.0])).conj().imag),
    "random": 0 < torch.rand(100).min().item() < 0.5 < torch.rand(100).max().item() < 1,
    "sparse": [entries.indices().tolist(), entries.values().tolist(), torch.eye(5).to_sparse()._nnz()],
    "not a number": [bool(torch.tensor(float("nan")).isnan()), bool((torch.ones(2) / 0).isfinite().any())],
}
print(json.dumps(results))
