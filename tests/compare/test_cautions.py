import numpy as np
import pytest

from pnka.compare.cautions import DOMINANCE, cautions_of
from pnka.measures.pair import Pair

CLASSES = np.arange(600) % 10


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def classifier(seed):
    """Ten tight classes, beside detail that each seed has for itself."""
    return noise(0, 10, 64)[CLASSES] + 0.2 * noise(seed, 600, 64)


def dominance(Y, Z, **options):
    pair = Pair(Y, Z)
    assert pair.beyond is not None
    return cautions_of(pair, {}, str, **options).get(DOMINANCE)


@pytest.mark.parametrize("classes", [CLASSES, np.where(np.arange(600) < 100, None, CLASSES.astype(str))])
def test_directions_that_classes_explain_raise_no_warning(classes):
    assert dominance(classifier(1), classifier(2), classes=classes) is None


@pytest.mark.parametrize("classes", [None, np.arange(600) // 60, np.arange(600) // 2, np.arange(600), [None] * 600])
def test_other_classes_excuse_nothing(classes):
    assert "9 directions hold" in dominance(classifier(1), classifier(2), classes=classes)


def test_classes_excuse_neither_a_larger_direction_nor_a_huge_row():
    Y, Z = (np.hstack([classifier(seed), 100 * noise(3, 600, 1)]) for seed in (1, 2))
    assert "10 directions hold" in dominance(Y, Z, classes=CLASSES)
    Y, Z = classifier(1), classifier(2)
    Y[0] = Z[0] = 1000
    assert "9 directions and one huge row hold" in dominance(Y, Z, classes=CLASSES)


def test_there_is_a_warning_only_if_the_rest_tells_another_story():
    Y = np.hstack([noise(1, 600, 64), 30 * noise(2, 600, 1)])
    assert dominance(Y, Y + 0.1 * noise(3, 600, 65)) is None
    other_direction = np.hstack([Y[:, :-1], 30 * noise(4, 600, 1)])
    assert "unbiased score of 0.99" in dominance(Y, other_direction)
    assert "--score" not in dominance(Y, other_direction, ways_out=False)
