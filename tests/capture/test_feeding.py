import pytest
import torch
from networks import CLASSES, MASK, TOKENS, Encoder, assert_features, masked_mean, seeded
from torch import nn

from pnka import InputError
from pnka.capture.extraction import extract

INPUTS = torch.randn(12, 4, generator=torch.Generator().manual_seed(0))


class Conditioned(nn.Linear):
    def forward(self, x, time, shift=None):
        return super().forward(x) * time.unsqueeze(1)


def test_required_arguments_take_the_next_parts_of_a_tuple():
    model, time = seeded(Conditioned, 4, 3), torch.rand(12)
    assert_features(model, [(INPUTS, time, CLASSES)], "", model(INPUTS, time))
    with pytest.raises(ValueError, match="also needs time"):
        extract(model, [INPUTS], "")
    with pytest.raises(ValueError, match="needs x, time, but a batch has pixels, t"):
        extract(model, [{"pixels": INPUTS, "t": time}], "")


@pytest.mark.parametrize(
    ("batch", "unused"),
    [((INPUTS, CLASSES, INPUTS), "part 2"), ({"x": INPUTS, "time": CLASSES, "offset": INPUTS}, "offset")],
)
def test_a_part_that_the_model_might_have_wanted_is_refused(batch, unused):
    with pytest.raises(InputError, match=f"without the batch's {unused}, .* such as shift.*forward="):
        extract(Conditioned(4, 3), [batch], "")


def test_targets_that_the_model_cannot_take_are_only_recorded():
    class Flagged(nn.Linear):
        def forward(self, x, return_features=False):
            return super().forward(x)

    for model in nn.Linear(4, 3), Flagged(4, 3):
        assert extract(model, [(INPUTS, INPUTS)], "").compared["call"] == "model(part 0), without part 1"


class Sentences(Encoder):
    """As a SentenceTransformer does, it adds its results to the dict that it is given."""

    def forward(self, input, **kwargs):
        states = self.states(input["input_ids"])
        input.update(token_embeddings=states, unused=self.head(states[:, 0]))
        input["sentence_embedding"] = masked_mean(states, input["attention_mask"]).float()
        return input


def test_a_model_that_takes_and_returns_the_whole_dict():
    model = seeded(Sentences)
    batch = {"input_ids": TOKENS, "attention_mask": MASK.float(), "label": CLASSES}
    compared = assert_features(model, [batch], "", masked_mean(model.states()))
    assert compared["layer"] == "output['sentence_embedding']"
    assert list(batch) == ["input_ids", "attention_mask", "label"]
    with pytest.raises(InputError, match="has no linear head to default to"):
        extract(model, [batch])


def test_entries_that_are_passed_through_and_losses_are_not_the_output():
    class Adds(nn.Linear):
        def forward(self, inputs):
            return {"loss": torch.tensor(1.0), **inputs, "code": super().forward(inputs["x"])}

    model = seeded(Adds, 4, 3)
    assert_features(model, [{"x": INPUTS}], "", model({"x": INPUTS})["code"])


def test_a_dicts_only_tensor_goes_to_a_model_that_calls_it_otherwise():
    model = seeded(nn.Sequential, nn.Linear(4, 3))
    assert_features(model, [{"image": INPUTS, "label": CLASSES, "age": CLASSES, "path": ["a"] * 12}], "", model(INPUTS))


@pytest.mark.parametrize("ending", [nn.Identity(), nn.LogSoftmax(dim=1), nn.Sigmoid()])
def test_a_head_may_end_in_a_softmax_or_the_like(ending):
    model = seeded(nn.Sequential, nn.Linear(4, 5), nn.Linear(5, 3), ending)
    assert_features(model, [INPUTS], None, model[0](INPUTS))


def test_the_models_own_error_says_how_it_was_called():
    with pytest.raises(RuntimeError, match=r"the model was called as model\(part 0\)"):
        extract(nn.Linear(5, 3), [INPUTS])


@pytest.mark.parametrize("form", [lambda x: (x, MASK), lambda x: {"src": x, "attention_mask": MASK}])
def test_a_mask_that_the_model_would_read_the_other_way_round_is_not_given_to_it(form):
    with pytest.raises(InputError, match=r"without the batch's (part 1|attention_mask)"):
        extract(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), [form(torch.randn(12, 6, 4))], "")


def test_arrays_are_fed_as_tensors():
    model = seeded(nn.Linear, 4, 3)
    assert_features(model, [INPUTS.double().numpy()], "", model(INPUTS))
