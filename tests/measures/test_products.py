"""Both back ends, whichever of them this processor would get."""

import pytest
import torch
from definitions import plain_cka, plain_overlap, plain_pnka, related_pair
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode

from pnka import cka, neighbor_overlap, pnka
from pnka.measures import products
from pnka.measures.matrix import Matrix
from pnka.measures.pair import pairs_of

pytestmark = pytest.mark.skipif(not products.has_onednn(), reason="this build of torch has one back end")


@pytest.fixture(params=products.BACKENDS)
def backend(request, monkeypatch):
    monkeypatch.setattr(products, "backend", lambda: request.param)
    return request.param


class OneDnnCalls(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        if "mkldnn" in str(function):
            self.count += 1
            assert all(operand.is_contiguous() or operand.T.is_contiguous() for operand in arguments[:2])
        return function(*arguments, **(keywords or {}))


@pytest.mark.parametrize("shape", [(1300, 300, 140), (140, 300, 500), (600, 900, 700)])
@pytest.mark.parametrize("outlier", [1, 3e4])
def test_scores_equal_the_definition(shape, outlier, backend):
    Y, Z = related_pair(*shape)
    Y[0, :2] = outlier
    with OneDnnCalls() as calls, torch.autocast("cpu"):
        scores = pnka(Y, Z)
    assert (calls.count > 0) == (backend == "onednn")
    assert_allclose(scores, plain_pnka(Y, Z), atol=1e-5, rtol=0)
    assert cka(Y, Z) == pytest.approx(plain_cka(Y, Z), abs=1e-5)


def test_grids_and_neighbors_equal_the_definition(backend):
    Y, Z = related_pair(400, 40, 50)
    y, z = Matrix.of(Y, "Y"), Matrix.of(Z, "Z")
    assert_allclose(pairs_of([y, z], [z])[0][0].products.cosines(), plain_pnka(Y, Z), atol=1e-5)
    assert_allclose(neighbor_overlap(Y, Z, 20), plain_overlap(Y, Z, 20, "cosine"), atol=1e-6)


def test_gradients_reach_one_input_alone(backend):
    Y, Z = map(torch.from_numpy, related_pair())
    (expected,) = torch.autograd.grad(pnka(Y.requires_grad_().double(), Z).sum(), Y)
    torch.testing.assert_close(torch.autograd.grad(pnka(Y, Z).sum(), Y)[0], expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("vendor", "capability", "variable", "expected"),
    [
        ("AuthenticAMD", "AVX512", "", "onednn"),
        ("AuthenticAMD", "AVX2", "", "blas"),
        ("GenuineIntel", "AVX512", "", "blas"),
        ("", "DEFAULT", "", "blas"),
        ("AuthenticAMD", "AVX512", "blas", "blas"),
        ("GenuineIntel", "AVX2", "onednn", "onednn"),
    ],
)
def test_the_processor_decides(vendor, capability, variable, expected, monkeypatch):
    monkeypatch.setattr(products, "_processor", lambda: f"vendor_id\t: {vendor}")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: True)
    monkeypatch.setenv("PNKA_MATMUL", variable)
    assert products.backend.__wrapped__() == expected
