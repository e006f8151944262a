"""Jobs that call cuFFT, cuSOLVER, cuSPARSE and MAGMA. Each prints its name once it has checked its own results."""

import itertools
import sys

import torch
from torch import nn

torch.set_default_device("cuda")
TYPES = torch.float32, torch.float64, torch.complex64, torch.complex128


def spectrograms():
    sound, window = torch.randn(8, 16000, requires_grad=True), torch.hann_window(400)
    spectrum = torch.stft(sound, 400, 160, window=window, return_complex=True)
    assert spectrum.shape == (8, 201, 101)
    (torch.rand(80, 201) @ spectrum.abs().square()).log().mean().backward()
    assert torch.istft(spectrum, 400, 160, window=window).shape == sound.shape


def transforms():
    for dtype in torch.float16, torch.float32, torch.float64:
        volume = torch.randn(2, 16, 32, 64, dtype=dtype, requires_grad=True)
        again = torch.fft.irfftn(torch.fft.rfftn(volume, dim=(1, 2, 3)), dim=(1, 2, 3))
        again.sum().backward()
        assert volume.grad.shape == volume.shape
    assert torch.fft.fft(torch.randn(4099, 3), dim=0).shape == (4099, 3)


def factorizations():
    for dtype, shape in itertools.product(TYPES, [(8, 8), (600, 600), (20, 8, 8), (3, 200, 200)]):
        matrix = torch.randn(shape, dtype=dtype)
        matrix = matrix @ matrix.mH + torch.eye(shape[-1])
        factor = torch.linalg.cholesky(matrix)
        results = [
            torch.cholesky_solve(matrix, factor),
            torch.cholesky_inverse(factor),
            torch.linalg.inv(matrix),
            torch.linalg.solve(matrix, matrix),
            torch.linalg.lu_solve(*torch.linalg.lu_factor(matrix), matrix),
            torch.linalg.ldl_solve(*torch.linalg.ldl_factor(matrix), matrix),
            torch.linalg.lstsq(matrix, matrix).solution,
            torch.linalg.qr(matrix).Q,
            torch.linalg.eigh(matrix).eigenvectors,
            torch.linalg.svd(matrix).U,
            torch.linalg.pinv(matrix),
        ]
        assert [each.shape for each in results] == [shape] * len(results)
    for driver in "gesvd", "gesvdj", "gesvda":
        assert torch.linalg.svd(torch.randn(300, 50), full_matrices=False, driver=driver).U.shape == (300, 50)
    assert torch.linalg.eigvals(torch.randn(40, 40)).shape == (40,)


def magma():
    torch.backends.cuda.preferred_linalg_library("magma")
    for dtype in TYPES:
        matrix = torch.randn(300, 300, dtype=dtype)
        matrix = matrix @ matrix.mH + torch.eye(300)
        assert torch.linalg.lu_solve(*torch.linalg.lu_factor(matrix), matrix).shape == matrix.shape
        assert torch.linalg.cholesky(matrix).shape == matrix.shape
        assert torch.linalg.ldl_factor(matrix, hermitian=True).LD.shape == matrix.shape
    torch.backends.cuda.preferred_linalg_library("default")


def ring(nodes, degree, dtype=torch.float32):
    rows = torch.arange(nodes).repeat_interleave(degree)
    columns = (rows + torch.arange(degree).repeat(nodes)) % nodes
    return torch.sparse_coo_tensor(torch.stack([rows, columns]), torch.ones(len(rows), dtype=dtype)).coalesce()


def sparse_products():
    for dtype in TYPES:
        graph, dense = ring(1000, 4, dtype), torch.randn(1000, 16, dtype=dtype)
        rows = graph.to_sparse_csr()
        blocks = rows.to_sparse_bsr((4, 4))
        for matrix in graph, rows, blocks, rows.to_sparse_csc():
            assert (matrix @ dense).shape == dense.shape
        for matrix in rows, blocks:
            assert (matrix @ dense[:, 0]).shape == (1000,)
            assert torch.triangular_solve(dense, matrix).solution.shape == dense.shape
            assert torch.triangular_solve(dense[:, :1], matrix).solution.shape == (1000, 1)
        assert torch.sparse.sampled_addmm(rows, dense, dense.T)._nnz() == 4000
        if not dtype.is_complex:
            assert torch.bmm(torch.stack([graph, graph]), torch.stack([dense, dense])).shape == (2, 1000, 16)


def sparse_counts():
    """In a star, the paths of two steps are far more than the mean degree suggests."""
    hub, leaves = torch.zeros(299, dtype=torch.long), torch.arange(1, 300)
    edges = torch.stack([torch.cat([hub, leaves]), torch.cat([leaves, hub])])
    star = torch.sparse_coo_tensor(edges, torch.ones(598)).coalesce()
    for matrix in star, star.to_sparse_csr():
        assert (matrix @ matrix)._nnz() == 299 * 299 + 1
    assert star.index_select(0, torch.tensor([0, 0, 5]))._nnz() == 2 * 299 + 1
    rows = ring(1000, 4).to_sparse_csr()
    assert (rows @ rows)._nnz() == 7000
    assert rows.sum(1, keepdim=True)._nnz() == 1000
    assert 4000 <= (rows + rows)._nnz() <= 8000


def sparse_embeddings():
    table = nn.Embedding(100_000, 64, sparse=True)
    optimizer = torch.optim.SparseAdam(table.parameters())
    table(torch.arange(4096) % 1000).sum().backward()
    assert table.weight.grad.coalesce()._nnz() == 1000
    optimizer.step()


def two_of_four():
    weight = torch.sparse.SparseSemiStructuredTensorCUSPARSELT.from_dense(torch.randn(256, 512, dtype=torch.float16))
    assert weight.packed.nbytes == 256 * 512 * 2 * 9 // 16
    assert nn.functional.linear(torch.randn(64, 512, dtype=torch.float16), weight).shape == (64, 256)


for name in sys.argv[1:]:
    globals()[name]()
    print(name)
