"""How the scores relate to what the user knows about each input, and whether confidence would have told as much."""

from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pnka.engine.job import Job
from pnka.engine.stage import Opaque, step
from pnka.engine.store import Artifact, digest
from pnka.points.groups import amounts, category_names, group_names
from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import Series
from pnka.report.tables import with_interval
from pnka.studies.similarity.study import scores_stage
from pnka.studies.statistics import Columns, Tables, auroc_of_low, estimate, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Subject

FEWEST_EXCEPTIONS = 5  # resampling fewer would give an interval that is far too narrow
MAX_GROUPS_DRAWN, MAX_PANELS = 12, 12
RHO, AUROC, ETA = "Spearman's rho", "AUROC of a low value", "correlation ratio"
SIGNALS = {"pnka": "{}", "confidence": "confidence", "residual": "{} beyond confidence"}  # with the measure's title


def study_metadata(points: pd.DataFrame, metadata: pd.DataFrame, measure: str = "PNKA") -> Tables:
    """Tables: `relations` (a row for each column), `summary` (scores by value) and `finding`.

    Args:
        points: The `pnka` and `confidence` of each run and point.
        metadata: A row for each point. Missing values are left out, column by column.
        measure: The title of what `pnka` holds.
    """
    runs = [run.reset_index(drop=True) for _, run in points.groupby("run")]
    mean_scores = pd.concat([run.pnka for run in runs], axis=1).mean(axis=1)
    relations, summaries = [], []
    for name, column in metadata.reset_index(drop=True).items():
        known = _values(column).where(mean_scores.notna()).dropna()
        relations.append({"column": name, "points": len(known)} | _relation(known, runs, measure))
        by_value = _by_value(known, group_names(column)[known.index], mean_scores[known.index])
        summaries.append(by_value.assign(part=name, series=f"mean {measure}"))
    table = pd.DataFrame(relations)
    finding = pd.DataFrame({"text": [_finding(table, measure)]})
    return {"relations": table, "summary": pd.concat(summaries), "finding": finding}


def _values(column: pd.Series) -> pd.Series:
    """Floats if a comparison would put the column in bins, and otherwise the names of its groups. NaN marks a gap."""
    numbers = amounts(column)
    if numbers is not None:
        return pd.Series(numbers, column.index, name=column.name)
    names = category_names(column)
    return names.where(names != "")


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind == "f"


def _relation(values: pd.Series, runs: list[pd.DataFrame], measure: str) -> dict[str, object]:
    codes, groups = pd.factorize(values, sort=True)
    if len(values) - np.bincount(codes, minlength=1).max() < FEWEST_EXCEPTIONS:
        return {"statistic": f"none: fewer than {FEWEST_EXCEPTIONS} points differ from the rest"}
    if not _is_numeric(values) and len(groups) > len(values) / 2:
        return {"statistic": "none: most values occur once"}
    of_groups = AUROC if len(groups) == 2 else ETA
    statistic = RHO if _is_numeric(values) else of_groups
    relate = {RHO: spearman, AUROC: auroc_of_low, ETA: _correlation_ratio}[statistic]
    samples = [_signals(run.loc[values.index]) | {"value": codes} for run in runs]

    def statistics(sample: Columns) -> dict[str, float]:
        return {name: relate(sample[name], sample["value"]) for name in SIGNALS}

    estimates = estimate(statistics, samples).set_index("statistic")
    row: dict[str, object] = {"statistic": f"{AUROC}, for {groups[1]}" if statistic == AUROC else statistic}
    for name, title in SIGNALS.items():
        row |= with_interval(title.format(measure), estimates.loc[name], limits=(-1 if statistic == RHO else 0, 1))
    return row


def _signals(points: pd.DataFrame) -> dict[str, np.ndarray]:
    """`residual` is what is left of the score's rank once a cubic in the confidence's rank is taken out."""
    scores, confidence = (rankdata(points[name], nan_policy="omit") / len(points) for name in ("pnka", "confidence"))
    powers, scored = np.vander(confidence, 4), ~np.isnan(scores)
    fit = np.linalg.lstsq(powers[scored], scores[scored])[0]
    return {"pnka": scores, "confidence": confidence, "residual": scores - powers @ fit}


