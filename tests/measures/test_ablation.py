import numpy as np
import pytest
from definitions import plain_pnka, rbf_kernel, related_pair, row_cosines
from numpy.testing import assert_allclose

from pnka import PnkaWarning, neuron_ablation
from pnka.measures.alignment import row_products


def by_deleting(Y):
    return np.stack([plain_pnka(Y, np.delete(Y, neuron, axis=1)) for neuron in range(Y.shape[1])], axis=1)


@pytest.mark.parametrize("shape", [(90, 12), (10, 30)])
@pytest.mark.parametrize("first_neuron", [1, 0, 1e6])
def test_equals_deleting_each_column(shape, first_neuron, small_blocks):
    Y, _ = related_pair(*shape)
    Y[:, 0] *= first_neuron
    scores = neuron_ablation(Y)
    assert scores.dtype == np.float64
    assert_allclose(scores, by_deleting(Y), atol=1e-9)


RBF_INPUTS = {
    "plain": lambda Y: Y,
    "wide": lambda Y: np.tile(Y[:7], 3) + np.arange(18) * Y[:7, :1],
    "three points": lambda Y: Y[:3],
    "dead neuron": lambda Y: Y * [0, 1, 1, 1, 1, 1],
    "strong neuron": lambda Y: Y * [100, 1, 1, 1, 1, 1],
    "huge neuron": lambda Y: Y * [1e6, 1, 1, 1, 1, 1],
    "ties": lambda Y: Y.round(),
    "mostly duplicates": lambda Y: np.where(np.arange(70)[:, None] < 60, Y[0], Y),
    "duplicates but for one neuron": lambda Y: np.where((np.arange(70)[:, None] < 60) & (np.arange(6) > 0), 0, Y),
}


@pytest.mark.parametrize("name", RBF_INPUTS)
@pytest.mark.parametrize("bandwidth", [0.3, 1])
def test_rbf_equals_deleting_each_column(name, bandwidth):
    Y = RBF_INPUTS[name](related_pair(70, 6)[0])
    without = (np.delete(Y, neuron, axis=1) for neuron in range(Y.shape[1]))
    expected = [row_cosines(rbf_kernel(Y, bandwidth), rbf_kernel(rest, bandwidth)) for rest in without]
    assert_allclose(neuron_ablation(Y, kernel="rbf", bandwidth=bandwidth).T, expected, atol=1e-9)


def test_rbf_on_too_many_points_is_refused_at_once():
    with pytest.raises(ValueError, match="512 neurons allow 22,097 points"):
        neuron_ablation(np.broadcast_to(0.0, (30_000, 512)), kernel="rbf")


def test_an_unknown_kernel_is_refused():
    Y, Z = related_pair()
    with pytest.raises(ValueError, match="linear, rbf"):
        neuron_ablation(Y, kernel="poly")
    with pytest.raises(ValueError, match="linear, rbf"):
        row_products(Y, Z, "poly")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_removing_the_only_live_neuron_has_no_score(kernel):
    Y = related_pair(20, 3)[0] * [1, 0, 0]
    with pytest.warns(PnkaWarning):
        scores = neuron_ablation(Y, kernel=kernel)
    assert np.isnan(scores[:, 0]).all()
    assert_allclose(scores[:, 1:], 1)


def test_one_neuron_is_refused():
    with pytest.raises(ValueError, match="one neuron"):
        neuron_ablation(np.arange(9.0))
