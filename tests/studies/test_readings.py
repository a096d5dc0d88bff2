"""The other readings of the paper's attack and probes."""

import numpy as np
import pytest
import torch
from samples import LABELS, model_outputs
from torch import nn
from torch.nn import functional as F

from pnka import InputError
from pnka.pipeline.config import load_settings
from pnka.pipeline.trained import trained_subjects
from pnka.studies.neurons import study as neurons
from pnka.studies.neurons.ablation import probe_neurons, rank_neurons
from pnka.studies.neurons.claims import MOST_CARRY
from pnka.studies.neurons.estimates import combine_models
from pnka.studies.neurons.probes import OWN_HEAD, PENALIZED, SGD, Labeled, logistic_predictions
from pnka.studies.perturbation.perturbed import jointly, perturbed_features
from pnka.studies.perturbation.study import obstacle
from pnka.studies.score import Kernel
from pnka.studies.settings import Ablation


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


@pytest.mark.parametrize("penalty", [0.001, 10])
def test_a_penalty_is_added_to_the_mean_loss_on_raw_features(penalty):
    features = model_outputs(0, noise=1).features * torch.tensor([10, 1, 0.1, 1, 1, 1, 1, 1]) + 1
    layer, labels = nn.Linear(3, 4).double(), torch.tensor(LABELS)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=500, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = F.cross_entropy(layer(features[:, :3]), labels) + penalty * layer.weight.square().sum() / 2
        value.backward()
        return value

    optimizer.step(loss)
    ours, converged = logistic_predictions(Labeled(features, LABELS), features, np.arange(3), 500, penalty)
    assert converged
    assert (ours == layer(features[:, :3]).argmax(dim=1).numpy()).mean() > 0.99


def test_the_chosen_probe_decides():
    split, classes = Labeled(model_outputs(0, noise=1).features, LABELS), list("abcd")
    ranked, chosen = rank_neurons(split, classes, Ablation(0.05, 0.25, 1, None, 10), Kernel(), 0)
    probes = probe_neurons(split, split, classes, chosen, None, 50, 5e-4, 0, penalty=10)
    tables = {"neurons": ranked, "probes": probes}
    found = {}
    for protocol in (PENALIZED, SGD):
        combined = combine_models(dict.fromkeys(range(4), tables), protocol)
        found[protocol], probes = MOST_CARRY.judge(combined["estimates"]).value, combined["probes"]
        most = probes.query("method == 'pnka' and selection == 'most' and target == `class`").accuracy.mean()
        random = probes.query("method == 'random' and `class` != 'overall'").accuracy.mean()
        assert found[protocol] == pytest.approx(most - random)
    assert found[PENALIZED] != found[SGD]
    without_head = MOST_CARRY.judge(combine_models(dict.fromkeys(range(4), tables), OWN_HEAD)["estimates"])
    assert (without_head.verdict, without_head.note) == ("not testable", MOST_CARRY.undefined)


def test_the_named_probes_share_their_costly_stage():
    def inputs(probe):
        return next(neurons.plan(subject(f"ablation.probe={probe}"))).stage.inputs

    assert inputs("logistic") == inputs("sgd") == inputs("own_layer") != inputs(1)
    for wrong in ("ridge", 0):
        with pytest.raises(InputError, match=r"ablation\.probe must be one of logistic, sgd, own_layer, or a penalty"):
            inputs(wrong)
