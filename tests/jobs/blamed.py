"""Usage: blamed.py CASE. Logs a loss and takes a shape from floats, as any job may, and then fails as the case says."""

import ctypes
import sys

import torch
from torch import nn

layer = nn.Linear(64, 64).cuda()
x = layer(torch.randn(4096, 64, device="cuda"))
total = 0
total += x.square().mean().item()  # made up for leaving
print(total, len(x[x[:, 0] > 0.5]))
driver = ctypes.CDLL("libcuda.so.1")


def accuracy():
    return (x > 2).float().mean().item()  # made up for threshold


def division():
    correct = (x > 2).sum().item()  # made up for division
    print(1 / correct)  # fails in division


def threshold():
    score = accuracy()
    if score < 0.01:
        raise RuntimeError("diverged")  # fails in threshold


def leaving():
    if total < 1e-6:
        sys.exit("no signal")  # fails in leaving


def emptiness():
    outliers = x[x > 2]  # made up for emptiness
    outliers.max()  # fails in emptiness


def large_read():
    on_host = x.detach().cpu()  # made up for large_read
    assert on_host.std() > 0  # fails in large_read


def missing_call():
    status = driver.cuStreamGetId(None, None)
    assert status == 0  # fails in missing_call


def mismatch():
    nn.Linear(32, 8).cuda()(x[x[:, 0] > 2])


def twice():
    loss = x.square().mean()
    shown = loss.item()
    print(shown, loss.backward(), loss.backward())


def typo():
    print(total, x.shap)


def deliberate():
    raise ValueError("no such data set")


def in_worker():
    def collate(rows):
        raise ValueError("no such label")  # fails in in_worker

    for _ in torch.utils.data.DataLoader(range(int(total) + 1), num_workers=1, collate_fn=collate):
        pass


def true_check():
    assert torch.linspace(0, 1, 5, device="cuda").max() > 1


def went_on():
    driver.cuGetExportTable(ctypes.byref(ctypes.c_void_p()), bytes(16))
    driver.cuStreamGetId(None, None)
    x.sum()
    sys.exit(3)


def full_card():
    driver.cuGetExportTable(ctypes.byref(ctypes.c_void_p()), bytes(16))
    torch.empty(1 << 40, device="cuda")


globals()[sys.argv[1]]()
