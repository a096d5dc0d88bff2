import numpy as np
import pandas as pd
import pytest
from samples import COUNT, EVERY_TENTH, LABELS, model_outputs, seed_pairs
from scipy.stats import spearmanr

from pnka.studies.extensions.added_value import gain_over_confidence, study_added_value
from pnka.studies.extensions.architectures import study_architectures
from pnka.studies.extensions.epochs import study_epochs
from pnka.studies.extensions.intervention import study_intervention
from pnka.studies.extensions.layers import study_layers
from pnka.studies.extensions.stability import RHO, study_stability
from pnka.studies.score import Score

HALF = np.arange(COUNT) < COUNT // 2


def values(tables):
    return tables["summary"].set_index(["part", "series", "x"])["value"].sort_index()


def finding(tables):
    return tables["finding"].text[0]


def test_pnka_adds_what_confidence_does_not_know():
    clean = seed_pairs(scrambled=EVERY_TENTH, wrong=EVERY_TENTH)
    tables = study_added_value(clean, {"blur": seed_pairs(noise=1)}, LABELS, Score(), 0)
    value = values(tables)
    assert value["auroc", "PNKA", "error"] > 0.99
    assert value["auroc", "confidence", "error"] == pytest.approx(0.5, abs=0.1)
    assert value["gain", "PNKA", "error"] > 0.35
    assert f"blur {value['auroc', 'PNKA', 'blur']:.2f} against" in finding(tables)
    signals = tables["signals"].set_index("signal")
    assert signals.blur["confidence"] == pytest.approx(value["auroc", "confidence", "blur"])
    assert signals.filter(like="blur").loc["confidence"].argsort().tolist() == [1, 0, 2]  # value, low and high
    first, second = (Score()(run[0].features, run[1].features) for run in clean[:2])
    assert signals["agreement between pairs"]["PNKA"] == pytest.approx(spearmanr(first, second).statistic)


def test_a_copy_of_confidence_adds_nothing():
    generator = np.random.default_rng(0)
    confidence = generator.random(2000)
    gain = gain_over_confidence(pd.Series(confidence**3), pd.Series(confidence), generator.random(2000) > confidence)
    assert gain == pytest.approx(0, abs=0.003)


def test_stability_tells_the_same_points_from_different_ones():
    same = study_stability(seed_pairs(scrambled=HALF), 0)
    masks = [np.random.default_rng(run).permutation(HALF) for run in range(3)]
    different = study_stability([seed_pairs(2 * run, scrambled=mask)[0] for run, mask in enumerate(masks)], 0)
    assert values(same)["seeds"].min() > 0.7
    assert values(different)["seeds"].abs().max() < 0.15
    assert values(same)["reference", RHO, "120"] > values(same)["reference", RHO, "3"]
    assert f"correlation of {values(same)['seeds'].mean():.2f}" in finding(same)


def test_architectures_that_scramble_opposite_points():
    tables = study_architectures({"a": seed_pairs(scrambled=HALF), "b": seed_pairs(6, scrambled=~HALF)}, Score())
    value = values(tables)
    assert value["mean", "a", "b"] == pytest.approx(value["mean", "b", "a"])
    assert value["mean", "a", "b"] < value["mean", "a", "a"] - 0.2
    assert value["rho", "a", "a"] > 0.7 > -0.7 > value["rho", "a", "b"]
    assert f"{value['mean', 'a', 'b']:.3f} between architectures" in finding(tables)


def test_layers_find_the_noisiest_depth():
    noises = {"stem": 0, "middle": 2, "pool": 0.5}
    first, second = ({depth: model_outputs(seed, noise=n).features for depth, n in noises.items()} for seed in (0, 1))
    assert "1.000 after stem" in finding(tables := study_layers(first, second, Score()))
    assert "lowest after middle" in finding(tables)


def test_a_point_settles_only_once_it_stays():
    wanders = np.arange(COUNT) % 100 == 0
    masks = {1: None, 2: wanders, 4: None, 8: None}
    model = {epoch: model_outputs(epoch, scrambled=mask).features for epoch, mask in masks.items()}
    tables = study_epochs([model], [~wanders], Score())
    assert (tables["points"].epoch == np.where(wanders, 4, 1)).all()
    assert "at epoch 1 if it is classified correctly and at epoch 4 if not" in finding(tables)


def test_an_intervention_on_one_class():
    changed = (LABELS == 2) & (np.arange(COUNT) < 100)
    standard = [model_outputs(seed, noise=0.4) for seed in range(6)]
    tables = study_intervention(standard, model_outputs(9, changed, noise=0.4), LABELS, list("abcd"), Score())
    flagged = tables["points"].beyond_noise
    assert flagged[changed].mean() > 0.9
    assert flagged[~changed].mean() < 0.05
    assert "most in class c" in finding(tables)
