import numpy as np
import pytest
import torch
from definitions import plain_neighbor_measures, related_pair, row_cosines, standardized
from numpy.testing import assert_allclose
from pretend_gpu import pretend_gpu
from scipy.linalg import orthogonal_procrustes

from pnka import InputError
from pnka.measures import directions
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

NEIGHBOR_MEASURES = ["neighbor_overlap", "jaccard", "rank_similarity", "second_order_cosine"]


def test_the_built_in_measures_are_listed_in_order():
    assert list(MEASURES)[:8] == ["pnka", "unbiased", *NEIGHBOR_MEASURES, "aligned_cosine", "cosine"]
    assert [name for name in MEASURES if MEASURES[name].uses_neighbors] == NEIGHBOR_MEASURES


@pytest.mark.parametrize("reference", [None, np.arange(3, 150, 2)])
@pytest.mark.parametrize(("k", "offset", "standardize"), [(1, 0, False), (2, 1000, False), (40, 3, True)])
def test_neighbor_measures_equal_their_definitions(reference, k, offset, standardize, monkeypatch, small_blocks):
    monkeypatch.setattr(directions, "QUERIES", 64)
    monkeypatch.setattr(directions, "CANDIDATES", 100)
    arrays = [X + np.float32(offset) for X in related_pair(150, 8, 12)]
    pair = Pair(*(Matrix.of(X, "X").standardized(standardize) for X in arrays), k=k, reference=reference)
    if standardize:
        arrays = [standardized(X, None if reference is None else X[reference]) for X in arrays]
    for name, expected in plain_neighbor_measures(*arrays, k, reference).items():
        assert_allclose(MEASURES[name].scores(pair), expected, atol=1e-6, err_msg=name)


def test_neighbor_measures_share_one_search(monkeypatch):
    pair = Pair(*related_pair(30))
    MEASURES["jaccard"].scores(pair)
    monkeypatch.delattr(directions, "placed_distances")
    assert all(np.isfinite(MEASURES[name].scores(pair)).all() for name in NEIGHBOR_MEASURES)


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("reference", [None, np.arange(20)])
def test_the_same_features_score_1_even_with_copies_and_a_small_reference(name, reference):
    Y, _ = related_pair(60, 30)
    Y[:12] = Y[0]
    assert_allclose(MEASURES[name].scores(Pair(Y, 4 * Y, reference=reference)), 1, atol=1e-5)


@pytest.mark.parametrize("name", [*NEIGHBOR_MEASURES, "cosine"])
def test_only_a_row_of_zeros_has_no_score(name):
    Y, Z = related_pair(40, 5, 5)
    Y[3] = Z[9] = 0
    assert np.flatnonzero(np.isnan(MEASURES[name].scores(Pair(Y, Z)))).tolist() == [3, 9]


def test_more_neighbors_than_the_reference_has_are_refused():
    with pytest.raises(InputError, match="from 1 to 9, since they are sought among 10 points"):
        MEASURES["jaccard"].scores(Pair(*related_pair(40), reference=np.arange(10)))


def test_cosine_is_of_the_vectors_as_given(small_blocks):
    Y, Z = related_pair(50, 6, 6, np.float64)
    pair = Pair(*(Matrix.of(X, "X").standardized() for X in (1e200 * (Y + 1), Z)), reference=np.arange(9))
    assert_allclose(MEASURES["cosine"].scores(pair), row_cosines(Y + 1, Z), atol=1e-12)
    with pytest.raises(InputError, match="A has 6 features and B has 5"):
        MEASURES["cosine"].scores(Pair(Y, Z[:, :5]))


@pytest.mark.parametrize("copies", [1, 20])
def test_the_aligned_cosine_is_fitted_on_the_reference(copies):
    (Y, Z), rows = related_pair(90, 6, 6), np.arange(0, 90, 3)
    y, z = (X - X[rows].mean(0, dtype=float) for X in (Y, Z))
    expected = row_cosines(y @ orthogonal_procrustes(y[rows], z[rows])[0], z)
    pair = Pair(np.tile(Y, copies), np.tile(Z, copies), reference=rows)  # 20 copies make it wider than long
    assert_allclose(MEASURES["aligned_cosine"].scores(pair), expected, atol=1e-5)


@pytest.mark.parametrize("name", MEASURES)
def test_on_a_gpu(name):
    (Y, Z), rows = related_pair(60, 5, 5), np.arange(30)
    with pretend_gpu():
        scores = MEASURES[name].scores(Pair(torch.from_numpy(Y).cuda(), Z, reference=rows))
    assert_allclose(scores, MEASURES[name].scores(Pair(Y, Z, reference=rows)), atol=1e-5)
