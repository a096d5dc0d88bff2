import json
import re

import numpy as np
import pandas as pd
import pytest
from definitions import related_pair
from explorer import compared

from pnka import compare_many
from pnka.compare.comparison import score_grid
from pnka.compare.page.assembly import page_html
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points.points import Points

pytestmark = pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")

A, B = related_pair(6, 3, 3)


def data_of(html):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', html)[1])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["10", "-2", "0.25", "0.5", "", "9"], ["-2", "0.25", "0.5", "9", "10", ""]),
        (["img10", "IMG3", "img2", None, "img2", "img2"], ["", "img2", "IMG3", "img10"]),
        (pd.array([3, None, -1, 3, 3, 20], dtype="Int64"), ["-1", "3", "20", ""]),
    ],
)
def test_cells_are_sorted_as_a_reader_would(values, levels):
    columns = data_of(page_html(compared(A, B, {"extra": values}, group_by=[])))["columns"]
    assert columns[3]["levels"] == levels


@pytest.mark.parametrize(
    ("ids", "expected"), [(None, "word"), ([f"photo{row}.jpg" for row in range(6)], None)], ids=["numbers", "names"]
)
def test_a_word_stands_for_a_point_that_has_only_a_number(ids, expected):
    columns = {"weight": [f"{row}.000001" for row in range(6)], "word": ["ant", "bee", "cat", "dog", "elk", "fox"]}
    assert data_of(page_html(compared(A, B, columns, ids)))["text"] == expected


def test_many_texts_are_cut_except_where_points_have_neighbors(monkeypatch):
    monkeypatch.setattr("pnka.compare.page.assembly.MAX_IN_FULL", 5)
    monkeypatch.setattr("pnka.compare.page.assembly.IN_DETAIL_BEYOND", 1)
    monkeypatch.setattr("pnka.explorer.payload.MANY_TEXTS", 5)
    monkeypatch.setattr("pnka.explorer.payload.MAX_CHARACTERS", 18)
    result = compared(A, B, {"text": [letter * 9 for letter in "abcdef"]})
    html, lowest = page_html(result), result.ranking[0]
    expected = [letter * 9 if row == lowest else letter * 3 + "…" for row, letter in enumerate("abcdef")]
    assert data_of(html)["columns"][3]["levels"] == expected
    assert "text is cut at 3 characters" in html


def test_layers_share_what_they_have_in_common():
    of_b = {name: Matrix.of(B + shift * A, name) for shift, name in enumerate("xyz")}
    points = Points.numbered(6).with_columns({"note": list("uvwxyz")})
    data = data_of(page_html(score_grid([("A", {"a": Matrix.of(A, "a")}), ("B", of_b)], points, Scoring())))
    names = [column["name"] for column in data["columns"]]
    assert [names.count(name) for name in ("id", "note", "pnka", "unbiased")] == [1, 1, 3, 3]
    assert [view["spaces"] for view in data["views"]] == [[0, 1], [0, 2], [0, 3]]


def test_too_many_pairs_open_the_views_of_their_models(monkeypatch):
    monkeypatch.setattr("pnka.compare.page.views.MAX_PAIRS", 2)
    data = data_of(page_html(compare_many([A, B, A + B])))
    assert data["overview"]["cells"] == [[1, None, 1, 1], [2, 2, None, 2], [3, 3, 3, None]]
    assert (len(data["views"]), data["overview"]["scored_columns"]) == (4, 1)


def test_a_column_may_have_the_name_of_an_axis():
    data = data_of(page_html(compared(A, B, {"axis 1": np.arange(6.0)})))
    names = [data["columns"][axis["column"]]["name"] for axis in data["views"][0]["axes"]]
    assert names == ["axis 1 of the change", "axis 2", "axis 3"]


def test_the_rbf_kernel_has_pulls_but_no_axes():
    (view,) = data_of(page_html(compared(A, B, kernel="rbf")))["views"]
    assert view["pulls"] and view["axes"] == []


def test_the_data_is_strict_json_with_odd_groups_and_values():
    a = np.vstack([np.zeros(3), A[:3], -A[:3]])
    columns = {"label": ["unscored", "alone", *"xxxyy"], "size": [np.inf, np.nan, 1, 2, 3, 4, 5.5]}
    html = page_html(compared(a, a**3, columns, group_by=["label", "size"]))
    assert json.dumps(data_of(html), allow_nan=False)
