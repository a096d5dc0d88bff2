"""One page of pictures, with baselines and several groups, in which half of the cats became dogs."""

import numpy as np
import pytest
import torch
from definitions import plain_neighbors
from explorer import Reader, compared, comparison_page, saved
from scipy.spatial.distance import cosine

from pnka.points import thumbnails

pytestmark = pytest.mark.browser

COUNT = 800
RANDOM = np.random.default_rng(0)
KINDS = np.arange(COUNT) % 4
LABELS = np.array(["cat", "dog", "fox", "owl"])[KINDS]
CAMERAS = RANDOM.choice(["old", "new"], COUNT)
MOVED = (KINDS == 0) & (np.arange(COUNT) < COUNT // 2)
CENTERS = 6 * np.eye(4, 16)
A = CENTERS[KINDS] + RANDOM.normal(size=(COUNT, 16))
B, *SEEDS = (A + 0.1 * RANDOM.normal(size=A.shape) for _ in range(3))
B = B + np.outer(MOVED, CENTERS[1] - CENTERS[0])


@pytest.fixture(scope="module")
def result():
    columns = {"label": LABELS, "camera": CAMERAS, "width": np.arange(COUNT) / 7}
    pictures = thumbnails.from_tensor(
        torch.linspace(0, 255, COUNT).round().byte().view(-1, 1, 1, 1).expand(-1, 3, 8, 8)
    )
    facts = {"layer": "avgpool", "pooling": "mean"}
    return compared(A, B, columns, baselines=SEEDS, thumbnails=pictures, names=("dense", "pruned"), compared=facts)


@pytest.fixture(scope="module")
def address(result, tmp_path_factory):
    return saved(comparison_page(result), tmp_path_factory)


def ids_of(rows):
    return [str(row) for row in rows]


def test_it_says_what_was_compared_and_what_the_numbers_mean(page, address, result):
    reader = Reader(page, address)
    page.click("#meanings summary")
    header = reader.text("header")
    for words in (
        "A dense",
        "B pruned",
        "layer avgpool",
        "pooling mean",
        "a low score",
        "at random",
        "seed_pnka",
        "p_value",
        "drop",
    ):
        assert words in header
    figures, means = reader.texts(".figures dd:not(.hint)"), [*result.measures.mean(), result.cka, result.chance]
    assert [float(figure) for figure in figures[:4]] == pytest.approx(means, abs=6e-4)
    assert figures[-1] == f"{result.noise.beyond_noise.mean():.1%}"
    assert page.locator(".notice, #omissions").count() == 0
    assert not reader.overflows

    assert reader.texts("#by option") == [*result.groups().column.unique(), "beyond_noise"]
    assert reader.texts("#groups tbody td:first-child")[0] == "cat"
    assert len(reader.texts("#groups .axis text")) >= 2
    medians = page.locator("#groups tbody circle").evaluate_all("all => all.map(dot => dot.cx.baseVal.value)")
    true_medians = [np.median(result.scores[name == LABELS]) for name in reader.texts("#groups tbody td:first-child")]
    assert np.argsort(medians).tolist() == np.argsort(true_medians).tolist()
    page.select_option("#by", "width")
    assert all(" to " in name for name in reader.texts("#groups tbody td:first-child"))
    page.select_option("#by", "beyond_noise")
    page.get_by_role("checkbox", name="True").check()
    assert reader.text("#count").startswith(f"{result.noise.beyond_noise.sum()} of 800")


def test_any_point_has_a_picture_and_neighbors_to_follow(page, address, result):
    row = int(result.scores.argmax())
    reader = Reader(page, f"{address}#id={row}")
    for side, values in zip(page.locator(".side").all(), (A - A.mean(0), B - B.mean(0)), strict=True):
        neighbors = plain_neighbors(values, 8, "cosine")[row]
        assert side.locator(".title").all_inner_texts() == ids_of(neighbors)
        shown = [float(number) for number in side.locator(".cosine").all_inner_texts()]
        assert shown == pytest.approx([1 - cosine(values[row], values[other]) for other in neighbors], abs=6e-4)
    widths = "all => Promise.all(all.map(image => image.decode().then(() => image.naturalWidth)))"
    assert page.locator("#detail img").evaluate_all(widths) == [8] * 17

    page.locator(".side .card").last.click()
    assert reader.chosen == str(neighbors[-1])
    page.go_back()
    assert reader.chosen == str(row)


def test_a_region_of_one_map_is_shown_on_the_other(page, address):
    reader = Reader(page, address)
    in_a, in_b = reader.on_map(0), reader.on_map(1)
    map_of_a = page.locator(".map").first
    whole = map_of_a.screenshot()
    reader.encircle(in_b[KINDS == 1])
    assert "region in B" in reader.text("#chips")
    assert np.isin(np.arange(COUNT), reader.exported().id.astype(int)).tolist() == (MOVED | (KINDS == 1)).tolist()
    assert "100 of 200" in reader.text("#groups tbody tr >> nth=0")
    assert map_of_a.screenshot() != whole

    page.click("#clear")
    by_score = map_of_a.screenshot()
    page.select_option("#color", "label")
    assert reader.texts("#legend > span") == ["cat", "dog", "fox", "owl"]
    assert map_of_a.screenshot() != by_score

    page.mouse.move(*in_a[2])
    page.wait_for_selector("#tooltip >> text=fox")
    page.mouse.click(*in_a[2])
    page.wait_for_selector("#point >> text=fox")


def test_filters_combine_and_the_address_holds_them(page, address, result):
    reader = Reader(page, address)
    reader.encircle(reader.on_map(1)[KINDS == 1])
    box = reader.box("#histogram")
    reader.drag(*((box["x"] + share * box["width"], box["y"] + 40) for share in (0.6, 0.1)))
    highest = float(page.input_value("#to"))
    page.fill("#from", "0.3")
    page.press("#from", "Enter")
    page.select_option("#by", "camera")
    page.get_by_role("checkbox", name="old").check()
    page.locator("#search").press_sequentially(" 3")
    expected = (MOVED | (KINDS == 1)) & (result.scores >= 0.3) & (result.scores <= highest) & (CAMERAS == "old")
    wanted = [row for row in result.scores.argsort() if expected[row] and "3" in str(row)]
    assert 0 < len(wanted) < expected.sum() < (MOVED | (KINDS == 1)).sum()

    page.reload()
    reader.wait()
    assert page.input_value("#search") == " 3"
    assert len(reader.texts("#chips button")) == 3
    table, frame = reader.exported(), result.to_frame()
    assert sorted(table.id) == sorted(reader.listed) == sorted(ids_of(wanted))
    assert list(table) == list(frame)
    np.testing.assert_allclose(table.pnka, frame.pnka[table.id.astype(int)], rtol=1e-8)

    page.go_back()  # the whole search is one step
    assert reader.text("#count").startswith(f"{expected.sum()} of 800")
    page.get_by_role("button", name="camera: old").click()
    assert not page.get_by_role("checkbox", name="old").is_checked()


def test_a_search_shows_its_best_match_and_nothing_stale(page, address):
    reader = Reader(page, f"{address}#id=nonsense&layer=9&region=0_1&from=x&sort=nothing&page=700")
    assert "This page has no point “nonsense”" in reader.text("#detail")
    page.fill("#search", "  7 ")
    assert reader.listed[0] == reader.chosen == "7"
    page.fill("#search", "OWL   new")
    assert reader.text("#count").startswith(f"{((LABELS == 'owl') & (CAMERAS == 'new')).sum()} of")
    assert reader.chosen == reader.listed[0]
    page.fill("#search", "zebra")
    assert reader.listed == []
    assert "No point matches" in reader.text("#detail")
    assert page.locator("#detail .card").count() == 0


def test_the_keyboard_sorts_and_walks_the_list(page, address, result):
    reader, order = Reader(page, address), ids_of(result.scores.argsort()[::-1])
    heading = page.get_by_role("button", name="pnka").first
    heading.press("Enter")
    assert reader.listed == order[:15]
    assert heading.evaluate("button => button === document.activeElement")

    page.focus("#points tbody tr >> nth=0")
    for key, place in [("ArrowDown", 1), ("PageDown", 16), ("ArrowUp", 15), ("ArrowUp", 14), ("End", -1), ("Home", 0)]:
        page.keyboard.press(key)
        assert reader.chosen == order[place] == reader.text("#points tr:focus td:first-child")
    page.focus("#points tbody tr >> nth=3")
    page.keyboard.press("Space")
    assert reader.chosen == order[3]

    page.get_by_role("button", name="id", exact=True).press("Space")
    assert reader.listed == ids_of(range(15))


def test_on_a_phone_a_tapped_row_opens_its_point(page, address):
    page.set_viewport_size({"width": 390, "height": 700})
    reader = Reader(page, f"{address}#group=label&group=cat&color=label")
    assert not reader.overflows
    page.click("#points tbody tr >> nth=2")
    filters, point = (page.locator(selector).bounding_box() for selector in ("#filters", "#point"))
    assert reader.chosen == reader.listed[2]
    assert filters["height"] <= point["y"] < 300
    page.click("#back")
    assert 0 < page.locator("#points tr:focus").bounding_box()["y"] < 700
