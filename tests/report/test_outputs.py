import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import EVERY_TENTH, IDS, LABELS, seed_pairs

from pnka.paper.figures import paper_figures
from pnka.paper.tables import paper_tables
from pnka.report.exhibits import Table
from pnka.report.figures import write_figure
from pnka.report.tables import framed, write_table
from pnka.spreadsheets import write_csv
from pnka.studies.neighbors import Overlap
from pnka.studies.score import Score
from pnka.studies.similarity.scores import study_similarity

FIGURES = {figure.name: figure for figure in paper_figures()}
ABOUT = {"about": pd.DataFrame({"data": ["made-up data"]})}


def similarity(**options):
    return {"similarity/cifar10/resnet18": study_similarity(seed_pairs(**options), LABELS, Score(), IDS) | ABOUT}


def test_the_catalog_has_the_papers_figures_and_panels():
    assert list(FIGURES) == [f"figure_{number:02d}" for number in range(1, 24)]
    panels = [len(figure.panels) for figure in FIGURES.values()]
    assert panels == [2, 2, 3, 3, 3, 10, 12, 8, 8, 12, 12, 5, 3, 5, 6, 6, 6, 6, 6, 6, 6, 24, 3]


@pytest.mark.parametrize(("wrong", "sums"), [(EVERY_TENTH, [100, 100, 100]), (None, [100, 100, 0])])
def test_each_group_sums_to_100_unless_it_is_empty(wrong, sums, tmp_path):
    write_figure(FIGURES["figure_02"], similarity(scrambled=EVERY_TENTH, wrong=wrong), "test", tmp_path)
    drawn = pd.read_csv(tmp_path / "figure_02.csv")
    assert_allclose(drawn.groupby("group", sort=False)["mean"].sum(), sums, atol=1e-3)
    assert drawn[["profile", "data"]].drop_duplicates().to_numpy().tolist() == [["test", "made-up data"]]
    assert b"/Type3" not in (tmp_path / "figure_02.pdf").read_bytes()


def test_a_bin_that_one_run_lacks_is_left_out():
    scores = np.linspace(0, 1, 100)
    runs = [pd.DataFrame({"run": run, "point": range(100), "pnka": scores, "overlap": 0.2 * run}) for run in (1, 2)]
    overlap = pd.concat([runs[0], runs[1][scores > 0.2]]).assign(metric="l2", fraction=0.1, k=10)
    numbers = Overlap("pnka", "l2", 0.1, "PNKA").numbers({"overlap": overlap})
    assert_allclose(numbers[["left", "mean", "sd"]], [[left, 0.3, 0.02**0.5] for left in (0.2, 0.4, 0.6, 0.8)])


def test_table_3(tmp_path):
    results = similarity(noise=1)
    write_table(paper_tables()[2], results, "test", tmp_path)
    runs = results["similarity/cifar10/resnet18"]["runs"]
    lines = (tmp_path / "table_3.md").read_text().splitlines()
    assert lines[4].startswith(f"| CIFAR-10 | ResNet-18 | {runs.cka.mean():.3f} ± {runs.cka.std():.3f} |")
    assert len(lines) == 5
    assert "± is one standard deviation over runs. Not run: CIFAR-10, VGG-16; CIFAR-10, Inception-V3;" in lines[0]
    assert pd.read_csv(tmp_path / "table_3.csv").status.fillna("").tolist() == ["", *["not run"] * 5]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=id": ["=1+1", "-5", "@x", "-2+3", "'=", "it's"], "score": -0.5}), tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["'=id"].tolist() == ["'=1+1", "-5", "'@x", "'-2+3", "''=", "it's"]


@pytest.mark.latex
def test_awkward_text_compiles(tmp_path):
    frame = pd.DataFrame({"a_b & c": ["[x] 5% #1 {y} $ ~ ^ \\ <b>", "*"], "v": [1.0, np.nan], "v sd": 0.1})
    write_table(Table("t", "Table 9. A_B", "100% & more.", [], lambda results: frame), {"any": ABOUT}, "test", tmp_path)
    (tmp_path / "main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{t}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "main.tex"], cwd=tmp_path, check=True)
    assert (tmp_path / "main.pdf").stat().st_size > 0


def test_a_column_without_a_value_is_not_shown(tmp_path):
    frame = pd.DataFrame({"x": [0.5], "x low": 0.25, "x high": 0.75, "x (paper)": np.nan})
    write_table(Table("t", "Title", "Caption.", [], lambda results: frame), {"any": ABOUT}, "test", tmp_path)
    assert (tmp_path / "t.md").read_text().splitlines()[2:] == ["| x |", "| --: |", "| 0.500 (0.250 to 0.750) |"]


def test_counts_have_no_needless_decimals(tmp_path):
    frame = framed([{"row": "neurons", "value": 64.0, "lines": 3}, {"row": "accuracy", "value": 1.0}])
    table = Table("t", "Title", "Caption.", [], lambda results: frame, counts=["neurons"])
    write_table(table, {"any": ABOUT}, "test", tmp_path)
    assert (tmp_path / "t.md").read_text().splitlines()[4:] == ["| neurons | 64 | 3 |", "| accuracy | 1.000 |  |"]
