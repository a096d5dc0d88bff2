"""How to train."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from pnka.perturbations.pgd import Attack

BelowOne = Annotated[float, Field(ge=0, lt=1)]


@dataclass
class Augmentation:
    padding: Annotated[int, Field(ge=0, le=32)]
    flip: bool
    jitter: Annotated[float, Field(ge=0, le=1)]
    rotation: Annotated[float, Field(ge=0, le=180)]


@dataclass
class Recipe:
    """configs/training/paper.yaml explains each field."""

    epochs: PositiveInt
    batch_size: Annotated[int, Field(ge=2)]  # BatchNorm cannot train on one image
    learning_rate: PositiveFloat
    momentum: BelowOne
    weight_decay: BelowOne
    schedule: Literal["steps", "triangle"]
    step_epochs: PositiveInt
    step_factor: PositiveFloat
    warmup: BelowOne
    augmentation: Augmentation
    validate_every: PositiveInt
    holdout: BelowOne
    snapshots: PositiveInt
    precision: Literal["auto", "float32", "bfloat16", "float16"]
    adversary: Attack | None = None

    def learning_rate_at(self, step: int, steps_per_epoch: int) -> float:
        if self.schedule == "steps":
            return self.learning_rate * self.step_factor ** (step // steps_per_epoch // self.step_epochs)
        # Taken at the middle of the step, so that neither the first nor the last step has a rate of 0.
        progress = (step + 0.5) / (self.epochs * steps_per_epoch)
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        return self.learning_rate * (1 - progress) / (1 - self.warmup)

    def images_kept(self, count: int) -> int:
        """How many of so many training images are trained on. The others are held out."""
        return count - math.ceil(self.holdout * count)

    def validates_after(self, epoch: int) -> bool:
        return epoch % self.validate_every == 0 or epoch == self.epochs

    def snapshot_epochs(self) -> list[int]:
        """Log-spaced epochs, ending with the last."""
        spaced = {round(self.epochs ** (index / max(1, self.snapshots - 1))) for index in range(self.snapshots - 1)}
        return sorted(spaced | {self.epochs})
