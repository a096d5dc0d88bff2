"""A report of mixed verdicts as a newcomer meets it, with a mouse at 1280 px and with a finger at 360 px."""

from urllib.parse import unquote

import pytest
from mixed_report import DATA, IDS, write_report

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module", params=[1280, 360])
def page(browser, report, request):
    phone = request.param == 360
    tab = browser.new_page(viewport={"width": request.param, "height": 800}, has_touch=phone, is_mobile=phone)
    tab.goto(report.as_uri())
    tab.phone = phone
    yield tab
    tab.close()


def press(page, target):
    target.tap() if page.phone else target.click()


def words(locator):
    return " ".join(locator.inner_text().split())


def test_what_holds_comes_first(page):
    headings = page.locator(".outcomes h3").all_inner_texts()
    assert headings == ["Holds", "Does not hold", "Fails on some models", "Inconclusive on some models"]
    assert "Each of the 5 claims counts once for every kind of model" in words(page.locator("#on-tally"))
    assert words(page.locator(".outcomes li").nth(2)) == (
        "Misclassified points score lower. Needs AUROC to be above 0.6. not reproduced VGG-16, CIFAR-10: "
        "0.450 (0.400 to 0.500). None of the interval is above 0.6. reproduced on 1 of 2"
    )


def test_an_inconclusive_finding_does_not_read_as_a_pass(page):
    finding = words(page.locator(".outcomes li", has_text="Disagreed"))
    assert "Needs AUROC to be above 0.6. inconclusive VGG-16, CIFAR-10: 0.679 (0.410 to 0.950)" in finding
    assert "Only part of the interval is above 0.6: more runs would decide it." in finding
    assert "12.7 standard errors" in words(page.locator("#few-seeds"))
    assert page.get_by_text("scores one input").count() == page.get_by_text("is the same comparison").count() == 1


def test_the_papers_value_stands_apart_from_our_note(page):
    case = page.locator(".claim", has_text="A few points").locator(".case").first
    paper, note = case.locator(".paper"), case.locator(".note")
    assert (words(paper), words(note)) == ("The paper: 7.1% under 0.85", "Our note: 39.0% under 0.85.")
    paper, note = paper.bounding_box(), note.bounding_box()
    assert paper["x"] >= note["x"] + note["width"] or paper["y"] >= note["y"] + note["height"]


def test_a_claim_and_its_figure_lead_to_each_other(page):
    press(page, page.locator(".outcomes").get_by_role("link", name="Misclassified"))
    press(page, page.locator(".claim:target").get_by_role("link", name="Figure 15"))
    (link,) = page.locator("#figure_15:target .bears-on a").all()
    press(page, link)
    assert words(page.locator(".claim:target h3")) == "Misclassified points score lower"


def test_every_table_and_figure_says_what_its_data_is(page):
    assert page.locator("section .origin").all_inner_texts() == [f"Profile: test. Data: {DATA}."] * 4


def test_what_did_not_run_is_named_and_takes_no_room(page):
    assert page.locator("#table_3 tr").count() == 3
    assert "Not run: CIFAR-10, Inception-V3; CIFAR-100, ResNet-18;" in words(page.locator("#table_3 .caption"))
    assert "Not run: (c) Inception-V3, CIFAR-10; (d)" in words(page.locator("#figure_15 .caption"))
    assert page.locator(".case").count() == 8
    assert {"Not run on Inception-V3, CIFAR-10.", "Blurred points score lower.", "Not run: Figure 3."} == set(
        page.locator(".missing").all_inner_texts()
    )


def test_each_lowest_image_links_to_its_id(page):
    links = page.locator("#figure_13 .gallery").first.locator("a")
    assert links.locator("b").all_inner_texts() == IDS
    targets = [link.get_attribute("href").split("#") for link in links.all()]
    assert [(file, unquote(place)) for file, place in targets] == [("points.html", f"id={name}") for name in IDS]
    assert links.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [8] * 10


def test_a_figure_opens_at_full_size_and_nothing_else_is_too_wide(page):
    image = page.locator("#figure_02 img")
    assert image.bounding_box()["width"] == (320 if page.phone else 900)
    press(page, image)
    assert image.bounding_box()["width"] == 900
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
