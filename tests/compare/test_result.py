"""What a result says: groups, clusters, the gate, and how it is shown and saved."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from definitions import plain_pnka, related_pair
from scipy import stats

from pnka import InputError, compare_features
from pnka.cli import main
from pnka.compare.clusters import changed_clusters
from pnka.compare.result import LayerComparisons
from pnka.measures.pair import Pair

COUNT = 600
GENERATOR = np.random.default_rng(0)
TOPIC = np.arange(COUNT) % 20
A = GENERATOR.normal(size=(20, 32))[TOPIC] + 0.5 * GENERATOR.normal(size=(COUNT, 32))


def changed(rows, seed=1):
    generator = np.random.default_rng(seed)
    B = A + 0.05 * generator.lognormal(0, 0.5, size=(COUNT, 1)) * generator.normal(size=A.shape)
    B[rows] = generator.normal(size=B[rows].shape)
    return B


def test_groups_are_ranked_with_sizes_and_intervals():
    result = compare_features(A, changed(TOPIC == 7), metadata={"topic": TOPIC, "mean": ["x", "y", "z"] * 200})
    groups = result.groups()
    assert len(groups) == 23
    assert groups.p_value.is_monotonic_increasing and groups.stands_out[0]
    first, scores = groups.iloc[0], result.scores[TOPIC == 7]
    assert (first.column, first.group, first.points) == ("topic", "7", 30)
    assert (first.low, first.high) == pytest.approx(
        stats.t.interval(0.95, 29, scores.mean(), stats.sem(scores)), abs=0.03
    )
    assert result.summary()["groups"][0]["group"] == "7"


@pytest.mark.parametrize("form", [np.asarray, lambda values: values.astype(str), lambda values: values / 7e5 + 1])
def test_amounts_are_binned(form):
    length = np.arange(COUNT)
    groups = compare_features(A, changed(length >= 560), metadata={"length": form(length)}).groups()
    assert groups.points.tolist() == [120] * 5
    assert groups.group[0] in ("480 to 599", "1.000686 to 1.000856")


def test_rounding_errors_make_no_bins_of_their_own():
    shares = np.arange(COUNT) % 8 / 40 + 1e-9 * GENERATOR.normal(size=COUNT)
    members = compare_features(A, changed([]), metadata={"share": shares}).members
    assert set(members.share) == {"0 to 0.025", "0.05 to 0.075", "0.1", "0.125 to 0.15", "0.175"}


def test_which_columns_make_groups():
    rows = np.arange(COUNT)
    metadata = {
        "label": rows % 50,
        "token": rows % 110,
        "token_id": rows % 110,
        "n_tokens": rows % 60,
        "score": np.where(rows < 10, np.nan, rows / 9),
        "text": [f"t{row % 110}" for row in rows],
        "file": [f"{row}.png" for row in rows],
        "user_id": rows,
        "constant": [1] * COUNT,
    }
    assert compare_features(A, changed([]), metadata=metadata).members.nunique().to_dict() == {
        "label": 50,
        "token": 110,
        "n_tokens": 5,
        "score": 6,
    }


def test_changed_points_that_lie_together_are_found_without_metadata():
    result = compare_features(A, changed((TOPIC == 3) | (TOPIC == 11)))
    clusters = result.clusters()
    assert sorted(np.unique(TOPIC[rows]).tolist() for rows in clusters.rows) == [[3], [11]]
    assert (clusters.points >= 25).all()
    assert f"  {clusters.typical[0][0]}\n" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_changes_make_no_cluster(seed):
    assert compare_features(A, changed(slice(60), seed)).clusters().empty


def test_duplicates_make_no_cluster():
    a = np.repeat([[0.0, 0], [1, 0], [0, 1]], [98, 1, 1], axis=0)
    assert changed_clusters(Pair(a, a), np.r_[np.linspace(0.5, 0.9, 98), np.nan, np.nan], np.ones(100, bool)) == []


def test_rounding_is_not_a_change():
    result = compare_features(A, A.astype(np.float16), metadata={"topic": TOPIC})
    assert result.unchanged
    assert result.summary()["most_changed"] == result.summary()["groups"] == []
    for shown in (str(result), result._repr_html_()):
        assert "Nothing changed beyond rounding" in shown
        assert "Most changed" not in shown


def test_users_text_stays_text():
    name = "<b>$x^$\x1b[2J"
    result = compare_features(
        A, changed([0]), ids=[name, *range(1, COUNT)], metadata={name: [name, "b"] * 300}, names=(name, "B")
    )
    assert "\x1b" not in str(result) + repr(result)
    assert "<b>" not in result._repr_html_()
    figure = result.plot()
    figure.canvas.draw()
    assert sum(bar.get_height() for bar in figure.axes[0].patches) == COUNT
    plt.close(figure)


def test_the_repr_says_what_was_compared():
    shown = repr(result := compare_features(A, changed([0]), names=("old", "new")))
    assert all(part in shown for part in ("600 points", f"mean={result.mean:.4f}", "old (32 features)", "by position"))


def test_several_layers_in_a_notebook():
    results = LayerComparisons({f"<h.{rows}>": compare_features(A, changed(slice(rows))) for rows in (0, 200)})
    assert "&lt;h.200&gt;" in results._repr_html_()
    figure = results.plot()
    assert list(figure.axes[0].lines[0].get_ydata()) == [result.mean for result in results.values()]
    plt.close(figure)


def test_a_gate_in_python():
    result = compare_features(A, changed(slice(6)))
    verdict = result.gate(changed_below=0.9, fail_above=0.01)
    assert (bool(verdict), verdict.changed, verdict.share) == (True, 6, 0.01)
    assert not result.gate(changed_below=0.9)
    with pytest.raises(InputError, match="changed_below or baselines"):
        result.gate(fail_above=0.1)


def test_a_gate_that_could_never_fail_is_refused():
    result = compare_features(A[:50, :8], changed([0])[:50, :8], baselines=[changed([])[:50, :8]])
    assert "too few points to flag" in str(result)
    with pytest.raises(InputError, match="could never fail"):
        result.gate(fail_above=0.05)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {"a": A, "b": changed(slice(30)), "seed": changed([], seed=2)}.items():
        np.save(name, values)
    return lambda flags="": main(["compare", "a.npy", "b.npy", "--out", "out", *flags.split()])


@pytest.mark.parametrize(
    ("flags", "status", "line"),
    [
        ("--changed-below 0.9 --fail-above 0.01", 3, "Gate FAILED: 30 of 600 points (5%) score below 0.9, and 1% are"),
        ("--changed-below 0.9 --fail-above 0.05", 0, "Gate passed"),
        ("--changed-below 0.9", 0, "30 of 600 points"),
        ("--baseline seed.npy --fail-above 0.03", 3, "changed beyond noise"),
        ("--baseline seed.npy --fail-above 0.2", 0, "Gate passed"),
    ],
)
def test_the_gate_sets_the_status_and_the_results_are_still_saved(flags, status, line, run, capsys):
    assert run(flags) == status
    assert line in capsys.readouterr().out.splitlines()[-1]
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["gate"]["passed"] is (status == 0 if "fail" in flags else None)
    assert (summary["points"], summary["mean"]) == (COUNT, pytest.approx(plain_pnka(A, changed(slice(30))).mean()))


@pytest.mark.parametrize(
    "flags", ["--fail-above 0.01", "--changed-below 95", "--changed-below nan", "--changed-below 0.9 --fail-above 1"]
)
def test_a_gate_that_makes_no_sense_is_a_usage_error(flags, run):
    with pytest.raises(SystemExit, match="2"):
        run(flags)
    assert not Path("out").exists()


def test_the_scoring_flags(run):
    assert run("--standardize --neighbors 5 --aligned-cosine") == 0
    expected = compare_features(A, changed(slice(30)), standardize=True, neighbors=5, aligned_cosine=True).to_frame()
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv", dtype={"id": str}), expected)


@pytest.mark.parametrize("name", ["report.html", "summary.json", "scores.csv"])
def test_someone_elses_file_is_refused_before_anything_is_read(name, run, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    Path("b.npy").write_text("not an array")
    assert run() == 1
    assert f"out/{name}, which was not written by pnka" in capsys.readouterr().err
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_our_own_results_are_replaced_unless_they_are_an_input(run, capsys):
    assert run() == run("--neighbors 3") == 0
    before = Path("out/scores.csv").read_text()
    assert "neighbor_overlap" in before
    assert run("--metadata out/scores.csv") == 1
    assert "overwrite the input" in capsys.readouterr().err
    assert Path("out/scores.csv").read_text() == before


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("several", [False, True])
def test_a_failed_save_leaves_all_the_old_results(trouble, several, tmp_path, monkeypatch):
    def saved(seed):
        result = compare_features(*related_pair(40, 8, 8, seed=seed))
        (LayerComparisons(a=result, b=result) if several else result).save(tmp_path)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    saved(0)
    before, flushes = contents(), iter([None, None])

    def fsync(descriptor):
        if next(flushes, trouble):
            raise trouble

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(trouble):
        saved(1)
    assert contents() == before
