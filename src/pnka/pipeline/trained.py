"""Subjects whose models this run trains."""

from dataclasses import replace
from pathlib import Path

from pnka.datasets.dataset import DATASETS, Dataset
from pnka.datasets.folder import folder_dataset
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Load, Stage, in_order
from pnka.engine.store import Store
from pnka.measures.memory import CPU
from pnka.models.behavior import behaviors, computes_as_stored
from pnka.models.external import External
from pnka.models.stages import load_network, train
from pnka.models.training.recipe import Recipe
from pnka.pipeline.settings import Settings
from pnka.studies.subject import ATTACK_STEP, FORWARD, Member, Need, Subject


def open_dataset(name: str, settings: Settings) -> Dataset:
    if name in settings.dataset.folders:
        return folder_dataset(name, Path(settings.dataset.folders[name]), settings.dataset)
    return DATASETS[name](settings.dataset, Path(settings.data_dir).absolute(), settings.verify_data)


def trained_subjects(settings: Settings) -> list[Subject]:
    """One for each data set and architecture."""
    subjects = []
    for name in settings.dataset.names:
        dataset = open_dataset(name, settings)
        own = [trained_subject(settings, dataset, model) for model in settings.model_names]
        peers = {subject.title: subject.features for subject in own}
        subjects += [replace(subject, peers=peers) for subject in own]
    return subjects


def trained_subject(settings: Settings, dataset: Dataset, model: str) -> Subject:
    choice = settings.model_choices[model, dataset.name]
    architecture, lacks = choice.architecture, {}

    def member(name: str, seed: int, recipe: Recipe) -> Member:
        effort = 1 + (FORWARD + ATTACK_STEP * recipe.adversary.steps if recipe.adversary else 0)
        load = Load(architecture, effort * recipe.epochs * dataset.train_size)
        arguments = {"data": dataset.images, "architecture": architecture, "recipe": recipe, "seed": seed}
        return Member(name, train.of(f"{dataset.name}/{model}/{name}", load, **arguments))

    if isinstance(architecture, External):
        lacks[Need.DEPTHS] = "the order of its layers is not known; pnka.compare_layers takes their names"
        resolver = Resolver(Store.under(settings.output_dir))
        for numbered in behaviors(architecture.identified()):
            architecture = numbered
            if _still_holds([member("", seed, choice.recipe) for seed in settings.seeds], dataset, resolver):
                break

    # A seed of its own: sharing one with a standard model would hide the noise that it is measured against.
    spare = settings.seeds.stop
    return Subject(
        model,
        choice.title,
        dataset,
        {seed: member(f"seed{seed}", seed, choice.recipe) for seed in settings.seeds},
        settings.for_studies,
        lacks,
        side=dataset.side,
        blueprint=architecture,
        robust=member(f"adversarial{spare}", spare, settings.adversary.applied(choice.recipe)),
    )


def _still_holds(members: list[Member], dataset: Dataset, resolver: Resolver) -> bool:
    """Whether those that have been trained compute what they did then."""
    stages = [member.source for member in members if isinstance(member.source, Stage)]
    resolver.find_cached(in_order(stages))
    return all(
        computes_as_stored(load_network(model, "best", CPU), resolver.artifacts[dataset.images], model)
        for model in filter(None, map(resolver.artifacts.get, stages))
    )
