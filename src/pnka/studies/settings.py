"""The settings that studies share. configs/config.yaml explains each field."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from pnka.errors import require, require_choice
from pnka.measures import pnka
from pnka.measures.alignment import KERNELS
from pnka.perturbations import Adversary, Distortion

Fraction = Annotated[float, Field(gt=0, lt=1)]
ATTACKED = ("first", "second", "both", "each", "other")
PROBES = ("logistic", "sgd", "own_layer")


@dataclass
class Kernel:
    name: str = "linear"
    bandwidth: PositiveFloat = 1.0

    def __post_init__(self) -> None:
        require_choice("name", self.name, KERNELS)
        require(self.name == "rbf" or self.bandwidth == 1, "bandwidth has no effect without kernel.name=rbf")

    def pnka(self, first: Tensor, second: Tensor, reference: tuple[Tensor, Tensor] | None = None) -> np.ndarray:
        scores = pnka(first, second, kernel=self.name, bandwidth=self.bandwidth, reference=reference)
        return scores.cpu().numpy().astype(float)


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
    seed: int
    weights: str
    kernel: Kernel
    perturbations: dict[str, Distortion | Adversary]  # by their registered names
    attacked: str
    ablation: Ablation
    weight_decay: float  # that the models were trained with
