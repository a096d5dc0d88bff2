"""A point has changed if it is under the threshold in a gated column, if its output changed, or if it is missing or
has lost its score."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from networks import seeded
from torch import nn

from pnka import (
    InputError,
    LayerComparison,
    PnkaWarning,
    compare_features,
    compare_layers,
    compare_many,
    compare_models,
    pnka,
)
from pnka import register_measure as register
from pnka.cli import main
from pnka.measures.registry import MEASURES

pytestmark = pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")
GATE = "--changed-below 0.95 --fail-above 0.01"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def rotation(width):
    return np.linalg.qr(normal(width, width, seed=9))[0]


def beside_shared(directions, seed, others=62):
    return np.hstack([30 * normal(600, directions), normal(600, others, seed=seed)]) @ rotation(directions + others)


def with_huge_rows(values, count=1):
    return np.vstack([1000 * normal(count, values.shape[1], seed=7), values[count:]])


A = normal(300, 8)
B, SEED = A + 0.5 * normal(300, 8, seed=1), A + 0.1 * normal(300, 8, seed=2)


@pytest.fixture(autouse=True)
def no_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pnka.compare.folder.page_html", lambda result: "")


@pytest.fixture
def run(capsys):
    def compare(a, b, flags):
        for name, values in (("a", a), ("b", b)):
            pd.DataFrame({"id": [f"p{row}" for row in range(len(values))], "v": list(values)}).to_parquet(name)
        status = main(f"compare a b --out out {flags}".split())
        printed, errors = capsys.readouterr()
        return status, errors + printed

    return compare


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (normal(100, 4096), normal(100, 4096, seed=1), "100 of 100 points (100%) score below 0.95 in unbiased"),
        (normal(600, 8), normal(600, 8)[:20], "580 of 600 points (96.7%) are missing"),
        (normal(20, 768).repeat(100, axis=0), normal(20, 768, seed=1).repeat(100, axis=0), "20 of 20 points"),
        (beside_shared(2, seed=1), beside_shared(2, seed=2), "in beyond_dominant"),
        (beside_shared(9, seed=1, others=256), beside_shared(9, seed=2, others=256), "in beyond_dominant"),
        (with_huge_rows(beside_shared(2, seed=1)), with_huge_rows(beside_shared(2, seed=2)), "in beyond_dominant"),
        (with_huge_rows(normal(600, 64)), with_huge_rows(normal(600, 64, seed=1)), "below 0.95"),
        (with_huge_rows(normal(600, 64), 30), with_huge_rows(normal(600, 64, seed=1), 30), "below 0.95"),
    ],
    ids=["noise", "cut short", "repeats", "two directions", "nine", "two and a row", "one row", "thirty rows"],
)
def test_unrelated_features_fail_whatever_hides_it(a, b, reason, run):
    status, printed = run(a, b, GATE)
    assert (status, "Nothing changed" in printed) == (3, False)
    assert reason in printed.splitlines()[-1]


@pytest.mark.parametrize("features", [normal(100, 4096), beside_shared(2, seed=1), with_huge_rows(normal(600, 64))])
def test_rounding_the_same_features_passes(features):
    assert compare_features(features, features.astype(np.float16)).gate(changed_below=0.95)


def classifier():
    return seeded(lambda: nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4)))


BATCHES = torch.from_numpy(A).float().split(100)


def test_a_classifier_whose_every_prediction_flipped_fails_and_a_half_precision_copy_passes():
    model, negated, halved = classifier(), classifier(), classifier().half().float()
    negated[2].weight.data.neg_()
    negated[2].bias.data.neg_()
    result = compare_models(model, negated, BATCHES)
    verdict = result.gate(changed_below=0.95, fail_above=0.01)
    assert (bool(verdict), verdict.reasons["have another output"], result.unchanged) == (False, 300, False)
    assert result.conclusion.startswith("The output changed for 300 of 300 points.")
    assert not compare_layers(model, negated, BATCHES, layers=["0", "1"]).gate(changed_below=0.95)
    assert compare_models(model, halved, BATCHES).gate(changed_below=0.95, fail_above=0.01)


def test_an_encoder_with_a_new_last_projection_fails():
    model = seeded(lambda: nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 16)))
    renewed = copy.deepcopy(model)
    renewed[2] = seeded(lambda: nn.Linear(32, 16), seed=1)
    result = compare_models(model, renewed, BATCHES)
    assert "Nothing changed" not in result.conclusion
    assert not result.gate(changed_below=0.95, fail_above=0.01)


@pytest.fixture
def wrapper():
    @register
    def wrapped(a, b):
        return pnka(a, b)

    yield "wrapped"
    MEASURES.remove("wrapped")


def test_a_gate_that_shuffled_rows_would_pass_is_refused_and_its_advice_works(wrapper):
    a, b = normal(100, 4096), normal(100, 4096, seed=1)
    for score in (wrapper, "pnka"):
        result = compare_features(a, b, score=score)
        with pytest.raises(InputError, match=r"shuffled.*gate on the unbiased score"):
            result.gate(changed_below=0.95, fail_above=0.01)
        assert result.gate(changed_below={"unbiased": 0.95}).share == 1


@pytest.mark.parametrize(
    ("shape", "options", "threshold"),
    [
        ((3, 4096), {}, 0.95),
        ((100, 256), {"score": "second_order_cosine"}, 0.95),
        ((11, 8), {"score": "jaccard"}, 0.95),
        ((50, 512), {"score": "aligned_cosine"}, 0.95),
        ((100, 4096), {"score": "pnka"}, 0.97),
        ((100, 8), {}, -0.9),
    ],
)
def test_no_scoring_lets_noise_pass(shape, options, threshold):
    result = compare_features(normal(*shape), normal(*shape, seed=1), **options)
    with pytest.raises(InputError, match="shuffled"):
        result.gate(changed_below=threshold, fail_above=0.01)


def test_a_refused_gate_still_saves_the_results(run):
    status, printed = run(normal(60, 2048), normal(60, 2048, seed=1), "--changed-below pnka=0.9")
    assert status == 1 and "were shuffled" in printed
    assert len(pd.read_csv("out/scores.csv")) == 60


def random_pair(seed):
    """Of any kind that once made the gate jump: few points, wide features, dominant directions, points at zero."""
    random = np.random.default_rng(seed)
    count, width = random.choice([30, 120]), random.choice([6, 200])
    a = random.normal(size=(count, width)) * np.where(np.arange(width) < random.integers(3), 40, 1)
    b = a + random.uniform(0, 1.5, size=(count, 1)) * random.normal(size=a.shape)
    b[: random.integers(2)] = 0
    return a, b


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("score", [None, "pnka", "cosine"])
def test_a_lower_threshold_never_flags_more(seed, score):
    result = compare_features(*random_pair(seed), score=score)
    counts = [
        result.gate(changed_below=threshold, fail_above=None).changed for threshold in np.linspace(-0.9, 0.999, 12)
    ]
    assert counts == sorted(counts) and counts[0] < counts[-1]


@pytest.mark.parametrize("seed", range(8))
def test_repeating_rows_changes_no_verdict(seed):
    a, b = random_pair(seed)
    random = np.random.default_rng(seed)
    rows = random.permutation(np.arange(len(a)).repeat(random.choice([1, 2, 9], len(a))))
    once, repeated = compare_features(a, b), compare_features(a[rows], b[rows])
    for threshold, allowed in [(0.5, 0.3), (0.8, 0.5), (0.95, 0.01)]:
        gate = {"changed_below": threshold, "fail_above": allowed}
        assert repeated.gate(**gate) == once.gate(**gate)


def test_the_count_can_be_redone_from_the_saved_table():
    a = np.vstack([np.zeros((1, 8)), A, A[:40]])  # the first point has no direction in either model
    b = np.vstack([np.zeros((2, 8)), B[1:], np.zeros((1, 8)), B[1:40]])
    outputs = np.arange(len(a)) % 50 == 3
    with pytest.warns(PnkaWarning, match="is NaN for"):
        result = compare_features(a, b, metadata={"output_changed": outputs}, measures=["cosine", "neighbor_overlap"])
    verdict = result.gate(changed_below={"cosine": 0.7, "neighbor_overlap": 0.2})
    result.save("out", gate=verdict)
    table = pd.read_csv("out/scores.csv").query("not is_repeat")
    is_lost = table[["cosine", "neighbor_overlap"]].isna().any(axis=1) & ~table.no_direction
    changed = (table.cosine < 0.7) | (table.neighbor_overlap < 0.2) | table.output_changed | is_lost
    assert (verdict.changed, verdict.points) == (changed.sum(), 301)
    assert [count > 0 for count in verdict.reasons.values()] == [True, True, True, True, False]


def test_a_point_that_lost_its_score_has_changed_and_one_that_never_had_any_has_not():
    a = np.vstack([np.zeros((1, 8)), normal(99, 8)])
    b = np.where(np.arange(100)[:, None] == 5, 0, a)
    verdict = compare_features(a, b, score="cosine").gate(changed_below=0.95)
    assert (bool(verdict), verdict.changed, verdict.reasons["have lost their score"]) == (False, 1, 1)
    assert compare_features(a, a, score="cosine").gate(changed_below=0.95)


def test_among_many_models_one_cannot_hide():
    many = compare_many([*(scale * A for scale in range(1, 9)), A + 0.3 * normal(300, 8, seed=1)])
    verdict = many.gate(changed_below=0.95)
    assert many.measures.unbiased.median() > 0.98 and verdict.share > 0.3
    many.save("out", gate=verdict)
    assert (pd.read_csv("out/scores.csv")["lowest unbiased"] < 0.95).sum() == verdict.changed


def test_of_several_layers_a_point_has_changed_if_it_has_in_any():
    def flipped(row):
        return compare_features(A, np.where(np.arange(300)[:, None] == row, -A, A))

    assert LayerComparison.of({"low": flipped(1), "high": flipped(2)}).gate(changed_below=0.9).changed == 2


def test_a_grid_is_gated_where_its_layers_stand_for_each_other():
    assert compare_layers(classifier(), classifier(), BATCHES, layers=["0", "2"]).gate(changed_below=0.99)
    grid = compare_layers(classifier(), classifier(), BATCHES, layers=["0", "1"], layers_b="2")
    with pytest.raises(InputError, match=r"grid\[a, b\].gate"):
        grid.gate(changed_below=0.99)
    assert not grid["0", "2"].gate(changed_below=0.99)


def test_points_that_a_baseline_lacks_are_not_passed_unseen(run):
    pd.DataFrame({"id": [f"p{row}" for row in range(75)], "v": list(SEED[:75])}).to_parquet("seed")
    status, printed = run(A, A, f"--baseline seed {GATE}")
    assert status == 3 and "225 of 300 points (75%) are missing" in printed


def test_baselines_also_look_beyond_dominant_directions():
    a, b = (np.hstack([1e4 * normal(300, 1), rest]) for rest in (A, normal(300, 8, seed=3)))
    seed = np.hstack([a[:, :1], SEED])
    assert compare_features(a, b, baselines=[seed]).gate(fail_above=0.05).share > 0.9


def test_a_gate_needs_a_threshold_or_enough_baselines():
    with pytest.raises(InputError, match="changed_below or baselines"):
        compare_features(A, B).gate(fail_above=0.1)
    result = compare_features(A[:50], B[:50], baselines=[SEED[:50]])
    assert "too few points to flag" in str(result)
    with pytest.raises(InputError, match="could never fail"):
        result.gate(fail_above=0.05)


def test_the_last_line_says_which_question_was_answered(run):
    rotated = A @ rotation(8)
    status, printed = run(A, rotated, GATE)
    assert status == 0
    assert "whether B arranges the points as A does, and not whether" in printed.splitlines()[-1]
    status, printed = run(A, rotated, "--changed-below cosine=0.99 neighbor_overlap=0.5")
    assert status == 3
    assert MEASURES["cosine"].question in printed.splitlines()[-1] and "and not" not in printed.splitlines()[-1]
    assert {"cosine", "neighbor_overlap"} < set(pd.read_csv("out/scores.csv"))
    assert run(A, A.astype(np.float16), f"--score cosine {GATE}")[0] == 0


FLIPPED = np.where(np.arange(300)[:, None] < 15, -A, A + 0.1 * normal(300, 8, seed=3))


@pytest.mark.parametrize(
    ("flags", "status", "line"),
    [
        ("--changed-below 0.8 --fail-above 0.01", 3, "Gate FAILED: 16 of 300 points (5.33%) score below 0.8 in"),
        ("--changed-below 0.8 --fail-above 0.06", 0, "Gate passed"),
        ("--changed-below 0.8", 3, "and 0% are allowed"),
        ("--baseline seed --fail-above 0.03", 3, "changed beyond noise"),
        ("--baseline seed --fail-above 0.2", 0, "Gate passed"),
    ],
)
def test_the_gate_sets_the_status_and_the_results_are_still_saved(flags, status, line, run):
    pd.DataFrame({"id": [f"p{row}" for row in range(300)], "v": list(SEED)}).to_parquet("seed")
    found, printed = run(A, FLIPPED, flags)
    assert found == status and line in printed.splitlines()[-1]
    assert json.loads(Path("out/summary.json").read_text())["gate"]["passed"] is (status == 0)


@pytest.mark.parametrize(
    "flags",
    [
        "--fail-above 0.01",
        "--changed-below 95",
        "--changed-below nan",
        "--changed-below 0.9 --fail-above 1",
        "--changed-below 0.9 0.8",
        "--changed-below 0.9 cosine=0.8",
        "--changed-below cosin=0.9",
        "--changed-below cosine",
    ],
)
def test_a_gate_that_makes_no_sense_is_a_usage_error(flags, run):
    with pytest.raises(SystemExit, match="2"):
        run(A, B, flags)
    assert not Path("out").exists()
