"""Features must be those of the input alone: not of chance, of its padding or of its batch."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from definitions import plain_pnka
from networks import LENGTHS, MASK, TOKENS, Calls, Encoder, assert_features, masked_mean, seeded
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from pnka import InputError, Layer, compare_layers, compare_models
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
    "a branch that is dropped now and then": lambda x: x + x.sin() * (torch.rand(len(x), 1) > 0.4),
    "one mask for the batch": lambda x: x * (torch.rand(16) > 0.5),
}
MIXING = {
    "centering": lambda x: x - x.mean(dim=0),
    "a little centering": lambda x: x - 0.1 * x.mean(dim=0),
    "batch statistics": lambda x: F.batch_norm(x, None, None, training=True),
    "attention across examples": lambda x: (x @ x.T).mul(0.1).softmax(dim=1) @ x,
    "a sum along the batch": lambda x: x.cumsum(dim=0),
}


@pytest.mark.parametrize("size", [1, 2, 16])
@pytest.mark.parametrize("kind", RANDOM)
def test_random_features_are_refused(kind, size):
    model = around(RANDOM[kind])
    with pytest.raises(InputError, match=r"model_a is not deterministic.*F\.dropout without training="):
        compare_models(model, model, INPUTS.split(size))


def test_a_random_function_is_refused_in_a_grid():
    generator = np.random.default_rng(0)
    with pytest.raises(InputError, match="of model_b is not deterministic"):
        compare_layers(around(torch.tanh), lambda x: x.numpy() + generator.normal(size=x.shape), [INPUTS])


@pytest.mark.parametrize("size", [4, 48])
@pytest.mark.parametrize("kind", MIXING)
def test_features_that_follow_their_batch_are_refused(kind, size):
    with pytest.raises(InputError, match="depends on the rest of the batch"):
        compare_models(around(torch.tanh), around(MIXING[kind]), INPUTS.split(size))


def test_mixing_is_found_after_a_first_batch_of_one():
    with pytest.raises(InputError, match="depends on the rest of the batch"):
        extract(around(MIXING["centering"]), INPUTS.split([1, 47]), probing=True)


def test_similarities_are_refused_with_the_results_to_choose_from():
    model = Calls(
        lambda m, x: {"logits_per_image": m.tower(x) @ x.T, "image_embeds": m.tower(x)}, tower=nn.Linear(16, 16)
    )
    with pytest.raises(InputError, match=r"Layer\(\"\", select=...\), from 'logits_per_image', 'image_embeds'"):
        compare_models(model, torch.tanh, INPUTS.split(16), layer="")
    result = compare_models(model, torch.tanh, INPUTS.split(16), layer=Layer("", select="image_embeds"))
    assert_allclose(result.scores, plain_pnka(model.tower(INPUTS), INPUTS.tanh()), atol=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*quantiz")
@pytest.mark.parametrize("is_hidden", [False, True])
def test_dynamic_int8_and_half_precision_run_and_score_as_copies(is_hidden):
    model = seeded(lambda: nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16)) for _ in range(6))))
    int8, half = torch.ao.quantization.quantize_dynamic(model), deepcopy(model).bfloat16()
    hidden = [lambda x: int8(x), lambda x: half(x.bfloat16()).float()]
    for copy in hidden if is_hidden else [int8, half]:
        assert compare_models(model, copy, INPUTS.split(16), layer="").mean > 0.99


def test_random_numbers_that_change_nothing_pass():
    model = around(lambda x: x + 0 * torch.rand(1))  # as LayerDrop draws in eval mode
    assert "batches" not in assert_features(model, INPUTS.split(16), None, model.body(INPUTS))


def test_a_scale_that_is_taken_from_the_batch_gives_the_features_of_batches_of_one():
    model = around(lambda x: x / x.abs().max())
    states = model.body(INPUTS)
    assert_features(model, INPUTS.split(16), None, states / states.abs().amax(dim=1, keepdim=True))


SERIES = [torch.randn(length, 4, generator=torch.Generator().manual_seed(length)) for length in range(5, 29)]
ALL_ALIKE = [torch.randn(9, 4, generator=torch.Generator().manual_seed(seed)) for seed in range(4)]


class Listener(nn.Module):
    """Its convolution shortens a sequence unevenly, and its mean takes no notice of the mask."""

    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv1d(4, 12, kernel_size=5, stride=3), nn.Linear(12, 3)

    def forward(self, x, attention_mask=None):
        return self.head(self.conv(x.transpose(1, 2)).tanh().mean(dim=2))

    def alone(self, series, layer):
        states = [self.conv(one.T) for one in series]
        return torch.stack([(own if layer else own.tanh()).mean(dim=1) for own in states])


def padded(series, value=0.0, side="right", with_mask=True):
    batch = {"x": pad_sequence(series, True, value, side)}
    mask = pad_sequence([torch.ones(len(one), dtype=torch.long) for one in series], True, 0, side)
    return batch | ({"attention_mask": mask} if with_mask else {})


@pytest.mark.parametrize("layer", ["conv", None])
@pytest.mark.parametrize("side", ["right", "left"])
def test_marked_padding_that_reaches_the_features_is_cut_off_even_if_the_first_batch_has_none(layer, side):
    model = seeded(Listener)
    batches = [padded(part, side=side) for part in (ALL_ALIKE, SERIES[::2], SERIES[1::2])]
    assert_features(model, batches, layer, model.alone(ALL_ALIKE + SERIES[::2] + SERIES[1::2], layer))


@pytest.mark.parametrize("layer", ["conv", None])
@pytest.mark.parametrize(("value", "side"), [(0.0, "right"), (0.0, "left"), (-1.0, "right")])
def test_padded_floats_without_a_mask_are_refused_with_three_ways_out(layer, value, side):
    model, unmarked = seeded(Listener), padded(SERIES, value, side, with_mask=False)
    with pytest.raises(InputError, match=r"padding.*Add an attention_mask.*batches of one example") as refusal:
        extract(model, [unmarked], layer, probing=True)
    assert_features(model, [padded(SERIES, value, side)], layer, model.alone(SERIES, layer))
    assert_features(model, [one[None] for one in SERIES], layer, model.alone(SERIES, layer))
    advised = eval(str(refusal.value).partition("layer=")[2].rstrip("."), {"Layer": Layer})
    assert_features(model, [unmarked], advised, model.alone(unmarked["x"], layer))


def test_padded_waveforms_and_sequences_with_time_first_are_refused():
    waves = pad_sequence([one[:, 0] for one in SERIES], batch_first=True)
    listens = Calls(lambda m, x: m.conv(x[:, None]), conv=nn.Conv1d(1, 7, 3))
    time_first = (pad_sequence(SERIES), torch.arange(24))
    for model, batch in (listens, waves), (nn.GRU(4, 7), time_first):
        with pytest.raises(InputError, match="padding"):
            extract(model, [batch], "", probing=True)


def test_zeros_that_are_data_are_no_padding():
    generator = torch.Generator().manual_seed(0)
    model = seeded(nn.Linear, 4, 7)
    digits = torch.stack([F.pad(one, (0, 0, 4, 28 - len(one))) for one in SERIES])  # with a margin at both ends
    events = torch.randn(24, 20, 4, generator=generator) * (torch.rand(24, 20, 1, generator=generator) < 0.3)
    for inputs in digits, events:
        assert_features(model, [inputs], "", model(inputs).mean(dim=1))
    steps = (torch.arange(4) < torch.arange(24)[:, None] % 4 + 1).float()  # a table's ordinal code
    assert_features(model, [steps], "", model(steps))


def test_padding_tokens_that_a_model_mixes_in_are_cut_off_only_if_they_are_marked():
    model = seeded(lambda: Calls(lambda m, x: m.embed(x).mean(dim=1), embed=nn.Embedding(30, 8)))
    with pytest.raises(InputError, match="depends on the padding of its inputs"):
        extract(model, [TOKENS], "", probing=True)
    assert_features(model, [(TOKENS, MASK)], "", masked_mean(model.embed(TOKENS)))


def test_tokens_of_a_model_that_ignores_its_mask():
    model = seeded(lambda: Calls(lambda m, x: m.embed(x).flip(1).cumsum(1).flip(1), embed=nn.Embedding(30, 8)))
    alone = [model(tokens[None, :length])[0] for tokens, length in zip(TOKENS, LENGTHS, strict=True)]
    assert_features(model, [(TOKENS, MASK)], "", torch.cat(alone), pooling="tokens")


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


@pytest.mark.parametrize("lengths_show", [False, True])
def test_a_function_that_pools_its_own_padding_gives_the_features_of_batches_of_one(lengths_show):
    embed = seeded(nn.Embedding, 30, 8)
    names = [str(row).zfill(1 + length * lengths_show) for row, length in enumerate(LENGTHS.tolist())]

    def pooled(names):
        rows = list(map(int, names))
        return embed(TOKENS[rows, : LENGTHS[rows].max()]).mean(dim=1)

    result = compare_models(pooled, lambda names: INPUTS[list(map(int, names))], [names[:10]])
    assert_allclose(result.scores, plain_pnka(masked_mean(embed(TOKENS))[:10], INPUTS[:10]), atol=1e-5)


def test_a_sound_model_costs_one_small_batch_more():
    model, sizes = seeded(Encoder), []
    model.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
    extract(model, [{"input_ids": TOKENS, "attention_mask": MASK}] * 3, probing=True)
    assert sizes == [12, 2, 12, 12]


def test_the_nodes_of_one_graph_are_not_cut_apart():
    edges = torch.randint(48, (2, 100), generator=torch.Generator().manual_seed(0))

    def forward(model, graph):
        assert len(graph["x"]) == 48 or pytest.fail("cut")
        return model(graph["x"].index_add(0, graph["edges"][0], graph["x"][graph["edges"][1]]))

    model = around(torch.tanh)
    result = compare_models(model, model, [{"x": INPUTS, "edges": edges, "y": torch.arange(48) % 2}], forward=forward)
    assert result.cautions == []
