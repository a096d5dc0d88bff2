import numpy as np
import pytest

from pnka.compare.noise import beyond_noise
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair

COUNT = 4000


def noise_of(a, b, seeds, rate=0.01):
    return beyond_noise(Pair(a, b), [Matrix.of(seed, "a seed") for seed in seeds], "pnka", rate)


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
