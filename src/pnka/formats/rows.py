"""What every reader of features returns."""

from dataclasses import dataclass, field

import numpy as np

from pnka.formats.columns import Column


@dataclass(frozen=True, eq=False)
class NamedRows:
    """Features, and whatever else the file says about their rows.

    Attributes:
        values: (N, ...) features, memory-mapped where the format allows it.
        source: Which part of the file they are, in words. Empty if they are all of it.
        id_column: What the file itself names its rows by.
        others: The columns that are neither features nor that one.
        names: Everything in the file that a flag could name.
    """

    values: np.ndarray
    source: str = ""
    id_column: Column | None = None
    others: list[Column] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[str] | None:
        return None if self.id_column is None else self.id_column.text

    @property
    def labels(self) -> list[Column]:
        """Every column that is not a feature, the ids first."""
        return self.others if self.id_column is None else [self.id_column, *self.others]
