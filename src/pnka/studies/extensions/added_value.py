"""Does the score tell anything that cheaper signals do not?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from pnka.datasets.stored import load_labels
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.alignment import kernel_row_length
from pnka.measures.neighbors import neighbor_overlap
from pnka.measures.registry import Measure
from pnka.report.exhibits import Table
from pnka.report.plots import Series
from pnka.report.tables import with_interval
from pnka.studies.claims import CORRELATION, SHARE
from pnka.studies.extensions.summaries import averaged, extension, reported
from pnka.studies.neighbors import CLAIM_FRACTION
from pnka.studies.perturbation.perturbed import perturbed_features
from pnka.studies.perturbation.scores import MAIN_SHARE, chosen_points, mixed_run
from pnka.studies.perturbation.study import obstacle
from pnka.studies.runs import Run, load_runs, rows_of, share_of, to_numpy, units_of
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Statistics, Tables, auroc_of_low, estimate_anew, over_runs, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

FOLDS = 5
WIDE_OVERLAP, AGREEMENT = f"overlap of the nearest {CLAIM_FRACTION:.0%}", "agreement between pairs"
# For each outcome, the points' signals and which of the points it marks.
Cases: TypeAlias = dict[str, tuple[pd.DataFrame, np.ndarray]]


def study_added_value(
    clean: list[Run], perturbed: Mapping[str, list[Run]], labels: np.ndarray, score: Score, seed: int
) -> Tables:
    """Besides the usual tables, `signals` has each signal's AUROCs and its agreement between pairs, with intervals."""

    def cases_of(number: int, rows: np.ndarray) -> Cases:
        chosen = chosen_points(len(labels), MAIN_SHARE, seed + number)[rows]
        after = {name: rows_of(runs[number], rows) for name, runs in perturbed.items()}
        return _cases(rows_of(clean[number], rows), after, chosen, labels[rows], score)

    per_run = [cases_of(number, np.arange(len(labels))) for number in range(len(clean))]
    usual = [cases["error"][0] for cases in per_run]
    aurocs = [_aurocs(cases) for cases in per_run]
    estimates = estimate_anew(aurocs, lambda rows: _aurocs(cases_of(0, rows)), units_of(clean[0]))

    rows: list[dict[str, object]] = []
    for cases, own in zip(per_run, aurocs, strict=True):
        for outcome, (table, marked) in cases.items():
            rows += [
                {"part": "auroc", "series": name, "x": outcome, "value": own[f"{outcome}/{name}"]} for name in table
            ]
            gain = gain_over_confidence(table[score.title], table.confidence, marked)
            rows.append({"part": "gain", "series": score.title, "x": outcome, "value": gain})
    summary = averaged(rows)
    value = summary.set_index(["x", "part", "series"])["value"]
    outcomes = "; ".join(
        f"{outcome} {value[outcome, 'auroc', score.title]:.2f} against {value[outcome, 'auroc', 'confidence']:.2f} "
        f"({value[outcome, 'gain', score.title]:+.3f})"
        for outcome in summary.x.unique()
    )
    correlation = np.mean([spearman(signals[score.title], signals["kernel row length"]) for signals in usual])
    finding = (
        f"AUROC of {score.title} against softmax confidence, with what it adds to confidence in brackets: {outcomes}. "
        f"Scores follow the length of the kernel row with a rank correlation of {correlation:.2f}."
    )
    return reported(summary, finding) | {"signals": _with_intervals(estimates, list(per_run[0]), usual)}


def _cases(clean: Run, perturbed: Mapping[str, Run], chosen: np.ndarray, labels: np.ndarray, score: Score) -> Cases:
    signals = _signals(clean, score)
    first, second = (model.predictions() for model in clean)
    cases = {"disagreement": (signals, first != second), "error": (signals, (first != labels) | (second != labels))}
    for name, run in perturbed.items():
        cases[name] = _signals(mixed_run(clean, run, chosen), score), chosen
    return cases


def _aurocs(cases: Cases) -> Statistics:
    return {
        f"{outcome}/{name}": auroc_of_low(signals[name], marked)
        for outcome, (signals, marked) in cases.items()
        for name in signals
    }


