import numpy as np
import pytest
import torch
from definitions import plain_across_units, plain_pnka, plain_unbiased, related_pair, row_cosines, standardized
from numpy.testing import assert_allclose, assert_array_equal
from pretend_gpu import pretend_gpu

from pnka import InputError, cka, pnka
from pnka.measures import unit_rows
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair, pairs_of
from pnka.measures.registry import MEASURES

# Through Gram matrices, through linear kernel rows, and through RBF rows.
ROUTES = [("linear", 6), ("linear", 150), ("rbf", 6)]


def unbiased(Y, Z, **options):
    return MEASURES["unbiased"].scores(Pair(Y, Z, **options))


def tokens(random, units, width):
    """Features that are mostly those of their text."""
    return (random.normal(size=(units.max() + 1, width))[units] + 0.5 * random.normal(size=(len(units), width))) + 3


SIZES = {
    "even": [6] * 20,
    "uneven": [1, 1, 2, 30, 5, 41, 9, 1, 30],
    "half": [60, 20, 20, 19, 1],
    "most": [90, 10, 10, 10],
}


@pytest.mark.parametrize(("kernel", "width"), ROUTES)
@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("with_reference", [False, True])
def test_scores_equal_the_definition(kernel, width, sizes, with_reference, small_blocks, monkeypatch):
    monkeypatch.setattr(unit_rows, "BATCH", 16)
    random = np.random.default_rng(0)
    units = random.permutation(np.repeat(np.arange(len(SIZES[sizes])), SIZES[sizes]))
    Y = tokens(random, units, width).astype(np.float32)
    Z = (np.tanh(Y - 3) + tokens(random, units, width)).astype(np.float32)[:, 1:]
    reference = np.flatnonzero(np.arange(120) % 3) if with_reference else None
    pair = Pair(Y, Z, units=-7 * units, kernel=kernel, reference=reference)
    assert_allclose(MEASURES["unbiased"].scores(pair), plain_across_units(Y, Z, units, kernel, reference), atol=1e-5)
    assert_allclose(pair.products.cosines(), Pair(Y, Z, kernel=kernel, reference=reference).products.cosines())


@pytest.mark.parametrize("reference", [None, np.arange(0, 40, 2)])
def test_with_units_of_one_point_the_definition_is_the_usual_one(reference):
    Y, Z = related_pair(40)
    assert_allclose(
        plain_across_units(Y, Z, np.arange(40), reference=reference), plain_unbiased(Y, Z, "linear", reference)
    )


def test_a_score_is_all_but_that_of_plain_column_means_outside_both_units():
    random = np.random.default_rng(0)
    units = np.repeat(np.arange(40), random.integers(2, 12, 40))
    Y = tokens(random, units, 32)
    Z = Y + tokens(random, units, 32)

    def rows(X):
        K, apart = (X - X.mean(0)) @ (X - X.mean(0)).T, units[:, None] != units
        found = np.zeros_like(K)
        for i, R in enumerate(apart):
            row = (K[i] - (K * apart)[R].sum(0) / apart[R].sum(0))[R]
            found[i, R] = row - row.mean()
        return found

    assert_allclose(unbiased(Y, Z, units=units), row_cosines(rows(Y), rows(Z)), atol=3e-3)


@pytest.mark.parametrize(("texts", "lengths"), [(5, (8, 9)), (20, (8, 9)), (12, (2, 40))])
def test_the_tokens_of_unrelated_models_score_0(texts, lengths):
    random, means = np.random.default_rng(0), []
    for _ in range(30):
        units = np.repeat(np.arange(texts), random.integers(*lengths, texts))
        Y, Z = tokens(random, units, 256), tokens(random, units, 256)
        means.append(unbiased(Y, Z, units=units).mean())
    assert unbiased(Y, Z).mean() > 0.8
    assert abs(np.mean(means)) < 3 * np.std(means) / 30**0.5 < 0.25


@pytest.mark.parametrize(("kernel", "width"), ROUTES)
@pytest.mark.parametrize("seed", range(4))
def test_repeating_rows_changes_no_unbiased_score(kernel, width, seed):
    random = np.random.default_rng(seed)
    Y, Z = related_pair(50, width, width, seed=seed)
    rows = random.permutation(np.repeat(np.arange(50), random.choice([1, 1, 2, 20], 50)))
    units = np.arange(50) // 3 if seed % 2 else np.arange(50)
    in_reference = np.arange(50) < (35 if seed > 1 else 50)

    def scored(rows):
        matrices = [Matrix.of(X[rows], "X").standardized(seed == 3) for X in (Y, Z)]
        return Pair(*matrices, kernel=kernel, units=units[rows], reference=np.flatnonzero(in_reference[rows]))

    once, repeated = scored(np.arange(50)), scored(rows)
    assert (repeated.units.repeats, repeated.units.count) == (len(rows) - 50, once.units.count)
    for name in ("unbiased", "beyond_dominant"):
        assert_allclose(MEASURES[name].scores(repeated), MEASURES[name].scores(once)[rows], atol=1e-5)


