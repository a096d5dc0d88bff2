"""Which points and classes adversarial training changes by more than a change of seed does."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pnka.compare.noise import beyond_noise
from pnka.compare.scoring import FALSE_ALARM_RATE
from pnka.datasets.stored import load_labels
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.matrix import Matrix
from pnka.measures.registry import Measure
from pnka.models.inference import ModelOutputs
from pnka.models.stages import load_outputs
from pnka.report.plots import Series
from pnka.studies.extensions.summaries import QUANTILES, extension, quantile_band, reported
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject


def study_intervention(
    standard: list[ModelOutputs], robust: ModelOutputs, labels: np.ndarray, classes: list[str], score: Score
) -> Tables:
    """Compare `robust` with the first standard model; the other seeds give the noise. `points` has each verdict."""
    anchor, *seeds = standard
    pair = score.pair(anchor.features, robust.features)
    scores = score.of(pair)
    seed_scores = np.array([score(anchor.features, seed.features) for seed in seeds])
    others = [Matrix.of(seed.features, "a seed") for seed in seeds]
    noise = beyond_noise(pair, others, score.measure.name, FALSE_ALARM_RATE)
    points = noise.assign(point=np.arange(len(labels)), label=labels, pnka=scores)
    rows: list[dict[str, object]] = []
    for label, group in points.groupby("label"):
        name = classes[label]
        rows.append(quantile_band("scores", "other seeds", name, pd.Series(seed_scores[:, group.point].ravel())))
        rows.append(quantile_band("scores", "adversarially trained", name, group.pnka))
        rows.append({"part": "flagged", "series": "beyond noise", "x": name, "value": group.beyond_noise.mean()})
    flagged = points.groupby("label").beyond_noise.mean()
    accuracies = [(model.predictions() == labels).mean() for model in (anchor, robust)]
    finding = (
        f"Against the standard model (accuracy {accuracies[0]:.1%}), the adversarially trained one "
        f"({accuracies[1]:.1%}) has a mean score of {np.nanmean(scores):.3f} and other seeds have "
        f"{np.nanmean(seed_scores):.3f}. "
        f"{points.beyond_noise.mean():.1%} of points change by more than seed noise, at a false-alarm rate of "
        f"{FALSE_ALARM_RATE:.0%}: most in class {classes[flagged.idxmax()]} ({flagged.max():.1%}), "
        f"fewest in class {classes[flagged.idxmin()]} ({flagged.min():.1%})."
    )
    return reported(pd.DataFrame(rows), finding) | {"points": points}


@step(version=1)
def intervention(
    job: Job, data: Artifact, standard: list[Artifact], robust: Artifact, kernel: Kernel, measure: Measure
) -> None:
    changed, *seeds = (load_outputs(features, job.runtime.device) for features in (robust, *standard))
    labels, classes = load_labels(data).numpy(), data.json("classes")
    job.save_tables(study_intervention(seeds, changed, labels, classes, Score(kernel, measure)))


@register_study("intervention", position=160)
def plan(subject: Subject) -> Iterator[Study]:
    stage = intervention.of(
        subject.label,
        data=subject.dataset.images,
        standard=subject.features,
        robust=subject.features_of(subject.robust) if subject.robust else None,
        **subject.settings.score.arguments,
    )
    caption = (
        "The first standard model against an adversarially trained one of another seed, and against the other standard "
        "seeds. Where adversary.epoch_factor is under 1, shorter training is part of the change."
    )
    median = f"{subject.settings.score.title} (median)"
    plots = {
        "Scores by class": Series("scores", "Class", median, joined=False, whiskers=QUANTILES),
        "Changed by more than seed noise": Series("flagged", "Class", "Share of points", joined=False, level=0),
    }
    yield extension(6, "Adversarial training", subject, stage, caption, plots, needs=[Need.TRAINING])