def _signals(run: Run, score: Score) -> pd.DataFrame:
    first, second = (model.features for model in run)
    return pd.DataFrame(
        {
            score.title: score(first, second),
            "confidence": (run[0].confidence() + run[1].confidence()) / 2,
            WIDE_OVERLAP: to_numpy(neighbor_overlap(first, second, share_of(len(first), CLAIM_FRACTION))),
            "kernel row length": to_numpy(kernel_row_length(first) + kernel_row_length(second)) / 2,
        }
    )


def _with_intervals(aurocs: pd.DataFrame, outcomes: list[str], usual: list[pd.DataFrame]) -> pd.DataFrame:
    """A row for each signal. `usual` has each run's signals on the clean points."""
    names = list(usual[0])
    estimates, limits = [aurocs], dict.fromkeys(outcomes, SHARE)
    # No pair is used twice, so that the correlations are independent.
    if twos := list(zip(usual[::2], usual[1::2], strict=False)):
        estimates.append(over_runs([{f"{AGREEMENT}/{s}": spearman(a[s], b[s]) for s in names} for a, b in twos]))
        limits[AGREEMENT] = CORRELATION
    found = pd.concat(estimates).set_index("statistic")
    rows: list[dict[str, object]] = [{"signal": name} for name in names]
    for row in rows:
        for outcome, within in limits.items():
            row |= with_interval(outcome, found.loc[f"{outcome}/{row['signal']}"], within)
    return pd.DataFrame(rows)


def gain_over_confidence(scores: pd.Series, confidence: pd.Series, marked: np.ndarray) -> float:
    """Cross-validated AUROC with confidence and the scores, minus that with confidence alone."""
    scored = scores.notna().to_numpy()
    marked = marked[scored]
    if min(marked.sum(), (~marked).sum()) < FOLDS:
        return np.nan
    # Ranks and squares, so that the score is not credited for merely straightening out confidence.
    ranks = rankdata(np.c_[confidence, scores][scored], axis=0)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2, include_bias=False), LogisticRegression())
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    alone, both = (cross_val_score(model, ranks[:, :n], marked, cv=folds, scoring="roc_auc").mean() for n in (1, 2))
    return float(both - alone)


@step(version=3)
def added_value(
    job: Job,
    data: Artifact,
    clean: list[Artifact],
    perturbed: dict[str, list[Artifact]],
    kernel: Kernel,
    measure: Measure,
    seed: int,
) -> None:
    runs = {name: load_runs(job, features) for name, features in perturbed.items()}
    labels, score = load_labels(data).numpy(), Score(kernel, measure)
    job.save_tables(study_added_value(load_runs(job, clean), runs, labels, score, seed))


@register_study("added_value", position=110)
def plan(subject: Subject) -> Iterator[Study]:
    settings, title = subject.settings, subject.settings.score.title
    names = [name for name in settings.perturbations if not obstacle(subject, name)]
    stage = added_value.of(
        subject.label,
        data=subject.dataset.images,
        clean=subject.features,
        perturbed={name: perturbed_features(subject, name) for name in names},
        **settings.score.arguments,
        seed=settings.seed,
    )
    caption = (
        "(a) How well a low value of each signal picks out the affected points, with 10% perturbed. Under 0.5 a high "
        "value does, so 0.2 tells as much as 0.8. Confidence and length are means over the pair. (b) The "
        "cross-validated AUROC of a logistic model on confidence and the score, minus that on confidence alone."
    )
    plots = {
        "Each signal alone": Series("auroc", "Outcome", "AUROC", joined=False, level=0.5, limits=(0, 1)),
        f"{title} on top of confidence": Series("gain", "Outcome", "Gain in AUROC", joined=False, level=0),
    }
    study = extension(1, f"Does {title} add anything?", subject, stage, caption, plots, needs=[Need.LABELS])
    caption = (
        "The AUROC of a low value of each signal, with 10% perturbed; and, given two pairs or more, Spearman's rho "
        "between its values in independent pairs. With 95% intervals."
    )
    result = subject.result(study.name)
    table = Table.of(result, "signals", "Each signal alone", caption, itemgetter("signals"), decimals=2)
    yield replace(study, exhibits=[*study.exhibits, table])
