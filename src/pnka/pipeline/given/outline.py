"""The outline of a study of a user's models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from pnka.datasets.dataset import Dataset
from pnka.datasets.stored import load_ids, save_ids, stored_images
from pnka.engine.job import Job
from pnka.engine.resolver import Resolver
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.errors import noted_warnings, require, require_choice, warn
from pnka.models.trial import screen
from pnka.paper.departures import CHOICES_WHERE_SILENT, analysis_departures
from pnka.pipeline.config import load_settings
from pnka.pipeline.drawing import drawing_code
from pnka.pipeline.given.intake import Given, StudyOptions, assumptions, check_setup, computed, lacks_of
from pnka.pipeline.outline import ID, LABEL, PICTURES, File, Outline
from pnka.pipeline.settings import Settings
from pnka.points.points import Points
from pnka.studies import points
from pnka.studies.metadata import by_content
from pnka.studies.study import studies_of
from pnka.studies.subject import Need, Subject

Item = TypeVar("Item")
# These choose what `pnka reproduce` trains.
_UNUSED = ("profile", "model", "runs", "weights", "words", "adversary", "training", "compile")
_OMITTABLE = (ID, PICTURES, LABEL, "all_agree", "all_correct", "confidence")


@dataclass(frozen=True)
class Inputs:
    """What the models are studied on.

    Attributes:
        points: The inputs' ids, with any metadata.
        warnings: Those that reading them gave.
    """

    dataset: Dataset
    points: Points
    warnings: list[str]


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
    inputs: Inputs,
    models: list[Given],
    settings: Settings,
    options: StudyOptions,
    resolver: Resolver,
    warnings: list[str],
) -> Outline:
    """Screens the models on the way, and refuses what is probably a mistake.

    Args:
        warnings: Those that trying the models gave, for the report.
    """
    predictions = [f"prediction_{number}" for number in range(len(models))]
    for name in options.omit:
        require_choice("what to omit", name, dict.fromkeys([*_OMITTABLE, *predictions, *inputs.points.columns]))

    dataset = inputs.dataset
    (data,) = computed(resolver, dataset.images)
    lacks = lacks_of(data, models)
    screens = [screen.of(own.name, data=dataset.images, model=own.member.source) for own in models]
    with noted_warnings() as on_setup:
        check_setup(models, [artifact.json("screening") for artifact in computed(resolver, *screens)], options)
        if Need.LABELS in lacks and Need.CLASSES not in lacks:
            warn(f"Errors are not studied, since {lacks[Need.LABELS]}.")

    paired = models[: len(models) // 2 * 2]
    whole = _subject(inputs, models, data, lacks, settings)
    subject = _without(whole, options.omit)
    compared = [*_on_subset(dataset, resolver), *assumptions(data, paired, lacks)]
    if subject.outsider:
        compared.append(f"{subject.outsider.name} is in no pair. The last pair sees the attack on it.")
    if whole.metadata is not None and not options.omit:
        compared.append(f"The metadata: {inputs.points.facts['metadata']}.")
    on_inputs = inputs.warnings
    if on_inputs and options.omit:
        on_inputs = ["Reading the inputs gave warnings. They are left out here, since they may name what is omitted."]

    outline = Outline(
        f"PNKA study: {subject.full_title}",
        f"The studies of Kolling et al., arXiv 2305.19294v1, on {len(paired)} models. The claims keep the paper's "
        "words: one that speaks of seeds is tested on these pairs of models, however they were made.",
        [subject],
        notices=list(dict.fromkeys([*options.notes, *warnings, *on_inputs, *on_setup])),
        remarks={
            "What was compared": compared,
            "Departures from the paper": [*analysis_departures(asdict(settings)), *CHOICES_WHERE_SILENT[1:]],
        },
        files=_point_files(whole, subject, [model.traits.layer for model in paired], settings, options),
        used_settings=_used_settings(settings),
        omit=options.omit,
    )
    if len(paired) == 2:
        outline.notices.append("With a single pair, an interval does not show how another pair of models would differ.")
    for study in studies_of(subject):
        if not study.extension or settings.target == "extensions":
            outline.add(subject, study, "Beyond the paper" if study.extension else "Figures and tables")
    return outline


def _subject(
    inputs: Inputs, models: list[Given], data: Artifact, lacks: dict[Need, str], settings: Settings
) -> Subject:
    outsider = models[-1].member if len(models) % 2 else None
    paired = models[:-1] if outsider else models
    name = " and ".join(dict.fromkeys(model.architecture for model in paired))
    shape = stored_images(data).shape
    return Subject(
        name,
        name,
        inputs.dataset,
        {position: model.member for position, model in enumerate(paired)},
        settings.for_studies,
        lacks,
        side=min(shape[2:]) if len(shape) == 4 else None,
        metadata=inputs.points.columns if "metadata" in inputs.points.facts else None,
        outsider=outsider,
    )


@step(version=1)
def row_numbers(job: Job, ids: Artifact) -> None:
    rows = range(len(load_ids(ids).rows))
    save_ids(job, rows, rows)


def _without(subject: Subject, omit: tuple[str, ...]) -> Subject:
    """The studies never see what is omitted, so that none of their figures or sentences can give it away."""
    dataset, metadata = subject.dataset, subject.metadata
    if ID in omit:
        dataset = replace(dataset, ids=row_numbers.of(dataset.name, ids=dataset.ids))
    if metadata is not None and omit:
        metadata = metadata.drop(columns=list(omit), errors="ignore")
        metadata = None if metadata.empty else metadata
    return replace(subject, dataset=dataset, metadata=metadata)


def _point_files(
    whole: Subject, shown: Subject, layers: list[str], settings: Settings, options: StudyOptions
) -> dict[str, File]:
    """The table is for the user and has everything. The page is for passing on, and lacks what is omitted."""
    stages = points.point_stages(shown, layers, drawing_code(settings))
    listed = stages[points.TABLE]
    restored = {"ids": whole.dataset.ids, "metadata": None if whole.metadata is None else by_content(whole.metadata)}
    return {
        points.PAGE: File(stages[points.PAGE], "explores the study point by point"),
        points.TABLE: File(replace(listed, arguments=listed.arguments | restored), "has every score"),
    }


def _on_subset(dataset: Dataset, resolver: Resolver) -> list[str]:
    (artifact,) = computed(resolver, dataset.ids)
    ids = load_ids(artifact)
    if len(ids.rows) == len(ids.whole):
        return []
    return [f"{len(ids.rows):,} of {len(ids.whole):,} images are studied, since dataset.test_size asks for no more."]


def _used_settings(settings: Settings) -> dict[str, Any]:
    config = asdict(settings)
    used = {key: value for key, value in config.items() if key not in _UNUSED}
    used["dataset"] = {key: config["dataset"][key] for key in ("train_size", "test_size", "image_size", "channels")}
    used["training"] = {"weight_decay": settings.training.weight_decay}  # one kind of probe takes it
    return used
