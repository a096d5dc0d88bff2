from itertools import combinations

import numpy as np
import pytest
from definitions import plain_across_units, plain_neighbor_measures, plain_rows, related_pair, row_cosines
from numpy.testing import assert_allclose

from pnka.measures.many import Many
from pnka.measures.matrix import Matrix
from pnka.measures.registry import MEASURES


def many_of(arrays, **options):
    return Many([Matrix.of(array, f"model {index}") for index, array in enumerate(arrays)], **options)


@pytest.mark.parametrize("reference", [None, np.arange(0, 90, 2)])
@pytest.mark.parametrize(("kernel", "width"), [("linear", 4), ("linear", 150), ("rbf", 4)])
def test_agreement_equals_a_loop_over_the_definitions(reference, kernel, width):
    arrays = [related_pair(90, 8, width + index)[1] for index in range(4)]
    arrays[2][0] *= 1000  # too much for float32
    names = ["pnka", "unbiased", "jaccard"]
    found = many_of(arrays, kernel=kernel, k=3, reference=reference).agreement([MEASURES[name] for name in names])

    def plain(name, Y, Z):
        if name == "jaccard":
            return plain_neighbor_measures(Y, Z, 3, reference)[name]
        return row_cosines(*(plain_rows(X, name, kernel, reference) for X in (Y, Z)))

    for name in names:
        scores = np.array([plain(name, *pair) for pair in combinations(arrays, 2)])
        assert_allclose(found[name].of_points, scores.mean(axis=0), atol=1e-5)
        assert_allclose(found[name].of_models.T[np.triu_indices(4, 1)], scores.mean(axis=1), atol=1e-5)
        is_in_pair = np.array([np.isin(range(4), pair) for pair in combinations(range(4), 2)])
        assert_allclose(found[name].by_model, scores.T @ is_in_pair / 3, atol=1e-5)
        assert_allclose(list(found[name].of_pairs.values()), scores, atol=1e-5)


@pytest.mark.parametrize("width", [4, 150])
def test_each_model_against_a_chosen_one_with_units_and_copies(width):
    arrays, units = [related_pair(60, 8, width + index)[1] for index in range(4)], np.arange(60) // 4
    rows = np.r_[0:60, 3, 3, 17]
    many = many_of([array[rows] for array in arrays], units=units[rows])
    found = many.agreement([MEASURES["unbiased"]], [(0, 3), (1, 3)])["unbiased"].by_model
    for model in (0, 1):
        assert_allclose(found[:, model], plain_across_units(arrays[model], arrays[3], units)[rows], atol=1e-5)
    assert np.isnan(found[:, 2]).all()
    assert (many.units.count, many.units.repeats) == (15, 3)


def test_only_the_chosen_pairs_are_scored():
    Y, Z = related_pair(30)
    found = many_of([Y, 2 * Y, Z, -Z]).agreement([MEASURES["unbiased"]], [(0, 1), (2, 3)])["unbiased"]
    assert_allclose(found.of_points, 1, atol=1e-5)
    assert np.isnan(found.of_models[:2, 2:]).all()
