"""Groups stand out if they changed more than noise explains, and only then."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pnka import InputError, compare_features, compare_many, register_measure
from pnka.compare.groups import ranked_groups
from pnka.compare.noise import excess_of
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

pytestmark = pytest.mark.filterwarnings("ignore:A dominant direction")  # those of the classes, where none are named
COUNT, WIDTH = 600, 24
CLASS = np.arange(COUNT) % 6
LABELS = {"label": CLASS}


def classes(seed):
    """Points whose classes lie at very different distances from the center, so that noise lowers some scores most."""
    random = np.random.default_rng(seed)
    centers = random.normal(size=(6, WIDTH)) * np.geomspace(0.4, 2.5, 6)[:, None]
    return centers[CLASS] + 0.4 * random.normal(size=(COUNT, WIDTH)), random


def noisy(points, size, random):
    return points + np.reshape(size, (-1, 1)) * random.normal(size=points.shape)


def findings(groups):
    found = groups[groups.stands_out]
    return list(zip(found["column"], found["group"].astype(str), strict=True))


def found_between(a, b, **options):
    return findings(compare_features(a, b, **{"metadata": LABELS} | options).groups())


NOISES = {
    "faint": lambda a, random: noisy(a, 0.02, random),
    "strong": lambda a, random: noisy(a, 2, random),
    "relative": lambda a, random: (a + 5) * noisy(np.ones_like(a), 0.05, random),
    "int8": lambda a, random: (a * 127 / np.abs(a).max()).round(),
    "float16": lambda a, random: a.astype(np.float16),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_gives_no_finding_among_classes_or_clusters(noise):
    a, random = classes(0)
    b = NOISES[noise](a, random)
    assert found_between(a, b) == []
    assert compare_features(a, b).clusters().empty


@pytest.mark.parametrize("size", [0.05, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_formula_for_even_noise_gives_what_noise_gives(size, standardize):
    a, random = classes(0)
    pair = Pair(*(Matrix.of(own, "A").standardized(standardize) for own in (a, noisy(a, size, random))))
    scores = MEASURES["unbiased"].scores(pair)
    excess = excess_of(scores, [pair], [], MEASURES["unbiased"])
    assert np.ptp(pd.Series(np.log(1 - scores)).groupby(CLASS).mean()) > 1
    assert_allclose(pd.Series(excess).groupby(CLASS).mean(), 0, atol=0.3)


def test_the_ratio_is_that_of_the_definition():
    shared, random = classes(0)
    a, *seeds = (noisy(shared, 0.3, random) for _ in range(3))
    b = noisy(shared, np.where(CLASS == 4, 0.8, 0.3), random)
    with_b, *with_seeds = (np.log(1 - compare_features(a, own).measures.unbiased) for own in (b, *seeds))
    excess = with_b - np.mean(with_seeds, axis=0)
    result = compare_features(a, b, baselines=seeds, metadata=LABELS)
    first = result.groups().iloc[0]
    assert findings(result.groups()) == [("label", "4")]
    assert first.ratio == pytest.approx(np.exp(excess[CLASS == 4].mean() - excess[CLASS != 4].mean()))
    assert 1.25 < first.ratio_low < first.ratio < first.ratio_high
    assert_allclose(result.noise.excess, excess, atol=1e-6)


@pytest.mark.parametrize("baselines", [1, 3])
def test_a_class_that_every_seed_places_loosely_is_no_finding_beside_baselines(baselines):
    shared, random = classes(1)
    a, b, *seeds = (noisy(shared, np.where(CLASS == 2, 0.6, 0.2), random) for _ in range(2 + baselines))
    assert found_between(a, b) == [("label", "2")]
    assert found_between(a, b, baselines=seeds) == []
    assert found_between(a, noisy(a, 0.02, random), baselines=seeds) == []


def test_a_column_that_mostly_agrees_with_the_finding_is_cleared():
    a, random = classes(2)
    guess = np.where(random.random(COUNT) < 0.8, CLASS, random.permutation(CLASS))
    metadata = {"guess": guess, "label": CLASS, "user_id": random.integers(60, size=COUNT)}
    assert found_between(a, noisy(a, np.where(CLASS == 3, 0.8, 0.2), random), metadata=metadata) == [("label", "3")]


@pytest.mark.parametrize("shifted", [[5], [1, 3, 4]])
def test_classes_that_stood_still_while_others_moved_are_cleared(shifted):
    a, random = classes(3)
    b = a + (random.normal(size=(6, WIDTH)) * np.isin(range(6), shifted)[:, None])[CLASS]
    assert sorted(found_between(a, b)) == [("label", str(number)) for number in shifted]


def test_members_that_a_column_missed_drag_no_other_group_into_the_findings():
    a, random = classes(3)
    guess = np.where(random.random(COUNT) < 0.9, CLASS, random.permutation(CLASS))
    b = a + (CLASS == 5)[:, None] * random.normal(size=WIDTH)
    assert found_between(a, b, metadata={"guess": guess}) == [("guess", "5")]


def test_many_findings_are_all_named_and_take_few_scorings(monkeypatch):
    random, topic = np.random.default_rng(0), np.arange(3000) % 200
    a = random.normal(size=(200, WIDTH))[topic] + 0.3 * random.normal(size=(3000, WIDTH))
    b = a + (random.normal(size=(200, WIDTH)) * (np.arange(200) < 40)[:, None])[topic]
    scorings = []
    monkeypatch.setattr("pnka.compare.groups.excess_of", lambda *given: scorings.append(1) or excess_of(*given))
    groups = ranked_groups(Pair(a, b), pd.DataFrame({"topic": topic}))
    assert set(groups.group[groups.stands_out]) == set(range(40))
    assert len(scorings) < 20


def test_crossed_columns_find_a_change_that_needs_both():
    a, random = classes(4)
    metadata = {"race": random.choice(["x", "y", "z"], COUNT), "sex": random.choice(["f", "m"], COUNT)}
    b = noisy(a, np.where((metadata["race"] == "y") & (metadata["sex"] == "f"), 0.8, 0.2), random)
    assert found_between(a, b, metadata=metadata, group_by=["race", "sex", ("race", "sex")]) == [
        ("race & sex", "y & f")
    ]
    with pytest.raises(InputError, match="no column 'age'"):
        compare_features(a, b, metadata=metadata, group_by=[("race", "age")])


def test_a_group_of_controls_alone_is_never_a_finding():
    a, random = classes(5)
    kind = np.where(np.arange(COUNT) < 30, "shaken", np.where(np.arange(COUNT) < 200, "steady", "query"))
    b = noisy(a, np.where(kind == "shaken", 1, 0.2), random)
    groups = compare_features(a, b, metadata={"kind": kind}, reference=kind != "query").groups()
    assert groups.set_index("group").ratio["shaken"] > 3
    assert findings(groups) == []


def distance_kept(a, b):
    """An outside measure, which knows nothing of a reference."""
    return 1 - (a - b).square().sum(dim=1) / (a.square().sum(dim=1) + b.square().sum(dim=1))


@pytest.mark.parametrize(
    "options",
    [
        {"score": "pnka"},
        {"score": "cosine"},
        {"score": "aligned_cosine"},
        {"score": "neighbor_overlap"},
        {"score": "distance_kept"},
        {"kernel": "rbf"},
    ],
    ids=str,
)
def test_any_measure_is_held_against_its_own_noise(options):
    a, random = classes(6)
    register_measure(distance_kept)
    try:
        assert found_between(a, noisy(a, 0.1, random), **options) == []
        assert found_between(a, noisy(a, np.where(CLASS == 1, 0.5, 0.1), random), **options) == [("label", "1")]
    finally:
        MEASURES.remove("distance_kept")


def test_equation_1_favors_the_reference_and_that_is_no_finding():
    random = np.random.default_rng(0)
    a = random.normal(size=(200, 400))
    kind = np.where(np.arange(200) < 50, "control", "other")
    assert found_between(a, noisy(a, 1, random), metadata={"kind": kind}, reference="kind=control", score="pnka") == []


def test_many_models_are_tested_on_their_mean():
    shared, random = classes(7)
    for sizes, expected in [(0.2, []), (np.where(CLASS == 2, 0.6, 0.2), [("label", "2")])]:
        many = compare_many([noisy(shared, sizes, random) for _ in range(4)], metadata=LABELS)
        assert findings(many.groups()) == expected


def test_without_metadata_the_changed_clusters_are_found():
    a, random = classes(8)
    result = compare_features(a, noisy(a, np.where(CLASS == 4, 1.2, 0.2), random))
    clusters = result.clusters()
    assert {*CLASS[np.concatenate(clusters.rows)]} == {4}
    assert clusters.points.sum() == (CLASS == 4).sum()
    assert (result.groups()["column"] == "cluster").all() and result.groups().points.sum() == COUNT


@pytest.mark.parametrize("seed", range(3))
def test_repeating_rows_changes_no_finding(seed):
    shared, random = classes(seed)
    a, *seeds = (noisy(shared, 0.2, random) for _ in range(3))
    b = noisy(shared, np.where(seed == CLASS, 0.6, 0.2), random)
    users = random.integers(40, size=COUNT)

    def tested(rows, baselines, described):
        metadata = {"label": CLASS[rows], "user_id": users[rows]} if described else None
        result = compare_features(a[rows], b[rows], baselines=[own[rows] for own in baselines], metadata=metadata)
        return result.groups().set_index(["column", "group"])[["ratio", "ratio_low", "p_value", "stands_out"]]

    repeated = np.arange(COUNT).repeat(random.geometric(0.4, COUNT))
    for options in [([], True), (seeds, True), ([], False)]:
        once = tested(np.arange(COUNT), *options)
        assert once.stands_out.any()
        pd.testing.assert_frame_equal(tested(repeated, *options), once, check_like=True, rtol=1e-3)


@pytest.mark.parametrize("unit", [None, "document"])
def test_rows_that_come_five_times_keep_intervals_true_and_give_no_random_group(unit):
    """They are copies, or the nearly equal chunks of one document."""
    random = np.random.default_rng(0)
    shared, sizes = random.normal(size=(4000, 12)), random.lognormal(-0.7, 0.5, 4000)
    a, b = noisy(shared, sizes, random), noisy(shared, sizes, random)
    truth, covered, false = compare_features(a, b).measures.unbiased.mean(), [], []
    for rows in random.permutation(4000).reshape(40, 100).repeat(5, axis=1):
        metadata = {"document": rows, "group": random.integers(4, size=100).repeat(5)}
        drawn = (noisy(own[rows], 0.01 if unit else 0, random) for own in (a, b))
        result = compare_features(*drawn, metadata=metadata, group_by="group", unit=unit)
        covered.append(result.unbiased_interval[0] < truth < result.unbiased_interval[1])
        false.append(result.groups().stands_out.any())
    assert np.mean(covered) >= 0.9
    assert np.mean(false) <= 0.05


def test_a_group_of_few_units_is_not_tested_however_many_points_it_has():
    a, random = classes(9)
    document = np.arange(COUNT) // 20
    b = noisy(a, np.where(document < 4, 1, 0.1), random)
    options = {"metadata": {"document": document, "source": document < 4}, "group_by": "source"}
    assert found_between(a, b, **options) == [("source", "True")]
    assert found_between(a, b, **options, unit="document") == []
