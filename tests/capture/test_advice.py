"""Each way out that a message names is followed, and gives the right features."""

import re

import pytest
import torch
from networks import LENGTHS, MASK, TOKENS, Calls, Encoder, assert_features, masked_mean, seeded
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.testing import assert_close
from torch.utils.data import DataLoader

from pnka import InputError, Layer
from pnka.capture.extraction import extract
from pnka.capture.recorder import Recorder
from pnka.points.batches import Batch

INPUTS = torch.randn(12, 4, generator=torch.Generator().manual_seed(0))


def told(model, batches, layer, **options):
    with pytest.raises(InputError) as caught:
        extract(model, batches, layer, **options)
    return str(caught.value)


def advised(model, batches, layer, blank=""):
    """The Layer that the message spells out, with `blank` for its dots."""
    return eval(re.search(r"Layer\(.*\)", told(model, batches, layer))[0].replace("...", blank), {"Layer": Layer})


def test_a_mask_that_is_twice_as_long_as_the_layer_of_a_model_that_takes_one_length():
    class Listens(nn.Conv1d):
        def forward(self, input_features, attention_mask=None):
            return super().forward(input_features.view(-1, 3, 12))

    model, sound = seeded(Listens, 3, 8, 2, stride=2), torch.randn(12, 3, 12)
    batches = [{"input_features": sound, "attention_mask": MASK.repeat_interleave(2, dim=1)}]
    expected = masked_mean(model(sound).transpose(1, 2))
    assert assert_features(model, batches, "", expected)["mask"] == "attention_mask, thinned out"
    assert_features(model, batches, Layer("", mask="attention_mask"), expected)


def test_a_model_without_a_head_names_both_layers_that_could_be_meant():
    model = seeded(nn.Sequential, nn.Linear(4, 5), nn.Linear(5, 3), nn.Flatten(0), nn.Unflatten(0, (-1, 3, 1)))
    model.append(nn.Conv1d(3, 2, 1)).append(nn.Flatten())
    assert '"" is its output' in told(model, [INPUTS], None)
    assert_features(model, [INPUTS], "", model(INPUTS))
    assert_features(model, [INPUTS], advised(model, [INPUTS], None), model[0](INPUTS))


class Plain(nn.Module):
    """An encoder and a decoder that nothing names as such."""

    def __init__(self, embeds_first):
        super().__init__()
        self.embed, self.read, self.write, self.head = nn.Embedding(30, 8), *(nn.Linear(8, 8) for _ in range(3))
        self.embeds_first = embeds_first

    def forward(self, input_ids, attention_mask, decoder_input_ids, decoder_attention_mask):
        if self.embeds_first:
            self.embed(decoder_input_ids)
        context = masked_mean(self.read(self.embed(input_ids)), attention_mask).float()
        return self.head(self.write(self.embed(decoder_input_ids) + context[:, None]))


@pytest.mark.parametrize("embeds_first", [False, True])
def test_two_sequences_of_one_length_in_a_plain_module(embeds_first):
    model, target = seeded(Plain, embeds_first), MASK.flip(0)
    batch = {"input_ids": TOKENS, "attention_mask": MASK}
    batch |= {"decoder_input_ids": TOKENS.flip(0), "decoder_attention_mask": target}
    source = masked_mean(model.read(model.embed(TOKENS)))
    written = masked_mean(model.write(model.embed(TOKENS.flip(0)) + source.float()[:, None]), target)
    assert_features(model, [batch], None, written)
    assert_features(model, [batch], "", masked_mean(model(**batch), target))
    assert_features(model, [batch], advised(model, [batch], "write", "'decoder_attention_mask'"), written)
    if embeds_first:
        assert "fits the masks decoder_attention_mask and attention_mask" in told(model, [batch], "read")
    assert_features(model, [batch], Layer("read", mask="attention_mask") if embeds_first else "read", source)


def test_a_mask_that_was_never_given():
    batches = [{"input_ids": TOKENS, "attention_mask": MASK}]
    assert "no such mask" in told(Encoder(), batches, Layer("mix", mask="padding"))


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone, self.boxes = nn.Conv2d(3, 5, 1), nn.Linear(5, 4)

    def forward(self, images, targets=None):
        maps = self.backbone(torch.stack([image[:, :8, :8] for image in images]))
        boxes = self.boxes(maps[..., 0, :7].transpose(1, 2).flatten(0, 1))
        return [{"boxes": own} for own in boxes.split(7)]


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "collate",
    [
        lambda rows: [image for image, _ in rows],
        lambda rows: tuple(zip(*rows, strict=True)),
        lambda rows: {"images": [image for image, _ in rows]},
    ],
)
def test_a_detector_takes_lists_of_images_and_needs_a_layer(collate, size):
    images = [torch.rand(3, 8 + row % 2, 9) for row in range(7)]
    model = seeded(Detector)
    loader = DataLoader([(image, {"boxes": torch.ones(2, 4)}) for image in images], size, collate_fn=collate)
    assert "layer=" in told(model, loader, None)
    expected = torch.stack([model.backbone(image[:, :8, :8]).mean(dim=(1, 2)) for image in images])
    assert_features(model, loader, "backbone", expected)


