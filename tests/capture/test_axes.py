import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import Calls, assert_features, seeded
from torch import nn

from pnka import InputError, Layer
from pnka.capture.extraction import extract
from pnka.capture.recorder import Recorder
from pnka.points.batches import Batch

sizes = st.integers(2, 4)
coincidences = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def residual(width):
    return Calls(lambda m, x: x + m.linear(m.norm(x)), norm=nn.LayerNorm(width), linear=nn.Linear(width, width))


@coincidences
@given(batch=sizes, side=sizes, channels=sizes)
def test_channels_last_maps_whatever_sizes_coincide(batch, side, channels):
    model = Calls(
        lambda m, x: m.norm(m.stage(m.stem(x).relu().permute(0, 2, 3, 1))),
        stem=nn.Conv2d(3, channels, 1),
        stage=residual(channels),
        norm=nn.LayerNorm(channels),
    )
    images = torch.randn(batch, 3, side, side)
    stage = model.stage(model.stem(images).relu().permute(0, 2, 3, 1))
    compared = assert_features(model, [images], "stage", stage.mean(dim=(1, 2)))
    assert compared["pooling"] == "mean, of (batch, position, position, features)"
    assert_features(model, [images], "stem", model.stem(images).mean(dim=(2, 3)))


@coincidences
@given(batch=st.integers(1, 4), tokens=sizes, width=st.sampled_from([2, 4]))
def test_time_first_sequences_whatever_sizes_coincide(batch, tokens, width):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 2, 4), 1, enable_nested_tensor=False)
    model = Calls(lambda m, x: m.own(m.encoder(x.transpose(0, 1))), encoder=encoder, own=residual(width)).eval()
    inputs = torch.randn(batch + 2, tokens, width)
    batches = [inputs[:batch], inputs[batch:]]
    assert_features(model, batches, "encoder", encoder(inputs.transpose(0, 1)).mean(dim=0))
    assert_features(model, batches, "own", model(inputs).mean(dim=0))


@coincidences
@given(batch=sizes, length=sizes, channels=sizes)
def test_blocks_of_one_dimensional_convolutions_keep_their_channels(batch, length, channels):
    model = nn.Sequential(nn.Sequential(nn.Conv1d(2, channels, 1), nn.GELU()))
    inputs = torch.randn(batch, 2, length)
    assert_features(model, [inputs], "0", model(inputs).mean(dim=2))


def test_the_probe_for_the_batch_axis_runs_once_and_only_when_sizes_coincide():
    model, passes = nn.Sequential(nn.Linear(3, 7), nn.Linear(7, 7)), []
    model.register_forward_hook(lambda module, inputs, output: passes.append(len(output)))
    extract(model, torch.randn(12, 5, 3).split(4), ["0", "1"])
    extract(model, torch.randn(15, 5, 3).split(5), ["0", "1"])
    assert passes == [4, 4, 4, 5, 2, 5, 5]


def test_a_layout_that_nothing_shows_is_refused_and_can_be_given():
    model = Calls(lambda m, x: m.stem(x).permute(0, 2, 3, 1), stem=nn.Conv2d(3, 4, 1))
    images = torch.randn(5, 3, 4, 4)
    with pytest.raises(InputError, match=r"which axis holds its features.*feature_axis="):
        extract(model, [images], "")
    assert_features(model, [images], Layer("", feature_axis=-1), model(images).mean(dim=(1, 2)))


def test_a_batch_axis_that_cannot_be_probed_is_refused():
    model = Calls(lambda m, x: m.linear(x.view(5, 5, 3)), linear=nn.Linear(3, 4))
    with pytest.raises(InputError, match="nothing shows which axis is the batch"):
        extract(model, [torch.randn(5, 15)], "linear")


def test_windows_that_only_happen_to_have_the_batchs_size_are_refused():
    model = Calls(lambda m, x: m.linear(x.view(-1, 4, 3)), linear=nn.Linear(3, 5))
    with pytest.raises(ValueError, match="no axis with an entry for each example"):
        extract(model, [torch.randn(4, 8, 3)], "linear")


def test_a_time_first_model_works_on_time_first_batches_and_refuses_others():
    model, inputs = seeded(nn.TransformerEncoderLayer, 4, 2, 8), torch.randn(5, 7, 4)
    assert_features(model, [(inputs, torch.arange(7))], "norm2", model(inputs).mean(dim=0))
    with pytest.raises(ValueError, match=r"batch_first=False.*transpose"):
        extract(model, [inputs], "")


def test_concatenated_features_when_the_tokens_are_as_many_as_each_half():
    model, inputs = Calls(lambda m, x: m.linear(x).repeat(1, 1, 2), linear=nn.Linear(3, 4)), torch.randn(5, 4, 3)
    assert_features(model, [inputs], "", model(inputs).mean(dim=1))


def test_a_map_that_pooling_has_made_as_high_as_it_is_deep():
    model = Calls(lambda m, x: nn.functional.max_pool2d(m.conv(x), 2), conv=nn.Conv2d(3, 4, 1))
    images = torch.randn(5, 3, 8, 8)
    assert_features(model, [images], "", model(images).mean(dim=(2, 3)))


def test_as_many_tokens_as_examples_in_a_time_first_model():
    model, inputs = seeded(nn.TransformerEncoderLayer, 4, 2, 8), torch.randn(5, 5, 4)
    with pytest.raises(InputError, match=r"transpose.*batch_axis=1"):
        extract(model, [inputs], "")
    for forward in lambda m, x: m(x.transpose(0, 1)), lambda m, x: m(x.transpose(0, 1)).transpose(0, 1):
        rows = Recorder(model, "it", [Layer("")], "mean", forward).record(Batch.of(inputs)).rows[0]
        torch.testing.assert_close(rows.features, model(inputs.transpose(0, 1)).mean(dim=0))


def test_the_states_of_a_recurrent_layer():
    model, inputs = seeded(nn.LSTM, 4, 3, 2, batch_first=True), torch.randn(5, 6, 4)
    assert_features(model, [inputs], Layer("", select=(1, 0)), model(inputs)[1][0].mean(dim=0))
