import numpy as np
import pytest

from pnka import InputError, PnkaWarning, compare_features
from pnka.compare.noise import beyond_noise, can_flag
from pnka.compare.odd_models import Baselines, is_chance
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair

COUNT = 4000


def noise_of(a, b, seeds, rate=0.01):
    return beyond_noise(Pair(a, b), [Matrix.of(seed, "a seed") for seed in seeds], "unbiased", rate)


def judged(seeds, trial, rate, planted=0):
    """Seeds are noisy views of the same points, and some points are much noisier than others."""
    generator = np.random.default_rng(trial)
    points, level = generator.normal(size=(COUNT, 16)), generator.lognormal(-2, 0.5, size=(COUNT, 1))
    a, b, *others = (points + level * generator.normal(size=points.shape) for _ in range(seeds + 2))
    b[:planted] = generator.normal(size=(planted, 16))
    return noise_of(a, b, others, rate)


@pytest.mark.parametrize("rate", [0.01, 0.05])
@pytest.mark.parametrize("seeds", [1, 2, 4])
def test_another_seed_is_flagged_at_no_more_than_the_stated_rate(seeds, rate):
    observed = np.mean([judged(seeds, trial, rate).beyond_noise.mean() for trial in range(5)])
    assert rate / 5 < observed < 1.1 * rate


@pytest.mark.parametrize("planted", [40, 800])
@pytest.mark.parametrize("seeds", [1, 2, 4])
def test_planted_changes_are_found_and_do_not_spread_to_the_rest(seeds, planted):
    result = judged(seeds, 0, 0.01, planted)
    assert result.beyond_noise[:planted].mean() >= 0.95
    assert result["drop"][:planted].mean() > 0.8
    assert result.beyond_noise[planted:].mean() < 0.012


def test_identical_models_and_missing_scores_are_never_flagged():
    half = np.random.default_rng(0).normal(size=(500, 8)).astype(np.float32)
    points = np.concatenate([half, -half, 0 * half[:1]])
    assert not noise_of(points, 3 * points, [points, points]).beyond_noise.any()


def seeds(*sizes, count=1500, width=32):
    """Views of the same points, each with noise of its own size."""
    generator = np.random.default_rng(0)
    points = generator.normal(size=(count, width))
    return [points + np.reshape(size, (-1, 1)) * generator.normal(size=points.shape) for size in sizes]


def checked(a, b, *baselines):
    return Baselines.of(Pair(a, b), [Matrix.of(own, f"seed {number}") for number, own in enumerate(baselines)])


DAMAGED = np.where(np.arange(1500) < 100, 1.2, 0.3)


@pytest.mark.parametrize("baselines", [(0.3, DAMAGED), (0.3, DAMAGED, 0.3), (0.3, 1.2, 0.3)], ids=["2", "3", "all"])
def test_one_bad_baseline_is_named_and_disarms_nothing(baselines):
    a, b, *others = seeds(0.3, DAMAGED, *baselines)
    with pytest.warns(PnkaWarning, match="The baselines disagree, so .* is left out"):
        result = compare_features(a, b, baselines=others)
    assert result.noise.beyond_noise[:100].mean() > 0.95
    assert result.noise.beyond_noise[100:].mean() < 0.02
    assert not result.gate(fail_above=0.05)


def test_two_baselines_of_different_levels_are_both_used_and_it_is_said():
    found = checked(*seeds(0.1, 0.2, 0.18, 0.29))
    assert list(found.levels.values()) == pytest.approx([0.96, 0.91], abs=0.01)
    assert len(found.used) == 2 and found.level == pytest.approx(np.mean(list(found.levels.values())))
    assert "seed 0 scores 0.96 with A, and seed 1 scores 0.91" in found.doubt


@pytest.mark.parametrize("count", [30, 300])
def test_seeds_of_one_kind_raise_no_doubt(count):
    found = checked(*seeds(*[0.3] * 6, count=count))
    assert (len(found.used), found.doubt) == (4, None)


def test_honest_baselines_are_used_however_low_they_score():
    found = checked(*seeds(2, 2, 2, 2, count=400, width=256))
    assert len(found.used) == 2 and found.level == pytest.approx(0.04, abs=0.01)


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (lambda a, b: a.astype(np.float16), "is A over again"),
        (lambda a, b: 3 * a[:, ::-1], "is A over again"),
        (lambda a, b: b, "is B over again"),
        (lambda a, b: (20 * b).round(), "is B over again"),
        (lambda a, b: np.roll(b, 1, axis=0), "no more like A than chance"),
    ],
)
def test_copies_and_chance_are_refused(made, cause):
    a, b, honest = seeds(0.3, 0.3, 0.3, count=300)
    with pytest.raises(InputError, match=f"seed 1 .*{cause}"):
        checked(a, b, honest, made(a, b))


def test_a_high_score_on_a_few_points_is_not_chance():
    assert not is_chance(Pair(*seeds(0.2, 0.2, count=5)))


def test_repeated_rows_are_no_more_evidence():
    a, b, *others = seeds(0.3, np.where(np.arange(200) < 10, 1, 0.3), 0.3, 0.3, count=200)
    rows = np.arange(200).repeat(np.random.default_rng(0).geometric(0.3, 200))
    once, repeated = noise_of(a, b, others), noise_of(a[rows], b[rows], [own[rows] for own in others])
    assert once.beyond_noise[:10].all()
    np.testing.assert_allclose(repeated.to_numpy(float), once.to_numpy(float)[rows], atol=1e-6)
    assert not can_flag(Pair(a[:20].repeat(100, axis=0), b[:20].repeat(100, axis=0)), 2, "unbiased", 0.01)
