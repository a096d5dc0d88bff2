"""The stage and the claims."""

from collections.abc import Iterator

from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.measures.registry import Measure
from pnka.perturbations import PERTURBATIONS, Distortion
from pnka.studies.claims import SHARE, Claim, Rule
from pnka.studies.perturbation.exhibits import exhibits
from pnka.studies.perturbation.perturbed import perturbed_features
from pnka.studies.perturbation.scores import MAIN_SHARE, SHARES, estimate_name, study_perturbation
from pnka.studies.runs import load_runs, right_answers
from pnka.studies.score import Kernel, Score
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject


@step(version=3)
def perturbation(
    job: Job,
    data: Artifact,
    clean: list[Artifact],
    perturbed: list[Artifact],
    kernel: Kernel,
    measure: Measure,
    seed: int,
) -> None:
    runs, score = load_runs(job, clean), Score(kernel, measure)
    job.save_tables(study_perturbation(runs, load_runs(job, perturbed), right_answers(data, runs), score, seed))


def claims(name: str) -> list[Claim]:
    text = f"{PERTURBATIONS[name].adjective} points score lower"
    return [
        Claim(
            text if share == MAIN_SHARE else f"{text} when {share:.0%} are perturbed",
            estimate_name(share),
            f"AUROC, p = {share:.0%}",
            Rule(above=0.6),
            SHARE,
        )
        for share in SHARES
    ]


def obstacle(subject: Subject, name: str) -> str | None:
    """Why this perturbation cannot be applied to the subject, if it cannot."""
    chosen = subject.settings.perturbations[name]
    if not isinstance(chosen, Distortion):
        if subject.settings.attacked == "other" and len(subject.members) == 2 and subject.outsider is None:
            return "perturbation.attacked=other needs a third model"
        return subject.unmet([Need.PIXELS, Need.GRADIENTS])
    if subject.side is not None and subject.side < chosen.smallest_side:
        key = PERTURBATIONS[name].config_key
        return f"the settings under perturbation.{key} need images of at least {chosen.smallest_side} pixels a side"
    return subject.unmet([Need.PIXELS])


@register_study("perturbation", position=30)
def plan(subject: Subject) -> Iterator[Study]:
    for name in subject.settings.perturbations:
        stage = perturbation.of(
            f"{subject.label}/{name}",
            data=subject.dataset.images,
            clean=subject.features,
            perturbed=perturbed_features(subject, name),
            **subject.settings.score.arguments,
            seed=subject.settings.seed,
        )
        title = PERTURBATIONS[name].title
        shown = exhibits(name, title, subject.result(name), subject.settings.score.title)
        yield Study(name, title, stage, shown, claims(name), obstacle=obstacle(subject, name))
