"""What a study is about: two or more models that see the same inputs, wherever they came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import pandas as pd

from pnka.datasets.dataset import Dataset
from pnka.engine.stage import Load, Opaque, Stage
from pnka.models import stages
from pnka.models.network import Blueprint
from pnka.studies.settings import StudySettings

# The costs of a forward pass and of an attack step, in training steps.
FORWARD, ATTACK_STEP = 1 / 3, 2 / 3


class Need(StrEnum):
    CLASSES = "classes"  # every input has a class
    LABELS = "labels"  # and those classes are the model's outputs
    PIXELS = "pixels"  # the inputs are images with values in [0, 1]
    GRADIENTS = "gradients"  # of the logits, by the inputs
    TRAINING = "training"  # histories, snapshots and a way to train again
    DEPTHS = "depths"  # a known chain of layers


@dataclass(frozen=True)
class Member:
    """One model. `source` is the stage that makes it, or the network itself."""

    name: str
    source: Stage | Opaque


@dataclass(frozen=True, eq=False)
class Subject:
    """An even number of models, which pair off in order into independent runs.

    Attributes:
        members: By seed, or by position where seeds are unknown.
        lacks: For each need that it cannot meet, the reason.
        side: The shorter side of the images, in pixels, if it is known.
        blueprint: What the models are built from, if they share it; for the time estimate.
        metadata: A row for each input.
        robust: Another seed, trained adversarially.
        outsider: A model in no pair, for `perturbation.attacked=other`.
        peers: The features of every architecture that is studied on this data set, by title.
    """

    name: str
    title: str
    dataset: Dataset
    members: Mapping[int, Member]
    settings: StudySettings
    lacks: Mapping[Need, str] = field(default_factory=dict)
    side: int | None = None
    blueprint: Blueprint | None = None
    metadata: pd.DataFrame | None = None
    robust: Member | None = None
    outsider: Member | None = None
    peers: Mapping[str, list[Stage]] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.dataset.name}/{self.name}"

    @property
    def full_title(self) -> str:
        return f"{self.title}, {self.dataset.title}"

    def result(self, study: str) -> str:
        """The name by which figures and tables refer to a study of this subject."""
        return f"{study}/{self.label}"

    def unmet(self, needs: Iterable[Need]) -> str | None:
        """Why the first of these needs cannot be met, if one cannot."""
        return next((self.lacks[need] for need in needs if need in self.lacks), None)

    @cached_property
    def features(self) -> list[Stage]:
        """Each member's features and logits on the test set; `studies.runs.load_runs` reads them."""
        return [self.features_of(member) for member in self.members.values()]

    def features_of(self, member: Member, kind: str = "clean", perturbed: Stage | None = None) -> Stage:
        return stages.features.of(
            f"{self.label}/{member.name}/{kind}",
            self.load(FORWARD),
            data=self.dataset.images,
            model=member.source,
            weights=self.settings.weights,
            perturbed=perturbed,
        )

    def load(self, passes: float) -> Load | None:
        """The work of so many training passes over the test set."""
        return None if self.blueprint is None else Load(self.blueprint, passes * self.dataset.test_size)
