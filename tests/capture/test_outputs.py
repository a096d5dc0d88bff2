"""A pass tells for which points the models' outputs differ, whichever layer is compared."""

from copy import deepcopy

import pytest
import torch
from networks import LENGTHS, MASK, TOKENS, Calls, Encoder, seeded
from torch import nn
from torch.nn import functional as F

from pnka import compare_layers, compare_models

pytestmark = pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")
INPUTS = torch.randn(200, 6, generator=torch.Generator().manual_seed(0))
BATCHES = INPUTS.split(64)


def network(outputs, ending=lambda x: x):
    def run(m, x):
        return ending(m.head(m.body(x).tanh()))

    return seeded(lambda: Calls(run, body=nn.Linear(6, 16), head=nn.Linear(16, outputs)))


@torch.no_grad()
def with_head(model, change):
    other = deepcopy(model)
    for weight in other.head.parameters():
        weight.copy_(change(weight))
    return other


def changed(result):
    return result.annotations["output_changed"].tolist()


@pytest.mark.parametrize(
    "ending", [lambda x: x, lambda x: x.softmax(dim=1), lambda x: {"logits": x}, lambda x: (x.detach() ** 2, x)]
)
def test_every_flipped_prediction_is_a_changed_output(ending):
    model = network(4, ending)
    result = compare_models(model, with_head(model, torch.neg), BATCHES)
    assert result.mean == pytest.approx(1)
    assert all(changed(result))
    assert not result.annotations["same_prediction"].any()


def test_every_route_and_layer_has_the_changed_outputs():
    model = network(4)
    negated = with_head(model, torch.neg)
    several = compare_models(model, negated, BATCHES, layer=["body", ""])
    grid = compare_layers(model, negated, BATCHES, layers="body")
    for result in several["body"], several["output"], grid["body", "body"]:
        assert all(changed(result))


def test_of_a_classifier_only_the_predictions_count():
    model = network(4)
    other = with_head(model, lambda weight: 3 * weight + 0.2 * torch.randn_like(weight))
    flipped = model(INPUTS).argmax(dim=1) != other(INPUTS).argmax(dim=1)
    assert 0 < flipped.sum() < 100
    assert changed(compare_models(model, other, [(INPUTS, torch.arange(200) % 4)])) == flipped.tolist()


@pytest.mark.parametrize("ending", [lambda x: x, torch.sigmoid, lambda x: x.squeeze(1)])
def test_one_logit_is_a_choice_between_two_classes(ending):
    model, logits = network(1, ending), network(1)(INPUTS).flatten()
    result = compare_models(model, with_head(model, torch.neg), BATCHES)
    assert result.annotations["prediction_a"].tolist() == (logits > 0).long().tolist()
    assert result.annotations["prediction_b"].tolist() == (logits < 0).long().tolist()
    assert sum(changed(result)) >= 195  # the rest are ties


def test_a_regression_has_changed_though_no_sign_has():
    model = network(1, lambda x: x + 5)
    shifted = deepcopy(model)
    shifted.head.bias.data += 1
    assert all(changed(compare_models(model, shifted, [(INPUTS, torch.rand(200))])))


@pytest.mark.parametrize("ending", [lambda x: x, F.normalize, lambda x: {"embedding": x}])
@pytest.mark.parametrize("width", [8, 12])
def test_an_encoder_with_a_new_last_projection_has_changed(ending, width):
    model = network(8, ending)
    other = deepcopy(model)
    other.head = nn.Linear(16, width)
    result = compare_models(model, other, [(INPUTS, torch.arange(200) % 3)])
    assert all(changed(result))
    assert "prediction_a" not in result.annotations or ending is not F.normalize


@pytest.mark.parametrize("outputs", [1, 10, 64])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_copy_in_half_precision_has_not_changed(outputs, dtype):
    model = network(outputs)
    assert not any(changed(compare_models(model, deepcopy(model).to(dtype), BATCHES)))


def test_the_output_of_a_sequence_is_judged_at_its_real_tokens_and_reaches_each_token():
    class Tagger(Encoder):
        altered = None

        def forward(self, input_ids, attention_mask):
            logits = self.head(self.states(input_ids))
            return logits + 9 * (input_ids == self.altered).unsqueeze(2)

    a, b, batches = seeded(Tagger), seeded(Tagger), [{"input_ids": TOKENS, "attention_mask": MASK}]
    a.altered, b.altered = -1, 0
    assert not any(changed(compare_models(a, b, batches, layer="mix")))
    b.altered = int(TOKENS[0, 0])
    has_it = (b.altered == TOKENS).any(dim=1)
    result = compare_models(a, b, batches, layer="mix", pooling="tokens")
    assert changed(result) == has_it.repeat_interleave(LENGTHS).tolist()
    assert result.points.rows.tolist() == torch.arange(12).repeat_interleave(LENGTHS).tolist()


def test_an_embedding_that_is_compared_itself_is_left_to_the_scores():
    model = network(8, F.normalize)
    for a, b in (model, with_head(model, torch.neg)), (torch.tanh, torch.sin):
        assert "output_changed" not in compare_models(a, b, BATCHES, layer="").annotations


def test_a_sampled_output_is_not_compared():
    model = network(4, lambda x: x + torch.randn_like(x))
    result = compare_models(model, model, BATCHES, layer="body")
    assert "output_changed" not in result.annotations
    assert result.compared["output"] == "random, and so not compared"
