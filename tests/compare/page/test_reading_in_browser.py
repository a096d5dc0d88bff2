"""What a reader could get wrong: links, touch, clicks after a change of layout, and names that are cut."""

import numpy as np
import pytest
from definitions import related_pair
from explorer import Reader, compared, comparison_page, saved
from pnka.compare.grid import score_grid

from pnka import compare_many
from pnka.compare.scoring import Scoring
from pnka.measures.matrix import Matrix
from pnka.points.points import Points

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")]

A, B = related_pair(90, 6, 6)
A[40] = 0
IDS = [f"photos/2024/holiday/a very long folder name/img_{row:04}.png" for row in range(90)]
NAMES = [f"runs/a-long-experiment-name/with-many-settings/seed-{seed}" for seed in (1, 2)]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    columns = {"note": ["x" * 2500, "y"] * 45}
    return saved(comparison_page(compared(A, B, columns, IDS, names=NAMES, neighbors=5)), tmp_path_factory)


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return 0 <= box["y"] < page.viewport_size["height"] - 40


def test_a_link_opens_its_point_after_the_rows_have_moved(page, address, tmp_path_factory):
    reader = Reader(page, address)
    page.evaluate("navigator.clipboard.writeText = async (text) => (window.copied = text), null")
    page.fill("#to", "2")
    page.click("#points tbody tr >> nth=4")  # the first click after typing
    chosen = reader.listed[4]
    assert reader.chosen == chosen
    page.locator(".side .card").first.click()
    assert reader.text("#points tr[aria-current=true] td:first-child").replace("\n", "") == reader.chosen != chosen
    page.click("#copy")
    chosen, link = reader.chosen, page.evaluate("copied")
    assert "Long texts are cut" in reader.text("#filters")

    again = saved(comparison_page(compared(A[::-1], B[::-1], ids=IDS[::-1])), tmp_path_factory)
    page.set_viewport_size({"width": 1200, "height": 500})
    assert Reader(page, again + link[link.index("#") :]).chosen == chosen
    assert is_in_view(page, "#point")


def test_a_finger_scrolls_over_the_charts_and_names_keep_their_ends(browser, address):
    page = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    reader, touch = Reader(page, address), page.context.new_cdp_session(page)
    for chart in ("#histogram", ".map >> nth=0"):
        box, before = reader.box(chart), page.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.6
        for kind, steps in (("touchStart", [0]), ("touchMove", range(1, 9)), ("touchEnd", [None])):
            for step in steps:
                fingers = [] if step is None else [{"x": x + 3 * step * (step % 2), "y": y - 10 * step}]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        page.wait_for_function(f"scrollY > {before}")
        assert reader.texts("#chips button") == []

    clipped = """(all) => all.filter((part) => {
        const [own, around] = [part, part.closest("td, h3, figcaption, .card")].map((e) => e.getBoundingClientRect());
        return own.right > around.right + 1 || part.scrollWidth > part.clientWidth + 1;
    }).map((part) => part.textContent)"""
    ends = page.locator(":is(#points, #maps, .side) .ends > :last-child, .side .caption > :last-child, .side .cosine")
    assert ends.count() > 30 and ends.evaluate_all(clipped) == []
    assert not reader.overflows

    page.fill("#search", "img_0040")
    assert page.locator(".side >> nth=0 >> .card").count() == 0
    assert "no direction" in reader.text(".side >> nth=0")
    page.close()


def test_the_grid_stays_under_the_cursor(page, tmp_path):
    layers = {"plain": Matrix.of(A, ""), "spiky": Matrix.of(A * [1e4, 1, 1, 1, 1, 1], "")}
    others = {"first": Matrix.of(B, ""), "second": Matrix.of(B**3, "")}
    score_grid([("A", layers), ("B", others)], Points.numbered(90), Scoring()).save(tmp_path)
    reader = Reader(page, (tmp_path / "report.html").as_uri())
    before = reader.box("#overview table")
    page.click("#overview button >> nth=0")
    assert "A, plain" in reader.text("#summary") and reader.box("#overview table") == before


def test_many_models_have_a_heat_map_and_a_reference_its_differences(page, tmp_path):
    kinds = ["control", "other", "third"] * 30
    many = compare_many([A, B, A + B], metadata={"kind": kinds}, reference="kind=control", score="unbiased")
    many.save(tmp_path)
    reader = Reader(page, (tmp_path / "report.html").as_uri())
    off_diagonal = many.matrix.to_numpy()[~np.eye(3, dtype=bool)]
    assert list(filter(None, reader.texts("#matrix tbody td"))) == [f"{value:.3f}" for value in off_diagonal]
    assert reader.listed == many.to_frame().nsmallest(15, "unbiased").id.tolist()
    assert "from reference" in reader.text("#groups thead")
