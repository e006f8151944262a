"""Tests for the plug-in to judge. Each name says how it must end."""

import pytest
import torch

MIB = 1 << 20
cache = []


def take(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


@pytest.fixture
def weights():
    return take(300)


@pytest.mark.limit_gpu_memory("100M")
def test_passes_at_its_limit_beside_a_fixture(weights):
    for _ in range(3):
        take(100)


@pytest.mark.limit_gpu_memory("100 mb")
def test_fails_over_its_limit():
    first = torch.empty(80 * MIB, dtype=torch.uint8, device="cuda")  # first
    torch.empty(40 * MIB, dtype=torch.uint8, device="cuda")  # second


@pytest.mark.limit_gpu_memory("10M")
def test_fails_although_it_resets_pytorchs_peak():
    take(20)
    torch.cuda.reset_peak_memory_stats()


@pytest.mark.limit_gpu_memory(MIB)
@pytest.mark.limit_gpu_leaks(0)
def test_passes_with_the_workspace_of_the_first_product():
    square = torch.ones(64, 64, device="cuda", requires_grad=True)
    (square @ square).sum().backward()


@pytest.mark.limit_gpu_leaks("1M")
def test_fails_with_a_leak():
    take(200)
    cache.append(torch.empty(2 * MIB, dtype=torch.uint8, device="cuda"))  # leak


@pytest.mark.limit_gpu_leaks("1M")
def test_passes_with_garbage_in_a_cycle():
    cycle = [take(50)]
    cycle.append(cycle)


@pytest.mark.limit_gpu_memory("1M")
def test_fails_although_it_frees_as_much():
    cache.clear()
    take(2)


@pytest.mark.limit_gpu_memory("lots")
def test_fails_with_a_bad_size():
    take(1)


@pytest.mark.xfail(strict=True)
@pytest.mark.limit_gpu_memory("1M")
def test_is_expected_to_fail():
    take(2)


def test_passes_unmarked():
    take(500)
