import pytest
import torch
from networks import CLASSES, LENGTHS, MASK, TOKENS, Calls, Encoder, assert_features, masked_mean, seeded
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from pnka import InputError, Layer
from pnka.capture.extraction import extract

PADDED = [{"input_ids": TOKENS, "attention_mask": MASK}]


@pytest.mark.parametrize("batch", [(TOKENS, MASK, CLASSES), (TOKENS, MASK), (TOKENS, CLASSES, MASK.bool())])
def test_a_mask_in_a_tuple_reaches_the_model_and_the_pooling(batch):
    model = seeded(Encoder)
    assert_features(model, [batch], None, masked_mean(model.states()))
    compared = assert_features(model, [batch], "mix", masked_mean(model.states()))
    assert compared["mask"] in ("attention_mask", "mask")
    assert "attention_mask=part" in compared["call"]


def test_a_mask_that_the_model_cannot_take_still_masks_the_pooling():
    model = seeded(nn.Sequential, nn.Embedding(30, 8))
    for batch in (TOKENS, MASK, CLASSES), {"tokens": TOKENS, "attention_mask": MASK}:
        assert_features(model, [batch], "0", masked_mean(model(TOKENS)))


def test_a_mask_made_inside_the_model_holds_for_the_layers_before_and_after_it():
    encoder = seeded(nn.TransformerEncoder, nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    model = Calls(
        lambda m, x: m.norm(m.encoder(m.embed(x), src_key_padding_mask=x == 0)),
        embed=nn.Embedding(30, 8),
        encoder=encoder,
        norm=nn.LayerNorm(8),
    )
    inner = encoder.layers[0](model.embed(TOKENS), src_key_padding_mask=TOKENS == 0)
    for layer, values in ("embed", model.embed(TOKENS)), ("encoder.layers.0", inner), ("norm", model(TOKENS)):
        assert assert_features(model, [TOKENS], layer, masked_mean(values))["mask"] == "src_key_padding_mask"
    assert torch.backends.mha.get_fastpath_enabled()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mask", MASK.bool()),
        ("mask", ~MASK.bool()),
        ("padding_mask", 1 - MASK),
        ("attention_mask", (1.0 - MASK) * -1e4),
        ("attention_mask", MASK[:, None, None, :].bool()),
        ("lengths", LENGTHS),
        ("valid", MASK.bool()),
        ("is_blank", 1 - MASK),
    ],
)
def test_each_convention_for_masks_is_read(name, value):
    class Model(Encoder):
        def forward(self, input_ids, **ignored):
            return self.states(input_ids)

    model = seeded(Model)
    assert_features(model, [{"input_ids": TOKENS, name: value}], "", masked_mean(model.states()))


def test_a_causal_mask_is_not_padding_even_with_as_many_tokens_as_examples():
    class Block(nn.Linear):
        def forward(self, x, mask):
            return super().forward(x)

    model, inputs = Calls(lambda m, x: m.block(x, torch.ones(6, 6).tril()), block=Block(4, 8)), torch.randn(6, 6, 4)
    assert assert_features(model, [inputs], "block", model(inputs).mean(dim=1))["mask"] == "none"


class Block(nn.Linear):
    def forward(self, x, attention_mask=None):
        return super().forward(x)


class Prompted(nn.Module):
    def __init__(self, extends_mask):
        super().__init__()
        self.embed, self.block, self.prompt = nn.Embedding(30, 8), Block(8, 8), nn.Parameter(torch.randn(1, 3, 8))
        self.extends_mask = extends_mask

    def forward(self, input_ids, attention_mask):
        longer = nn.functional.pad(attention_mask, (3, 0), value=1) if self.extends_mask else None
        return self.block(torch.cat([self.prompt.expand(len(input_ids), 3, 8), self.embed(input_ids)], dim=1), longer)


def test_a_lengthened_sequence_takes_its_own_mask_or_runs_without_padding():
    model = seeded(Prompted, extends_mask=True)
    longer = nn.functional.pad(MASK, (3, 0), value=1)
    assert_features(model, PADDED, "block", masked_mean(model(TOKENS, MASK), longer))
    assert_features(model, PADDED, "embed", masked_mean(model.embed(TOKENS)))

    model.extends_mask = False
    assert "ran alone" in assert_features(model, PADDED, "block", masked_mean(model(TOKENS, MASK), longer))["batches"]
    unpadded = {"input_ids": TOKENS, "attention_mask": torch.ones_like(MASK)}
    assert_features(model, [unpadded], "block", model(**unpadded).mean(dim=1))


