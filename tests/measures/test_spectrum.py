import numpy as np
import pytest
import torch
from definitions import linear_kernel, plain_unbiased, standardized
from numpy.testing import assert_allclose
from pretend_gpu import pretend_gpu

from pnka.measures import spectrum
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES


def noise(seed, count=400, width=96):
    return np.random.default_rng(seed).normal(size=(count, width))


def rotated(values, seed):
    return (values @ np.linalg.qr(noise(seed, *[values.shape[1]] * 2))[0]).astype(np.float32)


def with_shared(sizes, seed, shape=(400, 96)):
    """The same large directions for every seed, beside unrelated ones."""
    values = noise(seed, *shape)
    values[:, : len(sizes)] = noise(0, shape[0], len(sizes)) * sizes
    return rotated(values, seed + 100)


def scores_beyond(pair):
    return MEASURES["unbiased"].scores(pair.beyond)


@pytest.mark.parametrize("shape", [(400, 60), (30, 500), (3, 2)])
@pytest.mark.parametrize("strength", [0, 5, 1000])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_top_directions_share_equals_the_definition(shape, strength, kernel):
    Y = (noise(1, *shape) + strength * noise(2, shape[0], 1) * noise(3, 1, shape[1]) / shape[1] ** 0.5).astype("f4")
    squares = np.linalg.eigvalsh(linear_kernel(Y)) ** 2
    share = squares[-1] / squares.sum()
    assert Pair(Y, Y, kernel=kernel).top_shares[0] == pytest.approx(share, abs=1e-5)


@pytest.mark.parametrize("sizes", [[30], [30, 30], [30] * 9, [30] * 40, [1e4, 300, 10], np.geomspace(1e4, 10, 20)])
@pytest.mark.parametrize("shape", [(400, 96), (150, 300)])
def test_shared_directions_do_not_hide_unrelated_ones(sizes, shape):
    pair = Pair(with_shared(sizes, 1, shape), with_shared(sizes, 2, shape))
    assert MEASURES["unbiased"].scores(pair).mean() > 0.95
    assert pair.dominant.directions == len(sizes)
    assert min(pair.dominant.shares) > 0.99
    # Among few points, the two rests are alike in lacking the same directions.
    assert abs(scores_beyond(pair).mean()) < 0.15 + len(sizes) / shape[0]


@pytest.mark.parametrize("sizes", [[1e7], [1e11, 1e7]])
def test_huge_features_do_not_make_the_others_pass_for_rounding(sizes):
    Y, Z = (np.hstack([noise(0, 400, len(sizes)) * sizes, noise(seed, 400, 32)]).astype("f4") for seed in (1, 2))
    assert Pair(Y, Z).dominant.directions == len(sizes)
    assert abs(scores_beyond(Pair(Y, Z)).mean()) < 0.05


@pytest.mark.parametrize("factor", [1e3, 1e7])
def test_one_huge_row_does_not_hide_a_shuffle(factor):
    Y = noise(1).astype(np.float32)
    Y[0] *= factor
    pair = Pair(Y, np.vstack([Y[:1], Y[:0:-1]]))
    assert pair.dominant[:2] == (0, 1)
    assert abs(np.nanmean(scores_beyond(pair))) < 0.05


@pytest.mark.parametrize("huge_rows", [1, 40])
def test_huge_rows_switch_nothing_off(huge_rows):
    Y, Z = with_shared([30, 30], 1), with_shared([30, 30], 2)
    Y[:huge_rows] = Z[:huge_rows] = 1000 * noise(3, huge_rows)
    pair = Pair(Y, Z)
    assert pair.dominant[:2] == (2, huge_rows)
    assert abs(scores_beyond(pair)[huge_rows:].mean()) < 0.05


@pytest.mark.parametrize(("count", "size"), [(60, 5), (200, 30)])
def test_directions_dominate_however_many_they_are(count, size):
    pair = Pair(*(with_shared([size] * count, seed, (1000, count + 128)) for seed in (1, 2)))
    assert pair.dominant.directions == count
    assert abs(scores_beyond(pair).mean()) < 0.1