def test_a_short_last_batch_of_sequences_with_targets_is_no_list_of_images():
    model, series = seeded(nn.Linear, 8, 2), torch.randn(7, 9, 8)
    assert_features(model, [(part, part) for part in series.split(4)], "", model(series).mean(dim=1))


def test_axes_and_calls_keep_what_the_layer_already_says():
    def run(m, x):
        return m.pair((m.same(m.same(x)), m.linear(x).T))

    model = Calls(run, same=nn.Identity(), pair=nn.Identity(), linear=nn.Linear(4, 3))
    assert_features(model, [INPUTS], advised(model, [INPUTS], Layer("same", input=True)), INPUTS)
    assert_features(model, [INPUTS], Layer("pair", select=1), model.linear(INPUTS))


def test_axes_that_nothing_shows():
    model = Calls(lambda m, x: m.stem(x).permute(0, 2, 3, 1), stem=nn.Conv2d(3, 4, 1))
    images = torch.randn(5, 3, 4, 4)
    assert_features(model, [images], advised(model, [images], "", "3"), model(images).mean(dim=(1, 2)))
    model, rows = Calls(lambda m, x: m.linear(x.view(5, 5, 3)), linear=nn.Linear(3, 4)), torch.randn(5, 15)
    assert_features(model, [rows], advised(model, [rows], "linear", "0"), model(rows).mean(dim=1))


@pytest.mark.parametrize("layer", ["frames", "pool", Layer("frames", batch_axis=1), Layer("pool", batch_axis=1)])
def test_frames_that_are_folded_into_the_batch_get_no_advice_on_axes_with_as_many_channels_as_clips(layer):
    def run(m, clips):
        return m.clip(m.pool(m.frames(clips.flatten(0, 1))).view(len(clips), 2, 4).mean(dim=1))

    pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model, clips = Calls(run, frames=nn.Conv2d(3, 4, 1), pool=pool, clip=nn.Identity()), torch.randn(4, 2, 3, 5, 5)
    assert told(model, [clips], layer).endswith("for each example. Name another layer that has one, with layer=.")
    assert_features(model, [clips], "clip", model(clips))


def test_flattened_sequences_of_several_lengths():
    model, batches = seeded(nn.Linear, 4, 3), [torch.randn(6, 5, 4), torch.randn(6, 2, 4)]
    assert 'Use pooling="mean"' in told(model, batches, "", pooling="flatten")
    assert_features(model, batches, "", torch.cat([model(batch).mean(dim=1) for batch in batches]))


def test_a_model_that_needs_another_call():
    model = seeded(nn.Bilinear, 4, 4, 3)
    assert "pass forward=lambda model, batch" in told(model, [INPUTS], "")
    recorder = Recorder(model, "it", [Layer("")], "mean", lambda model, batch: model(batch, batch))
    assert_close(recorder.record(Batch.of(INPUTS)).rows[0].features, model(INPUTS, INPUTS))


def test_a_model_that_sorts_by_length():
    class Packs(nn.Module):
        def __init__(self, sorts):
            super().__init__()
            self.rnn, self.later, self.sorts = nn.GRU(4, 8), nn.Identity(), sorts

        def forward(self, x, lengths):
            order = lengths.argsort(descending=True) if self.sorts else torch.arange(len(x))
            packed = pack_padded_sequence(x[order], lengths[order], batch_first=True, enforce_sorted=self.sorts)
            return self.later(self.rnn(packed)[1][0, order.argsort()])

    model, batch = seeded(Packs, True), (torch.randn(12, 6, 4), LENGTHS)
    assert "Name a later layer, or pack with enforce_sorted=False" in told(model, [batch], "rnn")
    assert_features(model, [batch], "later", model(*batch))
    assert_features(seeded(Packs, False), [batch], Layer("rnn", select=1), model(*batch))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_an_export_with_dynamic_shapes():
    model = seeded(nn.Linear, 4, 3)
    exported = torch.export.export(model, (INPUTS,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    assert 'Pass its .module(), with layer=""' in told(exported, [INPUTS], "")
    assert_features(exported.module(), INPUTS.split(7), "", model(INPUTS))
