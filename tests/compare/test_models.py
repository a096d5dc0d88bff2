import copy

import pandas as pd
import pytest
import torch
from definitions import plain_pnka
from numpy.testing import assert_allclose
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pnka import Layer, compare_features, compare_models
from pnka.measures import memory

pytestmark = pytest.mark.filterwarnings("ignore:Shuffled rows already score")
generator = torch.Generator().manual_seed(0)
INPUTS, LABELS = torch.randn(34, 6, generator=generator), torch.arange(34) % 3
SEQUENCES, IMAGES = torch.randn(34, 5, 6, generator=generator), torch.randn(34, 3, 8, 8, generator=generator)


def pair(make):
    torch.manual_seed(0)
    return make(), make()


def mlp(width=8):
    hidden = nn.Linear(6, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True), nn.Dropout()
    return nn.Sequential(*hidden, nn.Linear(width, 3))


def loader(inputs=INPUTS, size=16, **options):
    return DataLoader(TensorDataset(inputs, LABELS), size, **options)


@torch.no_grad()
def assert_scores(result, models, features):
    assert_allclose(result.scores, plain_pnka(*(features(model.eval()) for model in models)), atol=1e-5)


@pytest.mark.parametrize("size", [1, 16, 34])
def test_defaults_to_the_last_linear_layers_input_at_any_batch_size(size):
    models = pair(mlp)
    result = compare_models(*models, loader(size=size))
    assert_scores(result, models, lambda model: model[:4](INPUTS))
    assert result.annotations.label.tolist() == LABELS.tolist()
    assert result.annotations.prediction_b.tolist() == models[1](INPUTS).argmax(dim=1).tolist()


def test_one_pass_feeds_both_despite_shuffling_noise_and_in_place_changes():
    model = nn.Sequential(nn.SiLU(inplace=True), mlp())
    batches = ((inputs + torch.randn_like(inputs), labels) for inputs, labels in loader(shuffle=True))
    assert_allclose(compare_models(model, copy.deepcopy(model), batches).scores, 1, atol=1e-6)


@pytest.mark.parametrize("fails", [False, True])
def test_models_are_left_as_they_were_found(fails):
    a, b = pair(mlp)
    a[3].eval()
    before = copy.deepcopy(a.state_dict())
    if fails:
        with pytest.raises(RuntimeError):
            compare_models(a, b, [INPUTS, INPUTS[:, :2]], layer=["0", Layer("4", input=True)])
    else:
        compare_models(a, b, loader())
    torch.testing.assert_close(a.state_dict(), before, atol=0, rtol=0)
    assert [module.training for module in a.modules()] == [True, True, True, True, False, True]
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in (*a.modules(), *b.modules()))


def test_several_layers_take_one_pass_and_keep_their_negatives(tmp_path):
    models, passes = pair(mlp), []
    models[0].register_forward_hook(lambda *arguments: passes.append(1))
    results = compare_models(*models, loader(), layer=["1", ""])
    assert len(passes) == 3 + 1  # the probe
    assert_scores(results["1"], models, lambda model: model[:2](INPUTS))
    assert_scores(results["output"], models, lambda model: model(INPUTS))
    results.save(tmp_path)
    assert pd.read_csv(tmp_path / "scores.csv").shape[0] == 68
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["report.html", "scores.csv", "summary.json"]


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.first, self.relu, self.unused = nn.Linear(6, 2), nn.Linear(6, 6), nn.ReLU(), nn.Linear(1, 1)

    def forward(self, x):
        return self.head(self.relu(self.first(self.relu(self.first(x)))))


@pytest.mark.filterwarnings("ignore:A dominant direction")
def test_a_module_called_twice_needs_a_choice():
    models = pair(Twice)
    with pytest.raises(ValueError, match=r"called 2 times.*Layer\('relu', call=0\)"):
        compare_models(*models, loader(), layer="relu")
    assert_scores(
        compare_models(*models, loader(), layer=Layer("relu", call=0)), models, lambda m: m.first(INPUTS).relu()
    )
    assert compare_models(*models, loader()).names[0] == "model_a, input of head"


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 4)

    def forward(self, tokens, attention_mask=None):
        states, (last, _) = self.lstm(tokens.transpose(0, 1))
        return {"states": states.transpose(0, 1), "last": last[0]}


