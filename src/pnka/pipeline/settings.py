"""The typed form of configs/. The annotations give the ranges, and pydantic enforces them.

Models and perturbations are open to new names, so each of their entries is checked on its own.
"""

import functools
import time
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from pnka.datasets.dataset import DATASETS, DatasetSettings
from pnka.engine.executors.settings import RunSettings
from pnka.errors import InputError, require, require_choice
from pnka.measures.registry import MEASURES
from pnka.models.architectures.architecture import ARCHITECTURES, Architecture
from pnka.models.external import External
from pnka.models.network import CIFAR_MEAN, CIFAR_STD
from pnka.models.training.recipe import Recipe
from pnka.perturbations import PERTURBATIONS
from pnka.perturbations.pgd import Attack
from pnka.studies.debiasing.settings import Words
from pnka.studies.score import Kernel, Score
from pnka.studies.settings import ATTACKED, Ablation, StudySettings
from pnka.studies.study import STUDIES

Checked = TypeVar("Checked")
_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
_PLAIN_WORDS = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "greater than": "above",
    "less than": "below",
}


@dataclass
class Factors:
    """How one model's training differs from the shared recipe."""

    epoch_factor: PositiveFloat = 1.0
    rate_factor: PositiveFloat = 1.0
    batch_factor: PositiveFloat = 1.0
    padding_factor: NonNegativeFloat = 1.0

    def applied(self, usual: Recipe) -> Recipe:
        return replace(
            usual,
            epochs=max(1, round(usual.epochs * self.epoch_factor)),
            learning_rate=usual.learning_rate * self.rate_factor,
            batch_size=round(usual.batch_size * self.batch_factor),
            augmentation=replace(usual.augmentation, padding=round(usual.augmentation.padding * self.padding_factor)),
        )


@dataclass(frozen=True)
class ModelChoice:
    """An entry of `model`, as it applies to one data set."""

    title: str
    architecture: Architecture | External
    recipe: Recipe


@dataclass
class AdversarialTraining:
    epsilon: PositiveFloat
    step_size: PositiveFloat
    steps: PositiveInt
    epoch_factor: PositiveFloat

    def applied(self, usual: Recipe) -> Recipe:
        attack = Attack(self.epsilon, self.step_size, self.steps)
        return replace(Factors(self.epoch_factor).applied(usual), adversary=attack)


@dataclass
class Settings(RunSettings):
    profile: str
    target: str
    plugins: list[str]
    data_dir: str
    verify_data: bool
    footer: bool
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    runs: PositiveInt
    weights: Literal["best", "last"]
    studies: list[str] | None
    score: str
    kernel: Kernel
    dataset: DatasetSettings
    model: dict[str, Any]
    training: Recipe
    perturbation: dict[str, Any]
    ablation: Ablation
    words: Words
    adversary: AdversarialTraining

    def __post_init__(self) -> None:
        require(
            self.dataset.names or self.words.source != "none", "Without data sets and words, nothing is left to run"
        )
        names = self.model_names
        require(names and len(set(names)) == len(names), "model.names must list one or more models, each once")
        entries = [name for name in self.model if name != "names"]
        for name in names:
            require_choice("each of model.names", name, entries)
        # Worked out now, so that a bad value is refused before hours of training.
        datasets = (*DATASETS, *self.dataset.folders)
        self.model_choices = {(name, data): self._model_choice(name, data) for name in entries for data in datasets}
        self.for_studies = self._study_settings()
        self.began = time.time()  # the time limit counts from here

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + 2 * self.runs)

    @property
    def model_names(self) -> list[str]:
        return validated(list[str], self.model.get("names"), "model", "names")

    def _model_choice(self, name: str, dataset: str) -> ModelChoice:
        entry = validated(dict[str, Any], self.model[name], "model", name)
        datasets = [*DATASETS, *self.dataset.folders]
        usual = {key: value for key, value in entry.items() if key not in datasets}
        choice = self._choice(name, usual, ("model", name))
        own = validated(dict[str, Any], entry.get(dataset, {}), "model", name, dataset)
        changes = {key: value for key, value in own.items() if value is not None}
        return self._choice(name, usual | changes, ("model", name, dataset)) if changes else choice

    def _choice(self, name: str, entry: dict[str, Any], path: tuple[str, ...]) -> ModelChoice:
        rest = {"name": name} | entry
        factors = {field.name: rest.pop(field.name) for field in fields(Factors) if field.name in rest}
        recipe, title = validated(Factors, factors, *path).applied(self.training), rest.pop("title", None)
        if "builder" in rest:
            usual = {"mean": CIFAR_MEAN, "std": CIFAR_STD, "takes_class_count": True}
            return ModelChoice(str(title or name), validated(External, usual | rest, *path), recipe)
        require(name in ARCHITECTURES, f"model.{name}.builder must name its class, as MODULE:CALLABLE")
        return ModelChoice(str(title or ARCHITECTURES[name].title), validated(Architecture, rest, *path), recipe)

    def _study_settings(self) -> StudySettings:
        keys = {name: entry.config_key for name, entry in PERTURBATIONS.items()}
        for key in self.perturbation:
            require(key in (*keys.values(), "names", "attacked"), f"perturbation.{key} is not a setting")
        require_choice("perturbation.attacked", self.perturbation.get("attacked"), ATTACKED)
        names = self.perturbation.get("names")
        chosen = {}
        for name in keys if names is None else validated(list[str], names, "perturbation", "names"):
            require_choice("each of perturbation.names", name, keys)
            values = self.perturbation.get(keys[name], {})
            chosen[name] = validated(PERTURBATIONS[name].kind, values, "perturbation", keys[name])
        attacked, decay = self.perturbation["attacked"], self.training.weight_decay
        for name in self.studies or ():
            require_choice("each of studies", name, STUDIES)
        require_choice("score", self.score, MEASURES)
        score = Score(self.kernel, MEASURES[self.score])
        return StudySettings(self.studies, self.seed, self.weights, score, chosen, attacked, self.ablation, decay)


def validated(kind: type[Checked], values: Any, *path: str) -> Checked:
    """`values` as a `kind`. An error names the key in full, after `path`."""
    try:
        return _adapter(kind).validate_python([values])[0]  # type: ignore[arg-type]
    except ValidationError as failure:
        error = failure.errors()[0]
    keys = [*path, *map(str, error["loc"][1:])]
    if error["type"] == "value_error":  # from a __post_init__, whose messages begin with the field
        raise InputError(".".join([*keys, str(error["ctx"]["error"])]))
    problem = {"unexpected_keyword_argument": "is not a setting", "missing": "must be set"}.get(error["type"])
    if problem is None:
        problem = error["msg"].partition(", unable")[0]
        for theirs, ours in _PLAIN_WORDS.items():
            problem = problem.replace(theirs, ours)
        problem += f", not {error['input']!r}"
    raise InputError(f"{'.'.join(keys)} {problem}")


@functools.cache
def _adapter(kind: type) -> TypeAdapter:
    """Of a list, since pydantic takes rules for a plain dataclass only from a container around it."""
    return TypeAdapter(list[kind], config=_RULES)  # type: ignore[valid-type]
