"""The outline of a study of a user's models."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TypeVar

from pnka.datasets.dataset import Dataset
from pnka.datasets.stored import stored_images
from pnka.engine.resolver import Resolver
from pnka.errors import require, warn
from pnka.models.trial import screen
from pnka.paper.departures import CHOICES_WHERE_SILENT, analysis_departures
from pnka.pipeline.config import load_settings
from pnka.pipeline.drawing import drawing_code
from pnka.pipeline.given.intake import Given, assumptions, computed, lacks_of, warn_of_mistakes
from pnka.pipeline.outline import File, Outline
from pnka.pipeline.settings import Settings
from pnka.points.points import Points
from pnka.studies import points
from pnka.studies.study import studies_of
from pnka.studies.subject import Need, Subject

Item = TypeVar("Item")
# These choose what `pnka reproduce` trains.
_UNUSED = ("profile", "model", "runs", "weights", "words", "adversary", "training", "compile")
_DESCRIPTIONS = {points.PAGE: "explores the study point by point", points.TABLE: "has every score"}


def study_settings(*overrides: str) -> Settings:
    require_study_keys(overrides)
    settings = load_settings("profile=study", *overrides)
    require_study_target(settings)
    return settings


def require_study_keys(overrides: Sequence[str]) -> None:
    for override in overrides:
        key = override.lstrip("+~").partition("=")[0]
        unused = key.partition(".")[0] in _UNUSED and key != "training.weight_decay"
        names_data = key in ("dataset", "dataset.names")
        require(not (unused or names_data), f"{key} has no effect on a study of your models")


def require_study_target(settings: Settings) -> None:
    require(settings.target in ("report", "extensions"), f"target must be report or extensions, not {settings.target}")


def paired_off(named: dict[str, Item], settings: Settings) -> dict[str, Item]:
    """The models that have a partner, and the odd one out if the attack aims at it."""
    require(len(named) >= 2, f"A study needs two or more models, not {len(named)}")
    if settings.for_studies.attacked == "other":
        return named
    if len(named) % 2:
        warn(f"Models pair off in order, so the odd one out, {[*named][-1]}, is left out.")
    return dict([*named.items()][: len(named) // 2 * 2])


def given_outline(
    dataset: Dataset, described: Points, models: list[Given], settings: Settings, resolver: Resolver, noted: list[str]
) -> Outline:
    """Screens the models on the way, and warns of what is probably a mistake.

    Args:
        described: The inputs, with any metadata.
        noted: The list of an open `noted_warnings`, for the report.
    """
    (data,) = computed(resolver, dataset.images)
    lacks, shape = lacks_of(data, models), stored_images(data).shape
    screens = [screen.of(own.name, data=dataset.images, model=own.member.source) for own in models]
    warn_of_mistakes(models, [artifact.json("screening") for artifact in computed(resolver, *screens)])
    if Need.LABELS in lacks and Need.CLASSES not in lacks:
        warn(f"Errors are not studied, since {lacks[Need.LABELS]}.")

    outsider = models[-1].member if len(models) % 2 else None
    models = models[:-1] if outsider else models
    name = " and ".join(dict.fromkeys(model.architecture for model in models))
    metadata = described.columns if "metadata" in described.facts else None
    facts = [] if metadata is None else [f"The metadata: {described.facts['metadata']}."]
    facts += [f"{outsider.name} is in no pair. The last pair sees the attack on it."] if outsider else []
    members = {position: model.member for position, model in enumerate(models)}
    side = min(shape[2:]) if len(shape) == 4 else None
    subject = Subject(
        name, name, dataset, members, settings.for_studies, lacks, side, metadata=metadata, outsider=outsider
    )
    outline = Outline(
        f"PNKA study: {subject.full_title}",
        f"The studies of Kolling et al., arXiv 2305.19294v1, on {len(models)} models. Their claims are judged by the "
        "same rules as in the reproduction.",
        [subject],
        notices=list(dict.fromkeys(noted)),
        remarks={
            "What was compared": [*assumptions(data, models, lacks), *facts],
            "Departures from the paper": [*analysis_departures(asdict(settings)), *CHOICES_WHERE_SILENT[1:]],
        },
    )
    if len(models) == 2:
        outline.notices.append("With a single pair, intervals resample images or neurons, and do not cover seeds.")
    for study in studies_of(subject):
        if not study.extension or settings.target == "extensions":
            outline.add(subject, study, "Beyond the paper" if study.extension else "Figures and tables")
    stages = points.point_stages(subject, [model.traits.layer for model in models], drawing_code(settings))
    outline.files = {file: File(stages[file], description) for file, description in _DESCRIPTIONS.items()}
    return outline
