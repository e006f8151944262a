import contextlib

import torch
from parts import main, megabytes, mlp, rows, train_step


def bad_index():
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        megabytes(4000)
    train_step(mlp(40), rows(100))
    try:
        torch.cuda.synchronize()  # bad_index
    finally:
        rows(8).add_(1)


def no_cublas():
    rows(8) @ rows(1024)  # no_cublas


def old_driver():
    torch.cuda.init()  # old_driver


main(globals())
