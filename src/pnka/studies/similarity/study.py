"""The stage and the claims."""

import math
from collections.abc import Iterator

from pnka.compare.cautions import CHANCE, DOMINANCE
from pnka.datasets.stored import load_ids, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import Stage, step
from pnka.engine.store import Artifact
from pnka.measures.registry import Measure
from pnka.studies.claims import CORRELATION, SHARE, Claim, Rule
from pnka.studies.pictures import are_pictures, picture, small_png
from pnka.studies.runs import load_runs, right_answers
from pnka.studies.score import Kernel, Score
from pnka.studies.similarity.exhibits import exhibits
from pnka.studies.similarity.scores import LOW_SCORE, lowest_points, study_similarity
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

LOWEST_IMAGES = 10

# The cautions are about how high the scores are. A claim about their order has its own level of chance, and stands.
SIMILAR = Claim(
    "Seeds give similar representations", "cka", "CKA", Rule(above=0.9), SHARE, undermined_by=[CHANCE, DOMINANCE]
)
MATCHES_CKA = Claim(
    "Mean PNKA matches CKA",
    "mean_minus_cka",
    "mean PNKA minus CKA",
    Rule(-0.02, 0.02),
    CORRELATION,
    undefined="only PNKA's mean is tied to CKA, and score names another measure",
    undermined_by=[CHANCE, DOMINANCE],
)
FEW_DISSIMILAR = Claim(
    "A few points are dissimilar",
    "tail_ratio",
    "lower tail over upper tail (1st and 99th percentile from the median)",
    Rule(above=1.5),
    (0, math.inf),
    undefined="the upper half of the scores are all the same",
    remark=lambda estimates: f"{estimates['value']['share_low']:.1%} under {LOW_SCORE}",
    undermined_by=[CHANCE, DOMINANCE],
)
DISAGREED = Claim(
    "Disagreed points score lower",
    "auroc_disagreement",
    "AUROC",
    Rule(above=0.6),
    SHARE,
    undefined="a group is empty: the models of a pair agree on every point, or on none",
)
MISCLASSIFIED = Claim(
    "Misclassified points score lower",
    "auroc_errors",
    "AUROC",
    Rule(above=0.6),
    SHARE,
    undefined="a group is empty: both models of a pair are right on every point, or on none",
    needs=[Need.LABELS],
)


@step(version=4)
def similarity(
    job: Job, data: Artifact, ids: Artifact, features: list[Artifact], kernel: Kernel, measure: Measure
) -> None:
    runs, inputs, classes = load_runs(job, features), stored_images(data), data.json("classes")
    names = load_ids(ids).kept()
    tables = study_similarity(runs, right_answers(data, runs), Score(kernel, measure), names)
    lowest = lowest_points(tables["points"], LOWEST_IMAGES)
    lowest["id"] = [names[point] for point in lowest.point]
    lowest["class"] = [classes[label] if classes else "" for label in load_labels(data)[lowest.point.tolist()]]
    lowest["png"] = [small_png(picture(inputs, point)) if are_pictures(inputs) else None for point in lowest.point]
    job.save_tables(tables | {"lowest": lowest})


def scores_stage(subject: Subject) -> Stage:
    data, score = subject.dataset, subject.settings.score
    return similarity.of(subject.label, data=data.images, ids=data.ids, features=subject.features, **score.arguments)


@register_study("similarity", position=10)
def plan(subject: Subject) -> Iterator[Study]:
    claims = [SIMILAR, MATCHES_CKA, FEW_DISSIMILAR, DISAGREED, MISCLASSIFIED]
    yield Study("similarity", "Scores between models", scores_stage(subject), exhibits(subject), claims)
