"""What a comparison says in words, and the axes and pulls that explain a change."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pnka import InputError, LayerComparison, compare_features, compare_many
from pnka.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")
COUNT = 600
LABELS = np.array(["bird", "cat", "dog", "frog", "horse", "ship"])[np.arange(COUNT) % 6]
IS_CAT = (LABELS == "cat")[:, None]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


POINTS = normal(6, 32)[np.arange(COUNT) % 6] + normal(COUNT, 32, seed=1)


def trained(seed, noise=0.4):
    return POINTS + noise * normal(COUNT, 32, seed=100 + seed)


A, SEEDS = trained(0), [trained(seed) for seed in (1, 2, 3)]
DAMAGED = trained(4, np.where(IS_CAT, 1.2, 0.4))
TRAIT = np.where(np.arange(COUNT) % 7 < 2, 1, 0)
WITH_TRAIT = np.hstack([A, 12 * TRAIT[:, None]])
TEXTS = [f"{'Glad' if has else 'Sad'} number {row}." for row, has in enumerate(TRAIT)]


def sentences(result):
    found = result.summary()["findings"]
    assert 1 <= len(found) <= 5 and " ".join(found) == result.conclusion
    assert all(re.fullmatch(r"[A-Z].*\.", sentence) for sentence in found)
    assert not re.search(r"\bnan\b", str(result))
    return found


@pytest.mark.parametrize("baselines", [[], SEEDS])
@pytest.mark.parametrize("metadata", [None, {"label": LABELS}])
def test_two_plain_seeds_get_a_conclusion_that_names_nothing(baselines, metadata):
    how_much, which, what, follows = sentences(compare_features(A, trained(5), baselines=baselines, metadata=metadata))
    assert ("no more than retraining" in how_much) == bool(baselines)
    assert which.startswith("No kind of input") and "spread out" in what and "of its 10 nearest" in follows


def test_a_damaged_class_is_named_and_leads_the_ranking():
    result = compare_features(A, DAMAGED, baselines=SEEDS, metadata={"label": LABELS})
    how_much, which, *_ = sentences(result)
    assert how_much.startswith("B differs from A more than retraining would explain")
    assert f"other seeds score {result.noise.seed_unbiased.mean():.2f}" in how_much
    assert which.startswith(f'The 100 points whose label is "cat" changed most, {result.groups().ratio[0]:.1f} times')
    most = result.most_changed(20)
    assert set(most.label) == {"cat"} and most.excess.is_monotonic_decreasing


def test_without_metadata_a_cluster_is_named_by_a_typical_member():
    result = compare_features(A, DAMAGED, ids=[f"{label}{row}" for row, label in enumerate(LABELS)])
    assert re.match(r'A cluster of \d+ points that lie together in A, such as "cat\d+", changed', sentences(result)[1])
    assert all(np.mean(LABELS[rows] == "cat") > 0.9 for rows in result.clusters().rows)


def test_a_new_trait_is_the_first_axis_and_the_terminal_shows_its_ends():
    result = compare_features(A, WITH_TRAIT, metadata={"text": TEXTS}, names=("base", "tuned"))
    axes, positions = result.axes(2), result.axis_positions(2)
    assert (list(axes), axes.stronger_in[1]) == (["share", "stronger_in", "low", "high"], "tuned")
    assert np.corrcoef(positions[1], TRAIT)[0, 1] > 0.95
    assert (axes.high[1][0], axes.low[1][0]) == (positions[1].idxmax(), positions[1].idxmin())
    assert re.search(r'B sets points like "Glad number \d+" further apart from .* "Sad', sentences(result)[2])
    assert len(re.findall(r"^high .* Glad|^low .* Sad", str(result), re.MULTILINE)) == 10
    assert "A sets points" in compare_features(WITH_TRAIT, A).conclusion


def kernel(values):
    centered = values - values.mean(axis=0)
    return centered @ centered.T


def test_axes_and_pulls_equal_their_definitions():
    a, b = A[:90], DAMAGED[:90]
    result = compare_features(a, b, ids=[f"p{row}" for row in range(90)], metadata={"label": LABELS[:90]})
    K, L = kernel(a), kernel(b)
    squares = np.sort(np.linalg.eigvalsh(L / np.linalg.norm(L) - K / np.linalg.norm(K)) ** 2)[::-1]
    assert_allclose(result.axes(5).share, squares[:5] / squares.sum(), atol=1e-4)
    assert result.axis_positions(5).shape == (90, 5)
    expected = pd.Series(L[7] / np.linalg.norm(L[7]) - K[7] / np.linalg.norm(K[7]), result.ids)
    pd.testing.assert_series_equal(result.pulls("p7"), expected, check_names=False, atol=1e-6)
    by_label = expected.groupby(LABELS[:90]).mean()
    assert result.pulls("p7", by="label").to_dict() == pytest.approx(by_label.to_dict(), abs=1e-6)
    with pytest.raises(InputError, match="no column 'kind'"):
        result.pulls("p7", by="kind")


def test_rows_in_another_order_are_called_chance():
    how_much, cause = sentences(compare_features(A, A[np.random.default_rng(0).permutation(COUNT)]))
    assert "no more alike in A and B than chance" in how_much and "different orders" in cause


def test_repeated_rows_count_once_and_are_named():
    result = compare_features(normal(20, 768).repeat(100, axis=0), normal(20, 768, seed=1).repeat(100, axis=0))
    assert abs(result.summary()["unbiased"]) < 0.15
    assert sentences(result)[-1].startswith("Of the 2,000 rows, 1,980 repeat an earlier one")


def test_flattened_token_states_are_named_first_even_when_there_is_much_else_to_say():
    rows = np.r_[:COUNT, :5]
    states = np.stack([WITH_TRAIT + normal(COUNT, 33, seed=seed) for seed in range(6)], axis=1)
    first, *others = sentences(compare_features(A[rows], states[rows]))
    assert first.startswith("Each point of B has 6 x 33 values, which were flattened") and "5 repeat" in first
    assert len(others) == 4


@pytest.mark.parametrize("texts", [5, 20, 200])
def test_unrelated_tokens_score_about_zero_once_their_texts_are_the_units(texts):
    a, b = (
        normal(texts, 256, seed=seed).repeat(8, axis=0) + 0.3 * normal(8 * texts, 256, seed=seed + 2) for seed in (0, 1)
    )
    result = compare_features(a, b, metadata={"document": np.arange(texts).repeat(8)}, unit="document")
    assert abs(result.summary()["unbiased"]) < (0.5 if texts == 5 else 0.1)
    assert f"in {texts} independent units" in str(result)


def test_with_too_few_units_for_an_unbiased_score_pnka_decides():
    result = compare_features(A[:3], DAMAGED[:3])
    assert "in PNKA (1 is alike, and shuffled rows score" in sentences(result)[0]
    assert len(result.most_changed()) == 3


def test_rounding_is_not_a_change():
    result = compare_features(A * np.r_[1e-30, np.ones(31)], A.astype(np.float16) * (np.arange(32) > 0))
    assert result.unchanged and sentences(result)[0].startswith("Nothing changed beyond rounding")
    assert result.summary()["most_changed"] == result.summary()["groups"] == result.summary()["axes"] == []
    assert "Most changed" not in str(result) + result._repr_html_()


@pytest.mark.parametrize(
    ("b", "difference"),
    [
        (A[:, ::-1], "in direction"),
        (A + 3, "in direction"),
        (7 * A, "in length (by a factor of 7)"),
        (np.hstack([A, A]), "in width (32 and 64)"),
    ],
)
def test_the_same_geometry_is_not_called_unchanged(b, difference):
    (sentence,) = sentences(compare_features(A, b))
    assert (
        f"The geometry is the same, but B's vectors differ {difference}" in sentence and "cannot be mixed" in sentence
    )


def test_a_shift_beside_a_large_offset_is_no_rounding():
    assert "differ by a shift, and cannot be mixed" in compare_features(A + 1000, A + 1001).conclusion


def test_a_score_that_a_dominant_direction_decides_is_not_quoted_alone():
    a, b = (np.hstack([1000 * normal(COUNT, 1), normal(COUNT, 32, seed=seed)]) for seed in (1, 2))
    assert re.search(r"without them the score is -?0\.0", sentences(compare_features(a, b))[0])
    most = compare_features(a, b, score="beyond_dominant").most_changed()  # as the warning advises
    assert most.beyond_dominant.is_monotonic_increasing and most.beyond_dominant.max() < 0


def test_against_a_reference_its_own_changed_points_lead():
    a, noise = normal(600, 384), np.where(np.arange(600) < 10, 0.8, 0.3)[:, None]
    result = compare_features(a, a + noise * normal(600, 384, seed=1), reference=np.arange(600) < 100)
    assert set(result.most_changed(10).id) == {str(row) for row in range(10)}


def test_layers_conclude_with_the_one_that_changed_most():
    models = {"h.0": A, "h.1": DAMAGED, "h.2": trained(5)}
    layers = LayerComparison.of(
        {name: compare_features(A, b, metadata={"label": LABELS}) for name, b in models.items()}
    )
    where, which, *_ = sentences(layers)
    assert where.startswith("Of 3 layers, h.0 changed least (it scores 1.00) and h.1 most") and '"cat"' in which
    assert "At h.1. Most changed:" in str(layers) and "At h.1. 1 of 6 groups stands out" in str(layers)
    assert sentences(LayerComparison.of(dict.fromkeys("xy", layers["h.0"])))[0].startswith("At all 2 layers, nothing")


def test_each_of_many_models_has_its_own_scores():
    models = dict(zip("vwxyz", [A, *SEEDS, trained(4, np.where(IS_CAT, 3, 0.4))], strict=True))
    many = compare_many(models, metadata={"label": LABELS})
    expected = np.mean([many.between("z", other).measures.unbiased for other in "vwxy"], axis=0)
    assert_allclose(many.by_model["z"], expected, atol=1e-6)
    assert_allclose(many.to_frame()["unbiased of z"], expected, atol=1e-6)
    assert set(LABELS[many.by_model["z"].argsort()[:15]]) == {"cat"}
    assert sentences(many)[1].startswith("One model stands apart: z scores")


def test_checkpoints_are_held_against_the_last_in_their_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    steps = {"step9": A + 2 * normal(COUNT, 32, seed=7), "step10": A + 0.5 * normal(COUNT, 32, seed=8), "final": A}
    many = compare_many(steps, against="final")
    assert_allclose(many.by_model["step9"], compare_features(A, steps["step9"]).measures.unbiased, atol=1e-6)
    assert sentences(many)[0].startswith("Against final, the scores run from") and np.isnan(many.matrix.iloc[0, 1])
    for name, values in steps.items():
        np.save(name, values)
    assert main(["compare", "step9.npy", "step10.npy", "final.npy", "--against", "final", "--out", "out"]) == 0
    assert_allclose(pd.read_csv("out/scores.csv").filter(like="unbiased of"), many.by_model, atol=1e-6)
    summary = json.loads(Path("out/summary.json").read_text())
    assert next(iter(summary)) == "conclusion" and capsys.readouterr().out.startswith(summary["findings"][0])
    with pytest.raises(InputError, match="'last' is not one of the models, which are: step9"):
        compare_many(steps, against="last")
