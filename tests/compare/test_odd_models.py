"""Every model that stands apart is named, and seeds of one kind are not."""

import numpy as np
import pandas as pd
import pytest

from pnka import compare_many
from pnka.compare.odd_models import standing_apart


def models(seeds, noises, seed_sizes=0.4):
    random = np.random.default_rng(0)
    shared = random.normal(size=(300, 16))
    sizes = np.broadcast_to(seed_sizes, seeds)
    found = {f"seed {number}": shared + size * random.normal(size=shared.shape) for number, size in enumerate(sizes)}
    return found | {f"noise {number}": random.normal(size=shared.shape) for number in range(noises)}


def compared(named, **options):
    return compare_many(list(named.values()), names=list(named), **options)


@pytest.mark.parametrize("against", [None, "seed 0"])
@pytest.mark.parametrize(("seeds", "noises"), [(6, 0), (3, 1), (4, 2), (5, 3)])
def test_each_matrix_of_noise_among_seeds_is_named(seeds, noises, against):
    many = compared(models(seeds, noises), against=against)
    odd = standing_apart(many.matrix)
    assert sorted(own.name for own in odd) == [f"noise {number}" for number in range(noises)]
    assert many.odd_one_out == (odd[0].name if noises else None)
    for own in odd:
        assert (own.score, own.others) == pytest.approx((0, 1 / 1.16**2), abs=0.1)


def test_a_noisier_seed_is_named_and_rounding_names_none():
    assert compared(models(6, 0, [0.3, 0.3, 0.5, 0.3, 0.3, 0.3])).odd_one_out == "seed 2"
    a = models(1, 0)["seed 0"]
    assert compare_many([a, a, a, a.astype(np.float16)]).odd_one_out is None


@pytest.mark.parametrize("count", [3, 5, 12])
@pytest.mark.parametrize(("ways_to_differ", "spread"), [(300, 0.3), (5, 0)])
def test_seeds_that_scatter_widely_are_rarely_named(count, ways_to_differ, spread):
    random = np.random.default_rng(0)
    runs = random.normal(size=(100, count, 1, ways_to_differ)) * random.lognormal(-4, spread, (100, count, 1, 1))
    tables = 1 - np.square(runs - runs.swapaxes(1, 2)).sum(axis=3)
    assert np.mean([bool(standing_apart(pd.DataFrame(table))) for table in tables]) <= 0.1


def test_separate_pairs_give_no_test():
    table = np.kron(np.eye(3), np.ones((2, 2))) * np.repeat([0.9, 0.9, 0.1], 2)
    assert standing_apart(pd.DataFrame(table).replace(0, np.nan)) == []
