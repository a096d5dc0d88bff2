"""The settings that studies share. configs/config.yaml explains each field."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveInt

from pnka.errors import require
from pnka.perturbations import Adversary, Distortion
from pnka.studies.score import Score

Fraction = Annotated[float, Field(gt=0, lt=1)]
ATTACKED = ("first", "second", "both", "each", "other")
PROBES = ("logistic", "sgd", "own_layer")


@dataclass
class Ablation:
    image_fraction: Fraction
    neuron_fraction: Fraction
    random_draws: PositiveInt
    probe_images: PositiveInt | None
    probe_iterations: PositiveInt
    probe_classes: PositiveInt | None = None
    probe: float | str = "logistic"

    def __post_init__(self) -> None:
        known = self.probe in PROBES if self.penalty is None else self.penalty > 0
        require(known, f"probe must be one of {', '.join(PROBES)}, or a penalty above 0, not {self.probe!r}")

    @property
    def penalty(self) -> float | None:
        return None if isinstance(self.probe, str) else self.probe


@dataclass(frozen=True)
class StudySettings:
    studies: list[str] | None  # by their registered names; None for all
    seed: int
    weights: str
    score: Score
    perturbations: dict[str, Distortion | Adversary]  # by their registered names
    attacked: str
    ablation: Ablation
    weight_decay: float  # that the models were trained with
