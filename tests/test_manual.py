import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_manuals_verdicts_are_those_of_the_reference_results():
    script = runpy.run_path(str(ROOT / "scripts" / "results_table.py"))
    assert script["tables"]() in script["PAGE"].read_text(encoding="utf-8")


def test_the_manuals_tables_of_sweeps_are_those_of_the_reference_results():
    script = runpy.run_path(str(ROOT / "scripts" / "sweep_tables.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert script["rewritten"](page) == page
