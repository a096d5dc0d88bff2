import weakref

import numpy as np
import pytest
import torch
from definitions import rbf_kernel, related_pair, row_cosines
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pnka import pnka
from pnka.measures import rbf
from pnka.measures.rbf import median_distance


@pytest.mark.parametrize("bandwidth", [0.1, 1, 10])
def test_equals_the_definition(bandwidth, small_blocks):
    Y, Z = related_pair(300, 6, 9)
    expected = row_cosines(rbf_kernel(Y, bandwidth), rbf_kernel(Z, bandwidth))
    assert_allclose(pnka(Y, Z, kernel="rbf", bandwidth=bandwidth), expected, atol=1e-6)


def test_bandwidth_matters_and_a_wide_kernel_is_linear():
    Y, Z = related_pair(100, 6, 9)
    narrow, wide, widest = (pnka(Y, Z, kernel="rbf", bandwidth=bandwidth) for bandwidth in (0.1, 10, 1e6))
    assert np.abs(narrow - wide).mean() > 0.1
    assert_allclose(widest, pnka(Y, Z), atol=1e-5)


def test_reference_set():
    Y, Z = related_pair(200, 6, 9)
    expected = row_cosines(rbf_kernel(Y[:20], 1, Y[20:]), rbf_kernel(Z[:20], 1, Z[20:]))
    assert_allclose(pnka(Y[:20], Z[:20], kernel="rbf", reference=(Y[20:], Z[20:])), expected, atol=1e-6)


def test_mostly_duplicate_rows_use_the_median_of_the_rest():
    Y, Z = related_pair(100, 30, 9)
    Y[:85] = Y[0]
    assert_allclose(pnka(Y, Z, kernel="rbf"), row_cosines(rbf_kernel(Y, 1), rbf_kernel(Z, 1)), atol=1e-6)


@pytest.mark.parametrize("count", [3, 4, 5, 301])
@pytest.mark.parametrize("rounded", [False, True])
def test_the_median_is_exact(count, rounded, small_blocks):
    points = related_pair(count, 5, dtype=np.float64)[0]
    points = points.round() if rounded else points
    assert median_distance(torch.from_numpy(points)) == pytest.approx(np.median(pdist(points)), rel=1e-12)


def test_the_median_is_exact_when_its_bin_holds_many_distances(monkeypatch):
    monkeypatch.setattr(rbf, "_DROPPED_BITS", 52)
    points = related_pair(600, 40, dtype=np.float64)[0]
    assert median_distance(torch.from_numpy(points)) == pytest.approx(np.median(pdist(points)), rel=1e-12)


class LiveStorages(TorchDispatchMode):
    """How many allocations were alive at once."""

    def __init__(self):
        super().__init__()
        self.alive, self.most = weakref.WeakSet(), 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self.alive.add(tensor.untyped_storage())
        self.most = max(self.most, len(self.alive))
        return result


def test_nothing_is_kept_from_block_to_block(monkeypatch):
    """Small results that stay between large temporaries fragment the heap, until it holds the whole kernel."""
    monkeypatch.setattr(rbf, "_block_length", lambda reference: 10)
    monkeypatch.setattr(rbf, "_DROPPED_BITS", 52)
    most = []
    for count in (30, 120):
        with LiveStorages() as storages:
            pnka(*related_pair(count, 4, 4), kernel="rbf")
        most.append(storages.most)
    assert 10 < most[1] <= most[0] + 2


def test_gradients_flow():
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(20, 3, 4))
    pnka(Y, Z, kernel="rbf").mean().backward()
    assert Y.grad.isfinite().all()
    assert Y.grad.abs().max() > 0


def test_gradients_are_right_for_a_fixed_median(monkeypatch):
    monkeypatch.setattr(rbf, "median_distance", lambda points: 1.5)
    monkeypatch.setattr(rbf, "_block_length", lambda reference: 3)
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(7, 2, 2, np.float64))
    assert torch.autograd.gradcheck(lambda Y, Z: pnka(Y, Z, kernel="rbf"), (Y, Z))


def test_too_many_points_are_refused_at_once():
    points = np.arange(50_001)
    with pytest.raises(ValueError, match=r"limited to 50,000 .* reference="):
        pnka(points, points, kernel="rbf")
