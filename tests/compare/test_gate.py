"""Changes that a gate on the score alone would let through."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pnka import InputError, compare_features, compare_many
from pnka.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")
GATE = "--changed-below 0.95 --fail-above 0.01"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def rotation(width):
    return np.linalg.qr(normal(width, width, seed=9))[0]


def beside_two_shared_directions(seed):
    return np.hstack([30 * normal(600, 2), normal(600, 62, seed=seed)]) @ rotation(64)


def with_huge_rows(shuffled, count=1):
    values = normal(600, 64)
    return np.vstack([1000 * values[:count], values[count:][:: -1 if shuffled else 1]])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pnka.compare.folder.page_html", lambda *arguments: "")

    def compare(a, b, flags):
        for name, values in (("a", a), ("b", b)):
            pd.DataFrame({"id": [f"p{row}" for row in range(len(values))], "v": list(values)}).to_parquet(name)
        return main(f"compare a b --out out {flags}".split()), "".join(capsys.readouterr())

    return compare


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        (normal(100, 4096), normal(100, 4096, seed=1), "have no unbiased score of 0.95"),
        (normal(600, 8), normal(600, 8)[:20], "580 of 600 points (96.7%) are missing"),
        (beside_two_shared_directions(1), beside_two_shared_directions(2), "beyond the dominant directions"),
        (with_huge_rows(False), with_huge_rows(True), "below 0.95"),
        (with_huge_rows(False, 30), with_huge_rows(True, 30), "below 0.95"),
    ],
    ids=["noise", "cut short", "two directions", "one row", "thirty rows"],
)
def test_it_fails(a, b, reason, run):
    status, printed = run(a, b, GATE)
    assert (status, "Nothing changed" in printed) == (3, False)
    assert reason in printed.split("Gate FAILED")[1]


@pytest.mark.parametrize("features", [normal(100, 4096), beside_two_shared_directions(1), with_huge_rows(False)])
def test_rounding_the_same_features_passes(features):
    assert compare_features(features, features.astype(np.float16)).gate(changed_below=0.95)


def test_a_point_that_lost_its_score_has_changed_and_one_that_never_had_any_has_not():
    a = np.vstack([np.zeros((1, 8)), normal(99, 8)])
    b = np.where(np.arange(100)[:, None] == 5, 0, a)
    verdict = compare_features(a, b, score="cosine").gate(changed_below=0.95)
    assert (bool(verdict), verdict.changed, verdict.reasons["have lost their score"]) == (False, 1, 1)
    assert compare_features(a, a, score="cosine").gate(changed_below=0.95)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 4096), {}),
        ((100, 64), {"kernel": "rbf", "bandwidth": 0.1}),
        ((100, 256), {"score": "second_order_cosine"}),
        ((11, 8), {"score": "jaccard"}),
        ((50, 512), {"score": "aligned_cosine"}),
    ],
)
def test_noise_fails_under_any_scoring_and_equal_values_pass(shape, options):
    assert not compare_features(normal(*shape), normal(*shape, seed=1), **options).gate(changed_below=0.95)
    assert compare_features(normal(*shape), normal(*shape), **options).gate(changed_below=0.95)


def test_among_many_models_one_cannot_hide():
    a = normal(100, 8)
    many = compare_many([*(scale * a for scale in range(1, 9)), a + 0.3 * normal(100, 8, seed=1)])
    assert many.scores.min() > 0.9 and many.gate(changed_below=0.95).share > 0.3


def test_features_that_underflow_are_rounded_and_zeroed_rows_are_named():
    a = normal(100, 8) * [1e-30, *[1] * 7]
    assert compare_features(a, a.astype(np.float16)).unchanged
    assert "all zero (5 of them)" in str(compare_features(a, np.where(np.arange(100)[:, None] < 5, 0, a)))


def test_a_shift_beside_a_large_offset_is_no_rounding():
    a = normal(100, 8) + 1000
    assert "differ by a shift, and cannot be mixed" in str(compare_features(a, a + 1))


def test_points_that_a_baseline_lacks_are_not_passed_unseen(run):
    a = normal(200, 8)
    seed = a[:50] + 0.1 * normal(50, 8, seed=1)
    pd.DataFrame({"id": [f"p{row}" for row in range(50)], "v": list(seed)}).to_parquet("seed")
    status, printed = run(a, a, f"--baseline seed {GATE}")
    assert status == 3 and "150 of 200 points (75%) are missing" in printed


def test_counting_alone_passes_no_verdict(run):
    assert run(normal(200, 8), normal(200, 8, seed=1), "--changed-below 0.95")[0] == 0
    gate = json.loads(Path("out/summary.json").read_text())["gate"]
    assert (gate["passed"], gate["changed"]) == (None, 200)


A = normal(300, 8)
B, SEED = A + 0.5 * normal(300, 8, seed=1), A + 0.1 * normal(300, 8, seed=2)


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [
        (A, "A over again"),
        (B, "B over again"),
        (B @ rotation(8) + 0.01 * normal(300, 8, seed=4), "B over again"),
        (SEED[::-1], "all but unrelated to A"),
        (np.vstack([SEED[:200], SEED[:199:-1]]), "all but unrelated to A"),
        (A + 0.6 * normal(300, 8, seed=5), "and another 0.99"),
    ],
)
def test_a_baseline_that_would_hide_any_change_is_refused(baseline, cause):
    with pytest.raises(InputError, match=rf"baselines\[1\] .*{cause}"):
        compare_features(A, B, baselines=[SEED, baseline])


@pytest.mark.parametrize(
    ("b", "difference"),
    [
        (A @ rotation(8), "in direction"),
        (A + 3, "in direction"),
        (7 * A, "in length (by a factor of 7)"),
        (np.hstack([A, A]), "in width (8 and 16)"),
    ],
)
def test_the_same_geometry_may_pass_but_is_not_called_unchanged(b, difference, run):
    status, printed = run(A, b, GATE)
    assert (status, "Nothing changed" in printed, "Most changed" in printed) == (0, False, False)
    assert f"The geometry is the same, but B's vectors differ {difference}" in printed
    assert "cannot be mixed" in printed


def test_baselines_also_look_beyond_dominant_directions():
    a, b = (np.hstack([1e4 * normal(300, 1), rest]) for rest in (A, normal(300, 8, seed=3)))
    seed = np.hstack([a[:, :1], SEED])
    assert compare_features(a, b, baselines=[seed]).gate(fail_above=0.05).share > 0.9


def test_the_cosine_fails_a_rotation(run):
    assert run(A, A @ rotation(8), f"--score cosine {GATE}")[0] == 3
    assert run(A, A.astype(np.float16), f"--score cosine {GATE}")[0] == 0
