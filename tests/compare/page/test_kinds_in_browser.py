"""Pages of texts, tokens, layers, and of more points than a page holds."""

from urllib.parse import quote

import numpy as np
import pytest
import torch
from definitions import plain_neighbors, related_pair, standardized
from explorer import Reader, compared, comparison_page, saved
from pnka.compare.grid import score_grid

from pnka import PnkaWarning
from pnka.compare.page import assembly
from pnka.compare.result import LayerComparisons
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points import thumbnails
from pnka.points.points import Points

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)>$$x^2$$ <!--"


def test_texts_are_shown_and_stay_text(page, tmp_path_factory):
    a, b = related_pair(40, 300, 300)
    a[:, 0] *= 1000
    ids = [MARKUP, "=SUM(A1)", "a\r=1+1", *(f"id {row}" for row in range(3, 40))]
    texts = [f'{MARKUP} naïve, "text" {row}' for row in range(40)]
    columns = {"sentence": texts, MARKUP: [MARKUP, None] * 20}
    result = compared(a, b, columns, ids, names=(MARKUP, "B"), compared={MARKUP: MARKUP}, standardize=True)
    page.set_viewport_size({"width": 390, "height": 700})
    reader = Reader(page, saved(comparison_page(result), tmp_path_factory) + f"#id={quote(MARKUP)}")
    assert reader.chosen == texts[0]
    assert reader.texts(".side >> nth=0 >> .title") == [
        texts[row] for row in plain_neighbors(standardized(a), 8, "cosine")[0]
    ]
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
    reader = Reader(page, saved(comparison_page(compared(a, b)), tmp_path_factory))
    assert "centroid" in reader.text("header")
    for _ in ("lowest first", "highest first"):
        assert reader.listed[-1] == "0"
        page.click("#points th >> text=pnka")
    assert reader.exported().pnka.iloc[-1] == ""

    reader = Reader(page, saved(comparison_page(compared(a[1:], 3 * a[1:])), tmp_path_factory))
    assert "The geometry is the same" in reader.text("header")
    assert reader.listed == [str(row) for row in range(12)]


def test_without_groups_it_offers_clusters_of_changed_points(page, tmp_path_factory):
    random = np.random.default_rng(0)
    a = 8 * np.eye(12)[np.arange(360) % 12] + random.normal(size=(360, 12))
    b = a + 0.02 * random.normal(size=a.shape) + np.outer(np.arange(360) % 12 == 0, 8 * np.eye(12)[1])
    reader = Reader(page, saved(comparison_page(compared(a, b)), tmp_path_factory))
    page.get_by_role("checkbox").first.check()
    assert {int(name) % 12 for name in reader.listed} in ({0}, {1})  # the class that moved, or the one it joined


def layer(depth, noise):
    a = related_pair(60, 6, 6, seed=depth)[0]
    return a, a + noise * np.random.default_rng(100 + depth).normal(size=a.shape)


def test_layers_are_one_page_with_a_curve(page, tmp_path):
    tokens = {"token": [f"t{row}" for row in range(60)], "text": [f"before «t{row}» after" for row in range(60)]}
    names = ["h.0", "h.1", "$$h$$"]
    layers = LayerComparisons(
        (name, compared(*layer(depth, noise), tokens, names=(f"base, {name}", f"tuned, {name}")))
        for depth, (name, noise) in enumerate(zip(names, (0.1, 1, 0.5), strict=True))
    )
    layers.save(tmp_path)
    reader = Reader(page, (tmp_path / "report.html").as_uri())
    assert "A base, h.1" in reader.text("#summary")  # where most changed
    row = int(layers["h.1"].scores.argmin())
    assert reader.text("#point mark") == f"t{row}"
    for name, cell in layers.items():
        assert f"{name}: {cell.mean:.3f}" in page.get_attribute("#overview .curve", "aria-label")
        assert f"{name}: {cell.scores[row]:.3f}" in page.get_attribute("#across .curve", "aria-label")

    page.click("#overview .curve", position={"x": 150, "y": 60})
    page.wait_for_selector("#summary >> text=tuned, h.0")
    assert reader.text("#point mark") == f"t{row}"
    order = layers["h.0"].scores.argsort().astype(str).reshape(-1, 15).tolist()
    assert reader.listed == next(names for names in order if str(row) in names)  # the list follows the point

    reader = Reader(page, (tmp_path / "report.html").as_uri() + "#layer=2")
    assert "tuned, $$h$$" in reader.text("#summary")


def test_every_cell_of_a_grid_opens_to_its_points(page, tmp_path):
    in_a = {"a0": layer(0, 0)[0], "a1": layer(1, 0)[0], "dead": np.zeros((60, 6))}
    sides = {"A": in_a, "B": {f"b{j}": layer(j, 0.5)[1] for j in range(10)}}
    models = [(side, {name: Matrix.of(values, name) for name, values in own.items()}) for side, own in sides.items()]
    with pytest.warns(PnkaWarning, match="dead"):
        cells = score_grid(models, Points.numbered(60), Scoring())
    cells.save(tmp_path)
    page.set_viewport_size({"width": 390, "height": 700})
    reader = Reader(page, (tmp_path / "report.html").as_uri())
    assert "left out: A, dead" in reader.text("header")
    assert not reader.overflows
    assert reader.texts("#overview button") == [f"{cell.cka:.2f}" for cell in cells.values()]
    page.select_option("#measure", "mean")
    assert reader.texts("#overview button") == [f"{cell.mean:.2f}" for cell in cells.values()]

    page.click("#overview button >> nth=0")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.reload()
    reader.wait()
    assert "B, b1" in reader.text("#summary")
    assert reader.listed == [str(row) for row in cells["a1", "b1"].scores.argsort()[:15]]
    page.click("#points tbody tr >> nth=0")
    row = int(reader.chosen)
    assert reader.texts("#across button") == [f"{cell.scores[row]:.2f}" for cell in cells.values()]
    neighbors = plain_neighbors(layer(1, 0.5)[1] - layer(1, 0.5)[1].mean(0), 8, "cosine")[row]
    assert reader.texts(".side >> nth=1 >> .title") == [str(other) for other in neighbors]


def test_a_page_says_what_it_left_out(page, tmp_path_factory, monkeypatch):
    for name, limit in {"MAX_IN_FULL": 500, "IN_DETAIL_BEYOND": 10, "MAX_LISTED": 600}.items():
        monkeypatch.setattr(assembly, name, limit)
    a, b = related_pair(1000, 6, 6)
    texts = {"text": [f"row {row} " + "long " * 500 * (row % 2) for row in range(1000)]}
    result = compared(a, b, texts, thumbnails=thumbnails.from_tensor(torch.zeros(1000, 3, 8, 8).byte()))
    reader = Reader(page, saved(comparison_page(result), tmp_path_factory))
    for words in ("of the 1,000 points: the lowest", "Only 10 of the 1,000", "have pictures", "cut at 2,000"):
        assert words in reader.text("#omissions")
    order = result.scores.argsort()
    assert reader.texts(".side >> nth=0 >> .caption")[0].startswith(
        f"id {plain_neighbors(a - a.mean(0), 1, 'cosine')[order[0], 0]} "
    )
    assert page.locator("#detail img").count() == 17
    page.click("#points tbody tr:not(.detailed) >> nth=1")
    assert "left out this point's neighbors" in reader.text("#detail")
