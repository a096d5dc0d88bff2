"""The readings of the attack, and a measure from outside the package, through a whole study."""

import pytest
import torch
from torch import nn

from pnka import register_measure, study_models
from pnka.measures.registry import MEASURES

pytestmark = pytest.mark.usefixtures("no_drawing")

PIXELS = torch.rand(120, 1, 4, 4, generator=torch.Generator().manual_seed(0))
ATTACK = ("studies=[perturbation]", "perturbation.names=[adversarial]", "perturbation.attack.steps=3")


def classifier(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Flatten(), nn.Linear(16, 12), nn.Tanh(), nn.Linear(12, 3))


def aurocs(models, attacked):
    return study_models(models, [PIXELS], *ATTACK, f"perturbation.attacked={attacked}").claims["value"].tolist()


def test_the_odd_model_out_is_the_other_one():
    pair, like_the_first = [classifier(0), classifier(1)], classifier(0).append(nn.Linear(3, 3, bias=False))
    nn.init.eye_(like_the_first[-1].weight)
    assert aurocs([*pair, like_the_first], "other") == aurocs(pair, "first") != aurocs(pair, "both")


def test_a_measure_of_ones_own_is_studied():
    @register_measure
    def by_position(first, second):
        return torch.linspace(0, 1, len(first))

    try:
        claims = study_models([classifier(0), classifier(1)], [PIXELS], "score=by_position").claims.set_index("claim")
    finally:
        MEASURES.remove("by_position")
    assert claims["value"]["A few points are dissimilar"] == pytest.approx(1)
    assert claims.note["A few points are dissimilar"].startswith("scored by By position")
    assert "score is by_position" in claims.note["Neurons are class-specific"]
