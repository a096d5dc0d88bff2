"""How the scores relate to what the user knows about each input, and whether confidence would have told as much."""

from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pnka.compare.groups import ranked_groups
from pnka.engine.job import Job
from pnka.engine.stage import Opaque, step
from pnka.engine.store import Artifact, digest
from pnka.measures.registry import Measure
from pnka.points.groups import MIN_MEMBERS, amounts, category_names, group_names, group_table
from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.plots import Series
from pnka.report.tables import with_interval
from pnka.studies.runs import Run, load_runs, rows_of, units_of
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Statistics, Tables, auroc_of_low, estimate_anew, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Subject

MAX_GROUPS_DRAWN, MAX_PANELS = 12, 12
RHO, AUROC, ETA = "Spearman's rho", "AUROC of a low value", "correlation ratio"
SIGNALS = {"pnka": "{}", "confidence": "confidence", "residual": "{} beyond confidence"}  # with the measure's title


def study_metadata(runs: list[Run], metadata: pd.DataFrame, score: Score) -> Tables:
    """Tables: `relations` (a row for each column), `summary` (scores by group) and `finding`.

    Args:
        metadata: A row for each point. Missing values are left out, column by column.
    """
    metadata = metadata.reset_index(drop=True)
    columns = [_Column(place, values) for place, (_, values) in enumerate(metadata.items())]

    def statistics(run: Run, rows: np.ndarray) -> Statistics:
        first, second = rows_of(run, rows)
        scores, confidence = score(first.features, second.features), (first.confidence() + second.confidence()) / 2
        found: Statistics = {}
        for column in columns:
            found |= column.statistics(rows, scores, confidence)
        return found

    per_run = [statistics(run, np.arange(len(metadata))) for run in runs]
    estimates = estimate_anew(per_run, lambda rows: statistics(runs[0], rows), units_of(runs[0])).set_index("statistic")
    relations = pd.DataFrame([column.relation(estimates, score.title) for column in columns])
    summary = pd.concat([column.means(estimates) for column in columns]).assign(series=f"mean {score.title}")
    sentences = [_groups_finding(runs, metadata, score), *_relations_finding(relations, score.title)]
    return {"relations": relations, "summary": summary, "finding": pd.DataFrame({"text": [" ".join(sentences)]})}


class _Column:
    """One column of the metadata: the statistic that suits it, and its largest groups."""

    def __init__(self, place: int, column: pd.Series) -> None:
        self._place, self._name = place, column.name
        numbers, names = amounts(column), category_names(column)
        values = names.where(names != "") if numbers is None else pd.Series(numbers)
        self._codes, distinct = pd.factorize(values, sort=True)  # -1 for a gap
        self._title, self._relate = _statistic_for(self._codes[self._codes >= 0], distinct, numbers is not None)

        self._members = group_names(column).where(values.notna())
        in_order = pd.DataFrame({"number": pd.to_numeric(values, errors="coerce"), "group": self._members})
        groups = in_order.sort_values(["number", "group"]).group.dropna()
        largest = groups.value_counts(sort=False).nlargest(MAX_GROUPS_DRAWN).index
        self._drawn = [group for group in groups.unique() if group in largest]

    def statistics(self, rows: np.ndarray, scores: np.ndarray, confidence: np.ndarray) -> Statistics:
        """`scores` and `confidence` have a value for each of these `rows` of the column."""
        means = pd.Series(scores).groupby(self._members.to_numpy()[rows]).mean()
        found = {f"{self._place} mean of {group}": means.get(group, np.nan) for group in self._drawn}
        is_known = self._codes[rows] >= 0
        if self._relate is not None:
            for name, signal in _signals(scores[is_known], confidence[is_known]).items():
                found[f"{self._place} {name}"] = self._relate(signal, self._codes[rows][is_known])
        return found

    def relation(self, estimates: pd.DataFrame, measure: str) -> dict[str, object]:
        row: dict[str, object] = {"column": self._name, "points": int((self._codes >= 0).sum())}
        row["statistic"] = self._title
        limits = (-1 if self._title == RHO else 0, 1)
        for name, title in SIGNALS.items() if self._relate else ():
            row |= with_interval(title.format(measure), estimates.loc[f"{self._place} {name}"], limits=limits)
        return row

    def means(self, estimates: pd.DataFrame) -> pd.DataFrame:
        table = estimates.loc[[f"{self._place} mean of {group}" for group in self._drawn], ["value", "low", "high"]]
        return table.reset_index(drop=True).assign(x=self._drawn, part=self._name)


def _statistic_for(codes: np.ndarray, distinct: pd.Index, is_numeric: bool) -> tuple[str, Callable[..., float] | None]:
    """Its name and its function; or why there is none."""
    if len(codes) - np.bincount(codes, minlength=1).max() < MIN_MEMBERS:
        return f"none: fewer than {MIN_MEMBERS} points differ from the rest", None
    if is_numeric:
        return RHO, spearman
    if len(distinct) > len(codes) / 2:
        return "none: most values occur once", None
    return (f"{AUROC}, for {distinct[1]}", auroc_of_low) if len(distinct) == 2 else (ETA, _correlation_ratio)


def _signals(scores: np.ndarray, confidence: np.ndarray) -> dict[str, np.ndarray]:
    """`residual` is what is left of the score's rank once a cubic in the confidence's rank is taken out."""
    scores, confidence = (rankdata(values, nan_policy="omit") / len(values) for values in (scores, confidence))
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


def _groups_finding(runs: list[Run], metadata: pd.DataFrame, score: Score) -> str:
    """By the test that comparisons use."""
    pairs = [score.pair(first.features, second.features) for first, second in runs]
    deciding = "unbiased" if score.is_pnka else score.measure.name
    groups = ranked_groups(pairs, group_table(metadata, None), score=deciding)
    found = groups[groups.stands_out.astype(bool)].head(MAX_PANELS)
    if found.empty:
        return "No group differs between the models more than even noise would make it."
    named = [f"{group.column} = {group.group} ({group.ratio:.1f} times)" for group in found.itertuples()]
    return f"These groups differ between the models more than the other points do: {'; '.join(named)}."


def _relations_finding(relations: pd.DataFrame, measure: str) -> list[str]:
    related = relations.dropna(subset=measure) if measure in relations else relations[:0]
    titles = [title.format(measure) for title in SIGNALS.values()]
    return [
        f"{row['column']} ({row['statistic']}): {', '.join(f'{title} {row[title]:z.2f}' for title in titles)}."
        for row in related.head(MAX_PANELS).to_dict("records")
    ]


@step(version=4)
def relate_metadata(
    job: Job, features: list[Artifact], metadata: pd.DataFrame, kernel: Kernel, measure: Measure
) -> None:
    job.save_tables(study_metadata(load_runs(job, features), metadata, Score(kernel, measure)))


def by_content(table: pd.DataFrame) -> Opaque:
    return Opaque(table, key=digest([table.to_csv(), list(map(str, table.dtypes))]))


@register_study("metadata", position=15)
def plan(subject: Subject) -> Iterator[Study]:
    if subject.metadata is None:
        return
    result, measure = subject.result("metadata"), subject.settings.score.title
    binned = {name: amounts(subject.metadata[name]) is not None for name in list(subject.metadata)[:MAX_PANELS]}
    whiskers = "Whiskers are 95% intervals, over the pairs or, for a single pair, over the points."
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
    metadata, scoring = by_content(subject.metadata), subject.settings.score.arguments
    stage = relate_metadata.of(subject.label, features=subject.features, metadata=metadata, **scoring)
    yield Study("metadata", "Your metadata", stage, exhibits)
