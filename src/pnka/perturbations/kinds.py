"""The two kinds of perturbation, and their registry. Each is a dataclass, whose fields are its settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from pnka.registry import LAST, Registry


class Distortion(ABC):
    """Changes each image on its own, the same for every model."""

    @abstractmethod
    def __call__(self, image: Tensor) -> Tensor:
        """(channels, H, W) in and out, as bytes or as floats in [0, 1]. Draw from torch's global generator."""

    @property
    def smallest_side(self) -> int:
        """Smaller images are not studied."""
        return 1


class Adversary(ABC):
    """Changes images so as to mislead one model."""

    @abstractmethod
    def __call__(self, model: Callable[[Tensor], Tensor], pixels: Tensor, labels: Tensor) -> Tensor:
        """(B, channels, H, W) floats in [0, 1], in and out. `model` is in eval mode and returns logits."""


@dataclass(frozen=True)
class Registered:
    kind: type[Distortion | Adversary]
    title: str
    adjective: str
    config_key: str


PERTURBATIONS: Registry[Registered] = Registry("pnka.perturbations")
Kind = TypeVar("Kind", bound=type[Distortion | Adversary])


def register_perturbation(
    name: str, title: str, adjective: str, config_key: str | None = None, position: int = LAST
) -> Callable[[Kind], Kind]:
    """Have every run study the decorated dataclass.

    Args:
        title: Such as "Blur".
        adjective: As in "Blurred points score lower".
        config_key: Its settings are under `perturbation.<config_key>`. By default, `name`.
    """

    def register(kind: Kind) -> Kind:
        PERTURBATIONS.add(name, Registered(kind, title, adjective, config_key or name), position)
        return kind

    return register
