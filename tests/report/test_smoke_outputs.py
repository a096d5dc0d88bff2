"""Checks of what `make smoke ARGS=target=extensions` wrote. They need Chromium or LaTeX, so `make test` skips them."""

import os
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("PNKA_SMOKE_FOLDER", Path(__file__).parents[2] / "outputs" / "smoke"))


@pytest.mark.browser
def test_the_report_opens_offline_with_every_output(page):
    page.goto((FOLDER / "report.html").as_uri())
    assert page.locator("h2").first.inner_text() == "List of figures and tables"
    assert "no verdicts on the paper" in page.locator(".notice").first.inner_text()
    assert page.locator(".verdict").count() == 0
    for prefix, count in (("figure_", 22), ("extension_", 6)):
        widths = page.locator(f"section[id^={prefix}] .figure img").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert widths == [1400] * count
    assert page.locator("#figure_13 .gallery img").count() == 30
    assert "digits" in page.locator("#table_3 .origin").inner_text()
    assert page.locator("section[id^=table_] table").count() == 5
    assert page.locator(".missing, .failure").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    page.get_by_role("link", name="Provenance").click()
    page.get_by_text("show", exact=True).click()
    assert "profile: smoke" in page.locator("pre").inner_text()


@pytest.mark.browser
def test_the_list_leads_to_a_figure_and_its_files_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto((FOLDER / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".contents").get_by_role("link", name="Figure 14").click()
    for name in ("PDF", "CSV"):
        path = page.locator("section:target").get_by_role("link", name=name).get_attribute("href")
        assert path == f"figures/figure_14.{name.lower()}"
        assert (FOLDER / path).is_file()
    assert page.locator(".contents a").count() == page.locator("section").count()


@pytest.mark.latex
def test_every_table_compiles_and_fits_the_page(tmp_path):
    inputs = "".join(rf"\input{{{path}}}\clearpage" for path in sorted(FOLDER.glob("tables/*.tex")))
    assert inputs.count("table_") == 5
    (tmp_path / "main.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{inputs}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "main.tex"], cwd=tmp_path, check=True)
    assert "too large" not in (tmp_path / "main.log").read_text(errors="replace")
