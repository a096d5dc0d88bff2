"""From the claims in outputs/reference/, rewrite the table of verdicts in docs/results.md and its figure.

python scripts/results_table.py
"""

import re
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pnka.paper import values
from pnka.paper.cases import paper_cases
from pnka.paper.grid import DATASETS, MAIN, MODELS
from pnka.report.style import GRAY, INK, PALETTE, RC
from pnka.report.tables import markdown
from pnka.report.verdicts import INCONCLUSIVE, NOT_REPRODUCED, NOT_RUN, NOT_TESTABLE, REPRODUCED, grids

ROOT = Path(__file__).parents[1]
PAGE, FIGURE = ROOT / "docs" / "results.md", ROOT / "docs" / "claims.png"
TABLES = re.compile(r"(?<=<!-- verdicts -->\n).*?(?=<!-- end of verdicts -->)", re.DOTALL)
RUNS = ("densenet-cifar10", "densenet-cifar100", "workstation", "resnet20", "tiny10", "laptop")
TITLES = MODELS | DATASETS | {"ResNet20": "ResNet-20"}
KINDS = {"workstation": "workstation", "laptop": "laptop"} | dict.fromkeys(RUNS[:2], "independent runs")
CLAIMS = {case.claim.text: case.claim for case in paper_cases()}
# The figure's rows. Each names the first claim that starts with these words.
DRAWN = (
    ("Seeds give", "Mean PNKA matches", "PNKA tracks", "Disagreed"),
    ("Misclassified", "Neurons are", "The most aligned", "The least aligned"),
    ("Blurred", "Elastically warped", "Attacked", "Attacked points score lower when 50%"),
    ("GN and GP-GN", "Definition words", "Gender is amplified", "Low scores mark"),
)
MARKERS = {
    REPRODUCED: ("o", PALETTE[0]),
    NOT_REPRODUCED: ("X", PALETTE[1]),
    INCONCLUSIVE: ("D", PALETTE[4]),
    NOT_TESTABLE: ("s", "#999999"),
}
_PROBES = {
    kind: np.mean(values.TARGET_PROBES["pnka", kind]) - np.mean(values.RANDOM_PROBE) for kind in ("most", "least")
}
# The paper's values of our statistics, where its tables give them.
PRINTED = {
    "Seeds give": [values.SIMILARITY[MAIN][0]],
    "Mean PNKA matches": [mean - cka for cka, _, mean, _ in values.SIMILARITY.values()],
    "The most aligned": [_PROBES["most"]],
    "The least aligned": [-_PROBES["least"]],
    "GN and GP-GN": [
        100 * (values.SEMBIAS[name][0] - values.SEMBIAS["GloVe"][0]) / values.SEMBIAS_LINES
        for name in ("GN-GloVe", "GP-GN-GloVe")
    ],
}


def reference_claims() -> pd.DataFrame:
    """Every case that ran, in the paper's order of claims."""
    files = {run: sorted((ROOT / "outputs" / "reference" / run).rglob("claims.csv")) for run in RUNS}
    runs = [pd.read_csv(file).assign(run=run) for run in RUNS for file in files[run]]
    cases = pd.concat(runs, ignore_index=True)
    cases = pd.concat([cases[(cases.claim == text) & (cases.verdict != NOT_RUN)] for text in CLAIMS])
    subjects = cases.model.replace(TITLES) + (", " + cases.dataset.replace(TITLES)).where(cases.dataset != "words", "")
    return cases.assign(
        place=subjects + (" (" + cases.run.map(KINDS) + ")").fillna(""),
        statistic=cases.statistic.str.partition(" (")[0],
        counted=[not CLAIMS[text].by_construction for text in cases.claim],
    )


def tables() -> str:
    cases, texts = reference_claims(), []
    printed = {text: dict.fromkeys(own.paper for own in paper_cases() if own.claim.text == text) for text in CLAIMS}
    for grid in grids(cases):
        grid = grid[["Claim", "Needs", *(place for place in cases.sort_index().place.unique() if place in grid)]]
        grid.insert(2, "The paper", [", ".join(printed[text]) for text in grid.Claim])
        texts.append(markdown(grid, [False] * grid.shape[1]))
    return "\n" + "\n".join(texts) + "\n"


def draw_claim(axes: Axes, cases: pd.DataFrame, places: list[str], printed: list[float]) -> None:
    for case in cases.itertuples():
        (marker, color), row = MARKERS[case.verdict], places.index(case.place) + 1
        axes.hlines(row, case.low, case.high, color=color, linewidth=1.2)
        axes.plot(case.value, row, marker, color=color, markersize=4.5, markeredgewidth=0, label=case.verdict)
    if printed:
        axes.plot(printed, [0] * len(printed), "*", color=INK, markersize=6, label="the paper's value")
    else:
        place = axes.get_yaxis_transform()
        axes.text(0.5, 0, "claimed, with no such number", transform=place, ha="center", va="center", size=6, color=GRAY)
    first = cases.iloc[0]
    rule = CLAIMS[first.claim].rule
    for bound in filter(np.isfinite, (rule.above, rule.below)):
        axes.plot(bound, 0, alpha=0)  # keeps it in view
    axes.margins(x=0.12)
    left, right = axes.get_xlim()
    axes.axvspan(max(rule.above, left), min(rule.below, right), color="#e3eff7", zorder=0, label="the rule is met")
    axes.set(xlim=(left, right), ylim=(len(places) + 0.7, -0.7))
    axes.set_title(textwrap.fill(first.claim, 27), fontweight="bold", fontsize=7)
    axes.set_xlabel(f"{textwrap.fill(first.statistic, 30)}\nneeds: {rule}", fontsize=6.5)
    axes.set_yticks(range(len(places) + 1), ["The paper", *places], fontsize=6.5)
    axes.tick_params(axis="y", length=0, labelleft=axes.get_subplotspec().is_first_col())
    axes.grid(axis="y", color=GRAY, alpha=0.12, linewidth=0.5)
    axes.locator_params(axis="x", nbins=4)


def draw(path: Path) -> None:
    cases = reference_claims()
    with matplotlib.rc_context(RC):
        canvas = Figure((8.8, 8.6), layout="constrained")
        for starts, row in zip(DRAWN, canvas.subplots(len(DRAWN), 4, height_ratios=(3, 3, 2.5, 1.2)), strict=True):
            chosen = [cases[cases.claim == next(text for text in CLAIMS if text.startswith(own))] for own in starts]
            places = list(pd.concat(chosen).sort_index().place.unique())
            for axes, start, own in zip(row, starts, chosen, strict=True):
                draw_claim(axes, own, places, PRINTED.get(start, []))
        found = {
            label: mark for axes in canvas.axes for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        labels = sorted(found, key=lambda label: [*MARKERS, label].index(label))
        canvas.legend([found[label] for label in labels], labels, loc="outside upper center", ncols=len(labels))
        canvas.savefig(path, metadata={"Software": None})


if __name__ == "__main__":
    PAGE.write_text(TABLES.sub(lambda _: tables(), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    draw(FIGURE)
