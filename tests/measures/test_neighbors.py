import numpy as np
import pytest
import torch
from definitions import plain_neighbors, plain_overlap, related_pair
from numpy.testing import assert_allclose, assert_array_equal

from pnka import PnkaWarning, neighbor_overlap
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.neighbors import neighbors_kept
from pnka.measures.pair import Pair


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("offset", "factor"), [(0, 1), (1000, 1), (0, 1e25)])
@pytest.mark.filterwarnings("ignore:k = 149")
def test_equals_sets_of_neighbors(metric, dtype, offset, factor, small_blocks):
    Y, Z = related_pair(150, 8, 12, dtype)
    Y = (Y + offset) * dtype(factor)
    sizes = [20, 1, 149]
    assert_allclose(neighbor_overlap(Y, Z, sizes, metric), [plain_overlap(Y, Z, k, metric) for k in sizes], atol=1e-6)


def test_one_k_gives_one_score_a_point_as_a_tensor():
    Y, Z = related_pair(50)
    assert_allclose(
        neighbor_overlap(torch.from_numpy(Y), Z.astype(float), k=5).numpy(), plain_overlap(Y, Z, 5, "cosine")
    )


def test_ties_go_to_the_lower_row():
    Y, Z = np.random.default_rng(0).integers(3, size=(2, 80, 2))
    assert_allclose(neighbor_overlap(Y, Z, 7, "l2"), plain_overlap(Y, Z, 7, "l2"))


def test_a_row_of_zeros_has_no_cosine_and_is_nobodys_close_neighbor():
    Y, Z = related_pair(60, 8, 8)
    Y[0] = Z[0] = 0
    with pytest.warns(PnkaWarning, match="row 0"):
        shares = neighbor_overlap(Y, Z, 10)
    assert np.isnan(shares[0])
    assert_allclose(shares[1:], plain_overlap(Y[1:], Z[1:], 10, "cosine"))


def test_a_k_that_is_most_of_the_set_warns():
    with pytest.warns(PnkaWarning, match="most of the 600 points, so even shuffled rows share 0.83"):
        neighbor_overlap(*related_pair(600, 4, 4))


@pytest.mark.parametrize("k", [0, 50, 2.5, [], [5, 500]])
def test_impossible_k_is_refused(k):
    with pytest.raises(ValueError, match="from 1 to 49"):
        neighbor_overlap(*related_pair(50), k=k)


def nearest_neighbors(Y, rows, k, centered=True):
    return nearest(Directions(Matrix.of(Y, "Y"), centered), rows, k)[0]


def test_nearest_neighbors_stream(small_blocks):
    Y, _ = related_pair(300)
    rows = np.array([299, 0, 17])
    assert_array_equal(nearest_neighbors(Y, rows, 40), plain_neighbors(Y - Y.mean(0), 40, "cosine")[rows])
    assert_array_equal(nearest_neighbors(Y + 99, rows, 9, centered=False), plain_neighbors(Y + 99, 9, "cosine")[rows])


@pytest.mark.parametrize(("count", "tolerance"), [(300, 1e-9), (1200, 0.03)])
def test_the_share_of_neighbors_kept_is_the_mean_overlap_however_often_rows_repeat(count, tolerance):
    Y, Z = related_pair(count, 8, 8)
    rows = np.r_[0:count, np.arange(200) % 7]
    expected = plain_overlap(Y, Z, 10, "cosine").mean()
    assert neighbors_kept(Pair(Y[rows], Z[rows])) == (pytest.approx(expected, abs=tolerance), 10)


def test_few_points_keep_fewer_neighbors_and_rows_of_zeros_keep_none():
    Y, _ = related_pair(12, 8, 8)
    Y[0] = 0
    assert neighbors_kept(Pair(Y, 2 * Y)) == (1, 3)
