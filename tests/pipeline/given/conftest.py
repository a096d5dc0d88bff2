import pytest

from pnka.pipeline import drawing
from pnka.studies import points, statistics


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 3)


@pytest.fixture
def no_drawing(monkeypatch):
    """For tests of the numbers, since drawing is most of a small study's time."""

    def blank(figure, results, profile, folder, *rest):
        (folder / f"{figure.name}.png").touch()
        (folder / f"{figure.name}.json").write_text('{"caption": "", "origin": "", "missing": "", "galleries": []}')

    monkeypatch.setattr(drawing, "write_figure", blank)
    monkeypatch.setattr(points, "page_html", lambda cells, back: "")
