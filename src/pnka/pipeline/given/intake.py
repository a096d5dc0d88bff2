"""Takes in a user's models and data: what they allow, and what the user should be told before the long work."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from scipy.stats import binom

from pnka.datasets.stored import has_split, labels_fit, stored_images
from pnka.engine.executors.base import InlineExecutor
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Stage, in_order
from pnka.engine.store import Artifact
from pnka.engine.task import Placement
from pnka.errors import InputError, require, warn
from pnka.measures.memory import CPU
from pnka.models.inference import batch_size
from pnka.models.trial import Traits, are_pixels
from pnka.pipeline.manifest import says_complete
from pnka.saving import require_replaceable, write_together
from pnka.studies.subject import Member, Need

FEWEST_INPUTS = 20
CLEAR_GAIN = 0.15  # in accuracy, from another normalization


@dataclass(frozen=True)
class Given:
    """One of the user's models. `architecture` names its class or builder."""

    member: Member
    architecture: str
    traits: Traits

    @property
    def name(self) -> str:
        return self.member.name


@dataclass(frozen=True)
class StudyOptions:
    """What `pnka study` and `study_models` both take, besides the models, the data and the settings.

    Attributes:
        notes: Remarks that open the report.
        omit: Columns, "id" or "pictures", which no page or figure may show.
        as_given: Go on even if the classes seem to be in another order, or another normalization seems to be meant.
    """

    notes: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()
    as_given: bool = False

    def doubt(self, evidence: str) -> None:
        """Refuse a setup that the evidence speaks against, unless the user insists on it."""
        require(self.as_given, f"{evidence} If it is right as it is, pass --as-given or as_given=True.")
        warn(f"{evidence} It is studied as given.")


def save_study(
    folder: str | Path, files: Mapping[str, bytes | str], complete: bool, inputs: Sequence[Path] = ()
) -> None:
    """A study with holes never replaces a whole one."""
    require_replaceable(folder, files, inputs, kind="study")
    require(
        complete or not says_complete(Path(folder)),
        f"This study is not complete, so the complete one in {folder} stays. Run it again, or choose another folder.",
    )
    write_together(folder, files, inputs, kind="study")


def here(device: str = "cpu", progress: bool = False) -> InlineExecutor:
    """Runs stages in the caller's process, and leaves its settings alone."""
    return InlineExecutor([Placement(device, torch.get_num_threads(), False, progress, own_process=False)])


def computed(resolver: Resolver, *stages: Stage) -> list[Artifact]:
    """Run these stages now. Nothing is worth doing without them, so a failure is raised."""
    ordered = in_order(list(stages))
    resolver.find_cached(ordered)
    for stage in ordered:
        if stage not in resolver.artifacts:
            for source in stage.sources:
                resolver.provide(source)
            task = resolver.task(stage)
            outcome = here().submit(task).result()
            if outcome.error:
                raise InputError(outcome.error)
            resolver.artifacts[stage] = Artifact.open(resolver.store.folder(task.key))
    return [resolver.artifacts[stage] for stage in stages]


def require_enough(inputs: int) -> None:
    require(inputs >= FEWEST_INPUTS, f"There are {inputs} inputs. The studies need {FEWEST_INPUTS} or more.")


def lacks_of(data: Artifact, models: Sequence[Given]) -> dict[Need, str]:
    inputs, classes, outputs = stored_images(data), data.json("classes"), models[0].traits.outputs
    require_enough(len(inputs))
    for model in models:
        require(
            model.traits.outputs == outputs,
            f"{models[0].name} has {outputs} outputs and {model.name} has {model.traits.outputs}, so their predictions "
            "cannot be compared. pnka.compare_models scores any two models.",
        )
    lacks = {
        Need.TRAINING: "the models were not trained by pnka",
        Need.DEPTHS: "the order of the layers is not known; pnka.compare_layers takes their names",
    }
    if len(classes) < 2:
        lacks[Need.CLASSES] = lacks[Need.LABELS] = "the inputs have no labels, or only one class"
    elif not labels_fit(data, outputs):
        lacks[Need.LABELS] = f"the data has {len(classes)} classes, and the models have {outputs} outputs"
    if len(inputs.shape) != 4:
        lacks[Need.PIXELS] = f"the inputs have the shape {inputs.shape[1:]}, and are not images"
    elif not all(map(are_pixels, inputs.batches(batch_size(CPU, inputs.shape)))):
        lacks[Need.PIXELS] = (
            "the inputs are not pixels in [0, 1]; take Normalize out of the loader, and pass mean and std"
        )
    for model in models:
        if model.traits.no_gradients:
            lacks[Need.GRADIENTS] = f"{model.name}: {model.traits.no_gradients}"
    return lacks