def test_padding_tokens_without_any_mask_are_not_pooled():
    model = nn.Sequential(nn.Embedding(30, 8, padding_idx=0))
    compared = assert_features(model, TOKENS.split(10), "0", masked_mean(model(TOKENS)))
    assert compared["mask"] == "the tokens other than 0"
    random = torch.randint(0, 5, (12, 6), generator=torch.Generator().manual_seed(0))
    assert_features(model, [random], "0", model(random).mean(dim=1))


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.encoder, self.decoder = nn.Embedding(30, 8), nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, input_ids, attention_mask=None, labels=None):
        context = self.encoder(self.embed(input_ids))[:, :1]
        return self.decoder(self.embed(labels.clamp(min=0)) + context)


def test_a_decoder_reads_the_labels_and_never_takes_the_encoders_mask():
    model, target_mask = seeded(Translator), MASK.flip(0)
    batch = {**PADDED[0], "labels": TOKENS.flip(0).masked_fill(target_mask == 0, -100)}
    compared = assert_features(model, [batch], "decoder", masked_mean(model(**batch), target_mask))
    assert compared["mask"] == "labels, for the decoder"
    assert_features(model, [batch], "encoder", masked_mean(model.encoder(model.embed(TOKENS))))


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_each_half_of_torchs_transformer_has_its_own_mask():
    model = seeded(nn.Transformer, 8, 2, 1, 1, 16, batch_first=True)
    source, target = torch.randn(2, 12, 6, 8)
    padding = {"src_key_padding_mask": MASK == 0, "memory_key_padding_mask": MASK == 0}
    batch = {"src": source, "tgt": target, "tgt_key_padding_mask": MASK.flip(0) == 0, **padding}
    for layer in "", "decoder.norm":
        assert_features(model, [batch], layer, masked_mean(model(**batch), MASK.flip(0)))
    assert_features(model, [batch], "encoder", masked_mean(model.encoder(source, src_key_padding_mask=MASK == 0)))


def test_two_towers_have_a_mask_for_each_call():
    def towers(model, pair):
        return [model.tower(tokens, attention_mask=(tokens != 0).long()) for tokens in pair]

    model = Calls(towers, tower=seeded(Encoder))
    for call, tokens in enumerate([TOKENS, TOKENS.flip(0)]):
        expected = masked_mean(model.tower.states(tokens), tokens != 0)
        assert_features(model, [([TOKENS, TOKENS.flip(0)], CLASSES)], Layer("tower.mix", call=call), expected)


def test_two_masks_that_fit_equally_are_refused():
    class Pairs(Encoder):
        def forward(self, input_ids, query_attention_mask, passage_attention_mask):
            return self.states(input_ids)

    batch = {"input_ids": TOKENS, "query_attention_mask": MASK, "passage_attention_mask": MASK.flip(0)}
    with pytest.raises(InputError, match="fits the masks query_attention_mask and passage_attention_mask"):
        extract(Pairs(), [batch], "mix")


def test_packed_sequences_are_pooled_over_their_lengths():
    model, inputs = seeded(nn.GRU, 4, 8), torch.randn(12, 6, 4)
    packed = pack_padded_sequence(inputs, LENGTHS, batch_first=True, enforce_sorted=False)
    expected = masked_mean(model(inputs.transpose(0, 1))[0].transpose(0, 1))
    assert_features(model, [(packed, CLASSES)], "", expected)


def test_a_pooling_function_may_take_the_mask_and_must_give_a_row_for_each_example():
    model = seeded(Encoder)
    assert_features(model, PADDED, "mix", masked_mean(model.states()), pooling=masked_mean)
    with pytest.raises(ValueError, match=r'shape \(72, 8\) for 12 examples.*pooling="tokens"'):
        extract(model, PADDED, "mix", pooling=lambda values: values.flatten(0, 1))


def test_padding_is_left_out_when_the_mask_reaches_no_layer():
    model = Calls(lambda m, texts: m.embed(TOKENS + (MASK == 0) * 30), embed=nn.Embedding(31, 8))
    assert_features(model, [["a text"] * 12], "embed", masked_mean(model.embed(TOKENS)))


def test_lengths_along_the_last_axis():
    class Sound(nn.Conv1d):
        def forward(self, x, lengths):
            return super().forward(x)

    model, inputs = seeded(Sound, 2, 8, 1), torch.randn(12, 2, 6)
    assert_features(model, [(inputs, LENGTHS, CLASSES)], "", masked_mean(model(inputs, LENGTHS).transpose(1, 2)))


def test_a_layer_that_sees_the_examples_sorted_by_length_is_refused():
    class Sorts(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = nn.GRU(4, 8)

        def forward(self, x, lengths):
            lengths, order = lengths.sort(descending=True)
            return self.rnn(pack_padded_sequence(x[order], lengths, batch_first=True))[1][0, order.argsort()]

    with pytest.raises(ValueError, match="sorts the examples by length before layer 'rnn'"):
        extract(Sorts(), [(torch.randn(12, 6, 4), LENGTHS)], "rnn")
