"""Panels, figures and tables of the scores."""

from functools import partial

import pandas as pd

from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import Gallery, Histogram
from pnka.report.results import Result
from pnka.report.style import PALETTE
from pnka.report.tables import with_spread
from pnka.studies.subject import Need, Subject

_AGREEMENT: dict[object, str] = {True: "all models agree", False: "some disagree"}
_ERRORS: dict[object, str] = {True: "all models right", False: "some wrong"}
SUMMARY_SHOWS = ("cka", "mean_minus_cka")


def scores_panel(title: str, result: str, measure: str = "PNKA") -> Panel:
    return Panel(title, result, Histogram(label=measure), shows=(*SUMMARY_SHOWS, "tail_ratio"))


def agreement_panel(title: str, result: str, measure: str = "PNKA") -> Panel:
    plot = Histogram(label=measure, by="all_agree", groups=_AGREEMENT)
    return Panel(title, result, plot, shows=("auroc_disagreement",))


def errors_panel(title: str, result: str, measure: str = "PNKA") -> Panel:
    plot = Histogram(label=measure, by="all_correct", groups=_ERRORS, colors=PALETTE[2:])
    return Panel(title, result, plot, shows=("auroc_errors",))


def lowest_panel(title: str, result: str, measure: str = "PNKA") -> Panel:
    return Panel(title, result, Gallery(measure), shows=("tail_ratio",))


def summary_row(result: Result, measure: str) -> dict[str, float]:
    return {
        **with_spread("CKA", result["runs"].cka),
        **with_spread(f"mean {measure}", result["runs"].mean_pnka),
        "spread per point": result["points"].groupby("point").pnka.std().mean(),
    }


def _by_pair(measure: str, result: Result) -> pd.DataFrame:
    titles = {"cka": "CKA", "mean_pnka": f"mean {measure}", "share_low": "share under 0.85"}
    table = result["runs"][["run", *titles]].rename(columns={"run": "pair"} | titles)
    shares = {"pair_agrees": "same prediction", "pair_correct": "both right"}
    by_run = result["points"].groupby("run")
    return table.assign(**{title: by_run[name].mean() for name, title in shares.items() if name in result["points"]})


def exhibits(subject: Subject) -> list[Exhibit]:
    result, measure = subject.result("similarity"), subject.settings.score.title
    panels = [scores_panel("All points", result, measure), agreement_panel("By agreement", result, measure)]
    if not subject.unmet([Need.LABELS]):
        panels.append(errors_panel("By correctness", result, measure))
    return [
        Figure(
            "scores",
            "Scores between models",
            "The distribution of scores, and the same split by the predictions of all models.",
            panels,
            columns=len(panels),
            row_height=2.2,
        ),
        Figure(
            "lowest",
            "The least similar inputs",
            f"The inputs with the lowest mean {measure} over runs.",
            [lowest_panel("Lowest first", result, measure)],
            columns=1,
            row_height=1.3,
        ),
        Table.of(
            result,
            "similarity",
            f"CKA beside mean {measure}",
            "For each pair of models, with what their predictions have in common.",
            partial(_by_pair, measure),
            shows=SUMMARY_SHOWS,
        ),
    ]
