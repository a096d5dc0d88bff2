"""Panels, figures and tables of the scores."""

import pandas as pd

from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import Gallery, Histogram
from pnka.report.results import Result
from pnka.report.style import PALETTE
from pnka.report.tables import with_spread
from pnka.studies.subject import Need, Subject

_AGREEMENT = Histogram(by="all_agree", groups={True: "all models agree", False: "some disagree"})
_ERRORS = Histogram(by="all_correct", groups={True: "all models right", False: "some wrong"}, colors=PALETTE[2:])
SUMMARY_SHOWS = ("cka", "mean_minus_cka")


def scores_panel(title: str, result: str) -> Panel:
    return Panel(title, result, Histogram(), shows=(*SUMMARY_SHOWS, "tail_ratio"))


def agreement_panel(title: str, result: str) -> Panel:
    return Panel(title, result, _AGREEMENT, shows=("auroc_disagreement",))


def errors_panel(title: str, result: str) -> Panel:
    return Panel(title, result, _ERRORS, shows=("auroc_errors",))


def lowest_panel(title: str, result: str) -> Panel:
    return Panel(title, result, Gallery(), shows=("tail_ratio",))


def summary_row(result: Result) -> dict[str, float]:
    return {
        **with_spread("CKA", result["runs"].cka),
        **with_spread("mean PNKA", result["runs"].mean_pnka),
        "spread per point": result["points"].groupby("point").pnka.std().mean(),
    }


def _by_pair(result: Result) -> pd.DataFrame:
    titles = {"cka": "CKA", "mean_pnka": "mean PNKA", "share_low": "share under 0.85"}
    table = result["runs"][["run", *titles]].rename(columns={"run": "pair"} | titles)
    shares = {"pair_agrees": "same prediction", "pair_correct": "both right"}
    by_run = result["points"].groupby("run")
    return table.assign(**{title: by_run[name].mean() for name, title in shares.items() if name in result["points"]})


def exhibits(subject: Subject) -> list[Exhibit]:
    result = subject.result("similarity")
    panels = [scores_panel("All points", result), agreement_panel("By agreement", result)]
    if not subject.unmet([Need.LABELS]):
        panels.append(errors_panel("By correctness", result))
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
            "The inputs with the lowest mean score over runs.",
            [lowest_panel("Lowest first", result)],
            columns=1,
            row_height=1.3,
        ),
        Table.of(
            result,
            "similarity",
            "CKA beside mean PNKA",
            "For each pair of models, with what their predictions have in common.",
            _by_pair,
            shows=SUMMARY_SHOWS,
        ),
    ]
