import copy
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import torch
from definitions import plain_pnka
from torch import nn
from torch.nn.utils import prune
from torch.utils.data import DataLoader, TensorDataset

from pnka import InputError, PnkaWarning, study_models
from pnka.datasets.cifar.stages import digit_images

pytestmark = pytest.mark.usefixtures("no_drawing")

DIGITS = digit_images(10)
TRAIN, TEST = DIGITS.train[:300], DIGITS.test[:60]
PIXELS = TEST.images / 255
QUICK = ("perturbation.attack.steps=1", "perturbation.names=[blur,adversarial]", "ablation.probe_classes=2")


def trained(seed, scale=1):
    """A classifier of digits, which expects pixels times `scale`, less 0.5 if that is not 1."""
    torch.manual_seed(seed)
    model = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(192, 20), nn.BatchNorm1d(20), nn.ReLU())
    optimizer = torch.optim.Adam(model.append(nn.Linear(20, 10)).parameters(), 0.02)
    inputs = TRAIN.images / 255 if scale == 1 else scale * (TRAIN.images / 255 - 0.5)
    for _ in range(40):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), TRAIN.labels).backward()
        optimizer.step()
    return model


@pytest.fixture(scope="module")
def models():
    return [trained(seed) for seed in range(4)]


def features(model, inputs=PIXELS):
    return copy.deepcopy(model).eval()[:-1](inputs).detach()


def notes(result, verdict="not run"):
    return set(result.claims.note[result.claims.verdict == verdict])


def test_two_pairs_on_a_shuffled_loader(models, tmp_path):
    before, state = copy.deepcopy(models[0].state_dict()), torch.get_rng_state()
    data = TensorDataset(PIXELS, TEST.labels, torch.arange(60))
    loader = DataLoader(data, 16, shuffle=True, generator=torch.Generator().manual_seed(0))
    metadata = pd.DataFrame({"id": range(60), "ink": PIXELS.mean(dim=(1, 2, 3))})
    result = study_models(models, loader, *QUICK, train_loader=[(TRAIN.images, TRAIN.labels)], metadata=metadata)

    points = result.points.astype({"id": int}).sort_values("id")
    pairs = [plain_pnka(features(first), features(second)) for first, second in (models[:2], models[2:])]
    np.testing.assert_allclose(points[["pnka_pair_0", "pnka_pair_1", "pnka"]].T, [*pairs, sum(pairs) / 2], atol=1e-5)
    np.testing.assert_allclose(points.ink, metadata.ink, rtol=1e-6)
    assert notes(result) == set()
    assert not result.claims.note.str.contains("resamples").any()
    assert models[0].training
    assert torch.get_rng_state().equal(state)
    torch.testing.assert_close(models[0].state_dict(), before)
    result.save(tmp_path)
    assert pd.read_csv(tmp_path / "claims.csv").claim.tolist() == result.claims.claim.tolist()


def test_without_labels_the_other_studies_run(models):
    pruned = copy.deepcopy(models[0])
    prune.l1_unstructured(pruned[2], "weight", 0.5)  # which cannot be copied
    result = study_models({"dense": models[0], "pruned": pruned}, iter(PIXELS.split(32)), *QUICK)
    assert notes(result) == {"the inputs have no labels, or only one class"}
    assert result.claims.set_index("claim")["value"].notna()["Attacked points score lower"]


def test_normalized_inputs_are_scored_and_not_perturbed():
    pair, inputs = [trained(seed, scale=2) for seed in (0, 1)], 2 * (PIXELS - 0.5)
    result = study_models(pair, [(inputs, TEST.labels)], *QUICK)
    np.testing.assert_allclose(result.points.pnka, plain_pnka(*(features(own, inputs) for own in pair)), atol=1e-5)
    assert notes(result) == {
        "the inputs are not pixels in [0, 1]; take Normalize out of the loader, and pass mean and std"
    }
    with pytest.raises(InputError, match="mean and std are for pixels"):
        study_models(pair, [(inputs, TEST.labels)], mean=[0.5], std=[0.5])
    with pytest.raises(InputError, match=r"With the normalization mean 0\.5 and std 0\.5, it gets"):
        study_models(pair, [(PIXELS, TEST.labels)], mean=[0.0], std=[9.0])
    advised = study_models(pair, [(PIXELS, TEST.labels)], "studies=[similarity]", mean=[0.5], std=[0.5])
    np.testing.assert_allclose(advised.points.pnka, result.points.pnka, atol=1e-5)