def test_a_sample_finds_the_gap_if_there_are_many_points_and_features(monkeypatch):
    arrays = [with_shared([30] * 9, seed, (400, 200)) for seed in (1, 2)]
    expected = scores_beyond(Pair(*arrays))
    monkeypatch.setattr(spectrum, "SAMPLED_POINTS", 100)
    assert_allclose(scores_beyond(Pair(*arrays)), expected, atol=1e-5)


@pytest.mark.parametrize("reference", [None, np.arange(0, 150, 2)])
@pytest.mark.parametrize(("width", "standardize"), [(40, False), (300, False), (40, True)])
def test_what_lies_beyond_equals_a_projection(reference, width, standardize, small_blocks):
    arrays = [with_shared([60, 50], seed, (150, width)) + 5 for seed in (1, 2)]
    pair = Pair(*(Matrix.of(X, "X").standardized(standardize) for X in arrays), reference=reference)
    rows, rests = slice(None) if reference is None else reference, []
    for X, share in zip(arrays, pair.dominant.shares, strict=True):
        X = standardized(X, X[rows]) if standardize else X - X[rows].mean(0, dtype=float)
        _, values, directions = np.linalg.svd(X[rows], full_matrices=False)
        assert share == pytest.approx((values[:2] ** 4).sum() / (values**4).sum(), abs=1e-5)
        rests.append(X - X @ directions[:2].T @ directions[:2])
    assert_allclose(scores_beyond(pair), plain_unbiased(*rests, reference=reference), atol=1e-5)


def int8(values):
    step = abs(values).max() / 127
    return np.round(values / step) * step


HONEST = {
    "float16": lambda Y: Y.astype(np.float16),
    "bfloat16": lambda Y: torch.from_numpy(Y).bfloat16(),
    "int8": int8,
    "rotated": lambda Y: 7 * rotated(Y, 5) + 3,
}


@pytest.mark.parametrize("change", HONEST)
@pytest.mark.parametrize("sizes", [[30], [30, 30], [40, 8, 8], [3.2] * 2 + [9]])
def test_an_honest_small_change_scores_near_1_beyond(change, sizes):
    Y = with_shared(sizes, 1)
    assert scores_beyond(Pair(Y, HONEST[change](Y))).min() > 0.98


ORDINARY = {
    "noise": noise(1),
    "few points": noise(1, 12, 384),
    "a few all but dead features": noise(1) * np.where(np.arange(96) < 90, 1, 1e-3),
    "many dead features behind a decline": noise(1, 400, 300) * np.r_[np.geomspace(1, 0.03, 60), [1e-3] * 240],
    "logits": noise(1, 400, 10) + noise(2, 400, 1),
    "one feature": noise(1, 400, 1),
    "a power law": noise(1) / np.arange(1, 97) ** 0.5,
    **{f"rank {rank}": rotated(noise(1) * (np.arange(96) < rank), 2) + 9 for rank in (1, 3, 40)},
    "one live feature": noise(1) * (np.arange(96) < 1),
    "rank 3, multiplied out in float32": noise(1, 400, 3).astype("f4") @ noise(2, 3).astype("f4"),
    "rank 3 in float16": rotated(noise(1) * (np.arange(96) < 3), 2).astype(np.float16),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_features_are_left_alone(kind):
    pair = Pair(ORDINARY[kind], int8(ORDINARY[kind].astype(np.float32)))
    assert (pair.dominant, pair.beyond) == (None, None)


def test_rounding_behind_a_second_dominant_direction_is_not_scored():
    Y = rotated(noise(1) * np.pad([40, 1], (0, 94)), 2)
    pair = Pair(Y.astype(np.float16), Y)
    assert pair.dominant.directions == 1
    assert np.median(scores_beyond(pair)) > 0.999


@pytest.mark.parametrize("width", [2, 96])
def test_a_model_that_kept_only_the_dominant_directions_has_lost_the_rest(width):
    Y = noise(1) * np.where(np.arange(96) < 2, 30, 1)
    assert abs(scores_beyond(Pair(Y, (Y * (np.arange(96) < 2))[:, :width])).mean()) < 0.05


def test_on_a_gpu():
    Y, Z = with_shared([30], 1), with_shared([30], 2)
    with pretend_gpu():
        scores = scores_beyond(Pair(torch.from_numpy(Y).cuda(), Z, reference=np.arange(300)))
    assert_allclose(scores, scores_beyond(Pair(Y, Z, reference=np.arange(300))), atol=1e-5)
