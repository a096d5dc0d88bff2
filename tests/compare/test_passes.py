"""What a pass makes of functions, loaders, tokens and the second model's own settings."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from definitions import plain_pnka
from networks import CLASSES, LENGTHS, MASK, TOKENS, Calls, Encoder, masked_mean, seeded
from numpy.testing import assert_allclose
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import ToTensor

from pnka import PnkaWarning, compare_models

pytestmark = pytest.mark.filterwarnings("ignore:Shuffled rows already score", "ignore:A dominant direction")
INPUTS = torch.randn(12, 4, generator=torch.Generator().manual_seed(0))
TEXTS = [" ".join(map(str, tokens[:length].tolist())) for tokens, length in zip(TOKENS, LENGTHS, strict=True)]
ENCODERS = seeded(Encoder), seeded(Encoder, seed=1)


def mlp(seed=0):
    return seeded(lambda: nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3)), seed=seed)


def tokenize(texts):
    rows = [torch.tensor([int(word) for word in text.split()]) for text in texts]
    tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return {"input_ids": tokens, "attention_mask": (tokens != 0).long()}


def assert_scores(result, first, second):
    assert_allclose(result.scores, plain_pnka(first, second), atol=1e-5)


def test_tokenizing_inside_forward_uses_the_mask_that_the_model_got():
    result = compare_models(*ENCODERS, DataLoader(TEXTS, 6), layer="mix", forward=lambda m, t: m(**tokenize(t)))
    assert_scores(result, *(masked_mean(model.states()) for model in ENCODERS))
    assert result.annotations["text"].tolist() == TEXTS
    assert {"layer": "mix", "mask": "attention_mask"}.items() <= result.compared.items()


def test_a_forward_that_sorts_the_batch_is_refused_for_inner_layers():
    def encode(model, batch):
        return model(batch.flip(0)).flip(0).numpy()

    with pytest.raises(ValueError, match="another order than the batch's"):
        compare_models(mlp(), mlp(1), [INPUTS], layer="0", forward=encode)
    assert_scores(compare_models(mlp(), mlp(1), [INPUTS], layer="", forward=encode), mlp()(INPUTS), mlp(1)(INPUTS))


@pytest.mark.parametrize(
    "form",
    [torch.Tensor.numpy, torch.Tensor.tolist, list, lambda x: [x.numpy()], lambda x: {"vectors": x.numpy()}],
)
def test_a_function_may_return_arrays_lists_or_several_results(form):
    model, other = mlp(), mlp(1)
    result = compare_models(model, lambda batch: form(other(batch)), INPUTS.split(11), layer="1", names=("old", "new"))
    assert_scores(result, model[:2](INPUTS), other(INPUTS))
    assert result.names == ("old", "new")
    assert result.compared["layer of A"] == "1" and "prediction_a" not in result.annotations


def test_a_modules_method_runs_in_eval_mode_and_leaves_it_as_it_was():
    model = nn.Sequential(nn.Linear(4, 6), nn.Dropout())
    assert_allclose(compare_models(model.forward, copy.deepcopy(model).forward, [INPUTS]).scores, 1, atol=1e-6)
    assert model.training


@pytest.mark.parametrize("form", [torch.as_tensor, torch.Tensor.numpy, torch.Tensor.tolist])
def test_a_functions_tokens_are_pooled_with_the_batchs_mask(form):
    def function_of(model):
        return lambda batch: model.states(torch.as_tensor(batch["input_ids"])).numpy()

    result = compare_models(*map(function_of, ENCODERS), [{key: form(part) for key, part in tokenize(TEXTS).items()}])
    assert_scores(result, *(masked_mean(model.states()) for model in ENCODERS))


def test_the_second_model_has_its_own_forward_and_pooling():
    session = SimpleNamespace(run=lambda feed: [ENCODERS[1].states(feed["input_ids"]).numpy()])
    options = {"layer": "mix", "pooling_b": "last", "forward_b": lambda session, batch: session.run(batch)}
    result = compare_models(ENCODERS[0], session, [tokenize(TEXTS)], **options)
    assert_scores(result, masked_mean(ENCODERS[0].states()), ENCODERS[1].states()[range(12), LENGTHS - 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer_b": "0"}, "model_b is a function, so it has no layers"),
        ({"model_b": lambda batch: batch[:2]}, r"shape \(2, 4\) for a batch of 12"),
        ({"model_b": lambda batch: None}, "gives no tensor"),
        ({"model_b": lambda batch: [[0.0] * row for row in range(12)]}, "different lengths"),
        ({"pooling_b": "tokens"}, "both models or for neither"),
        ({"pooling": "tokens"}, "with no tokens"),
        ({"model_b": lambda batch: batch / 0}, "NaN or infinite values at output, in the batch of examples 0 to 11"),
        ({"model_a": torch.sin, "loader": list(INPUTS)}, "single vector for a batch.*batch them"),
        ({"loader": TEXTS}, "gave a str as a batch"),
        ({"names": "ab"}, "two strings"),
        ({"neighbors": 0}, "neighbors must be"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare_models(**{"model_a": mlp(), "model_b": torch.tanh, "loader": [INPUTS]} | options)


def test_one_layer_against_two_gives_two_results_that_name_both():
    a, b = mlp(), mlp(1)
    results = compare_models(a, b, [INPUTS], layer=["0", "0"], layer_b=["0", "2"])
    assert list(results) == ["0 vs 0", "0 vs 2"]
    assert_scores(results["0 vs 2"], a[0](INPUTS), b(INPUTS))


def test_scoring_options_reach_the_result():
    a, b = mlp(), mlp(1)
    result = compare_models(a, b, [INPUTS], layer="", standardize=True, neighbors=2, measures=["aligned_cosine"])
    assert_scores(result, *(model(INPUTS) / model(INPUTS).std(dim=0) for model in (a, b)))
    assert {"neighbor_overlap", "aligned_cosine"} <= set(result.to_frame())


@pytest.mark.parametrize("as_dict", [False, True])
def test_a_batch_of_graphs(as_dict):
    nodes, graph = torch.randn(36, 4), torch.arange(36) // 3
    whole = {"x": nodes, "graph": graph, "y": CLASSES}

    def forward(model, batch):
        batch = SimpleNamespace(**batch) if as_dict else batch
        return model(torch.zeros(12, 4).index_add(0, batch.graph, batch.x))

    a, b = mlp(), mlp(1)
    result = compare_models(a, b, [whole if as_dict else SimpleNamespace(**whole)], forward=forward)
    assert_scores(result, *(model[:2](nodes.view(12, 3, 4).sum(dim=1)) for model in (a, b)))
    assert result.annotations["label"].tolist() == CLASSES.tolist()


def test_a_shuffled_image_folder_gives_ids_that_are_the_files(tmp_path):
    for shade in range(8):
        (tmp_path / "ab"[shade % 2]).mkdir(exist_ok=True)
        Image.new("RGB", (2, 2), (30 * shade, 0, 0)).save(tmp_path / "ab"[shade % 2] / f"{shade}.png")
    loader = DataLoader(Subset(ImageFolder(tmp_path, ToTensor()), range(1, 8)), 3, shuffle=True)
    result = compare_models(nn.Flatten(), nn.Flatten(), loader, layer="", thumbnails=False, kernel="rbf")
    shades = (result.pair.a.read()[:, 0] * 255 / 30).round().int().tolist()
    assert result.ids == [f"{'ab'[shade % 2]}/{shade}.png" for shade in shades]


def test_a_shuffled_data_set_gives_its_indices_or_a_warning():
    data = TensorDataset(INPUTS, torch.arange(12))
    result = compare_models(mlp(), mlp(1), DataLoader(data, 5, shuffle=True))
    assert result.ids == [str(label) for label in result.annotations["label"]]
    dropping = DataLoader(data, 6, shuffle=True, collate_fn=lambda rows: torch.stack([x for x, _ in rows[1:]]))
    with pytest.warns(PnkaWarning, match="only the order of arrival"):
        assert "only the order of arrival" in compare_models(mlp(), mlp(1), dropping).cautions[0]


@pytest.mark.parametrize("padded_left", [False, True])
def test_a_point_for_each_real_token_in_reading_order(padded_left):
    shift = 6 - LENGTHS if padded_left else 0 * LENGTHS
    tokens = torch.stack([row.roll(int(by)) for row, by in zip(TOKENS, shift, strict=True)])
    batches = [
        {"input_ids": part, "attention_mask": (part != 0).long(), "label": classes}
        for part, classes in zip(tokens.split(5), CLASSES.split(5), strict=True)
    ]
    result = compare_models(*ENCODERS, batches, layer="mix", pooling="tokens")
    assert_scores(result, *(model.states()[MASK.bool()] for model in ENCODERS))
    frame, (examples, positions) = result.to_frame(), np.nonzero(MASK.numpy())
    assert frame["id"].tolist() == [f"{e}:{p}" for e, p in zip(examples, positions, strict=True)]
    assert frame["example"].astype(int).tolist() == examples.tolist()
    assert frame["position"].tolist() == positions.tolist()
    assert frame["token"].tolist() == TOKENS[MASK.bool()].tolist()
    assert frame["label"].tolist() == CLASSES[examples].tolist()


def test_a_tokenizer_gives_tokens_their_text_and_context():
    tokenizer = SimpleNamespace(decode=lambda ids: "".join(f" t{token}" for token in ids))
    frame = compare_models(*ENCODERS, [tokenize(TEXTS)], layer="mix", pooling="tokens", tokenizer=tokenizer).to_frame()
    first, second = TOKENS[1, :2].tolist()
    assert frame.loc[7, ["token", "token_id", "text"]].tolist() == [f" t{second}", second, f" t{first}« t{second}»"]


@pytest.mark.parametrize(
    ("change", "message"), [(lambda x: x[:, 1:], "has 72 tokens"), (lambda x: 29 - x, "different")]
)
def test_tokens_that_do_not_correspond_are_refused(change, message):
    models = [Calls(lambda m, x: m.embed(x), embed=nn.Embedding(30, 8)) for _ in range(2)]
    with pytest.raises(ValueError, match=message):
        compare_models(
            *models,
            [torch.arange(72).view(12, 6) % 30],
            layer="embed",
            pooling="tokens",
            forward_b=lambda m, x: m(change(x)),
        )


@pytest.mark.parametrize("with_ids", [False, True])
def test_metadata_in_order_follows_the_data_set_under_any_sampler(with_ids):
    data = [{"input": x, "label": row} | ({"id": f"p{row}"} if with_ids else {}) for row, x in enumerate(INPUTS)]
    sampler = [7, 2, 9, 4, 0, 11, 1, 3, 5, 6, 8, 10][: 12 if with_ids else 7]
    metadata = {"tenth": [row / 10 for row in range(12)]}
    frame = compare_models(mlp(), mlp(1), DataLoader(data, 4, sampler=sampler), metadata=metadata).to_frame()
    assert frame["tenth"].tolist() == [row / 10 for row in sampler]


@pytest.mark.parametrize(
    ("options", "message"), [({"metadata": "nowhere.csv"}, "nowhere.csv"), ({"group_by": "topic"}, "'topic'")]
)
def test_mistaken_columns_are_refused_after_one_batch(options, message):
    batches = iter(INPUTS.split(4))
    with pytest.raises(ValueError, match=message):
        compare_models(mlp(), mlp(1), batches, **options)
    assert len(list(batches)) == 2
