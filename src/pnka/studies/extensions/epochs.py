"""When each point settles into its final representation."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from pnka.datasets.stored import load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.registry import Measure
from pnka.models.inference import batch_size, infer
from pnka.models.stages import load_network
from pnka.report.plots import Series
from pnka.studies.extensions.summaries import QUANTILES, averaged, extension, quantile_band, reported
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

SETTLED = 0.9


def study_epochs(models: Sequence[Mapping[int, Tensor]], correct: list[np.ndarray], score: Score) -> Tables:
    """`models` give their features by epoch, and `correct` says which points each finally classifies correctly.

    A point has settled at the first snapshot from which its score against the last stays at or above SETTLED.
    Besides the usual tables, `points` gives that epoch for each model and point.
    """
    epochs = sorted(models[0])
    scores = np.array([[score(model[epoch], model[epochs[-1]]) for epoch in epochs] for model in models])
    settled = np.minimum.accumulate(scores[:, ::-1], axis=1)[:, ::-1] >= SETTLED  # (models, epochs, N)
    shares: list[dict[str, object]] = [
        {"part": "settled", "series": name, "x": epoch, "value": flags[index, group].mean() if group.any() else np.nan}
        for flags, right in zip(settled, correct, strict=True)
        for name, group in (("classified correctly", right), ("misclassified", ~right))
        for index, epoch in enumerate(epochs)
    ]
    bands = [
        quantile_band("scores", "median, 5th to 95th percentile", epoch, pd.Series(scores[:, index].ravel()))
        for index, epoch in enumerate(epochs)
    ]
    model, point = np.indices(settled[:, 0].shape).reshape(2, -1)
    when = np.where(settled[:, -1], np.array(epochs)[settled.argmax(axis=1)], np.nan).ravel()
    points = pd.DataFrame({"model": model, "point": point, "correct": np.concatenate(correct), "epoch": when})
    medians = points.groupby("correct").epoch.median()
    finding = (
        f"Of snapshots at epochs {', '.join(map(str, epochs))}, the median point settles (a score of at least "
        f"{SETTLED} against the last epoch, from then on) at epoch {medians.get(True, np.nan):g} if it is classified "
        f"correctly and at epoch {medians.get(False, np.nan):g} if not; {(points.epoch == epochs[-1]).mean():.0%} of "
        "points settle only at the last."
    )
    return reported(pd.concat([pd.DataFrame(bands), averaged(shares)], ignore_index=True), finding) | {"points": points}


@step(version=1)
def epochs(job: Job, data: Artifact, models: list[Artifact], kernel: Kernel, measure: Measure) -> None:
    images, device = stored_images(data), job.runtime.device
    size, features, correct = batch_size(device, images.shape), [], []
    for model in models:
        snapshots = model.json("model")["epochs"]["snapshots"]
        outputs = {
            epoch: infer(load_network(model, epoch, device), images.batches(size), device) for epoch in snapshots
        }
        features.append({epoch: output.features for epoch, output in outputs.items()})
        correct.append(outputs[snapshots[-1]].predictions() == load_labels(data).numpy())
    job.save_tables(study_epochs(features, correct, Score(kernel, measure)))


@register_study("epochs", position=150)
def plan(subject: Subject) -> Iterator[Study]:
    models = [member.source for member in subject.members.values()][::2]
    stage = epochs.of(subject.label, data=subject.dataset.images, models=models, **subject.settings.score.arguments)
    caption = "The first model of each run, against its own last epoch."
    spread = "In (b) they are one standard deviation over models."
    median = f"{subject.settings.score.title} (median)"
    plots = {
        "Scores against the last epoch": Series("scores", "Epoch", median, whiskers=QUANTILES),
        "Points that have settled": Series("settled", "Epoch", "Share of points", limits=(0, 1), whiskers=spread),
    }
    yield extension(5, "Across epochs", subject, stage, caption, plots, needs=[Need.TRAINING])
