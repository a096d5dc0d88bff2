import numpy as np
import pytest
import torch
from definitions import plain_neighbors, standardized
from scipy.spatial.distance import cdist

from pnka.compare.page import assembly, maps
from pnka.compare.page.views import shortened
from pnka.explorer.scale import ScoreScale
from pnka.measures import directions
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix


@pytest.mark.parametrize(("count", "k"), [(3, 2), (33, 8), (700, 8)])
@pytest.mark.parametrize("kind", ["centered", "as given", "standardized"])
@pytest.mark.parametrize("step", [1, 2], ids=["all points", "some"])
def test_neighbors_equal_the_definition_across_blocks(monkeypatch, count, k, kind, step):
    monkeypatch.setattr(directions, "QUERIES", 300)
    monkeypatch.setattr(directions, "CANDIDATES", 345)
    values = np.random.default_rng(0).normal(2, 1, (count, 6)) * np.arange(1, 7)
    plain = {"centered": values - values.mean(0), "as given": values, "standardized": standardized(values)}[kind]
    space = Directions(Matrix.of(values, "A").standardized(kind == "standardized"), centered=kind != "as given")
    rows = np.arange(0, count, step)
    neighbors, cosines = nearest(space, rows, k)
    np.testing.assert_array_equal(neighbors, plain_neighbors(plain, k, "cosine")[rows])
    expected = np.take_along_axis(1 - cdist(plain[rows], plain, "cosine"), neighbors, axis=1)
    np.testing.assert_allclose(cosines, expected, atol=1e-6)


def test_features_far_from_the_origin_keep_their_neighbors():
    values = np.random.default_rng(0).normal(1000, 1, (200, 16)).astype(np.float32)
    neighbors, _ = nearest(Directions(Matrix.of(values, "A"), centered=False), np.arange(200), 8)
    np.testing.assert_array_equal(neighbors, plain_neighbors(values, 8, "cosine"))


def test_ties_go_to_the_lower_row():
    values = np.eye(4)[np.arange(1000) % 4]
    neighbors, _ = nearest(Directions(Matrix.of(values, "A"), centered=False), np.array([4, 999]), 3)
    assert neighbors.tolist() == [[0, 8, 12], [3, 7, 11]]


def mapped(*spaces):
    spaces = [Directions(Matrix.of(values, "A")) for values in spaces]
    k = min(8, len(spaces[0]) - 1)
    neighbors = [nearest(space, np.arange(len(space)), k)[0] for space in spaces]
    return maps.gathered(maps.aligned_projections(spaces), neighbors)


def test_maps_ignore_a_rotation_and_show_what_moved():
    random = np.random.default_rng(0)
    labels, centers = np.arange(400) % 8, 2 * random.normal(size=(8, 20))
    a = centers[labels] + random.normal(size=(400, 20))
    turned = 50 * a @ np.linalg.qr(random.normal(size=(20, 20)))[0] + 3
    first, second = mapped(a, turned)
    assert np.median(np.abs(first - second)) < 0.02

    moved = (labels == 0) & (np.arange(400) < 200)
    first, second = mapped(a, a + np.outer(moved, centers[1] - centers[0]))
    shifts = np.abs(first - second)
    assert np.median(shifts[moved]) > 4 * np.median(shifts[~moved])
    points = np.column_stack([second.real, second.imag])
    assert (
        np.where(moved, 1, labels)[plain_neighbors(points, 1, "l2")[:, 0]] == np.where(moved, 1, labels)
    ).mean() > 0.95


@pytest.mark.parametrize("values", [[[0.0], [1], [2]], np.eye(3), torch.eye(40).half()])
def test_degenerate_spaces_still_get_maps(values):
    assert np.isfinite(mapped(values, values)).all()


@pytest.mark.parametrize(
    ("total", "spaces", "expected"), [(3, 2, 3), (50_000, 2, 50_000), (50_001, 2, 5000), (20_000, 25, 10_000)]
)
def test_the_lowest_points_always_have_neighbors(total, spaces, expected):
    ranked = np.random.default_rng(0).permutation(total)
    rows = assembly.detailed_rows(ranked, spaces)
    assert len(np.unique(rows)) == expected
    assert np.isin(ranked[: expected * 4 // 5], rows).all()


@pytest.mark.parametrize(
    ("scores", "logarithmic"),
    [
        (np.linspace(-0.2, 0.9, 500), False),
        (np.linspace(0.9990, 0.9999, 500), False),
        (np.append(1 - np.geomspace(1e-5, 1e-3, 500), [0.2, 0.5]), True),
    ],
)
def test_scores_spread_over_the_histogram(scores, logarithmic):
    scale = ScoreScale.fitting(scores, chance=0.01)
    counts = scale.counts(scores)
    assert scale.logarithmic == logarithmic
    assert sum(counts) == len(scores)
    assert max(counts) < len(scores) / 10


def test_rounding_errors_do_not_spread():
    scores = 1 - np.linspace(0, 3e-7, 50)
    assert ScoreScale.fitting(scores, chance=0.01).counts(scores)[-1] == 50


def test_layers_lose_the_beginning_that_they_share():
    assert shortened(["net.h.0", "net.h.1"]) == ["h.0", "h.1"]
    assert shortened(["", "net.h.1"]) == ["output", "net.h.1"]
