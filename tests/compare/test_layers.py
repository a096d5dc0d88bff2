import pytest
import torch
from definitions import plain_cka, plain_pnka
from networks import MASK, TOKENS, Encoder, seeded
from numpy.testing import assert_allclose
from torch import nn

from pnka import compare_layers, compare_models

pytestmark = pytest.mark.filterwarnings("ignore:.*Shuffled rows already score", "ignore:A dominant direction")
INPUTS = torch.randn(40, 6, generator=torch.Generator().manual_seed(0))


def network(depth, seed):
    def make():
        blocks = nn.Sequential(*(nn.Sequential(nn.Linear(6, 6), nn.Tanh()) for _ in range(depth)))
        model = nn.Sequential()
        model.add_module("h", blocks)
        model.add_module("head", nn.Linear(6, 2))
        return model

    return seeded(make, seed=seed)


@pytest.mark.parametrize("layers", ["h.*", None])
def test_every_cell_is_the_definition_from_one_pass(layers):
    a, b, passes = network(2, seed=0), network(3, seed=1), []
    a.register_forward_hook(lambda *arguments: passes.append(1))
    grid = compare_layers(a, nn.DataParallel(b), INPUTS.split(16), layers=layers, names=("old", "new"))
    assert len(passes) == 3 + 1  # the probe
    assert (list(grid.mean.index), list(grid.mean.columns)) == (["h.0", "h.1"], ["h.0", "h.1", "h.2"])
    for i, j in (0, 2), (1, 0):
        first, second = a.h[: i + 1](INPUTS), b.h[: j + 1](INPUTS)
        assert_allclose(grid[f"h.{i}", f"h.{j}"].scores, plain_pnka(first, second), atol=1e-5)
        assert grid.cka.iloc[i, j] == pytest.approx(plain_cka(first, second), abs=1e-5)
    assert grid["h.0", "h.2"].compared["layer of B"] == "module.h.2"


def test_a_grid_of_tokens_says_what_its_layers_share():
    a, b = seeded(Encoder), seeded(Encoder, seed=1)
    batches = [{"input_ids": TOKENS, "attention_mask": MASK}]
    grid = compare_layers(a, b, batches, layers=["embed", "mix"], layers_b="mix", pooling="tokens")
    real = MASK.bool()
    assert_allclose(grid["embed", "mix"].scores, plain_pnka(a.embed(TOKENS)[real], b.states()[real]), atol=1e-5)
    assert grid.compared["mask"] == "attention_mask"


def test_layers_against_a_function():
    a = network(2, seed=0)
    grid = compare_layers(a, torch.tanh, [INPUTS])
    assert_allclose(grid["h.1", "output"].scores, plain_pnka(a.h(INPUTS), INPUTS.tanh()), atol=1e-5)


def test_a_pattern_in_compare_models_pairs_the_layers_in_order_or_points_to_the_grid():
    assert list(compare_models(network(2, seed=0), network(2, seed=1), [INPUTS], layer="h.*")) == ["h.0", "h.1"]
    with pytest.raises(ValueError, match=r"model_a has 2 and model_b has 3\. compare_layers"):
        compare_models(network(2, seed=0), network(3, seed=1), [INPUTS], layer="h.*")
