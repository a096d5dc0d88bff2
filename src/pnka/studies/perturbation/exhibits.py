"""Panels, figures and tables of perturbed points."""

import pandas as pd

from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import Histogram
from pnka.report.results import Result
from pnka.report.tables import with_interval, with_spread
from pnka.studies.perturbation.scores import SHARES, estimate_name

CAPTION = "Scores in a test set of which a share p is perturbed."
ALL_SHARES = tuple(map(estimate_name, SHARES))
CONTROLS_CAPTION = (
    "The chance that a perturbed point scores lower than an untouched one (AUROC), with 95% intervals. The paper "
    "places points against the mixed set. Against the clean set, the share perturbed cannot change a score. Without "
    "the shift, the mean displacement of the perturbed features is first taken out. Movement is the mean squared "
    "distance that a point moves, over the variance of the features."
)


def perturbed_panel(title: str, result: str, share: float, measure: str) -> Panel:
    plot = Histogram(
        label=measure, by="perturbed", groups={False: "untouched", True: "perturbed"}, where={"share": share}
    )
    return Panel(title, result, plot, shows=(estimate_name(share),))


def accuracy_rows(result: Result) -> list[dict[str, object]]:
    accuracy = result["accuracy"]
    return [{**with_spread("first model", accuracy["first"]), **with_spread("second model", accuracy["second"])}]


def control_rows(result: Result) -> list[dict[str, object]]:
    estimates = result["estimates"].set_index("statistic")
    variants = {"perturbed": "mixed set", "clean_reference": "clean set", "without_shift": "without the shift"}
    rows = []
    for share in SHARES:
        row: dict[str, object] = {"perturbed": f"{share:.0%}"}
        for variant, title in variants.items():
            row |= with_interval(title, estimates.loc[estimate_name(share, variant)], limits=(0, 1))
        rows.append(row | {"movement": estimates["value"]["movement"]})
    return rows


def _controls(result: Result) -> pd.DataFrame:
    accuracy = {f"{name} model's accuracy": result["accuracy"][name].mean() for name in ("first", "second")}
    return pd.DataFrame(control_rows(result)).assign(**accuracy).dropna(axis="columns", how="all")


def exhibits(name: str, title: str, result: str, measure: str) -> list[Exhibit]:
    panels = [perturbed_panel(f"{title}, p = {share:.0%}", result, share, measure) for share in SHARES]
    caption = f"{CONTROLS_CAPTION} Accuracies are with every image perturbed."
    return [
        Figure(name, title, CAPTION, panels, columns=3),
        Table.of(result, f"{name}_auroc", f"{title}: AUROC", caption, _controls, shows=ALL_SHARES, decimals=2),
    ]
