"""Is a low score a property of the point, or of the models, the reference set and the kernel?"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.alignment import pnka
from pnka.report.plots import Series
from pnka.studies.extensions.summaries import averaged, extension, reported
from pnka.studies.runs import Run, load_runs, share_of, to_numpy
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables, spearman
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Subject

REFERENCE_SHARES = (0.003, 0.01, 0.03, 0.1, 0.3)
BANDWIDTHS = (0.25, 0.5, 1.0, 2.0)
RHO, MEAN = "rank correlation with the usual scores", "mean score"


def study_stability(runs: list[Run], seed: int) -> Tables:
    usual = [Score()(first.features, second.features) for first, second in runs]
    between = {f"{a} and {b}": spearman(usual[a], usual[b]) for a, b in combinations(range(len(runs)), 2)}
    rows: list[dict[str, object]] = [
        {"part": "seeds", "series": "rank correlation", "x": pair, "value": rho} for pair, rho in between.items()
    ]
    count = len(usual[0])
    sizes = sorted({max(3, share_of(count, share)) for share in REFERENCE_SHARES})
    for number, (run, scores) in enumerate(zip(runs, usual, strict=True)):
        first, second = (model.features for model in run)
        order = np.random.default_rng(seed + number).permutation(count)
        variants: dict[tuple[str, float], np.ndarray] = {
            ("reference", size): to_numpy(pnka(first, second, reference=(first[order[:size]], second[order[:size]])))
            for size in sizes
        }
        variants |= {("rbf", bandwidth): Score(Kernel("rbf", bandwidth))(first, second) for bandwidth in BANDWIDTHS}
        for (part, x), variant in variants.items():
            rows.append({"part": part, "series": RHO, "x": f"{x:g}", "value": spearman(scores, variant)})
            rows.append({"part": part, "series": MEAN, "x": f"{x:g}", "value": np.nanmean(variant)})
    summary = averaged(rows)
    rho = summary[summary.series == RHO].set_index(["part", "x"])["value"]
    seeds = (
        f"have a rank correlation of {np.mean(list(between.values())):.2f}" if between else "need two runs to compare"
    )
    return reported(
        summary,
        f"Scores from independent pairs of models {seeds}. Against the usual scores, the rank correlation is "
        f"{rho['reference', f'{sizes[0]:g}']:.2f} with a reference of {sizes[0]:,} points, "
        f"{rho['reference', f'{sizes[-1]:g}']:.2f} with {sizes[-1]:,}, and {rho['rbf', '1']:.2f} with the RBF kernel "
        "at bandwidth 1.",
    )


@step(version=2)
def stability(job: Job, features: list[Artifact], seed: int) -> None:
    job.save_tables(study_stability(load_runs(job, features), seed))


@register_study("stability", position=120)
def plan(subject: Subject) -> Iterator[Study]:
    stage = stability.of(subject.label, features=subject.features, seed=subject.settings.seed)
    caption = "The usual scores use the linear kernel and the whole test set as reference. Correlations are Spearman's."
    value = "Correlation, or mean score"
    plots = {
        "Other pairs of models": Series(
            "seeds", "Runs", "Rank correlation of scores", joined=False, level=0, limits=(-1, 1)
        ),
        "A smaller reference": Series("reference", "Reference points", value, limits=(-1, 1)),
        "The RBF kernel": Series("rbf", "Bandwidth (median distances)", value, limits=(-1, 1)),
    }
    obstacle = subject.settings.score.only_for_pnka("it varies PNKA's own options")
    yield extension(2, "Is a low score a property of the point?", subject, stage, caption, plots, obstacle=obstacle)
