"""One page of pictures, with baselines and several groups, in which half of the cats became dogs."""

import re

import numpy as np
import pytest
import torch
from definitions import plain_neighbors
from explorer import PHONE, Reader, compared, saved
from scipy.spatial.distance import cosine

from pnka.compare.page.assembly import page_html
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
    return saved(page_html(result), tmp_path_factory)


def ids_of(rows):
    return [str(row) for row in rows]


def test_the_first_screen_of_a_phone_names_the_damaged_class(page, address, result):
    page.set_viewport_size(PHONE)
    reader = Reader(page, address)
    assert " ".join(reader.texts("#conclusion p")) == result.conclusion
    sentence = page.locator("#conclusion p", has_text='"cat" changed most').bounding_box()
    assert sentence["y"] + sentence["height"] < PHONE["height"] / 2
    assert not reader.overflows
    assert page.locator(".notice, #omissions").count() == 0

    assert "layer avgpool" in reader.text("footer") and "avgpool" not in reader.text("header")
    page.click("#meanings summary")
    assert all(name in reader.text("#meanings") for name in ("seed_pnka", "excess", "p_value", "ratio"))


def test_groups_show_their_ratios_and_only_findings_are_red(page, address, result):
    reader, groups = Reader(page, address), result.groups().query("column == 'label'")
    assert reader.texts("#by option") == list(result.groups().column.unique())
    assert reader.texts("#groups tbody td:first-child") == groups.group.tolist()
    assert reader.texts("#groups .stands-out td:first-child") == groups.group[groups.stands_out].tolist() != []
    shown = re.findall(r"[\d.,]+", reader.texts("#groups .ratio")[0])
    expected = groups[["ratio", "ratio_low", "ratio_high"]].iloc[0].tolist()
    assert [float(number.replace(",", "")) for number in shown] == pytest.approx(expected, rel=0.06)
    medians = page.locator("#groups tbody circle").evaluate_all("all => all.map(dot => dot.cx.baseVal.value)")
    true_medians = [result.measures.unbiased[name == LABELS].median() for name in groups.group]
    assert np.argsort(medians).tolist() == np.argsort(true_medians).tolist()
    page.select_option("#by", "width")
    assert all(" to " in name for name in reader.texts("#groups tbody td:first-child"))


def test_baselines_rank_the_points_and_give_a_filter(page, address, result):
    reader = Reader(page, address)
    assert reader.listed == result.most_changed(15).id.tolist()
    assert page.input_value("#color") == "excess"
    page.get_by_role("checkbox", name="cat").check()
    page.locator("#filters").get_by_role("checkbox", name="beyond noise").check()
    assert reader.text("#count").startswith(f"{(result.noise.beyond_noise & (LABELS == 'cat')).sum()} of 800")
    column, whole = (reader.box(selector) for selector in ("#points th:has-text('beyond_noise')", "#list"))
    assert column["x"] + column["width"] <= whole["x"] + whole["width"]


def test_an_axis_shows_its_ends_colors_the_maps_and_sorts_the_list(page, address, result):
    reader, first = Reader(page, address), result.axes().iloc[0]
    assert len(reader.texts(".axis")) == 3
    assert f"holds {first.share:.0%} of the change" in reader.text(".axis >> nth=0")
    assert first.stronger_in in reader.text(".stronger >> nth=0")
    titles = page.locator(".axis >> nth=0 >> .pole button:has(img)").evaluate_all("all => all.map(each => each.title)")
    assert titles == first.low + first.high

    before = page.locator(".map").first.screenshot()
    page.click("text=Color the maps >> nth=0")
    assert page.input_value("#color") == "axis 1" and page.locator(".map").first.screenshot() != before
    page.click("text=Sort the list >> nth=0")
    assert reader.listed[:5] == first.low
    page.click("#points th >> text=axis 1")
    assert reader.listed[:5] == first.high
    table = reader.exported()
    np.testing.assert_allclose(table["axis 1"], result.axis_positions()[1][table.id], atol=1e-5)
    page.click(".pole.low button >> nth=1")
    assert reader.chosen == first.low[1] and reader.is_in_view("#point")


def test_a_point_shows_what_it_moved_toward_and_away_from(page, address, result):
    reader = Reader(page, f"{address}#id=0")  # a cat that became a dog
    pulls, by_label = result.pulls("0").drop("0"), result.pulls("0", by="label")
    toward, away = page.locator(".pull").all()
    assert toward.locator(".title").all_text_contents() == list(pulls.nlargest(3).index)
    assert away.locator(".title").all_text_contents() == list(pulls.nsmallest(3).index)
    for side, group in ((toward, "dog"), (away, "cat")):
        _, name, value = side.locator(".group").first.text_content().split()
        assert (name, float(value)) == (group, pytest.approx(by_label[group], rel=0.06))
    toward.locator(".card").first.click()
    assert reader.chosen == pulls.idxmax()


