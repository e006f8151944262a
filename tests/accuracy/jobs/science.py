"""Workloads that reach cuFFT, cuSOLVER and cuSPARSE."""

import torch
from loop import main, train
from torch import nn


def fourier_operator():
    weights = nn.ParameterList(torch.randn(32, 32, 24, 24, dtype=torch.cfloat) / 32 for _ in range(4)).cuda()

    def loss_of(_):
        x = torch.randn(24, 32, 250, 250, device="cuda")
        for weight in weights:
            spectrum = torch.fft.rfft2(x)
            mixed = torch.zeros_like(spectrum)
            mixed[..., :24, :24] = torch.einsum("bixy,ioxy->boxy", spectrum[..., :24, :24], weight)
            x = nn.functional.gelu(x + torch.fft.irfft2(mixed, x.shape[-2:]))
        return x.square().mean()

    train(weights, loss_of)


def gaussian_process():
    scales = nn.ParameterList([torch.ones(8)]).cuda()
    points, targets = torch.randn(10000, 8, device="cuda"), torch.randn(10000, 1, device="cuda")

    def loss_of(_):
        x = points * scales[0]
        factor = torch.linalg.cholesky(torch.exp(-torch.cdist(x, x).square()) + torch.eye(len(x), device="cuda"))
        return (targets * torch.cholesky_solve(targets, factor)).sum() + factor.diagonal().log().sum()

    train(scales, loss_of)


def low_rank_projection():
    """The SVD and QR of a gradient, as GaLore and LoftQ take them."""
    for _ in range(2):
        gradient = torch.randn(8192, 2048, device="cuda")
        left = torch.linalg.svd(gradient, full_matrices=False).U[:, :256]
        torch.linalg.qr(gradient.T @ left)


def sparse_graph_convolution():
    nodes = 500_000
    edges = (
        torch.sparse_coo_tensor(torch.randint(nodes, (2, 8_000_000)), torch.ones(8_000_000), (nodes, nodes))
        .cuda()
        .coalesce()
    )
    layers = nn.ModuleList(nn.Linear(128, 128) for _ in range(3)).cuda()

    def loss_of(_):
        x = torch.randn(nodes, 128, device="cuda")
        for layer in layers:
            x = torch.sparse.mm(edges, layer(x)).relu()
        return x.mean()

    train(layers, loss_of)


main(globals())
