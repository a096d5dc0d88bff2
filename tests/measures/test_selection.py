import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from pnka.measures import neighbors


@pytest.mark.parametrize("count", [neighbors.counts_by_cutoff, neighbors.counts_by_rank])
@pytest.mark.parametrize("distinct_values", [1, 5, 200, 10**6])
@pytest.mark.parametrize("sizes", [[1], [40, 3, 255], [299, 256]])
def test_counts_equal_those_of_a_stable_sort(count, distinct_values, sizes):
    blocks = np.random.default_rng(0).integers(distinct_values, size=(2, 37, 300)).astype(np.int32)
    orders = blocks.argsort(axis=2, kind="stable")
    expected = [[len(set(a[:size]) & set(b[:size])) for a, b in zip(*orders, strict=True)] for size in sizes]
    assert_array_equal(count(*torch.from_numpy(blocks), sizes), expected)