def check_setup(models: Sequence[Given], screenings: Sequence[dict[str, Any]], options: StudyOptions) -> None:
    """Refuse what would make the results wrong, and warn of what makes them right but probably not as meant."""
    first_with: dict[str, Given] = {}
    for model, found in zip(models, screenings, strict=True):
        if (twin := first_with.setdefault(found["features"], model)) is not model:
            warn(f"{twin.name} and {model.name} give identical features. Are they the same weights?")
        if "accuracy" not in found:
            continue
        measured = f"gets {found['accuracy']:.0%} of {found['images']} images right"
        if found["misplaced"]:
            options.doubt(_on_class_order(model.name, found["misplaced"]))
        elif better := _better_normalization(found):
            options.doubt(f"{model.name} {measured}. With {better}, it gets {found['best_accuracy']:.0%}. Use that.")
        elif _is_near_chance(found):
            warn(f"{model.name} is at or near chance: it {measured}, where guessing gets {found['chance']:.0%}.")


def _on_class_order(model: str, misplaced: dict[str, int]) -> str:
    moves = ", ".join(f"{name!r} as output {output}" for name, output in [*misplaced.items()][:5])
    return (
        f"The classes seem to be in another order than the outputs of {model}, which knows {moves} (from 0). Rename "
        "the class folders so that they sort in the outputs' order, as 00_plane and 01_car do, or renumber the labels."
    )


def _better_normalization(found: dict[str, Any]) -> str | None:
    """In words, if one of the usual ones gains more than the sample's noise could."""
    gain = found.get("best_accuracy", 0) - found["accuracy"]
    if gain < max(CLEAR_GAIN, 2 / found["images"] ** 0.5):
        return None
    mean, std = found["best_normalization"]
    if not mean:
        return "no normalization (no mean and std)"
    return f"the normalization mean {' '.join(map(str, mean))} and std {' '.join(map(str, std))}"


def _is_near_chance(found: dict[str, Any]) -> bool:
    chance, count = found["chance"], found["images"]
    lucky_guess = binom.ppf(0.95, count, chance) / count
    return found["accuracy"] <= max(lucky_guess, chance + 0.1 * (1 - chance))


def assumptions(data: Artifact, models: Sequence[Given], lacks: dict[Need, str]) -> Iterator[str]:
    """What was compared, for the report."""
    for number, (first, second) in enumerate(zip(models[::2], models[1::2], strict=True)):
        yield f"Pair {number}: {first.name} and {second.name}."
    layers = dict.fromkeys(f"{model.traits.layer} ({model.traits.width:,} features)" for model in models)
    yield f"Representation: {'; '.join(layers)}."
    for fact in dict.fromkeys(fact for model in models for fact in model.traits.facts):
        names = [model.name for model in models if fact in model.traits.facts]
        yield f"{'Every model' if len(names) == len(models) else ', '.join(names)}: {fact}"
    if Need.LABELS not in lacks:
        order = textwrap.shorten(", ".join(data.json("classes")), 150, placeholder=" and so on")
        yield f"The outputs are taken to be these classes, in order: {order}."
    elif Need.PIXELS not in lacks:
        yield "Without matching labels, the attack pushes each image away from the model's own prediction."
    if Need.CLASSES not in lacks and not has_split(data, "train"):
        yield "There is no training set, so probes are fitted on half of each class and scored on the other half."
    if Need.PIXELS not in lacks and stored_images(data).shape[2:] != (32, 32):
        yield "The usual strengths of the perturbations are the paper's, which it chose for images of 32 x 32 pixels."
