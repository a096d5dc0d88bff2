"""What a reader could get wrong: links, touch, names that are cut, and controls that look like findings."""

import numpy as np
import pytest
from definitions import related_pair
from explorer import PHONE, Reader, compared, saved

from pnka.compare.page.assembly import page_html

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::pnka.PnkaWarning")]

A, B = related_pair(90, 6, 6)
A[40] = 0
IDS = [f"photos/2024/holiday/a very long folder name/img_{row:04}.png" for row in range(90)]
NAMES = [f"runs/a-long-experiment-name/with-many-settings/seed-{seed}" for seed in (1, 2)]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    columns = {"note": ["x" * 2500, "y"] * 45}
    return saved(page_html(compared(A, B, columns, IDS, names=NAMES, neighbors=5)), tmp_path_factory)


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
    assert "Long texts are cut" in reader.text("#list")

    again = saved(page_html(compared(A[::-1], B[::-1], ids=IDS[::-1])), tmp_path_factory)
    page.set_viewport_size({"width": 1200, "height": 500})
    reader = Reader(page, again + link[link.index("#") :])
    assert reader.chosen == chosen and reader.is_in_view("#point")


def test_a_finger_scrolls_over_the_charts_and_names_keep_their_ends(browser, address):
    page = browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True)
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
        const holder = part.parentElement.closest("td, th, h3, p, figcaption, .card, div");
        const [own, around] = [part, holder].map((element) => element.getBoundingClientRect());
        return own.right > around.right + 1 || part.scrollWidth > part.clientWidth + 1;
    }).map((part) => part.textContent)"""
    ends = page.locator(":is(#points, #maps, .sides) .ends > :last-child, .side .caption > :last-child, .side .value")
    assert ends.count() > 30 and ends.evaluate_all(clipped) == []
    assert not reader.overflows

    page.fill("#search", "img_0040")
    assert page.locator(".side >> nth=0 >> .card").count() == 0
    assert "no direction" in reader.text(".side >> nth=0")
    page.close()


def test_a_reference_opens_on_what_moved_and_marks_the_controls(page, tmp_path_factory):
    random = np.random.default_rng(0)
    kinds = np.array(["control", "treated", "other"] * 80)
    a = random.normal(size=(240, 8))
    b = a + random.normal(size=a.shape) * np.where(kinds == "treated", 0.8, 0.2)[:, None]
    result = compared(a, b, {"brightness": random.random(240), "kind": kinds}, reference="kind=control")
    reader = Reader(page, saved(page_html(result), tmp_path_factory))
    assert page.input_value("#by") == "kind"
    assert reader.texts("#groups .stands-out td:first-child") == ["treated"]
    assert reader.texts("#groups tr:has(.tag) td:first-child") == ["control"]
    page.fill("#search", "control")
    assert page.locator("#points tr.reference").count() == 15
    page.get_by_role("checkbox", name="outside the reference").check()
    assert reader.listed == []
    page.select_option("#by", "brightness")
    assert page.locator("#groups .stands-out").count() == 0
