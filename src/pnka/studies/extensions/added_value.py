"""Does PNKA tell anything that cheaper signals do not?"""

from collections.abc import Iterator, Mapping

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
from pnka.measures import kernel_row_length, neighbor_overlap
from pnka.report.plots import Series
from pnka.studies.extensions.summaries import averaged, extension, reported
from pnka.studies.neighbors import CLAIM_FRACTION
from pnka.studies.perturbation.perturbed import perturbed_features
from pnka.studies.perturbation.scores import MAIN_SHARE, mixed_run
from pnka.studies.perturbation.study import obstacle
from pnka.studies.runs import Run, load_runs, share_of, to_numpy
from pnka.studies.settings import Kernel
from pnka.studies.statistics import Tables, auroc_of_low, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

FOLDS = 5


def study_added_value(
    clean: list[Run], perturbed: Mapping[str, list[Run]], labels: np.ndarray, kernel: Kernel, seed: int
) -> Tables:
    rows: list[dict[str, object]] = []
    correlations = []
    for number, run in enumerate(clean):
        signals = _signals(run, kernel)
        correlations.append(spearman(signals["PNKA"], signals["kernel row length"]))
        first, second = (model.predictions() for model in run)
        cases = {"disagreement": (signals, first != second), "error": (signals, (first != labels) | (second != labels))}
        for name, runs in perturbed.items():
            mixed, chosen = mixed_run(run, runs[number], MAIN_SHARE, seed + number)
            cases[name] = _signals(mixed, kernel), chosen
        for outcome, (table, marked) in cases.items():
            rows += [
                {"part": "auroc", "series": s, "x": outcome, "value": auroc_of_low(table[s], marked)} for s in table
            ]
            rows.append({"part": "gain", "series": "PNKA", "x": outcome, "value": gain_over_confidence(table, marked)})
    summary = averaged(rows)
    value = summary.set_index(["x", "part", "series"])["value"]
    outcomes = "; ".join(
        f"{outcome} {value[outcome, 'auroc', 'PNKA']:.2f} against {value[outcome, 'auroc', 'confidence']:.2f} "
        f"({value[outcome, 'gain', 'PNKA']:+.3f})"
        for outcome in summary.x.unique()
    )
    return reported(
        summary,
        f"AUROC of PNKA against softmax confidence, with what PNKA adds to confidence in brackets: {outcomes}. "
        f"Scores follow the length of the kernel row with a rank correlation of {np.mean(correlations):.2f}.",
    )


def _signals(run: Run, kernel: Kernel) -> pd.DataFrame:
    first, second = (model.features for model in run)
    return pd.DataFrame(
        {
            "PNKA": kernel.pnka(first, second),
            "confidence": (run[0].confidence() + run[1].confidence()) / 2,
            "neighbour overlap": to_numpy(neighbor_overlap(first, second, share_of(len(first), CLAIM_FRACTION))),
            "kernel row length": to_numpy(kernel_row_length(first) + kernel_row_length(second)) / 2,
        }
    )


def gain_over_confidence(signals: pd.DataFrame, marked: np.ndarray) -> float:
    """Cross-validated AUROC with confidence and PNKA, minus that with confidence alone."""
    scored = signals.PNKA.notna().to_numpy()
    marked = marked[scored]
    if min(marked.sum(), (~marked).sum()) < FOLDS:
        return np.nan
    # Ranks and squares, so that PNKA is not credited for merely straightening out confidence.
    ranks = rankdata(signals.loc[scored, ["confidence", "PNKA"]], axis=0)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2, include_bias=False), LogisticRegression())
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    alone, both = (cross_val_score(model, ranks[:, :n], marked, cv=folds, scoring="roc_auc").mean() for n in (1, 2))
    return float(both - alone)


@step(version=1)
def added_value(
    job: Job, data: Artifact, clean: list[Artifact], perturbed: dict[str, list[Artifact]], kernel: Kernel, seed: int
) -> None:
    runs = {name: load_runs(job, features) for name, features in perturbed.items()}
    job.save_tables(study_added_value(load_runs(job, clean), runs, load_labels(data).numpy(), kernel, seed))


@register_study("added_value", position=110)
def plan(subject: Subject) -> Iterator[Study]:
    settings = subject.settings
    names = [name for name in settings.perturbations if not obstacle(subject, name)]
    stage = added_value.of(
        subject.label,
        data=subject.dataset.images,
        clean=subject.features,
        perturbed={name: perturbed_features(subject, name) for name in names},
        kernel=settings.kernel,
        seed=settings.seed,
    )
    caption = (
        "(a) How well a low value of each signal picks out the affected points, with 10% perturbed. Under 0.5 a high "
        "value does, so 0.2 tells as much as 0.8. Signals other than PNKA and overlap are means over the pair. (b) The "
        "cross-validated AUROC of a logistic model on confidence and PNKA, minus that on confidence alone."
    )
    plots = {
        "Each signal alone": Series("auroc", "Outcome", "AUROC", joined=False, level=0.5, limits=(0, 1)),
        "PNKA on top of confidence": Series("gain", "Outcome", "Gain in AUROC", joined=False, level=0),
    }
    yield extension(1, "Does PNKA add anything?", subject, stage, caption, plots, needs=[Need.LABELS])
