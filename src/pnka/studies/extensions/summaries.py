"""The form in which the extensions report."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pnka.engine.stage import Stage
from pnka.report.exhibits import Figure, Panel
from pnka.report.plots import Series
from pnka.studies.statistics import Tables
from pnka.studies.study import Study
from pnka.studies.subject import Need, Subject

QUANTILES = "Whiskers run from the 5th to the 95th percentile of points."


def averaged(rows: list[dict[str, object]]) -> pd.DataFrame:
    """Rows of (part, series, x, value), one for each run, as a mean with a band of one standard deviation."""
    by_place = pd.DataFrame(rows).groupby(["part", "series", "x"], sort=False)["value"]
    value = by_place.agg(lambda values: values.mean(skipna=False))
    spread = by_place.agg(lambda values: values.std(skipna=False))
    return pd.DataFrame({"value": value, "low": value - spread, "high": value + spread}).reset_index()


def quantile_band(part: str, series: str, x: object, scores: pd.Series) -> dict[str, object]:
    low, value, high = scores.quantile([0.05, 0.5, 0.95])
    return {"part": part, "series": series, "x": x, "value": value, "low": low, "high": high}


def reported(summary: pd.DataFrame, finding: str) -> Tables:
    return {"summary": summary.astype({"x": str}), "finding": pd.DataFrame({"text": [finding]})}


def extension(
    number: int,
    title: str,
    subject: Subject,
    stage: Stage,
    caption: str,
    plots: Mapping[str, Series],
    needs: Sequence[Need] = (),
    obstacle: str | None = None,
) -> Study:
    """A study named after its step, with one figure that has a panel for each of `plots`."""
    name = stage.step.name
    panels = [Panel(panel_title, subject.result(name), plot) for panel_title, plot in plots.items()]
    figure = Figure(f"extension_{number}", f"Extension {number}. {title}", caption, panels, len(panels), row_height=2.6)
    return Study(name, title, stage, [figure], needs=needs, obstacle=obstacle, extension=True)