def test_the_functions_count_copies_once_and_equation_1_does_not():
    (Y, Z), rows = related_pair(30, 5, 5), np.r_[0:30, [4] * 50, 9]
    expected = plain_unbiased(standardized(Y), standardized(Z))
    assert_allclose(pnka(Y[rows], Z[rows], unbiased=True, standardize=True), expected[rows], atol=1e-5)
    assert cka(Y[rows], Z[rows], unbiased=True) == pytest.approx(cka(Y, Z, unbiased=True), abs=1e-6)
    against = [pnka(Y + 1, Z + 1, unbiased=True, reference=(Y[own], Z[own])) for own in (rows, rows[:30])]
    assert_allclose(*against, atol=1e-6)
    assert_allclose(Pair(Y[rows], Z[rows]).products.cosines(), plain_pnka(Y[rows], Z[rows]), atol=1e-5)


def test_every_cell_of_a_table_counts_copies_once():
    arrays, rows = [related_pair(40, 8, 200 + index)[1] for index in range(4)], np.r_[0:40, 0:10]
    matrices = [Matrix.of(array[rows], "a layer") for array in arrays]
    found = [[MEASURES["unbiased"].scores(pair) for pair in row] for row in pairs_of(matrices[:2], matrices[2:])]
    assert_allclose(found, [[plain_unbiased(Y, Z)[rows] for Z in arrays[2:]] for Y in arrays[:2]], atol=1e-5)


def test_copies_are_equal_in_every_model_but_for_rounding():
    random = np.random.default_rng(0)
    Y, Z = (X[np.tile(np.arange(20), 100)] for X in random.normal(size=(2, 20, 768)).astype(np.float32))
    Y *= 1 + 3e-7 * random.normal(size=Y.shape).astype(np.float32)
    Z[20] += 0.01
    expected = np.arange(2000) % 20
    expected[20] = 20
    assert_array_equal(Pair(Y, Z).units.originals, expected)
    assert abs(unbiased(Y[21:], Z[21:]).mean()) < 0.15


@pytest.mark.parametrize("kind", ["a huge column", "a huge row", "a huge offset", "tiny values", "mostly zeros"])
def test_rows_that_differ_are_no_copies(kind):
    Y = np.random.default_rng(0).normal(size=(3000, 8))
    if kind == "mostly zeros":
        Y[:-5] = 0
    Y[:, 0] *= 1e9 if kind == "a huge column" else 1
    Y[0] *= 1e9 if kind == "a huge row" else 1
    Y = {"a huge offset": Y + 1e9, "tiny values": Y * 1e-30}.get(kind, Y)
    assert Pair(Y, Y).units.count == (6 if kind == "mostly zeros" else 3000)


def test_texts_that_start_with_the_same_token_stay_apart():
    units = np.arange(80) // 8
    Y, Z = (tokens(np.random.default_rng(seed), units, 16) for seed in (1, 2))
    Y[::8], Z[::8] = Y[0], Z[0]
    found = Pair(Y, Z, units=units).units
    assert (found.count, found.repeats) == (10, 9)


def test_shuffling_keeps_copies_together():
    (Y, _), rows = related_pair(40, 8, 8), np.arange(800) % 40
    shuffled = Pair(Y[rows], Y[rows]).shuffled()
    assert abs(MEASURES["unbiased"].scores(shuffled).mean()) < 0.1
    assert MEASURES["neighbor_overlap"].scores(shuffled).min() == 1


@pytest.mark.parametrize("count", [1, 2, 3])
def test_fewer_than_four_units_give_no_score(count):
    assert np.isnan(unbiased(*related_pair(24, 4, 4), units=np.arange(24) % count)).all()


@pytest.mark.parametrize("units", [np.arange(9), np.ones(10), ["a"] * 10])
def test_other_units_than_a_whole_number_for_each_point_are_refused(units):
    with pytest.raises(InputError, match="whole number for each of the 10"):
        Pair(*related_pair(10), units=units)


@pytest.mark.parametrize(("kernel", "width"), ROUTES)
def test_on_a_gpu(kernel, width):
    (Y, Z), rows = related_pair(40, width, width), np.r_[0:40, 5]
    with pretend_gpu():
        found = unbiased(torch.from_numpy(Y[rows]).cuda(), Z[rows], kernel=kernel, units=rows // 4)
    assert_allclose(found, plain_across_units(Y, Z, np.arange(40) // 4, kernel)[rows], atol=1e-5)
