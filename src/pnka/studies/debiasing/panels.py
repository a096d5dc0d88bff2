"""Panels on the words of SemBias."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pnka.report.exhibits import Panel
from pnka.report.plots import Histogram, matching, tick_scores
from pnka.report.results import Result
from pnka.report.style import GRAY, MARKERS, PALETTE

_GROUPS: dict[object, str] = {name: f"gender-{name}" for name in ("definition", "stereotype", "neutral")}


@dataclass(frozen=True)
class GenderChange:
    """Each word's score against the relative change of its gender projection."""

    embedding: str
    measure: str

    def numbers(self, result: Result) -> pd.DataFrame:
        words = matching(result["words"], {"embedding": self.embedding})
        return words[["run", "word", "group", "pnka", "omega", "omega_unit"]].assign(measure=self.measure)

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> None:
        for index, (value, name) in enumerate(_GROUPS.items()):
            group = numbers[numbers.group == value]
            axes.scatter(
                group.pnka, group.omega, 9, PALETTE[index], marker=MARKERS[index], alpha=0.65, linewidths=0, label=name
            )
        axes.axhline(0, color=GRAY, linewidth=0.5)
        # Omega explodes where the baseline's projection is near 0.
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter("{x:g}")
        top = 2 * np.max(numbers.omega[np.isfinite(numbers.omega)].to_numpy(), initial=0.5)
        axes.set(xlabel=self.measure, ylabel="Change in gender projection, ω", ylim=(-1.2, top))
        tick_scores(axes)


def _distribution(score: str, label: str, embedding: str) -> Histogram:
    return Histogram("words", score, label, "Words", "group", _GROUPS, {"embedding": embedding}, bins=20)


def scores_panel(baseline: str, embedding: str, measure: str) -> Panel:
    plot = _distribution("pnka", measure, embedding)
    return Panel(f"{baseline} vs {embedding}", "words", plot, shows=("mean_minus_gn", "auroc_definition"))


def cosine_panel(baseline: str, embedding: str) -> Panel:
    plot = _distribution("cosine", "Plain cosine", embedding)
    return Panel(f"{baseline} vs {embedding}", "words", plot, shows=("share_low_cosine",))


def gender_panel(baseline: str, embedding: str, measure: str) -> Panel:
    plot = GenderChange(embedding, measure)
    return Panel(f"{baseline} vs {embedding}", "words", plot, shows=("auroc_omega", "rho_omega"))
