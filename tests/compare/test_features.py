"""`compare_features`: how rows are paired, and what is said of the scores."""

import numpy as np
import pandas as pd
import pytest
import torch
from definitions import plain_cka, plain_neighbors, plain_overlap, plain_pnka, related_pair, standardized
from numpy.testing import assert_allclose

from pnka import InputError, PnkaWarning, aligned_cosine, chance_level, compare_features

Y, Z = related_pair(120, 8, 12)
IDS = [f"p{row}" for row in range(120)]
KINDS = ["cat", "dog", "fish"] * 40
ORDER = np.random.default_rng(0).permutation(120)


def test_arrays_get_the_whole_result():
    result = compare_features(Y, torch.from_numpy(Z).requires_grad_(), names=("before", "after"))
    assert_allclose(result.scores, plain_pnka(Y, Z), atol=1e-5)
    assert result.cka == pytest.approx(plain_cka(Y, Z), abs=1e-5)
    assert result.chance == pytest.approx(chance_level(Y, Z))
    assert (result.names, result.ids[:2], result.cautions) == (("before", "after"), ["0", "1"], [])


@pytest.mark.parametrize("index", [IDS, None])
def test_pandas_features_are_joined_by_their_index(index):
    result = compare_features(pd.DataFrame(Y, index), pd.Series(list(Z), index).iloc[ORDER])
    assert_allclose(result.scores, plain_pnka(Y, Z), atol=1e-5)
    assert result.compared["pairing"] == "by index"
    assert result.ids[1] == ("p1" if index else "1")


TABLE = pd.DataFrame({"kind": KINDS, "rank": ORDER})


@pytest.mark.parametrize(
    ("A", "ids", "metadata"),
    [
        (Y, None, {"kind": np.array(KINDS)}),
        (Y, IDS, TABLE),
        (Y, range(120), TABLE),
        (Y, IDS, TABLE.assign(id=IDS).iloc[ORDER]),
        (Y, IDS, TABLE.assign(image=IDS).iloc[ORDER]),
        (Y, IDS, TABLE.set_axis(IDS).iloc[ORDER]),
        (Y, IDS, pd.Series(KINDS, IDS, name="kind").iloc[ORDER]),
        (Y, None, TABLE.assign(id=IDS)),
        (Y, range(120), TABLE.assign(id=range(120)).iloc[ORDER]),
        (Y, range(1000, 1120), TABLE.assign(sku=range(1000, 1120)).iloc[ORDER]),
        (Y, ORDER, TABLE.assign(rank=ORDER[::-1])),
        (Y, IDS, TABLE.set_axis(7 * ORDER).assign(user_id=ORDER, file=[f"{row}.png" for row in ORDER])),
        (pd.DataFrame(Y), None, TABLE.iloc[ORDER]),
        (pd.DataFrame(Y, IDS), None, {"kind": pd.Series(KINDS, IDS).iloc[ORDER]}),
    ],
)
def test_metadata_lands_on_the_right_points(A, ids, metadata):
    assert compare_features(A, Z, ids=ids, metadata=metadata).to_frame().kind.tolist() == KINDS


def test_points_without_metadata_are_counted():
    with pytest.warns(PnkaWarning, match="20 points have no row"):
        result = compare_features(Y, Z, ids=IDS, metadata=TABLE.assign(id=IDS)[20:])
    assert result.groups().set_index(["column", "group"]).points["kind", "(missing)"] == 20


def test_metadata_never_replaces_one_of_our_columns():
    frame = compare_features(Y, Z, metadata={"pnka": KINDS, "pnka (metadata)": ORDER}).to_frame()
    assert frame.shape == (120, 5)
    assert_allclose(frame.pnka, plain_pnka(Y, Z), atol=1e-5)


