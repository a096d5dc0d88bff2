"""Pages of texts, of points without scores or groups, and of more points than a page holds."""

from urllib.parse import quote

import numpy as np
import pytest
import torch
from definitions import plain_neighbors, related_pair, standardized
from explorer import PHONE, Reader, compared, saved

from pnka.compare.page import assembly
from pnka.compare.page.assembly import page_html
from pnka.points import thumbnails

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)>$$x^2$$ <!--"


def test_texts_are_shown_and_stay_text(page, tmp_path_factory):
    a, b = related_pair(40, 300, 300)
    a[:, 0] *= 1000
    ids = [MARKUP, "=SUM(A1)", "a\r=1+1", *(f"id {row}" for row in range(3, 40))]
    texts = [f'{MARKUP} naïve, "text" {row}' for row in range(40)]
    columns = {"sentence": texts, MARKUP: [MARKUP, None] * 20}
    result = compared(a, b, columns, ids, names=(MARKUP, "B"), compared={MARKUP: MARKUP}, standardize=True)
    page.set_viewport_size(PHONE)
    reader = Reader(page, saved(page_html(result), tmp_path_factory) + f"#id={quote(MARKUP)}")
    assert reader.chosen == texts[0]
    assert reader.texts(".side >> nth=0 >> .title") == [
        texts[row] for row in plain_neighbors(standardized(a), 8, "cosine")[0]
    ]
    assert reader.texts(".axis >> nth=0 >> .low button") == [texts[ids.index(id)] for id in result.axes().low[1][:4]]
    assert reader.texts(".notice") == result.cautions != []
    assert page.locator("img").count() == 0
    assert not reader.overflows

    table = reader.exported()
    assert {MARKUP, "'=SUM(A1)", "a\r=1+1"} <= set(table.id)
    assert sorted(table.sentence) == sorted(texts)
    page.get_by_role("checkbox", name=MARKUP).check()
    assert reader.text("#count").startswith("20 of 40")


def test_unscored_points_come_last_and_unchanged_ones_are_not_ranked(page, tmp_path_factory):
    a, b = (np.vstack([np.zeros((1, 4)), half, -half]) for half in related_pair(6, 4, 4))
    reader = Reader(page, saved(page_html(compared(a, b, score="pnka")), tmp_path_factory))
    assert "centroid" in reader.text("header")
    for _ in ("lowest first", "highest first"):
        assert reader.listed[-1] == "0"
        page.click("#points th >> text=pnka")
    assert reader.exported().pnka.iloc[-1] == ""

    reader = Reader(page, saved(page_html(compared(a[1:], 3 * a[1:])), tmp_path_factory))
    assert "The geometry is the same" in reader.text("header")
    assert reader.listed == [str(row) for row in range(12)]
    assert page.is_hidden("#axes") and reader.text("#pulls") == ""


def test_without_metadata_the_groups_are_clusters(page, tmp_path_factory):
    random = np.random.default_rng(0)
    a = 8 * np.eye(12)[np.arange(360) % 12] + random.normal(size=(360, 12))
    b = a + 0.02 * random.normal(size=a.shape) + np.outer(np.arange(360) % 12 == 0, 8 * np.eye(12)[1])
    reader = Reader(page, saved(page_html(compared(a, b)), tmp_path_factory))
    assert "like" in reader.text("#groups .stands-out >> nth=0")
    page.get_by_role("checkbox").first.check()
    assert {int(name) % 12 for name in reader.listed} in ({0}, {1})  # the class that moved, or the one it joined


def test_a_page_says_what_it_left_out(page, tmp_path_factory, monkeypatch):
    for name, limit in {
        "MAX_IN_FULL": 500,
        "IN_DETAIL_BEYOND": 10,
        "MAX_LISTED": 600,
        "MAX_PULLED": 9,
        "MAX_PULLS": 9,
    }.items():
        monkeypatch.setattr(assembly, name, limit)
    a, b = related_pair(1000, 6, 6)
    texts = {"text": [f"row {row} " + "long " * 500 * (row % 2) for row in range(1000)]}
    result = compared(a, b, texts, thumbnails=thumbnails.from_tensor(torch.zeros(1000, 3, 8, 8).byte()))
    reader = Reader(page, saved(page_html(result), tmp_path_factory))
    for words in (
        "of the 1,000 points: those that changed most",
        "Only 10 of the 1,000",
        "have pictures",
        "cut at 2,000",
    ):
        assert words in reader.text("#omissions")
    order = result.ranking
    assert reader.texts(".side >> nth=0 >> .caption")[0].startswith(
        f"id {plain_neighbors(a - a.mean(0), 1, 'cosine')[order[0], 0]} "
    )
    assert page.locator("#point img, .side img").count() == 17
    page.click("#points tbody tr:not(.detailed) >> nth=1")
    assert "left out this point's neighbors" in reader.text("#detail")