@pytest.mark.parametrize(
    ("layer", "features"),
    [
        ("lstm", lambda out: out["states"].mean(dim=1)),
        (Layer("lstm", select=(1, 0)), lambda out: out["last"]),
        (Layer("", select="last"), lambda out: out["last"]),
    ],
)
def test_tuples_dicts_and_time_first_layers(layer, features):
    models = pair(Recurrent)
    batches = [{"tokens": x, "labels": y, "id": [f"{y}"] * len(x)} for x, y in loader(SEQUENCES, size=5)]
    assert_scores(compare_models(*models, batches, layer=layer), models, lambda model: features(model(SEQUENCES)))


POOLS = {"mean": lambda x: x.mean(0), "max": lambda x: x.amax(0), "first": lambda x: x[0], "last": lambda x: x[-1]}


@pytest.mark.parametrize("pooling", POOLS)
@pytest.mark.parametrize("padded_left", [False, True])
def test_pooling_respects_the_attention_mask(pooling, padded_left):
    mask = torch.arange(5) <= (torch.arange(34) % 5).unsqueeze(1)
    mask = mask.flip(1) if padded_left else mask
    models = pair(Recurrent)
    result = compare_models(*models, [{"tokens": SEQUENCES, "attention_mask": mask.long()}], layer="", pooling=pooling)

    def features(model):
        alone = (model(tokens[kept][None])["states"][0] for tokens, kept in zip(SEQUENCES, mask, strict=True))
        return torch.stack([POOLS[pooling](states) for states in alone])

    assert_scores(result, models, features)


@pytest.mark.parametrize(
    ("pooling", "features"),
    [
        ("mean", lambda x: x.mean((2, 3))),
        ("max", lambda x: x.amax((2, 3))),
        ("flatten", lambda x: x),
        (lambda x: x[:, 0],) * 2,
    ],
)
def test_feature_maps(pooling, features):
    models = pair(lambda: nn.Sequential(nn.Conv2d(3, 5, 3)))
    result = compare_models(*models, loader(IMAGES), layer="0", pooling=pooling)
    assert_scores(result, models, lambda model: features(model(IMAGES)))
    assert result.points.pictures(0).startswith("data:image/")


def test_other_precisions_other_names_and_a_custom_forward():
    model = mlp()
    wrapped = nn.Sequential(copy.deepcopy(model)).double()
    result = compare_models(
        model, wrapped, loader(), layer="0", layer_b="0.0", forward=lambda m, batch: m(2 * batch[0])
    )
    assert_allclose(result.scores, 1, atol=1e-6)


def test_baselines_add_the_noise_columns():
    # Narrower untrained networks share too little to pass for seeds of one another.
    a, b = pair(lambda: mlp(64))
    seeds = [mlp(64), mlp(64)]
    frame = compare_models(a, b, loader(), baselines=seeds).to_frame()
    assert {"seed_pnka", "drop", "p_value", "beyond_noise"} <= set(frame)
    features = [model.eval()[:4](INPUTS) for model in (a, b, *seeds)]
    expected = compare_features(*features[:2], baselines=features[2:]).to_frame()
    assert_allclose(frame["drop"], expected["drop"], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "0.weight"}, "That is a weight of the layer '0'. The nearest names are: '0'"),
        ({"layer": Layer("0", select="x")}, "gives no tensor"),
        ({"layer": ["0", "1"], "layer_b": "0"}, "equally many"),
        ({"pooling": "median"}, "mean, max"),
        ({"loader": []}, "no batches"),
        ({"loader": INPUTS}, "split"),
        ({"model_b": "model.pt"}, "model_b must be a torch.nn.Module"),
        ({"model_b": nn.ReLU()}, "no linear layer"),
        ({"model_b": Twice(), "layer": "0", "layer_b": "unused"}, "called 0 times"),
        ({"loader": [INPUTS] * 2000, "kernel": "rbf"}, "RBF kernel takes quadratic time"),
        ({"loader": [INPUTS] * 10**6}, "Keeping these features needs"),
    ],
)
def test_mistakes_are_refused(options, message, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda device: 1 << 30)
    with pytest.raises(ValueError, match=message):
        compare_models(**{"model_a": mlp(), "model_b": mlp(), "loader": loader()} | options)
