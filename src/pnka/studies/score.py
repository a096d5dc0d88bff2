"""What the studies score points by: PNKA, or any registered measure in its place."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from pnka.engine.stage import Opaque
from pnka.errors import require, require_choice
from pnka.measures.alignment import KERNELS
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES, Measure
from pnka.user_code import code_of


@dataclass
class Kernel:
    name: str = "linear"
    bandwidth: PositiveFloat = 1.0

    def __post_init__(self) -> None:
        require_choice("name", self.name, KERNELS)
        require(self.name == "rbf" or self.bandwidth == 1, "bandwidth has no effect without kernel.name=rbf")


@dataclass(frozen=True)
class Score:
    """Whatever the measure, the studies' tables keep its scores in the column `pnka`."""

    kernel: Kernel = field(default_factory=Kernel)
    measure: Measure = field(default_factory=lambda: MEASURES["pnka"])

    @property
    def title(self) -> str:
        return self.measure.title

    @property
    def is_pnka(self) -> bool:
        return self.measure.name == "pnka"

    @property
    def arguments(self) -> dict[str, Any]:
        """For a step that takes `kernel` and `measure`. As the default, PNKA stays out of the key."""
        key = None if self.is_pnka else [self.measure.name, code_of(self.measure.function)]
        return {"kernel": self.kernel, "measure": Opaque(self.measure, key)}

    def only_for_pnka(self, reason: str) -> str | None:
        """The obstacle to a study that no other measure can stand in for."""
        return None if self.is_pnka else f"{reason}, and score is {self.measure.name}"

    def __call__(self, first: Tensor, second: Tensor) -> np.ndarray:
        """(N,) scores of two models' (N, d) features."""
        return self.of(self.pair(first, second))

    def pair(self, first: Any, second: Any) -> Pair:
        return Pair(first, second, kernel=self.kernel.name, bandwidth=self.kernel.bandwidth)

    def of(self, pair: Pair) -> np.ndarray:
        """Rounded as the features are, so that rounding errors do not rank points whose scores are equal."""
        dtype = torch.promote_types(pair.a.dtype, pair.b.dtype)
        return torch.tensor(self.measure.scores(pair)).to(dtype).double().numpy()


def plain_cosines(pair: Pair) -> np.ndarray:
    """(N,) the baseline that PNKA is meant to improve on. NaN throughout if the widths differ."""
    return MEASURES["cosine"].scores(pair) if pair.a.width == pair.b.width else np.full(len(pair), np.nan)