def test_a_label_among_the_features_is_announced():
    with pytest.warns(PnkaWarning, match=r"left out.*'y'"):
        result = compare_features(pd.DataFrame(Y).assign(y=ORDER % 2, kind=KINDS), Z)
    assert result.mean == pytest.approx(compare_features(Y, Z).mean)
    assert list(result.annotations) == ["y", "kind"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"B": Z[:48]}, "A has 120 rows and B has 48"),
        ({"A": pd.DataFrame(Y, IDS), "B": pd.DataFrame(Z, ORDER + 1)}, "0 ids in common"),
        ({"ids": IDS[:5]}, "5 ids for 120 points"),
        ({"ids": KINDS}, "'cat' 40 times"),
        ({"metadata": TABLE[:7]}, "7 rows for 120 points"),
        ({"metadata": KINDS}, "a DataFrame or a dict"),
        ({"metadata": {"a": KINDS, "b": [1]}}, "different lengths"),
        ({"ids": IDS, "metadata": {"id": [IDS[1], *IDS[1:]]}}, "'p1' 2 times"),
        ({"score": "pkna"}, "pnka, .*not 'pkna'"),
        ({"ids": IDS, "metadata": {"id": ORDER}}, "none of the points' ids"),
        ({"metadata": TABLE, "group_by": ["color"]}, "The columns are: kind, rank"),
        ({"baselines": Z}, "must be a list"),
        ({"baselines": [Z[:9]]}, r"baselines\[0\] has 9"),
        ({"names": "ab"}, "two strings"),
        ({"neighbors": 120}, "at most 119 neighbors"),
        ({"neighbors": True}, "whole number"),
        ({"kernel": "poly"}, "linear, rbf"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compare_features(**{"A": Y, "B": Z} | arguments)


def sharing(directions, strength=1000, rotated=False):
    """Unrelated features beside a few strong ones that both have."""
    generator = np.random.default_rng(0)
    shared = strength * generator.normal(size=(300, directions))
    turn = np.linalg.qr(generator.normal(size=(32 + directions,) * 2))[0] if rotated else np.eye(32 + directions)
    return [np.hstack([shared, generator.normal(size=(300, 32))]) @ turn for _ in "AB"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("directions", "finding"), [(1, "one direction holds 100.0%"), (3, "3 directions hold")])
def test_a_dominant_direction_warns_and_standardize_removes_it(directions, finding, kernel):
    A, B = sharing(directions)
    with pytest.warns(PnkaWarning, match=f"{finding}.*beyond_dominant"):
        result = compare_features(A, B, kernel=kernel)
    assert result.mean > 0.99 and abs(result.summary()["beyond_dominant"]) < 0.02
    assert finding in result.summary()["cautions"][0]
    assert compare_features(A, B, kernel=kernel, standardize=True).mean < 0.25


def test_standardize_reaches_every_measure():
    A, B = sharing(1)
    options = {"neighbors": 5, "measures": ["aligned_cosine"]}
    result = compare_features(A, B, baselines=[A + B], standardize=True, **options)
    a, b = standardized(A), standardized(B)
    assert_allclose(result.scores, plain_pnka(a, b), atol=1e-5)
    assert_allclose(result.noise.seed_pnka, plain_pnka(a, standardized(A + B)), atol=1e-5)
    pd.testing.assert_frame_equal(result.measures, compare_features(a, b, **options).measures)
    assert "standardized" in repr(result)


def test_a_dominant_direction_that_standardize_leaves_still_warns():
    with pytest.warns(PnkaWarning, match="one direction holds"):
        compare_features(*sharing(1, rotated=True), standardize=True)


def test_scores_of_1_under_a_dominant_direction_do_not_show_that_nothing_changed():
    A, B = sharing(1, strength=1e7)
    with pytest.warns(PnkaWarning, match="dominant"):
        hidden = compare_features(A, B)
    assert hidden.scores.min() > 1 - 1e-6
    assert not hidden.unchanged
    assert compare_features(A, A.astype(np.float32)).unchanged


def test_second_opinions_are_columns():
    result = compare_features(Y + 3, Z, ids=IDS, metadata={"text": KINDS}, neighbors=7, measures="aligned_cosine")
    frame = result.to_frame()
    assert list(frame) == ["id", "pnka", "unbiased", "neighbor_overlap", "aligned_cosine", "text"]
    assert_allclose(frame.neighbor_overlap, plain_overlap(Y + 3, Z, 7, "cosine"))
    assert_allclose(frame.aligned_cosine, aligned_cosine(Y, Z), atol=1e-5)
    near = result.neighbors("p5")
    assert near.a.tolist() == [IDS[row] for row in plain_neighbors(Y + 3, 7, "cosine")[5]]
    assert near.text_b.tolist() == [KINDS[row] for row in plain_neighbors(Z, 7, "cosine")[5]]
    assert near.a_in_b.mean() == near.b_in_a.mean() == pytest.approx(frame.neighbor_overlap[5])
    with pytest.raises(InputError, match="no point with the id 'q'"):
        result.neighbors("q")


def test_too_many_neighbors_are_kept_as_a_caution():
    with pytest.warns(PnkaWarning, match="most of the 120 points"):
        assert len(compare_features(Y, Z, neighbors=100).cautions) == 1
