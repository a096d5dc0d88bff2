import numpy as np
import pytest
import torch
from definitions import linear_kernel, plain_cka, plain_rows, related_pair, standardized
from numpy.testing import assert_allclose, assert_array_equal
from pretend_gpu import pretend_gpu

from pnka import InputError
from pnka.measures import changes
from pnka.measures.changes import axes_of, group_pulls, pulls_on, strongest_pulls
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair


def assert_are_the_plain_axes(axes, Y, Z, count=3):
    K, L = linear_kernel(Y), linear_kernel(Z)
    values, vectors = np.linalg.eigh(L / np.linalg.norm(L) - K / np.linalg.norm(K))
    top = np.argsort(-abs(values))[:count]
    assert_allclose(axes.shares, values[top] ** 2 / (2 - 2 * plain_cka(Y, Z)), rtol=1e-4)
    assert_array_equal(axes.stronger_in_b, values[top] > 0)
    expected = vectors[:, top] * np.sign((vectors[:, top] ** 3).sum(0)) * len(Y) ** 0.5
    assert_allclose(axes.positions, expected, atol=0.01)


@pytest.mark.parametrize("shape", [(600, 200, 140), (60, 300, 200), (300, 3, 2), (5, 4, 4), (13, 40, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_axes_equal_the_definition(shape, dtype):
    Y, Z = related_pair(*shape, dtype=dtype)
    assert_are_the_plain_axes(axes_of(Pair(Y + 100, Z)), Y + 100, Z)


@pytest.mark.parametrize("size", [1e-4, 0.1])
def test_a_small_change_loses_no_digits(size, small_blocks):
    Y, Z = related_pair(200, 16, 16)
    Z = Y + np.float32(size) * Z**2
    assert_are_the_plain_axes(axes_of(Pair(Y, Z)), Y, Z)


def test_axes_are_standardized_on_request_and_describe_all_points_whatever_the_reference():
    Y, Z = related_pair(100, 8, 8)
    Y *= np.geomspace(1, 1000, 8, dtype=np.float32)
    pair = Pair(*(Matrix.of(X, "X").standardized() for X in (Y, Z)), reference=np.arange(30))
    assert_are_the_plain_axes(axes_of(pair), standardized(Y), standardized(Z))


def test_the_shares_of_all_axes_add_up_to_1_and_the_same_geometry_has_none():
    Y, Z = related_pair(50, 3, 2)
    shares = axes_of(Pair(Y, Z), 20).shares
    assert (len(shares), shares.sum()) == (5, pytest.approx(1, abs=1e-5))
    assert axes_of(Pair(Y, 3 * Y[:, ::-1] + 1)).positions.shape == (50, 0)


@pytest.mark.parametrize("sampled", [3000, 500])
def test_a_new_trait_is_the_first_axis_also_from_a_sample(sampled, monkeypatch):
    monkeypatch.setattr(changes, "SAMPLED_POINTS", sampled)
    Y, _ = related_pair(3000, 16, 16)
    trait = np.arange(3000) % 10 < 3
    pair = Pair(Y, np.column_stack([Y, 5 * trait]).astype(np.float32))
    axes = axes_of(pair)
    assert axes.is_exact == (sampled == 3000)
    assert axes.stronger_in_b[0] and axes.shares[0] == pytest.approx(0.78, abs=0.06)
    assert np.corrcoef(axes.positions[:, 0], trait)[0, 1] > 0.98
    assert_array_equal(axes_of(pair).positions, axes.positions)


def test_axes_are_refused_under_the_rbf_kernel():
    with pytest.raises(InputError, match='kernel="linear"'):
        axes_of(Pair(*related_pair(20), kernel="rbf"))


def plain_pulls(Y, Z, kernel, reference):
    """(N, N), with NaN in the columns outside the reference."""
    K, L = (plain_rows(X, "pnka", kernel, reference) for X in (Y, Z))
    pulls = np.full((len(Y), len(Y)), np.nan)
    columns = slice(None) if reference is None else reference
    pulls[:, columns] = L / np.linalg.norm(L, axis=1, keepdims=True) - K / np.linalg.norm(K, axis=1, keepdims=True)
    return pulls


@pytest.mark.parametrize(("kernel", "width"), [("linear", 6), ("linear", 150), ("rbf", 6)])
@pytest.mark.parametrize(("reference", "standardize"), [(None, False), (np.arange(0, 90, 2), True)])
def test_pulls_equal_the_definition(kernel, width, reference, standardize, small_blocks):
    (Y, Z), units = related_pair(90, width, width), np.arange(90) // 3
    matrices = [Matrix.of(X, "X").standardized(standardize) for X in (Y, Z)]
    pair = Pair(*matrices, kernel=kernel, reference=reference, units=units)
    plain = [standardized(X, X[reference]) for X in (Y, Z)] if standardize else (Y, Z)
    expected, rows = plain_pulls(*plain, kernel, reference), np.array([41, 0, 7, 88])

    assert_allclose(pulls_on(pair, 7), expected[7], atol=1e-6)
    assert np.nansum(pulls_on(pair, 7) ** 2) / 2 == pytest.approx(1 - pair.products.cosines()[7].item(), abs=1e-5)

    codes = np.array([0, -1, 2, 2, 3])[np.arange(90) % 5]
    means = group_pulls(pair, codes)
    assert_allclose(means[:, [0, 2, 3]].T, [np.nanmean(expected[:, codes == g], axis=1) for g in (0, 2, 3)], atol=1e-6)
    assert np.isnan(means[:, 1]).all()
    assert_allclose(group_pulls(pair, codes, rows), means[rows], atol=1e-12)

    found = strongest_pulls(pair, rows, 4)
    others = np.where(units[rows, None] == units, np.nan, expected[rows])
    assert_array_equal(found.toward, np.argsort(-others)[:, :4])
    assert_array_equal(found.away, np.argsort(others)[:, :4])
    assert_allclose(found.toward_pulls, -np.sort(-others)[:, :4], atol=1e-6)
    assert_allclose(found.away_pulls, np.sort(others)[:, :4], atol=1e-6)


def test_the_strongest_pulls_name_each_distinct_point_once_and_then_run_out():
    (Y, Z), rows = related_pair(6, 3, 3), np.arange(12) % 6
    found = strongest_pulls(Pair(Y[rows], Z[rows]), np.array([8]), 20)
    named = np.r_[found.toward[0], found.away[0]]
    assert sorted(named[named >= 0]) == [0, 1, 3, 4, 5]
    assert_array_equal(np.isnan(found.toward_pulls), found.toward < 0)


def test_a_point_without_a_score_has_no_pulls():
    Y, Z = related_pair(21, 4, 4, np.float64)
    Y[7] = np.delete(Y, 7, axis=0).mean(axis=0)
    pair = Pair(Y, Z)
    assert np.isnan(pulls_on(pair, 7)).all()
    assert np.isnan(group_pulls(pair, np.arange(21) % 2)[7]).all()
    assert (strongest_pulls(pair, np.array([7])).toward == -1).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_on_a_gpu(kernel):
    def all_of(pair):
        axes = axes_of(pair).positions if kernel == "linear" else 0
        return axes, pulls_on(pair, 3), group_pulls(pair, np.arange(50) % 3), strongest_pulls(pair, np.arange(5))

    Y, Z = related_pair(50, 5, 5)
    with pretend_gpu():
        found = all_of(Pair(torch.from_numpy(Y).cuda(), Z, kernel=kernel))
    for own, expected in zip(found, all_of(Pair(Y, Z, kernel=kernel)), strict=True):
        assert_allclose(own, expected, atol=1e-5)
