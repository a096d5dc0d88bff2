"""Section 3.1: whether a point's score follows the overlap of its two neighborhoods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pnka.engine.job import Job
from pnka.engine.stage import Stage, step
from pnka.engine.store import Artifact
from pnka.measures.neighbors import neighbor_overlap
from pnka.measures.registry import Measure
from pnka.report.exhibits import Figure, Panel
from pnka.report.plots import across_runs, bin_edges, matching, say, tick_scores
from pnka.report.results import Result
from pnka.report.style import BLUE
from pnka.studies.claims import CORRELATION, Claim, Rule
from pnka.studies.runs import Run, load_runs, rows_of, share_of, to_numpy, units_of
from pnka.studies.score import Kernel, Score, plain_cosines
from pnka.studies.statistics import Statistics, Tables, estimate_anew, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Subject

FRACTIONS = (0.01, 0.025, 0.05, 0.1, 0.2)  # neighborhood sizes, as shares of the test set
CLAIM_FRACTION = 0.1
METRICS = ["cosine", "l2"]
MIN_POINTS_A_BIN = 3
CAPTION = (
    "How many of a point's k nearest neighbors two models share; k is a share of the test set. Bins with under "
    f"{MIN_POINTS_A_BIN} points in a run are left out."
)

TRACKS_OVERLAP = Claim(
    "PNKA tracks neighbor overlap",
    "rho_pnka",
    "Spearman's rho, k = 10%",
    Rule(above=0.3),
    CORRELATION,
    undefined="the overlap or the score is the same for every point",
)
COSINE_DOES_NOT = Claim(
    "Plain cosine does not track neighbor overlap",
    "rho_cosine",
    "Spearman's rho, k = 10%",
    Rule(below=0.1),
    CORRELATION,
    undefined="the layers differ in width, so there is no plain cosine, or it is the same for every point",
)


def study_neighbors(runs: list[Run], score: Score, metrics: list[str]) -> Tables:
    """Tables: `overlap` (a row for each run, metric, k and point) and `estimates`."""
    frames, per_run = [], []
    for number, (first, second) in enumerate(runs):
        scores = _scores((first, second), score)
        points = pd.DataFrame({"run": number, "point": scores.index}).join(scores)
        sizes = [share_of(len(points), fraction) for fraction in FRACTIONS]
        overlaps = {m: to_numpy(neighbor_overlap(first.features, second.features, sizes, m)) for m in metrics}
        frames += [
            points.assign(metric=metric, fraction=fraction, k=size, overlap=overlap)
            for metric in metrics
            for fraction, size, overlap in zip(FRACTIONS, sizes, overlaps[metric], strict=True)
        ]
        per_run.append(_statistics(scores, overlaps["cosine"][FRACTIONS.index(CLAIM_FRACTION)]))

    def on_rows(rows: np.ndarray) -> Statistics:
        first, second = run = rows_of(runs[0], rows)
        overlap = neighbor_overlap(first.features, second.features, share_of(len(rows), CLAIM_FRACTION))
        return _statistics(_scores(run, score), to_numpy(overlap))

    estimates = estimate_anew(per_run, on_rows, units_of(runs[0]))
    return {"overlap": pd.concat(frames, ignore_index=True), "estimates": estimates}


def _scores(run: Run, score: Score) -> pd.DataFrame:
    pair = score.pair(run[0].features, run[1].features)
    return pd.DataFrame({"pnka": score.of(pair), "cosine": plain_cosines(pair)})


def _statistics(scores: pd.DataFrame, overlap: np.ndarray) -> Statistics:
    return {f"rho_{name}": spearman(scores[name], overlap) for name in scores}


@dataclass(frozen=True)
class Overlap:
    """Mean neighbor overlap in bins of a score."""

    score: str
    metric: str
    fraction: float
    label: str

    def numbers(self, result: Result) -> pd.DataFrame:
        points = matching(result["overlap"], {"metric": self.metric, "fraction": self.fraction})
        points = points.dropna(subset=[self.score, "overlap"])
        edges = bin_edges(points[self.score], int(np.clip(points.point.nunique() // 25, 5, 20)))
        means = [np.full(len(edges) - 1, np.nan)] if points.empty else []
        for _, run in points.groupby("run"):
            counts = np.histogram(run[self.score], edges)[0]
            sums = np.histogram(run[self.score], edges, weights=run.overlap.astype(float))[0]
            means.append(sums / np.where(counts >= MIN_POINTS_A_BIN, counts, np.nan))
        return across_runs(means, edges).assign(k=points.k.max()).dropna(subset="mean")

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> list[str]:
        centers, mean, sd = (numbers.left + numbers.right) / 2, numbers["mean"], numbers.sd
        axes.fill_between(centers, mean - sd, mean + sd, color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(centers, mean, marker="o", color=BLUE)
        axes.set(xlabel=self.label, ylabel="Shared neighbors", ylim=(0, 1))
        tick_scores(axes)
        if numbers.empty:
            say(axes, "too few points\nwith this score")
        return ["Means over runs, with a band of one standard deviation."] if sd.notna().any() else []


def overlap_panel(title: str, result: str, score: str, metric: str, fraction: float, measure: str = "PNKA") -> Panel:
    """`score` is a column, and `measure` the title of what the column `pnka` holds."""
    plot = Overlap(score, metric, fraction, "Plain cosine" if score == "cosine" else measure)
    return Panel(f"{title}, k={100 * fraction:g}%", result, plot, shows=(f"rho_{score}",))


@step(version=3)
def neighbours(job: Job, features: list[Artifact], kernel: Kernel, measure: Measure, metrics: list[str]) -> None:
    job.save_tables(study_neighbors(load_runs(job, features), Score(kernel, measure), metrics))


def overlap_stage(subject: Subject) -> Stage:
    score = subject.settings.score
    return neighbours.of(subject.label, features=subject.features, **score.arguments, metrics=METRICS)


@register_study("neighbours", position=20)
def plan(subject: Subject) -> Iterator[Study]:
    measure = subject.settings.score.title
    rows = [("Cosine", "pnka", "cosine"), ("L2", "pnka", "l2"), ("Cosine", "cosine", "cosine")]
    panels = [
        overlap_panel(title, subject.result("neighbours"), score, metric, fraction, measure)
        for title, score, metric in rows
        for fraction in FRACTIONS[1:]
    ]
    caption = f"Neighbors by cosine or by L2 distance. The last row is against the plain cosine. {CAPTION}"
    figure = Figure("neighbour_overlap", f"Neighbor overlap against {measure}", caption, panels, 4, row_height=1.65)
    yield Study("neighbours", "Neighbor overlap", overlap_stage(subject), [figure], [TRACKS_OVERLAP, COSINE_DOES_NOT])
