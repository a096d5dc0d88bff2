import numpy as np
import pytest
import torch
from definitions import plain_pnka, related_pair, standardized
from numpy.testing import assert_allclose, assert_array_equal

from pnka import InputError, register_measure
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair, pairs_of
from pnka.measures.registry import MEASURES


@pytest.fixture(autouse=True)
def only_built_in_measures_remain():
    before = set(MEASURES)
    yield
    for name in set(MEASURES) - before:
        MEASURES.remove(name)


@pytest.mark.parametrize("widths", [[5, 9, 3], [90, 300, 70]])
def test_pairs_place_all_points_among_the_reference(widths, small_blocks):
    arrays, rows = [related_pair(100, 8, width)[1] for width in widths], np.arange(0, 100, 3)
    matrices = [Matrix.of(array, "a layer") for array in arrays]
    (pairs,) = pairs_of(matrices[:1], matrices[1:], reference=rows)
    for Z, pair in zip(arrays[1:], pairs, strict=True):
        expected = plain_pnka(arrays[0], Z, (arrays[0][rows], Z[rows]))
        assert_allclose(pair.products.cosines(), expected, atol=1e-5)
        assert_allclose(Pair(arrays[0], Z, reference=rows).products.cosines(), expected, atol=1e-5)


def test_a_users_measure_gets_copies_that_are_standardized_on_request():
    @register_measure
    def first_gap(a, b):
        """How close the first features are.

        Details.
        """
        return 1 - a.sub_(b)[:, 0].abs()

    measure, (Y, Z) = MEASURES["first_gap"], related_pair(20, 4, 4)
    assert (measure.title, measure.description) == ("First gap", "How close the first features are.")
    assert_allclose(measure.scores(Pair(Y, Z)), 1 - abs(Y - Z)[:, 0], atol=1e-6)
    assert_array_equal(Y, related_pair(20, 4, 4)[0])
    pair = Pair(*(Matrix.of(X, "X").standardized() for X in (Y, Z)))
    assert_allclose(measure.scores(pair), 1 - abs(standardized(Y) - standardized(Z))[:, 0], atol=1e-5)


def test_a_measure_can_be_defined_again_but_cannot_replace_a_built_in_one():
    for value in (0, 1):

        @register_measure(title="Flat")
        def flat(pair, value=value):
            return [value] * len(pair)

    assert MEASURES["flat"].scores(Pair(*related_pair(4))).tolist() == [1] * 4

    def pnka(a, b): ...

    with pytest.raises(InputError, match="built-in"):
        register_measure(pnka)


@pytest.mark.parametrize("name", ["mean", "score", "points", "id", "seed_pnka"])
def test_a_name_that_results_use_is_refused_and_the_advised_one_is_not(name):
    def measure(a, b): ...

    measure.__name__ = name
    with pytest.raises(InputError, match=f"my_{name}"):
        register_measure(measure)
    measure.__name__ = f"my_{name}"
    register_measure(measure)
    assert f"my_{name}" in MEASURES


@pytest.mark.parametrize("result", [1.0, None, torch.ones(5, 1), np.ones(4), ["a"] * 5, np.full(5, np.inf)])
def test_anything_but_one_number_a_point_is_refused(result):
    @register_measure
    def odd(a, b):
        return result

    with pytest.raises(InputError, match="measure odd"):
        MEASURES["odd"].scores(Pair(*related_pair(5)))
