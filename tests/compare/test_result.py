"""The result types: what they offer, and how they are shown and saved."""

import inspect
import json
from dataclasses import fields, is_dataclass
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from definitions import related_pair

import pnka
from pnka import InputError, LayerComparison, Options, Scoring, compare_features, compare_many
from pnka.cli import main
from pnka.compare.comparison import score_grid
from pnka.measures.matrix import Matrix
from pnka.measures.registry import MEASURES, RESERVED
from pnka.points.points import Points

COUNT = 600
GENERATOR = np.random.default_rng(0)
TOPIC = np.arange(COUNT) % 20
A = GENERATOR.normal(size=(20, 32))[TOPIC] + 0.5 * GENERATOR.normal(size=(COUNT, 32))
RESULT_TYPES = [pnka.Comparison, pnka.ManyComparison, pnka.LayerComparison, pnka.Verdict]


def changed(rows, seed=1):
    generator = np.random.default_rng(seed)
    B = A + 0.05 * generator.lognormal(0, 0.5, size=(COUNT, 1)) * generator.normal(size=A.shape)
    B[rows] = generator.normal(size=B[rows].shape)
    return B


@pytest.mark.parametrize("kind", [*RESULT_TYPES, Scoring, pnka.Scored], ids=lambda kind: kind.__name__)
def test_every_public_member_is_documented(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("pnka.")]
    attributes = "".join(base.__doc__ for base in (*ours, Options))
    named = {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    assert [name for name in named if f" {name}: " not in attributes] == []
    members = {name: member for base in ours for name, member in vars(base).items() if name[0] != "_"}
    assert [name for name, member in members.items() if name not in named and not member.__doc__] == []


def test_every_type_that_a_function_names_is_exported():
    functions = [getattr(pnka, name) for name in pnka.__all__ if name.startswith("compare_")]
    for function in [*functions, pnka.Comparison.gate, pnka.ManyComparison.between]:
        returned = inspect.signature(function).return_annotation
        assert set(getattr(returned, "__args__", [returned])) <= set(RESULT_TYPES)
    assert [name for name in pnka.__all__ if not getattr(pnka, name).__doc__] == []
    assert list(Options.__annotations__) == [field.name for field in fields(Scoring)]


@pytest.mark.parametrize(
    ("typo", "advice"),
    [
        ("standardise", "Did you mean 'standardize'"),
        ("groupby", "Did you mean 'group_by'"),
        ("baseline", "Did you mean 'baselines'"),
        ("aligned_cosine", r"pass measures=\['aligned_cosine'\]"),
        ("xyz", "The options are: score, measures"),
    ],
)
def test_a_mistyped_option_gets_the_nearest_name(typo, advice):
    with pytest.raises(InputError, match=advice):
        compare_features(A, A, **{typo: True})


def test_no_measure_can_take_the_name_of_a_key_or_a_column():
    metadata = {"output_changed": TOPIC == 0}
    pair = compare_features(A, changed([0]), baselines=[changed([], 2)], neighbors=3, reference=TOPIC < 9)
    many = compare_many([A[:, :8].round(), A[:, :9].round(), A[:, :10].round()], metadata=metadata)
    names = {*pair.summary(), *many.summary(), *pair.to_frame(), "gate", "is_repeat", "no_direction"}
    assert {name for name in names - set(MEASURES) - RESERVED if not name.startswith("seed_")} == set()


def test_unbiased_decides_while_scores_stay_the_papers():
    result = compare_features(A, changed(TOPIC == 7), metadata={"topic": TOPIC})
    assert result.scores.tolist() == result.measures.pnka.tolist()
    assert result.most_changed(COUNT).unbiased.is_monotonic_increasing
    first = result.summary()["groups"][0]
    assert (first["group"], first["mean"]) == ("7", pytest.approx(result.measures.unbiased[TOPIC == 7].mean()))
    chosen = compare_features(A, changed(TOPIC == 7), score="cosine")
    assert chosen.most_changed(COUNT).cosine.tolist() == sorted(chosen.scores)


def test_what_was_seen_of_b_makes_groups_only_on_request():
    metadata = {"topic": TOPIC, "same_prediction": TOPIC != 7}
    assert list(compare_features(A, changed([]), metadata=metadata).members) == ["topic"]
    assert "same_prediction" in compare_features(A, changed([]), metadata=metadata, group_by="same_prediction").members


@pytest.mark.parametrize("form", [np.asarray, lambda values: values.astype(str), lambda values: values / 7e5 + 1])
def test_amounts_are_binned(form):
    length = np.arange(COUNT)
    groups = compare_features(A, changed(length >= 520), metadata={"length": form(length)}).groups()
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
    counts = compare_features(A, changed([]), metadata=metadata).members.nunique()
    assert counts.to_dict() == {"label": 50, "token": 110, "n_tokens": 5, "score": 6}


def test_a_list_of_groups_says_that_it_is_cut():
    assert "the first 8 of 20" in str(compare_features(A, changed([]), metadata={"topic": TOPIC}))


def test_users_text_stays_text():
    name = "<b>$x^$\x1b[2J"
    metadata = {name: np.where(TOPIC == 0, name, "b")}
    result = compare_features(
        A, changed(TOPIC == 0), ids=[name, *range(1, COUNT)], metadata=metadata, names=(name, "B")
    )
    for shown in (result, LayerComparison.of({name: result, "other": result})):
        assert "\x1b" not in str(shown) + repr(shown)
        assert "<b>" not in shown._repr_html_()
        figure = shown.plot()
        figure.canvas.draw()
        plt.close(figure)


def test_the_repr_says_what_was_compared():
    shown = repr(result := compare_features(A, changed([0]), names=("old", "new")))
    assert all(part in shown for part in ("600 points", f"mean={result.mean:.4f}", "old (32 features)", "by position"))


def plotted(kind):
    """A result with long names, and what to plot of it."""
    names = [f"runs/experiment_with_a_long_name/checkpoint_{step}.npy" for step in range(5)]
    features = {name: changed(5 - step > TOPIC, step) for step, name in enumerate(names)}
    if kind in ("matrix", "curve"):
        return compare_many(features, against=names[-1] if kind == "curve" else None), None
    if kind == "grid":
        layers = {f"encoder.transformer.layer.{depth}": Matrix.of(A[:40, depth:], "") for depth in range(13)}
        return score_grid([(names[0], layers), (names[1], layers)], Points.numbered(40), Scoring()), None
    metadata = {"the topic of the text": [f"a rather long topic {topic}" for topic in TOPIC]}
    pair = compare_features(A, changed(TOPIC == 7), metadata=metadata, names=names[:2])
    return (LayerComparison.of(dict.fromkeys(names, pair)), None) if kind == "layers" else (pair, kind)


@pytest.mark.parametrize("kind", ["scores", "groups", "matrix", "curve", "layers", "grid"])
def test_a_plot_fits_a_papers_column(kind):
    result, measure = plotted(kind)
    figure, ax = plt.subplots(figsize=(3.3, 2.6), layout="constrained")
    assert result.plot(measure, ax=ax) is ax and plt.get_fignums() == [figure.number]
    figure.canvas.draw()
    whole = ax.get_tightbbox()
    assert figure.bbox.padded(1).contains(*whole.p0) and figure.bbox.padded(1).contains(*whole.p1)
    for axis in (ax.xaxis, ax.yaxis):
        upright = [label for label in axis.get_ticklabels() if label.get_rotation() % 90 == 0]
        assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(upright, 2))
    plt.close(figure)