def test_any_point_has_a_picture_and_neighbors_to_follow(page, address, result):
    row = int(result.scores.argmax())
    reader = Reader(page, f"{address}#id={row}")
    for side, values in zip(page.locator(".side").all(), (A - A.mean(0), B - B.mean(0)), strict=True):
        neighbors = plain_neighbors(values, 8, "cosine")[row]
        assert side.locator(".title").all_inner_texts() == ids_of(neighbors)
        shown = [float(number) for number in side.locator(".value").all_inner_texts()]
        assert shown == pytest.approx([1 - cosine(values[row], values[other]) for other in neighbors], abs=6e-4)
    widths = "all => Promise.all(all.map(image => image.decode().then(() => image.naturalWidth)))"
    assert page.locator("#point img, .side img").evaluate_all(widths) == [8] * 17

    page.locator(".side .card").last.click()
    assert reader.chosen == str(neighbors[-1])
    page.go_back()
    assert reader.chosen == str(row)


def test_a_region_of_one_map_is_shown_on_the_other(page, address):
    reader = Reader(page, address)
    in_b = reader.on_map(1)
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

    in_a = reader.on_map(0)  # the page has scrolled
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
    expected = (MOVED | (KINDS == 1)) & result.measures.unbiased.between(0.3, highest) & (CAMERAS == "old")
    wanted = [row for row in result.ranking if expected[row] and "3" in str(row)]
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
    reader = Reader(page, f"{address}#id=nonsense&view=9&region=0_1&from=x&sort=nothing&page=700")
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
    heading = page.locator("#points th").get_by_text("pnka", exact=True)
    heading.press("Enter")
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
    page.keyboard.press("ArrowRight")
    assert reader.text(":focus") == "excess"

    page.focus("#export")
    page.keyboard.press("Tab")  # past all of the headings at once
    page.keyboard.press("Tab")
    assert page.locator("#points tbody tr:focus").count() == 1


def test_on_a_phone_a_tapped_row_opens_its_point(page, address):
    page.set_viewport_size(PHONE)
    reader = Reader(page, f"{address}#group=label&group=cat&color=label")
    assert not reader.overflows
    page.click("#points tbody tr >> nth=2")
    filters, point = (page.locator(selector).bounding_box() for selector in ("#filters", "#point"))
    assert reader.chosen == reader.listed[2]
    assert filters["height"] <= point["y"] < 300
    page.click("#back")
    assert 0 < page.locator("#points tr:focus").bounding_box()["y"] < 700

    page.click("#points tbody tr >> nth=2")
    page.locator(".side .card").last.scroll_into_view_if_needed()
    page.evaluate("scrollBy(0, document.querySelector('.side').getBoundingClientRect().top + 50)")
    assert reader.top_of(".side") < 0 and reader.is_in_view(".side h3")


@pytest.mark.parametrize("screen", [{"width": 1280, "height": 800}, PHONE], ids=["desk", "phone"])
def test_the_list_stays_while_one_types(page, address, screen):
    page.set_viewport_size(screen)
    reader = Reader(page, address)
    page.click("#skip")
    page.click("#search")
    before = reader.top_of("#list")
    for letter in "12z":
        page.keyboard.press(letter)
        assert reader.top_of("#list") == pytest.approx(before, abs=1)


def test_a_chosen_point_stays_until_a_filter_hides_it(page, address):
    reader = Reader(page, f"{address}#group=label&group=fox")
    page.click("#points tbody tr >> nth=4")
    chosen = reader.chosen
    for control in ("#next", "#points th >> text=camera", "#clear"):
        page.click(control)
        assert reader.chosen == chosen
    assert chosen in reader.listed
    page.get_by_role("checkbox", name="owl").check()
    assert reader.chosen == reader.listed[0] != chosen
    page.fill("#search", "403")
    page.click("#clear")
    assert reader.chosen == "403"


def test_a_pasted_link_shows_its_point_and_ignores_what_the_page_lacks(page, address):
    reader = Reader(page, address)
    page.goto(f"{address}#id=5&group=breed&group=tabby&only=rare&color=breed")
    page.wait_for_selector("#point .title >> text='5'")
    assert reader.is_in_view("#point")
    assert (reader.texts("#chips button"), reader.text("#count")) == ([], "800 points")
