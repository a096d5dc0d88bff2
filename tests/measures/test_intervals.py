import numpy as np
import pytest
import torch
from definitions import plain_pnka, plain_rows, plain_rows_across_units, related_pair
from numpy.testing import assert_allclose
from pretend_gpu import pretend_gpu
from scipy import stats

from pnka.measures import influence
from pnka.measures.intervals import LEAST_ERROR, estimate
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES


def estimated(Y, Z, groupings=(), units=None, measure="unbiased", **options):
    pair = Pair(Y, Z, units=units, **options)
    return estimate(pair, measure, MEASURES[measure].scores(pair), groupings)


class Plain:
    """Every unit's parts in the error of a mean, from whole kernels."""

    def __init__(self, Y, Z, form, kernel, reference, units):
        if form == "pnka":
            A, B = (plain_rows(X, form, kernel, reference) for X in (Y, Z))
        else:
            A, B = (plain_rows_across_units(X, units, kernel, reference) for X in (Y, Z))
        length_a, length_b = (np.linalg.norm(rows, axis=1, keepdims=True) for rows in (A, B))
        A, B, rows = A / length_a, B / length_b, np.arange(len(Y)) if reference is None else reference
        K, L = (plain_rows(X, "pnka", kernel, reference)[rows] for X in (Y, Z))
        self.scores, self.members = (A * B).sum(1), np.eye(units.max() + 1)[units]
        s, references = self.scores[:, None], self.members[rows]
        by_the_mean = ((B - s * A) / length_a @ K + (A - s * B) / length_b @ L) / len(rows)
        left_out = np.arange(len(Y)) if form == "pnka" else units
        terms, others = A * B - s * (A**2 + B**2) / 2, left_out[:, None] != left_out[rows]
        terms = others * (terms - terms.mean(axis=1, where=others, keepdims=True))
        self.terms = (terms - by_the_mean) @ references / (1 - 1 / references.any(0).sum())

    def parts(self, chosen, pooled=False):
        count, sizes = chosen.sum(), self.members[chosen].sum(0)
        residuals = (self.scores[chosen] - self.scores[chosen].mean()) @ self.members[chosen]
        as_member = residuals / (np.sqrt(count**2 - sizes @ sizes) if pooled else count - sizes)
        return np.array([as_member, self.terms[chosen].mean(0)])

    def variance(self, parts):
        return np.square(parts.sum(axis=0)).sum()

    def variance_if_like(self, chosen, base):
        residuals, together = self.scores[base] - self.scores[base].mean(), self.members @ self.members.T
        np.fill_diagonal(together, 0)
        within = together[np.ix_(base, base)]
        between = max(0, residuals @ within @ residuals / max(1, within.sum()))
        return residuals.var(ddof=1) / chosen.sum() + between * together[np.ix_(chosen, chosen)].mean()


@pytest.mark.parametrize("form", ["pnka", "unbiased"])
@pytest.mark.parametrize(("kernel", "width"), [("linear", 6), ("linear", 70), ("rbf", 6)])
@pytest.mark.parametrize(("reference", "tokens"), [(None, 1), (np.arange(5, 50), 1), (np.arange(5, 80, 2), 4)])
def test_errors_equal_the_definition(form, kernel, width, reference, tokens, small_blocks):
    Y, Z = related_pair(90, width, width)
    codes, units = np.random.default_rng(0).integers(-1, 3, 90), np.arange(90) // tokens
    found = estimated(Y, Z, [codes], -7 * units, form, kernel=kernel, reference=reference)
    plain, (groups,), everyone = Plain(Y, Z, form, kernel, reference, units), found.groupings, np.ones(90, bool)
    assert_allclose(found.overall.means.errors**2, plain.variance(plain.parts(everyone)), rtol=1e-3)
    for code in range(3):
        chosen = codes == code
        own = plain.parts(chosen)
        assert groups.counts[code] == chosen.sum()
        assert groups.means.values[code] == pytest.approx(plain.scores[chosen].mean(), abs=1e-5)
        assert groups.means.errors[code] ** 2 == pytest.approx(plain.variance(own), rel=1e-3)
        if reference is not None:
            difference, other = groups.from_reference, np.isin(np.arange(90), reference)
            expected = plain.scores[chosen].mean() - plain.scores[other].mean()
            assert difference.values[code] == pytest.approx(expected, abs=1e-5)
            lacking = max(0, plain.variance_if_like(chosen, other) - own[0] @ own[0])
            expected = plain.variance(own - plain.parts(other, pooled=True)) + lacking
            assert difference.errors[code] ** 2 == pytest.approx(expected, rel=1e-3)


def test_the_parts_are_what_leaving_a_point_out_of_the_reference_does():
    (Y, Z), rows = related_pair(440, 3, 3, np.float64), np.arange(40, 440)
    queries = (np.arange(440) < 40) & (Y[:, 0] > 0)
    parts = Plain(Y, Z, "pnka", "linear", rows, np.arange(440)).parts(queries)[1, rows]
    whole, *without = (
        plain_pnka(Y[queries], Z[queries], (Y[kept], Z[kept])).mean()
        for kept in [rows, *(np.delete(rows, index) for index in range(400))]
    )
    assert_allclose(parts, whole - np.array(without), atol=0.1 * parts.std(), rtol=0.05)


