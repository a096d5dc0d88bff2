import itertools

import numpy as np
import pytest
import torch
from definitions import linear_kernel, plain_pnka, plain_unbiased, related_pair, standardized
from numpy.testing import assert_allclose
from pretend_gpu import pretend_gpu

from pnka import InputError, PnkaWarning, cka, pnka
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair, pairs_of

# The Gram route with one panel and several, and kernel rows in one block and several.
SHAPES = [(200, 64, 48), (600, 300, 140), (40, 300, 500), (530, 400, 300), (4, 2, 2)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-11)])
def test_equals_the_definition(shape, dtype, tolerance, small_blocks):
    Y, Z = related_pair(*shape, dtype=dtype)
    assert_allclose(pnka(Y, Z, unbiased=True), plain_unbiased(Y, Z), atol=tolerance, rtol=0)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("shape", [(300, 8, 5), (60, 90, 70)])
def test_with_a_reference_inside_or_outside_the_points(shape, kernel, small_blocks):
    (Y, Z), rows = related_pair(*shape), np.arange(0, shape[0], 3)
    expected = plain_unbiased(Y, Z, kernel, rows)
    assert_allclose(Pair(Y, Z, kernel=kernel, reference=rows).forms["unbiased"].cosines(), expected, atol=1e-5)
    outside = pnka(Y[1::3], Z[1::3], kernel=kernel, reference=(Y[rows], Z[rows]), unbiased=True)
    assert_allclose(outside, expected[1::3], atol=1e-5)


@pytest.mark.parametrize("widths", [[5, 9, 3, 4], [90, 300, 70, 99]])
def test_every_cell_of_a_table(widths):
    arrays = [related_pair(120, 8, width)[1] for width in widths]
    arrays[2][0] *= 1000
    matrices = [Matrix.of(array, "a layer") for array in arrays]
    found = [[pair.forms["unbiased"].cosines() for pair in row] for row in pairs_of(matrices[:2], matrices[2:])]
    assert_allclose(found, [[plain_unbiased(Y, Z) for Z in arrays[2:]] for Y in arrays[:2]], atol=1e-5)


def hsic(K, L):
    """Song et al. (2012)."""
    K, L, n = K - np.diag(K.diagonal()), L - np.diag(L.diagonal()), len(K)
    return (K * L).sum() + K.sum() * L.sum() / (n - 1) / (n - 2) - 2 * K.sum(0) @ L.sum(0) / (n - 2)


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_cka_is_the_debiased_cka(shape):
    Y, Z = related_pair(*shape)
    K, L = linear_kernel(Y), linear_kernel(Z)
    expected = pytest.approx(hsic(K, L) / np.sqrt(hsic(K, K) * hsic(L, L)), abs=1e-5)
    assert cka(Y, Z, unbiased=True) == expected
    assert Pair(Y, Z).forms["unbiased"].alignment().item() == expected


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[2]])
@pytest.mark.parametrize("factor", [30, 1e3, 3e4])
def test_a_dominant_diagonal_costs_no_digits(shape, factor):
    Y, Z = related_pair(*shape)
    Y[0], Z[0], Z[1, 1] = Y[0] * factor, Z[0] * factor, factor
    assert_allclose(pnka(Y, Z, unbiased=True), plain_unbiased(Y, Z), atol=1e-5, rtol=0)


def test_standardize():
    Y, Z = related_pair()
    Y *= np.geomspace(1e-9, 1e9, 64, dtype=np.float32)
    expected = plain_unbiased(standardized(Y), standardized(Z))
    assert_allclose(pnka(Y, Z, unbiased=True, standardize=True), expected, atol=1e-5)


def test_unrelated_features_score_0_even_if_their_rows_share_lengths():
    random = np.random.default_rng(0)
    Y, Z = random.normal(size=(2, 64, 4096)) * random.lognormal(0, 0.5, (64, 1))
    assert pnka(Y, Z).mean() > 0.95
    assert abs(pnka(Y, Z, unbiased=True).mean()) < 0.08


def test_the_mean_does_not_depend_on_the_number_of_points():
    Y, Z = related_pair(1000, 200, 200)
    few = np.mean([pnka(y, z, unbiased=True) for y, z in zip(np.split(Y, 25), np.split(Z, 25), strict=True)])
    assert few == pytest.approx(pnka(Y, Z, unbiased=True).mean(), abs=0.02)


@pytest.mark.parametrize("shape", [(12, 3, 2), (5, 9, 11)])
@pytest.mark.parametrize("measure", [pnka, cka])
def test_gradients_are_right(shape, measure):
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(*shape, dtype=np.float64))
    assert torch.autograd.gradcheck(lambda Y, Z: measure(Y, Z, unbiased=True), (Y, Z), fast_mode=True)


@pytest.mark.parametrize("shape", [(1100, 20, 15), (520, 400, 300)])
def test_gradients_are_right_across_blocks(shape, small_blocks):
    Y, Z = (torch.from_numpy(values).requires_grad_() for values in related_pair(*shape, dtype=np.float64))
    assert torch.autograd.gradcheck(lambda Y: pnka(Y, Z, unbiased=True)[::99], [Y], fast_mode=True)


def test_three_points_are_refused_but_only_give_nan_in_a_pair():
    Y, Z = related_pair(3)
    with pytest.raises(InputError, match="at least 4 points"):
        pnka(Y, Z, unbiased=True)
    pair = Pair(Y, Z)
    assert pair.forms["unbiased"].cosines().isnan().all()
    assert np.isnan(pair.forms["unbiased"].alignment().item())
    assert_allclose(pair.products.cosines(), plain_pnka(Y, Z), atol=1e-5)
    scores = Pair(*related_pair(5), reference=np.arange(3)).forms["unbiased"].cosines()
    assert scores.isnan().tolist() == [True, True, True, False, False]


def test_points_that_are_all_equally_far_apart_have_no_score():
    with pytest.warns(PnkaWarning, match="equally similar"):
        assert np.isnan(pnka(np.eye(9), related_pair(9)[0], unbiased=True)).all()


def test_chance_under_a_reference_is_the_mean_over_shuffles_inside_and_outside_it():
    Y, Z = related_pair(6, 3, 4, np.float64)
    orders = [[*inside, *outside] for inside in itertools.permutations(range(4)) for outside in ([4, 5], [5, 4])]
    expected = np.mean([plain_pnka(Y, Z[order], (Y[:4], Z[order[:4]])) for order in orders])
    assert Pair(Y, Z, reference=np.arange(4)).chance == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("width", "kernel"), [(5, "linear"), (90, "linear"), (5, "rbf")])
def test_tensors_stay_on_their_device(width, kernel):
    Y, Z = related_pair(50, width, width)
    with pretend_gpu():
        scores = pnka(torch.from_numpy(Y).cuda(), Z, kernel=kernel, unbiased=True)
        assert scores.is_cuda
        assert_allclose(scores.cpu(), plain_unbiased(Y, Z, kernel), atol=1e-5)
