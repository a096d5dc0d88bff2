"""How similar are different architectures, and are the same points dissimilar in each?"""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.registry import Measure
from pnka.report.plots import Heatmap
from pnka.studies.extensions.summaries import averaged, extension, reported
from pnka.studies.runs import Run, load_runs
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject


def study_architectures(runs: Mapping[str, list[Run]], score: Score) -> Tables:
    own = {name: [score(a.features, b.features) for a, b in pairs] for name, pairs in runs.items()}
    rows: list[dict[str, object]] = []
    for left, right in product(runs, repeat=2):
        place = {"series": left, "x": right}
        for number, (first, second) in enumerate(zip(runs[left], runs[right], strict=True)):
            # Always across the two seeds of a run: models of one seed share their batches.
            scores = [score(first[side].features, second[1 - side].features) for side in (0, 1)]
            rows.append({"part": "mean", **place, "value": np.nanmean(scores)})
            others = [scores for other, scores in enumerate(own[right]) if other != number]
            rho = np.mean([spearman(own[left][number], scores) for scores in others]) if others else np.nan
            rows.append({"part": "rho", **place, "value": rho})
    summary = averaged(rows)
    if len(runs) == 1:
        return reported(summary, "Only one architecture was trained, so there is nothing to compare it with.")
    value = summary.groupby(["part", summary.series == summary.x])["value"].mean()
    return reported(
        summary,
        f"The mean score is {value['mean', True]:.3f} between seeds of one architecture and {value['mean', False]:.3f} "
        f"between architectures. The scores of independent seed pairs have a rank correlation of "
        f"{value['rho', True]:.2f} within an architecture and {value['rho', False]:.2f} across architectures.",
    )


@step(version=1)
def architectures(job: Job, features: dict[str, list[Artifact]], kernel: Kernel, measure: Measure) -> None:
    runs = {name: load_runs(job, seeds) for name, seeds in features.items()}
    job.save_tables(study_architectures(runs, Score(kernel, measure)))


@register_study("architectures", position=130)
def plan(subject: Subject) -> Iterator[Study]:
    score = subject.settings.score
    stage = architectures.of(subject.dataset.name, features=dict(subject.peers), **score.arguments)
    caption = (
        "(a) Between models of different seeds. (b) Spearman's rho between the seed-to-seed scores of one architecture "
        "and those of another, taken from different runs."
    )
    plots = {
        f"{score.title} (mean)": Heatmap("mean", "Architecture", "Architecture"),
        "Rank correlation of scores": Heatmap("rho", "Architecture", "Architecture"),
    }
    obstacle = "the plain cosine cannot compare layers of other widths" if score.measure.name == "cosine" else None
    yield extension(3, "Across architectures", subject, stage, caption, plots, [Need.TRAINING], obstacle)
