import json

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from mixed_report import DATA, similarity
from PIL import Image

from pnka.paper.figures import paper_figures
from pnka.report import figures
from pnka.report.exhibits import Figure, Panel
from pnka.report.figures import write_figure
from pnka.report.plots import Histogram, Series
from pnka.studies.similarity.exhibits import agreement_panel, errors_panel, lowest_panel, scores_panel

FIGURES = {figure.name: figure for figure in paper_figures()}
MAIN = "similarity/cifar10/resnet18"


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Gives a figure's canvas and its caption, without the cost of saving it."""
    saved = []
    monkeypatch.setattr(matplotlib.figure.Figure, "savefig", lambda canvas, *_, **__: saved.append(canvas))

    def drawn(figure, results):
        write_figure(figure, results, "test", tmp_path)
        return saved[-1], json.loads((tmp_path / f"{figure.name}.json").read_text())["caption"]

    return drawn


def of(*panels):
    return Figure("made", "Made", "Made up.", list(panels), len(panels))


def test_the_axis_reaches_the_lowest_score_and_no_bin_holds_what_lies_outside_it():
    scores = np.array([0.2, 0.3, *np.linspace(0.8, 1, 998)])
    numbers = Histogram(by="all", groups={1: "all"}).numbers(
        {"points": pd.DataFrame({"run": 0, "all": 1, "pnka": scores})}
    )
    edges = [*numbers.left, numbers.right.iloc[-1]]
    assert (edges[0], edges[-1]) == (0.2, 1)
    np.testing.assert_allclose(numbers["mean"], np.histogram(scores, edges)[0] / 10)
    assert (numbers.left >= 0.8).sum() >= 20  # the bulk keeps its shape


def test_a_color_has_one_meaning_in_a_figure(draw):
    figure = of(*(panel("", MAIN) for panel in (scores_panel, agreement_panel, errors_panel)))
    canvas, _ = draw(figure, {MAIN: similarity()})
    colors = [to_hex(steps.get_edgecolor()) for axes in canvas.axes for steps in axes.patches if not steps.get_fill()]
    assert len(set(colors)) == len(colors) == 5
    assert not {to_hex(line.get_color()) for line in canvas.axes[0].lines} & set(colors)


def test_figure_4_has_one_scale_and_one_set_of_bins(draw, tmp_path):
    lows = {"GP-GloVe": 0.9, "GN-GloVe": 0.0, "GP-GN-GloVe": 0.4}
    words = pd.concat(pd.DataFrame({"embedding": name, "pnka": np.linspace(low, 1, 50)}) for name, low in lows.items())
    results = {"words": {"words": words.assign(run=0, group="definition"), "about": pd.DataFrame({"data": [DATA]})}}
    canvas, _ = draw(FIGURES["figure_04"], results)
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in canvas.axes}) == 1
    assert pd.read_csv(tmp_path / "figure_04.csv").groupby("panel").left.agg(tuple).nunique() == 1


@pytest.mark.parametrize(("runs", "classes"), [(1, [""]), (2, ["cat"])])
def test_a_caption_promises_only_what_is_drawn(draw, runs, classes):
    figure = of(scores_panel("", MAIN), lowest_panel("", MAIN))
    _, caption = draw(figure, {MAIN: similarity(runs, classes=classes)})
    assert ("whiskers" in caption) == ("class" in caption) == (runs == 2)


def test_a_narrowed_figure_draws_the_panels_that_it_has_and_names_the_rest(draw):
    canvas, _ = draw(FIGURES["figure_15"], {"similarity/cifar100/resnet18": similarity()})
    assert [axes.get_title("left") for axes in canvas.axes] == ["(d) ResNet-18, CIFAR-100"]
    assert canvas.texts[0].get_text().startswith("Not run: (a) ResNet-18, CIFAR-10; (b) VGG-16, CIFAR-10;")


def test_long_names_stay_distinct_and_those_without_a_font_are_keyed(draw, monkeypatch, tmp_path):
    fonts = figures.font_manager.fontManager
    monkeypatch.setattr(fonts, "ttflist", [font for font in fonts.ttflist if font.name.startswith(("DejaVu", "Last"))])
    middles = [f"Tomato leaf with {kind} blight, severe case" for kind in ("early", "late")]
    names = ["Tomato leaf, photographed indoors", "Tomato leaf, photographed at night", *middles, "柴犬", "Größe"]
    summary = pd.DataFrame({"part": "a", "series": "", "x": names, "value": 1.0, "low": np.nan, "high": np.nan})
    results = {"own": {"summary": summary, "about": pd.DataFrame({"data": [DATA]})}}
    canvas, caption = draw(of(Panel("", "own", Series("a", "", ""))), results)
    assert [label.get_text() for label in canvas.axes[0].get_xticklabels()] == [
        *("Tomato le… indoors", "Tomato le…at night", "Tomato …e case [1]", "Tomato …e case [2]", "[3]", "Größe")
    ]
    assert caption == f"Made up. [1] is {middles[0]}. [2] is {middles[1]}. [3] is 柴犬."
    assert pd.read_csv(tmp_path / "made.csv").x.tolist() == names


def test_another_installed_font_draws_what_the_usual_one_lacks():
    families, undrawable = figures.fonts_for("a\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}")  # matplotlib's STIX has it
    assert (families[0], len(families), undrawable) == ("DejaVu Sans", 2, set())


@pytest.mark.parametrize("footer", [True, False])
def test_without_the_footer_only_the_files_properties_name_the_data(footer, tmp_path):
    write_figure(of(scores_panel("", MAIN)), {MAIN: similarity()}, "test", tmp_path, footer)
    with Image.open(tmp_path / "made.png") as image:
        assert (np.asarray(image.convert("L"))[-25:, :300].min() < 200) == footer
        assert DATA in image.text["Description"]
    assert DATA.encode() in (tmp_path / "made.pdf").read_bytes()


def series_of(values):
    summary = pd.DataFrame(values, columns=["series", "x", "value"]).assign(part="a", low=np.nan, high=np.nan)
    return {"own": {"summary": summary, "about": pd.DataFrame({"data": [DATA]})}}


def test_any_number_of_series_can_be_told_apart(draw):
    results = series_of([(f"model {number}", x, number) for number in range(13) for x in "ab"])
    canvas, _ = draw(of(Panel("", "own", Series("a", "", ""))), results)
    assert len({(line.get_color(), line.get_marker(), line.get_linestyle()) for line in canvas.axes[0].lines}) == 13


def test_an_empty_panel_has_no_axes(draw):
    canvas, _ = draw(of(Panel("", "own", Series("a", "", ""))), series_of([("", "a", np.nan)]))
    assert not canvas.axes[0].axison
