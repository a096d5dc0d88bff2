"""Figures and tables of neurons and probes."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd
from matplotlib.axes import Axes

from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import LABEL_CHARACTERS, matching, say
from pnka.report.results import Result
from pnka.report.style import BLUE
from pnka.report.tables import with_interval, with_spread
from pnka.studies.neurons.claims import CLASS_SPECIFIC, PROBE_CLAIMS
from pnka.studies.neurons.estimates import ACCURACIES
from pnka.studies.neurons.probes import PROTOCOLS, SGD_EPOCHS

MAX_BARS = 10
SELECTIONS = {"random": "random", "most": "most aligned", "least": "least aligned"}
PROBES_SHOW = tuple(claim.estimate for claim in PROBE_CLAIMS)
PROBES_CAPTION = (
    "a linear probe's test accuracy on one class, from about a tenth of the neurons, chosen at random or as the most "
    "or least aligned with that class."
)


@dataclass(frozen=True)
class NeuronClasses:
    """The classes of the images that one neuron of the first model matters most for."""

    neuron: int
    names: ClassVar = {"class": LABEL_CHARACTERS}

    def numbers(self, result: Result) -> pd.DataFrame:
        neurons = result["neurons"]
        rows = matching(neurons, {"seed": neurons.seed.min(), "method": "pnka", "neuron": self.neuron})
        shown = rows if len(rows) <= MAX_BARS else rows[rows.images > 0].nlargest(MAX_BARS, "images")
        return shown[["seed", "neuron", "class", "images", "share"]]

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> None:
        axes.bar(range(len(numbers)), 100 * numbers.share, color=BLUE)
        axes.set_xticks(range(len(numbers)), numbers["class"], rotation=90)
        axes.set(xlabel="Class", ylabel="Images (%)", ylim=(0, 100))
        if numbers.empty:
            say(axes, "the layer has\nno such neuron")


def neuron_panels(result: str, count: int) -> list[Panel]:
    shows = (CLASS_SPECIFIC.estimate,)
    return [Panel(f"Neuron {neuron}", result, NeuronClasses(neuron), shows) for neuron in range(count)]


def probes_by_class(result: Result) -> pd.DataFrame:
    probes = result["probes"]
    relevant = probes[(probes.method == "random") | ((probes.method == "pnka") & (probes.target == probes["class"]))]
    by_seed = relevant.groupby(["class", "selection", "seed"]).accuracy.mean()
    rows = []
    for name in probes.target[probes.method == "pnka"].unique():
        row = {"class": name}
        for selection, title in SELECTIONS.items():
            row |= with_spread(title, by_seed[name, selection])
        rows.append(row)
    return pd.DataFrame(rows)


def _by_protocol(result: Result) -> pd.DataFrame:
    estimates = result["estimates"].set_index("statistic")
    titles = ["most, by PNKA", "most, by activation", "random", "least, by PNKA", "least, by activation"]
    rows = []
    for name, title in zip(ACCURACIES, titles, strict=True):
        row: dict[str, object] = {"neurons": title}
        for protocol in PROTOCOLS:
            if f"{protocol}/{name}" in estimates.index:
                row |= with_interval(protocol, estimates.loc[f"{protocol}/{name}"], limits=(0, 1))
        rows.append(row)
    return pd.DataFrame(rows)


def protocols_table(result: str) -> Table:
    caption = (
        "Accuracy on the class that the neurons are most or least aligned with, with 95% intervals. The verdicts use "
        "the logistic regression, on standardized features, unless ablation.probe says otherwise. SGD trains a linear "
        f"layer for {SGD_EPOCHS} epochs with training.weight_decay. The model's own last layer, where the features "
        "feed one, is cut down to the neurons."
    )
    return Table.of(result, "probe_protocols", "Three kinds of probe", caption, _by_protocol, shows=PROBES_SHOW)


def exhibits(result: str) -> list[Exhibit]:
    caption = (
        "For the first 8 neurons of the first model: the leading classes of the images whose score falls most when "
        "that neuron is removed."
    )
    title, probes = "Probes on neurons chosen by PNKA", f"For each class, {PROBES_CAPTION}"
    return [
        Figure("neurons", "What single neurons matter for", caption, neuron_panels(result, 8), 4, row_height=1.7),
        Table.of(result, "probes", title, probes, probes_by_class, shows=PROBES_SHOW[:2], spread_over="models"),
        protocols_table(result),
    ]