def test_a_report_from_python_names_its_measure_has_its_note_and_omits_ids(models, tmp_path):
    emails = [f"{row}@example.org" for row in range(60)]
    settings = "studies=[similarity,neighbours]", "score=jaccard"
    result = study_models(models[:2], [(PIXELS, TEST.labels, emails)], *settings, omit="id", note="From Python.")
    assert result.points.id.tolist() == emails
    assert {"Jaccard tracks neighbor overlap", "Mean PNKA matches CKA"} <= set(result.claims.claim)
    result.save(tmp_path)
    assert "From Python." in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "example.org" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_model_without_gradients_is_not_attacked(models):
    class Rounded(nn.Module):
        def forward(self, pixels):
            return (8 * pixels).round() / 8

    result = study_models([nn.Sequential(Rounded(), models[0]), models[1]], [(PIXELS, TEST.labels)], *QUICK)
    assert notes(result) == {"model 0: its gradients by the inputs are all 0"}


@pytest.mark.parametrize(
    ("count", "batches", "message"),
    [
        (1, [PIXELS], "two or more models, not 1"),
        (2, [], "no batches"),
        (2, [PIXELS[:5]], "There are 5 inputs"),
        (2, [PIXELS[:, :1]], "model 0 fails on inputs of shape"),
        (2, [PIXELS, PIXELS[..., :8]], "must share one shape"),
        (2, [(PIXELS, torch.rand(60))], "one class number"),
    ],
)
def test_a_mistake_is_named(count, batches, message, models):
    with pytest.raises(InputError, match=message):
        study_models(models[:count], batches)


def test_probabilities_are_not_taken_for_logits_in_silence(models):
    with pytest.raises(PnkaWarning, match="model 0 returns probabilities"):
        study_models([nn.Sequential(models[0], nn.Softmax(1)), models[1]], [(PIXELS, TEST.labels)])


def test_a_shuffling_loader_gives_indices_in_the_data_set_and_layers_go_by_short_names(models):
    wrapped = [
        nn.Sequential(OrderedDict(backbone=nn.Sequential(OrderedDict(body=m[:-1], fc=m[-1])))) for m in models[:2]
    ]
    loader, ink = DataLoader(TensorDataset(PIXELS), 16, shuffle=True), PIXELS.mean(dim=(1, 2, 3)).numpy()
    result = study_models(wrapped, loader, "perturbation.names=[]", layer="body", metadata={"ink": ink})
    rows = result.points.id.astype(int)
    assert rows.tolist() != list(range(60))
    np.testing.assert_allclose(result.points.ink, ink[rows], rtol=1e-6)
    np.testing.assert_allclose(result.points.pnka, plain_pnka(*map(features, models[:2]))[rows], atol=1e-5)


@pytest.mark.parametrize(("ending", "layer"), [(nn.Identity(), None), (nn.Sigmoid(), "4")])
def test_a_head_with_one_logit(models, ending, layer):
    labels, pair = (TEST.labels < 5).long(), []
    for model in models[:2]:
        head = nn.Linear(20, 1, bias=False)
        head.weight.data = torch.linalg.lstsq(features(model), 2.0 * labels[:, None] - 1, driver="gelsd").solution.T
        pair.append(nn.Sequential(*model[:-1], head, ending))
    result = study_models(pair, [(PIXELS, labels)], *QUICK, layer=layer)
    logits = pair[0][-2](features(models[0])).detach().flatten()
    assert result.points.prediction_0.astype(int).tolist() == (logits > 0).long().tolist()
    np.testing.assert_allclose(result.points.pnka, plain_pnka(*map(features, models[:2])), atol=1e-5)
    assert notes(result) == set()


def test_a_random_model_is_told_of_whatever_the_loaders_batch_size(models):
    class Drops(nn.Module):
        def forward(self, features):
            return nn.functional.dropout(features, 0.5)

    with pytest.raises(InputError, match="of model 1 is not deterministic"):
        study_models([models[0], nn.Sequential(*models[1][:-1], Drops(), models[1][-1])], PIXELS.split(1))


def test_a_model_without_a_linear_head_needs_a_layer(models):
    head = nn.Sequential(nn.Unflatten(1, (20, 1)), nn.Conv1d(20, 4, 1), nn.Flatten())
    pair = [nn.Sequential(*model[:-1], head) for model in models[:2]]
    with pytest.raises(InputError, match=r"model 0 has no linear head to default to.*layer="):
        study_models(pair, [PIXELS])
    result = study_models(pair, [PIXELS], "perturbation.names=[]", layer="4")
    np.testing.assert_allclose(result.points.pnka, plain_pnka(*map(features, models[:2])), atol=1e-5)