@pytest.mark.parametrize("tokens", [1, 20])
def test_a_sample_of_the_reference_serves_even_if_a_few_points_hold_the_influence(tokens, monkeypatch):
    Y, _ = related_pair(3000, 8, 8)
    Z = Y.copy()
    Z[[7, 1500, 2900]] *= -20
    arguments = Y, Z, [np.arange(3000) // 1000], np.arange(3000) // tokens
    sampled = estimated(*arguments)
    monkeypatch.setattr(influence, "SAMPLED_POINTS", 3000)
    exact = estimated(*arguments)
    assert_allclose(sampled.overall.means.errors, exact.overall.means.errors, rtol=0.1)
    assert_allclose(sampled.groupings[0].means.errors, exact.groupings[0].means.errors, rtol=0.1)


def drawn(random, count, tokens=1):
    """Two views of shared causes. Some points are much noisier than others, so the scores have a long lower tail."""
    texts = np.arange(count) // tokens
    causes = random.normal(size=(count, 6))[texts] + 0.3 * random.normal(size=(count, 6))
    noise = random.normal(size=(2, count, 6))[:, texts] + 0.3 * random.normal(size=(2, count, 6))
    return (causes + noise * random.lognormal(-1, 0.5, (count, 1))[texts]).astype(np.float32)


def p_values(estimates, truth=None):
    """Of each run's values against the truth, which by default is their mean over the runs."""
    values, errors, freedom = np.array(estimates).swapaxes(0, 1)
    return 2 * stats.t.sf(abs(values - (values.mean() if truth is None else truth)) / errors, freedom)


@pytest.mark.parametrize(
    ("measure", "count", "tokens", "runs"),
    [("unbiased", 100, 1, 200), ("pnka", 100, 1, 200), ("unbiased", 1000, 1, 100), ("unbiased", 200, 10, 200)],
)
def test_intervals_cover(measure, count, tokens, runs):
    random, units, codes = np.random.default_rng(0), np.arange(count) // tokens, np.arange(count) // (20 * tokens)
    codes = codes if tokens == 1 else np.arange(count) % 5
    found = [estimated(*drawn(random, count, tokens), [codes], units, measure) for _ in range(runs)]
    assert 0.9 <= (p_values([run.overall.means for run in found]) > 0.05).mean() <= 0.99
    assert 0.9 <= (p_values([run.groupings[0].means for run in found]) > 0.05).mean() <= 0.99


@pytest.mark.parametrize("change", [0, 1])
def test_differences_from_a_reference_cover(change):
    random, treated, found = np.random.default_rng(0), np.arange(140) >= 40, []
    for _ in range(200):
        Y, Z = drawn(random, 140)
        Z[treated] += change * random.normal(size=(100, 6))
        found.append(estimated(Y, Z, [treated - 1], reference=np.arange(40)).groupings[0].from_reference)
    assert 0.9 <= (p_values(found, None if change else 0) > 0.05).mean() <= 0.99
    assert not change or (p_values(found, 0) < 0.05).mean() > 0.5


def test_repeated_rows_count_once():
    (Y, Z), codes = related_pair(100, 6, 6), np.arange(100) % 3
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(100), 5))
    once, repeated = estimated(Y, Z, [codes]), estimated(Y[rows], Z[rows], [codes[rows]])
    assert_allclose(repeated.overall.means, once.overall.means, rtol=1e-3)
    assert_allclose(repeated.groupings[0].means, once.groupings[0].means, rtol=1e-3)


def test_thinning_large_units_keeps_the_error(monkeypatch):
    (Y, Z), units = drawn(np.random.default_rng(0), 1000, 50), np.arange(1000) // 50
    exact = estimated(Y, Z, units=units).overall.means.errors
    monkeypatch.setattr(influence, "MAX_SAMPLED_POINTS", 200)
    assert_allclose(estimated(Y, Z, units=units).overall.means.errors, exact, rtol=0.15)


def test_another_measure_gets_twice_the_plain_error_and_covers():
    random = np.random.default_rng(0)
    found = [estimated(*drawn(random, 100), measure="neighbor_overlap").overall.means for _ in range(100)]
    assert (p_values(found) > 0.05).mean() >= 0.9
    scores = random.normal(size=50)
    assert_allclose(estimate(None, "unbiased", scores).overall.means.errors, 2 * stats.sem(scores) * np.sqrt(50 / 49))


def test_what_cannot_be_told_is_nan():
    Y, Z = related_pair(40, 4, 4)
    (groups,) = estimated(Y, Z, [np.repeat([0, 2, 3], [1, 9, 30])], np.arange(40) // 10).groupings
    assert groups.counts.tolist() == [1, 0, 9, 30]
    assert np.isnan(groups.means.errors).tolist() == [True, True, True, False]
    assert np.isnan(estimated(Y[:3], Z[:3], [np.full(3, -1)]).overall.means).all()


def test_whole_texts_are_no_control_for_other_texts():
    (Y, Z), units = drawn(np.random.default_rng(0), 200, 10), np.arange(200) // 10
    for control, can_tell in [(units < 8, False), (np.arange(200) % 10 < 4, True)]:
        (groups,) = estimated(Y, Z, [0 - control], units, reference=np.flatnonzero(control)).groupings
        assert np.isfinite(groups.from_reference.errors[0]) == can_tell


def test_rounding_errors_are_no_difference():
    Y, _ = related_pair(400, 16, 16)
    difference = estimated(Y, 3 * Y + 1, [(Y[:, 0] > 0) * 1], reference=np.arange(200)).groupings[0].from_reference
    assert (abs(difference.values) < LEAST_ERROR).all()
    assert (difference.errors >= 0.99 * LEAST_ERROR).all()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_on_a_gpu(kernel):
    (Y, Z), options = related_pair(60, 5, 5), {"kernel": kernel, "reference": np.arange(30)}
    with pretend_gpu():
        found = estimated(torch.from_numpy(Y).cuda(), Z, **options)
    assert_allclose(found.overall.means, estimated(Y, Z, **options).overall.means, rtol=1e-4)
