"""The other readings of the paper's attack and probes."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pnka.pipeline.config import load_settings
from pnka.pipeline.trained import trained_subjects
from pnka.studies.perturbation.perturbed import jointly, perturbed_features
from pnka.studies.perturbation.study import obstacle


def subject(*overrides):
    return trained_subjects(load_settings("profile=smoke", "dataset=cifar10", "model=resnet18", *overrides))[0]


@pytest.mark.parametrize(
    ("attacked", "victims"),
    [
        ("first", [[0], [0], [2], [2]]),
        ("second", [[1], [1], [3], [3]]),
        ("both", [[0, 1], [0, 1], [2, 3], [2, 3]]),
        ("each", [[0], [1], [2], [3]]),
        ("other", [[2], [2], [0], [0]]),
    ],
)
def test_whose_attack_each_model_sees(attacked, victims):
    stages = perturbed_features(subject("runs=2", f"perturbation.attacked={attacked}"), "adversarial")
    attacks = [stage.arguments["perturbed"].arguments for stage in stages]
    assert [stage.arguments["model"].arguments["seed"] for stage in stages] == [0, 1, 2, 3]
    assert [[own[role].arguments["seed"] for role in ("model", "partner") if own[role]] for own in attacks] == victims


def test_a_single_pair_has_no_other_model():
    assert "needs a third model" in obstacle(subject("runs=1", "perturbation.attacked=other"), "adversarial")


def test_the_joint_loss_is_the_sum_of_the_two():
    torch.manual_seed(0)
    first, second, inputs, labels = nn.Linear(5, 3), nn.Linear(5, 3), torch.randn(7, 5), torch.arange(7) % 3
    joint = F.cross_entropy(jointly(first, second)(inputs), 3 * labels + labels, reduction="none")
    apart = [F.cross_entropy(model(inputs), labels, reduction="none") for model in (first, second)]
    torch.testing.assert_close(joint, sum(apart))
