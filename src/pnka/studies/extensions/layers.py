"""How the scores between two seeds change with depth."""

from collections.abc import Iterator, Mapping

import pandas as pd
from torch import Tensor

from pnka.datasets.stored import stored_images
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.registry import Measure
from pnka.models.inference import batch_size, features_by_depth
from pnka.models.stages import Model, load_network
from pnka.report.plots import Series
from pnka.studies.extensions.summaries import QUANTILES, extension, quantile_band, reported
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

POOLED_GRID = 4


def study_layers(first: Mapping[str, Tensor], second: Mapping[str, Tensor], score: Score) -> Tables:
    """Both arguments give the features after each depth, shallowest first."""
    scores = pd.DataFrame({depth: score(first[depth], second[depth]) for depth in first})
    shallowest, deepest = scores.columns[[0, -1]]
    rows = [quantile_band("scores", "median, 5th to 95th percentile", depth, scores[depth]) for depth in scores]
    rho = {depth: spearman(scores[depth], scores[deepest]) for depth in scores}
    rows += [{"part": "rho", "series": "rank correlation", "x": depth, "value": rho[depth]} for depth in scores]
    medians = scores.median()
    return reported(
        pd.DataFrame(rows),
        f"The median score is {medians[shallowest]:.3f} after {shallowest} and {medians[deepest]:.3f} after {deepest}, "
        f"and is lowest after {medians.idxmin()} ({medians.min():.3f}). Scores at the first and the last depth have a "
        f"rank correlation of {rho[shallowest]:.2f}.",
    )


@step(version=1)
def layers(job: Job, data: Artifact, models: list[Model], weights: str, kernel: Kernel, measure: Measure) -> None:
    images, device = stored_images(data), job.runtime.device
    size, networks = batch_size(device, images.shape), [load_network(model, weights, device) for model in models]
    first, second = (features_by_depth(network, images.batches(size), device, POOLED_GRID) for network in networks)
    job.save_tables(study_layers(first, second, Score(kernel, measure)))


@register_study("layers", position=140)
def plan(subject: Subject) -> Iterator[Study]:
    stage = layers.of(
        subject.label,
        data=subject.dataset.images,
        models=[member.source for member in subject.members.values()][:2],
        weights=subject.settings.weights,
        **subject.settings.score.arguments,
    )
    caption = (
        f"One pair of seeds. Feature maps are averaged down to {POOLED_GRID} x {POOLED_GRID}, and pool is the "
        "penultimate layer."
    )
    plots = {
        "Scores by depth": Series("scores", "Depth", f"{subject.settings.score.title} (median)", whiskers=QUANTILES),
        "Against the penultimate scores": Series("rho", "Depth", "Rank correlation", level=0),
    }
    yield extension(4, "Across layers", subject, stage, caption, plots, needs=[Need.DEPTHS])
