"""Which points are not independent of each other. Such points form one unit, and count once.

A unit is named by the caller, as the tokens of a text are, or it is found here: the copies of one row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from pnka.errors import require
from pnka.measures.matrix import Matrix

PROJECTIONS = 4  # rows that differ do not agree in this many random directions
SAMPLED_ROWS = 64  # for the size of a typical value
MOST_ROUNDING = 1e-3  # as a share of that size


@dataclass(frozen=True, eq=False)
class Units:
    """The units of N points.

    Attributes:
        codes: (N,) each point's unit, numbered from 0.
        originals: (N,) the first row that equals each row in every model. Most rows are their own.
        named: (N,) the units as the caller gave them, if it did.
    """

    codes: np.ndarray
    originals: np.ndarray
    named: np.ndarray | None

    @classmethod
    def of(cls, matrices: Sequence[Matrix], named: np.ndarray | None = None) -> "Units":
        """A copy joins the unit of its original, and the rest of its own unit stays where it is.

        Merging whole units would make one of all texts that start with the same token.
        """
        count = len(matrices[0])
        if named is not None:
            named = np.asarray(named)
            fits = named.shape == (count,) and named.dtype.kind in "iu"
            require(fits, f"units must be one whole number for each of the {count:,} points")
        originals = originals_of(matrices)
        labels = originals if named is None else named[originals]
        return cls(np.unique(labels, return_inverse=True)[1], originals, named)

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def distinct(self) -> np.ndarray:
        """The rows that are no copy of an earlier one, in ascending order."""
        return np.flatnonzero(self.originals == np.arange(len(self.originals)))

    @cached_property
    def repeats(self) -> int:
        """How many rows are copies of an earlier one."""
        return len(self.originals) - len(self.distinct)

    @property
    def join_distinct_rows(self) -> bool:
        """Whether some unit is more than a row and its copies."""
        return self.count < len(self.codes) - self.repeats

    def without_copies(self, rows: np.ndarray) -> np.ndarray:
        """The originals of these rows, each once and in ascending order."""
        return np.unique(self.originals[rows]) if self.repeats else rows

    def batches(self, length: int) -> Iterator[np.ndarray]:
        """All rows, unit by unit. A batch has at most `length` rows, unless it is a single unit."""
        order = np.argsort(self.codes, kind="stable")
        ends = np.bincount(self.codes).cumsum()
        start = 0
        while start < len(order):
            first_unit = self.codes[order[start]]
            last_that_fits = np.searchsorted(ends, start + length, side="right") - 1
            stop = ends[max(first_unit, last_that_fits)]
            yield order[start:stop]
            start = stop


def originals_of(matrices: Sequence[Matrix]) -> np.ndarray:
    """(N,) for each row, the first row that equals it in every matrix but for rounding.

    Each matrix splits the sets of rows that were equal so far, so most inputs are settled by the first.
    """
    originals = np.arange(len(matrices[0]))
    rows, sets = originals.copy(), np.zeros_like(originals)
    for matrix in matrices:
        candidates = matrix if len(rows) == len(matrix) else matrix.select(rows)
        sets = _split(sets, _projections(candidates), _rounding(matrix))
        has_copy = np.bincount(sets)[sets] > 1
        rows, sets = rows[has_copy], sets[has_copy]
        if not len(rows):
            return originals
    _, firsts, places = np.unique(sets, return_index=True, return_inverse=True)
    originals[rows] = rows[firsts][places]
    return originals


def _split(sets: np.ndarray, projections: np.ndarray, rounding: float) -> np.ndarray:
    """New set numbers. Sorting puts equal rows next to each other, so each is held only against the one before."""
    order = np.lexsort((projections[:, 0], sets))
    projections = projections[order]
    with np.errstate(invalid="ignore"):  # values that are not finite are refused later, with their place
        steps = np.abs(np.diff(projections, axis=0)).max(axis=1)
    own_rounding = 1e-13 * np.abs(projections[1:]).max(axis=1)
    continues = (np.diff(sets[order]) == 0) & (steps <= rounding + own_rounding)
    found = np.zeros_like(sets)
    found[order[1:]] = (~continues).cumsum()
    return found


def _projections(matrix: Matrix) -> np.ndarray:
    """(N, PROJECTIONS) float64. Two rows differ in these by about as much as in a typical column."""
    directions = np.random.default_rng(0).normal(size=(matrix.width, PROJECTIONS)) / matrix.width**0.5
    weights = torch.from_numpy(directions).to(matrix.device)
    projections = np.empty((len(matrix), PROJECTIONS))
    for rows in matrix.row_spans():
        projections[rows] = (matrix.read(rows).detach().double() @ weights).cpu().numpy()
    return projections


def _rounding(matrix: Matrix) -> float:
    """How far one input's features can differ between batches: the error of a float32 sum as long as a row."""
    rows = np.random.default_rng(0).choice(len(matrix), min(len(matrix), SAMPLED_ROWS), replace=False)
    columns = slice(0, None, 1 + matrix.width // 1024)
    sample = matrix.select(np.sort(rows)).read(columns=columns).detach().double()
    deviations = (sample - sample.median(dim=0).values).abs()
    # A median, so that a huge row or column does not make the others look equal.
    typical = deviations[deviations > 0].median().nan_to_num().item()
    return typical * min(MOST_ROUNDING, matrix.width * torch.finfo(torch.float32).eps)
