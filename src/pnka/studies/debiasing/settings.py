"""The settings of the word study. configs/words/ explains each field."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import PositiveInt

from pnka.datasets.words.cooccurrence import Counting
from pnka.errors import require
from pnka.models.embeddings.gender_preserving import GenderPreserving
from pnka.models.embeddings.glove import Glove


@dataclass
class Words:
    source: Literal["published", "trained", "toy", "own", "none"]
    reference: Literal["sembias", "vocabulary"]
    runs: PositiveInt
    corpus: str | None
    counting: Counting
    glove: Glove
    gp: GenderPreserving
    urls: dict[str, str | list[str]]
    baseline: str | None = None
    debiased: Any = field(default_factory=list)  # one path or a list of them

    def __post_init__(self) -> None:
        self.debiased = [str(path) for path in (self.debiased if isinstance(self.debiased, list) else [self.debiased])]
        require(self.corpus is None or self.source == "trained", "corpus is used only with words=trained")
        if self.source == "own":
            require(self.baseline and self.debiased, "baseline and words.debiased must both be given with words=own")
        else:
            require(not self.baseline and not self.debiased, "baseline and words.debiased are used only with words=own")