def _correlation_ratio(signal: np.ndarray, groups: np.ndarray) -> float:
    """The root of the share of the variance that lies between groups, less what chance would put there."""
    signal, groups = signal[~np.isnan(signal)], groups[~np.isnan(signal)]
    sizes = np.bincount(groups)
    within = signal - (np.bincount(groups, signal) / sizes.clip(min=1))[groups]
    freedom = len(signal) - np.count_nonzero(sizes)
    if freedom < 1 or not signal.var():
        return np.nan
    return float(np.sqrt(max(0, 1 - (within**2).sum() / freedom / signal.var(ddof=1))))


def _by_value(values: pd.Series, groups: pd.Series, scores: pd.Series) -> pd.DataFrame:
    """The mean score of each bin or of each of the largest groups, with a 95% interval over its points."""
    points = pd.DataFrame({"group": groups, "number": pd.to_numeric(values, errors="coerce"), "score": scores})
    points = points.sort_values(["number", "group"])
    table = points.groupby("group", sort=False).score.agg(["mean", "sem", "size"])
    table = table.loc[table.index.isin(table["size"].nlargest(MAX_GROUPS_DRAWN).index)]
    mean, reach = table["mean"].to_numpy(), 1.96 * table["sem"].to_numpy()
    return pd.DataFrame({"x": table.index.astype(str), "value": mean, "low": mean - reach, "high": mean + reach})


def _finding(relations: pd.DataFrame, measure: str) -> str:
    related = relations.dropna(subset=measure) if measure in relations else relations[:0]
    titles = [title.format(measure) for title in SIGNALS.values()]
    sentences = [
        f"{row['column']} ({row['statistic']}): {', '.join(f'{title} {row[title]:z.2f}' for title in titles)}."
        for row in related.head(MAX_PANELS).to_dict("records")
    ]
    return " ".join(sentences) or "No column can be related to the scores."


@step(version=3)
def relate_metadata(job: Job, scores: Artifact, metadata: pd.DataFrame, measure: str) -> None:
    job.save_tables(study_metadata(scores.table("points"), metadata, measure))


def by_content(table: pd.DataFrame) -> Opaque:
    return Opaque(table, key=digest([table.to_csv(), list(map(str, table.dtypes))]))


@register_study("metadata", position=15)
def plan(subject: Subject) -> Iterator[Study]:
    if subject.metadata is None:
        return
    result, measure = subject.result("metadata"), subject.settings.score.title
    binned = {name: amounts(subject.metadata[name]) is not None for name in list(subject.metadata)[:MAX_PANELS]}
    whiskers = "Whiskers are 95% intervals over the points."
    panels = [
        Panel(name, result, Series(name, "", f"{measure} (mean)", joined=joined, limits=(-1, 1), whiskers=whiskers))
        for name, joined in binned.items()
    ]
    exhibits: list[Exhibit] = [
        Figure(
            "metadata",
            "Scores by your metadata",
            "The mean score for each fifth of a numeric column, as far as ties allow, or for each of up to "
            f"{MAX_GROUPS_DRAWN} of the largest groups, in the first {MAX_PANELS} columns.",
            panels,
            columns=min(3, len(panels)),
            row_height=2.3,
        ),
        Table.of(
            result,
            "metadata_relations",
            f"Your metadata against {measure} and confidence",
            "With 95% intervals. No relation is 0 for rho and the correlation ratio (of ranks), and 0.5 for the AUROC. "
            "Confidence is the pair's mean softmax maximum. Beyond confidence is the score's rank less a cubic fit on "
            "the confidence's rank.",
            itemgetter("relations"),
            decimals=2,
        ),
    ]
    scores, metadata = scores_stage(subject), by_content(subject.metadata)
    stage = relate_metadata.of(subject.label, scores=scores, metadata=metadata, measure=measure)
    yield Study("metadata", "Your metadata", stage, exhibits)
