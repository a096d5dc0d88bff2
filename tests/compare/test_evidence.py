"""Intervals, the groups that stand out, a reference, and many models."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pnka import InputError, compare_features, compare_many, pnka
from pnka.cli import main

COUNT = 500
CLASS = np.arange(COUNT) % 5


def views(seed, count=2, noise=0.5):
    """Noisy views of the same points. Some points are much noisier than others, as real ones are."""
    generator = np.random.default_rng(seed)
    points, level = generator.normal(size=(COUNT, 12)), noise * generator.lognormal(0, 0.5, size=(COUNT, 1))
    return [points + level * generator.normal(size=points.shape) for _ in range(count)]


def test_both_means_lead_and_the_second_has_an_interval():
    a, b = views(0)
    result = compare_features(a, b)
    summary, (low, high) = result.summary(), result.unbiased_interval
    assert_allclose(result.to_frame().unbiased, pnka(a, b, unbiased=True), atol=1e-9)
    assert low < summary["unbiased"] < high and summary["unbiased_interval"] == [low, high]
    assert f"{summary['unbiased']:.4f} (95% interval {low:.4f} to {high:.4f})" in str(result)


def test_a_real_class_comes_before_many_random_users_and_nothing_else_stands_out():
    firsts, false_alarms = [], 0
    for seed in range(20):
        (a, b), users = views(seed), np.random.default_rng(seed).integers(60, size=COUNT)
        null = compare_features(a, b, metadata={"user_id": users, "class": CLASS})
        false_alarms += null.groups().stands_out.any()
        b[CLASS == 3] += 0.6 * np.random.default_rng(seed + 99).normal(size=(COUNT // 5, 12))
        first = compare_features(a, b, metadata={"user_id": users, "class": CLASS}).groups().iloc[0]
        firsts.append((first.column, first.group) == ("class", "3"))
    assert sum(firsts) >= 18 and false_alarms <= 2


def test_it_says_when_no_group_stands_out():
    assert "No group stands out" in str(compare_features(*views(0), metadata={"class": CLASS}))


@pytest.mark.parametrize("seed", range(3))
def test_evenly_spread_noise_makes_no_cluster(seed):
    generator = np.random.default_rng(seed)
    centers = generator.normal(size=(10, 32)) * np.geomspace(0.3, 3, 10)[:, None]
    a = centers[np.arange(1500) % 10] + 0.3 * generator.normal(size=(1500, 32))
    assert compare_features(a, a + 0.2 * generator.normal(size=a.shape)).clusters().empty


KINDS = np.array(["control", "untouched", "edited", "control", "control"])[CLASS]
IDS = np.array([f"w{row}" for row in range(COUNT)])
BEFORE = views(0)[0]
AFTER = np.where(KINDS[:, None] == "edited", BEFORE + 3, BEFORE)


@pytest.mark.parametrize(
    "reference",
    ["kind=control", KINDS == "control", IDS[KINDS == "control"], pd.Series(KINDS == "control", IDS)[::-1]],
    ids=["value", "mask", "ids", "series"],
)
def test_against_a_reference_only_what_was_edited_changes(reference):
    result = compare_features(BEFORE, AFTER, ids=IDS, metadata={"kind": KINDS}, reference=reference)
    control = KINDS == "control"
    assert_allclose(result.scores, pnka(BEFORE, AFTER, reference=(BEFORE[control], AFTER[control])), atol=1e-9)
    groups = result.groups().query("column == 'kind'").set_index("group")
    assert groups.index[groups.stands_out].tolist() == ["edited"]
    assert groups.loc["untouched", ["mean", "difference"]].tolist() == pytest.approx([1, 0])
    assert groups.difference_low["edited"] < groups.difference["edited"] < groups.difference_high["edited"] < 0
    assert compare_features(BEFORE, AFTER).scores[KINDS == "untouched"].mean() < 0.95


def test_queries_find_their_neighbors_in_the_corpus():
    result = compare_features(BEFORE, AFTER, ids=IDS, reference=IDS[KINDS == "control"], neighbors=5)
    assert (result.to_frame().neighbor_overlap[KINDS != "edited"] == 1).all()
    assert set(result.neighbors("w2")[["a", "b"]].stack()) <= set(IDS[KINDS == "control"])


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("kind=controls", "commonest values are 'control'"),
        ("type=control", "no column 'type'"),
        ("control", "COLUMN=VALUE"),
        (CLASS[:9] == 0, "a mask of 9 values"),
        ((CLASS == 0).astype(int), "not of booleans"),
        (["w1", "x"], "1 ids of no point, such as 'x'"),
        (IDS[:3], "3 reference points"),
    ],
)
def test_a_mistaken_reference_is_refused(reference, cause):
    with pytest.raises(InputError, match=cause):
        compare_features(BEFORE, AFTER, ids=IDS, metadata={"kind": KINDS}, reference=reference)


def test_a_mask_from_metadata_in_another_order_is_refused():
    table = pd.DataFrame({"id": IDS, "kind": KINDS}).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="COLUMN=VALUE"):
        compare_features(BEFORE, AFTER, ids=IDS, metadata=table, reference=table.kind == "control")


def test_many_models_give_a_matrix_and_each_points_mean_over_all_pairs():
    models = views(0, count=4)
    many = compare_many(models, names=list("wxyz"), measures=["cosine"])
    pairs = {(i, j): compare_features(models[i], models[j], measures=["cosine"]) for j in range(4) for i in range(j)}
    assert_allclose(many.measures, sum(pair.measures for pair in pairs.values()) / 6, atol=1e-6)
    for (i, j), pair in pairs.items():
        assert many.matrix.iloc[i, j] == many.matrix.iloc[j, i] == pytest.approx(pair.summary()["unbiased"], abs=1e-6)
    assert (list(many.matrix), many.odd_one_out) == (list("wxyz"), None)
    figure = many.plot()
    assert_allclose(figure.axes[0].images[0].get_array(), many.matrix)
    plt.close(figure)


def test_the_command_names_the_odd_one_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    models = [*views(0, count=7), views(0, count=1, noise=1.5)[0]]
    for number, values in enumerate(models):
        np.save(f"m{number}", values)
    assert main(["compare", *(f"m{number}.npy" for number in range(8)), "--out", "out"]) == 0
    assert "One model stands apart: m7.npy" in capsys.readouterr().out
    assert json.loads((tmp_path / "out/summary.json").read_text())["odd_one_out"] == "m7.npy"
    assert pd.read_csv("out/matrix.csv", index_col=0).shape == (8, 8)


def test_saving_names_what_the_page_holds_and_can_leave_it_out(tmp_path, capsys):
    metadata = {"label": CLASS, "email": [f"someone{row % 4}@example.org" for row in range(COUNT)]}
    result = compare_features(*views(0), metadata=metadata)
    result.save(tmp_path)
    assert "'label', 'email'" in capsys.readouterr().err
    result.save(tmp_path, omit=["email"])
    assert "email" not in capsys.readouterr().err
    assert "someone" not in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="no column 'mail' to omit"):
        result.save(tmp_path, omit="mail")
