"""Features must be a function of the input alone."""

import numpy as np
import pytest
import torch
from definitions import plain_pnka
from networks import LENGTHS, TOKENS, Calls, Encoder, assert_features, masked_mean, seeded
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional as F

from pnka import InputError, Layer, PnkaWarning, compare_layers, compare_models
from pnka.capture.extraction import extract

pytestmark = pytest.mark.filterwarnings("ignore:.*Shuffled rows already score", "ignore:A dominant direction")
INPUTS = torch.randn(48, 16, generator=torch.Generator().manual_seed(0))


def around(middle):
    def run(m, x):
        return m.head(middle(m.body(x)))

    return seeded(lambda: Calls(run, body=nn.Linear(16, 16), head=nn.Linear(16, 3)))


RANDOM = {
    "dropout": lambda x: F.dropout(x, 0.5),
    "a little dropout": lambda x: F.dropout(x, 0.1),
    "a sampled latent": lambda x: x + 0.1 * torch.randn_like(x),
    "one mask for the batch": lambda x: x * (torch.rand(16) > 0.5),
}
MIXING = {
    "centering": lambda x: x - x.mean(dim=0),
    "batch statistics": lambda x: F.batch_norm(x, None, None, training=True),
    "attention across examples": lambda x: (x @ x.T).mul(0.1).softmax(dim=1) @ x,
    "a sum along the batch": lambda x: x.cumsum(dim=0),
}


@pytest.mark.parametrize("size", [1, 2, 16])
@pytest.mark.parametrize("kind", RANDOM)
def test_random_features_get_a_caution(kind, size):
    model = around(RANDOM[kind])
    with pytest.warns(PnkaWarning, match="is not deterministic.*F.dropout without training="):
        result = compare_models(model, model, INPUTS.split(size))
    assert "model_a is not deterministic" in result.cautions[0]


def test_a_random_function_gets_a_caution_in_a_grid():
    generator = np.random.default_rng(0)
    with pytest.warns(PnkaWarning, match="of model_b is not deterministic"):
        compare_layers(around(torch.tanh), lambda x: x.numpy() + generator.normal(size=x.shape), [INPUTS])


@pytest.mark.parametrize("size", [4, 48])
@pytest.mark.parametrize("kind", MIXING)
def test_features_that_follow_their_batch_are_refused(kind, size):
    with pytest.raises(InputError, match="depends on the rest of the batch"):
        compare_models(around(torch.tanh), around(MIXING[kind]), INPUTS.split(size))


def test_similarities_are_refused_with_the_results_to_choose_from():
    model = Calls(
        lambda m, x: {"logits_per_image": m.tower(x) @ x.T, "image_embeds": m.tower(x)}, tower=nn.Linear(16, 16)
    )
    with pytest.raises(InputError, match=r"Layer\(\"\", select=...\), from 'logits_per_image', 'image_embeds'"):
        compare_models(model, torch.tanh, INPUTS.split(16), layer="")
    result = compare_models(model, torch.tanh, INPUTS.split(16), layer=Layer("", select="image_embeds"))
    assert_allclose(result.scores, plain_pnka(model.tower(INPUTS), INPUTS.tanh()), atol=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantiz")
def test_rounding_and_dynamic_quantization_pass_quietly():
    model = seeded(lambda: nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.GELU()) for _ in range(3))))
    extract(torch.ao.quantization.quantize_dynamic(model), INPUTS.split(16), "", probing=True)
    extract(model.bfloat16(), INPUTS.split(16), "", probing=True)
    extract(around(lambda x: x + 0 * torch.rand(1)), INPUTS.split(16), probing=True)  # as LayerDrop draws in eval mode


@pytest.mark.parametrize("pooling", ["mean", "last", "flatten", "tokens"])
def test_dynamic_padding_passes_quietly(pooling):
    def forward(model, rows):
        tokens = TOKENS[rows, : LENGTHS[rows].max()]
        return model(tokens, attention_mask=(tokens != 0).long())

    model = seeded(Encoder)
    result = compare_models(model, model, [torch.arange(1, 12)], layer="mix", forward=forward, pooling=pooling)
    assert_allclose(result.scores, 1, atol=1e-6)


def test_a_mask_whose_convention_only_the_whole_batch_shows():
    real = torch.arange(6) >= torch.tensor([2, 0, 1, 3, 4, 2, 1, 3]).unsqueeze(1)
    model = nn.Sequential(nn.Embedding(30, 8))
    assert_features(model, [(TOKENS[:8], real)], "0", masked_mean(model(TOKENS[:8]), real))


def test_a_function_that_pools_its_padding_is_right_in_batches_of_one():
    embed = seeded(nn.Embedding, 30, 8)
    rows = [[0], *([row] for row in range(1, 12))]

    def pooled(rows):
        return embed(TOKENS[rows, : LENGTHS[rows].max()]).mean(dim=1)

    with pytest.raises(InputError, match="If padding or quantization is the cause, use batches of one example"):
        compare_models(pooled, pooled, [[1, 0, 4, 7, 9, 5]])
    assert_allclose(compare_models(pooled, pooled, rows).scores, 1, atol=1e-6)


def test_the_probe_shares_its_one_small_batch_with_the_search_for_the_batch_axis():
    model, sizes = nn.Sequential(nn.Linear(4, 5)), []
    model.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    extract(model, torch.randn(16, 8, 4).split(8), "0", probing=True)
    assert sizes == [8, 5, 8]


def test_the_nodes_of_one_graph_are_not_cut_apart():
    edges = torch.randint(48, (2, 100), generator=torch.Generator().manual_seed(0))

    def forward(model, graph):
        assert len(graph["x"]) == 48 or pytest.fail("cut")
        return model(graph["x"].index_add(0, graph["edges"][0], graph["x"][graph["edges"][1]]))

    model = around(torch.tanh)
    result = compare_models(model, model, [{"x": INPUTS, "edges": edges, "y": torch.arange(48) % 2}], forward=forward)
    assert result.cautions == []