def test_curves_keep_the_order_of_the_layers_and_the_checkpoints():
    layers = LayerComparison.of({f"h.{rows}": compare_features(A, changed(slice(rows))) for rows in (90, 200, 0)})
    many = compare_many({"9": changed(slice(200)), "10": changed(slice(50)), "final": A}, against="final")
    for result, means in ((layers, layers.unbiased), (many, many.matrix["final"])):
        (ax,) = (figure := result.plot()).axes
        assert ax.lines[0].get_ydata() == pytest.approx(means.to_numpy())
        assert [label.get_text() for label in ax.get_xticklabels()] == list(means.index)
        plt.close(figure)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {"a": A[:200], "b": changed(slice(30))[:200]}.items():
        np.save(name, values)
    return lambda flags="": main(["compare", "a.npy", "b.npy", "--out", "out", *flags.split()])


def test_the_flags_are_the_options(run):
    metadata = pd.DataFrame({"race": TOPIC % 3, "sex": TOPIC % 2, "document": np.arange(COUNT) // 4})[:200]
    metadata.to_csv("meta.csv", index=False)
    assert run("--standardize --neighbors 5 --metadata meta.csv --unit document --group-by race,sex") == 0
    options = {"standardize": True, "neighbors": 5, "unit": "document", "group_by": [("race", "sex")]}
    expected = compare_features(A[:200], changed(slice(30))[:200], metadata=metadata, **options)
    pd.testing.assert_frame_equal(pd.read_csv("out/scores.csv", dtype={"id": str}), expected.to_frame())
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["units"], len(summary["groups"])) == (50, 6)


def test_the_conclusion_comes_before_any_warning_or_notice(run, monkeypatch):
    Path("meta.csv").write_text("topic\n" + "\n".join(map(str, TOPIC[:200])))
    with Path("log").open("w") as log:
        monkeypatch.setattr("sys.stdout", log)
        monkeypatch.setattr("sys.stderr", log)
        run("--metadata meta.csv --neighbors 150")
    printed = Path("log").read_text()
    assert printed.startswith("B scores")
    assert printed.index("How it was compared") < printed.index("warning: ") < printed.index("Before you pass")


@pytest.mark.parametrize("name", ["report.html", "summary.json", "scores.csv"])
def test_someone_elses_file_is_refused_before_anything_is_read(name, run, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    Path("b.npy").write_text("not an array")
    assert run() == 1
    assert f"out/{name}" in capsys.readouterr().err
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_our_own_results_are_replaced_unless_they_are_an_input(run, capsys):
    assert run() == run("--neighbors 3") == 0
    before = Path("out/scores.csv").read_text()
    assert "neighbor_overlap" in before
    assert run("--metadata out/scores.csv") == 1
    assert "overwrite the input" in capsys.readouterr().err
    assert Path("out/scores.csv").read_text() == before


@pytest.mark.parametrize("models", [2, 3])
def test_the_page_holds_file_names_and_no_paths(models, tmp_path):
    private = tmp_path / "private folder"
    paths = [private / f"run{number}" / "features.npy" for number in range(models)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        np.save(path, changed([], number)[:60] * np.r_[1000, np.ones(31)] + GENERATOR.normal(size=(60, 32)))
    files = [str(private / f"{row}.png") for row in range(60)]
    pd.DataFrame({"id": files, "source": files[::-1]}).to_csv(private / "meta.csv", index=False)
    assert (
        main(["compare", *map(str, paths), "--metadata", str(private / "meta.csv"), "--out", str(tmp_path / "out")])
        == 0
    )
    page = (tmp_path / "out/report.html").read_text().replace("\\/", "/")
    assert "private folder" not in page and tmp_path.name not in page
    assert all(name in page for name in ("run0/features.npy", "run1/features.npy", "meta.csv", "59.png"))


@pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")
@pytest.mark.parametrize("several", [False, True])
def test_ids_and_columns_can_be_left_off_the_page(several, tmp_path, capsys):
    ids = [f"someone{row}@example.org" for row in range(COUNT)]
    metadata = {"text": ids, "illness": np.where(TOPIC == 7, "measles", "none"), "topic": TOPIC % 2}
    a = np.where(np.arange(COUNT)[:, None] == 3, 0, A)  # a warning names this point
    result = compare_features(a, changed(TOPIC == 7), ids=ids, metadata=metadata, measures=["cosine"])
    result = LayerComparison.of({"x": result, "y": result}) if several else result
    assert "measles" in result.conclusion and "someone3@" in result.cautions[0]
    result.save(tmp_path, omit=["id", "illness"])
    page = (tmp_path / "report.html").read_text()
    assert "someone" not in page and "measles" not in page
    assert "of every point: 'topic'." in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "scores.csv").id[:COUNT].tolist() == ids
    with pytest.raises(InputError, match="no column 'mail' to omit"):
        result.save(tmp_path, omit="mail")


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, OSError])
def test_a_failed_save_leaves_all_the_old_results(trouble, tmp_path, monkeypatch):
    def saved(seed):
        compare_features(*related_pair(40, 8, 8, seed=seed)).save(tmp_path)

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
