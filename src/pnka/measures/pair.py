"""Two models' features of the same points, with the work that measures share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.measures.rows import Products, RowProducts
from pnka.measures.side import Side, multiply_together, sides_of
from pnka.measures.unit_rows import products_across_units

HUGE = 20  # times the median length. Such a row is in every other point's kernel row, and outweighs the rest of it.


class Dominant(NamedTuple):
    """What hides the rest of the features."""

    directions: int
    huge_rows: int
    shares: tuple[float, ...]  # of A's kernel and of B's, that these hold


class Pair:
    """Two models' features of the same points. Each piece of work is done once, and only when it is asked for.

    Args:
        a, b: (N, ...) features of the same points in the same order. A `Matrix` says whether to standardize.
            Pairs that are made from the same `Side` share its work, and take their options from it.
        options: `kernel` and `bandwidth`, as for `pnka`; `k`, the number of neighbors; `reference`, the rows that all
            points are placed among; and `units`, (N,) whole numbers that points share if they are not independent.

    Attributes:
        a: The first model's features. `a.read(rows)` gives a block of them as a tensor, which must not be written to.
        b: The second model's.
        units: Each point's unit in `units.codes`, with rows that are equal in both models as one unit.
    """

    def __init__(self, a: Any, b: Any, **options: Any) -> None:
        first, second = (a, b) if isinstance(a, Side) else sides_of([Matrix.of(a, "A"), Matrix.of(b, "B")], **options)
        self.sides = first, second
        self.a, self.b = first.matrix, second.matrix
        self.kernel, self.bandwidth, self.k = first.kernel, first.bandwidth, first.k
        self.reference, self.units = first.reference, first.units

    def __len__(self) -> int:
        return len(self.a)

    @property
    def reference_rows(self) -> np.ndarray:
        """The rows that the points are placed among. Unlike `reference`, it is never None."""
        return self.sides[0].reference_rows

    def among(self, reference: np.ndarray | None) -> "Pair":
        """The same features, placed among these rows."""
        return Pair(*(side.among(reference) for side in self.sides))

    def against(self, other: Matrix, reference: np.ndarray | None) -> "Pair":
        """A with the same options, beside `other` and among these rows."""
        options = {"kernel": self.kernel, "bandwidth": self.bandwidth, "k": self.k, "units": self.units.named}
        return Pair(self.a, other, reference=reference, **options)

    def shuffled(self, seed: int = 0) -> "Pair":
        """What chance gives: the pair with B's rows in a random order. Copies of a row stay copies."""
        distinct, places = np.unique(self.units.originals, return_inverse=True)
        order = np.random.default_rng(seed).permutation(distinct)[places]
        first, second = self.sides
        return Pair(first, replace(second, matrix=self.b.select(order)))

    @property
    def counted_once(self) -> "Pair":
        """The pair whose reference has each distinct row once. The unbiased score and dominance are found on it."""
        return self._without_copies or self

    @cached_property
    def _without_copies(self) -> "Pair | None":
        first, second = (side.counted_once for side in self.sides)
        return None if first is self.sides[0] else Pair(first, second)

    @cached_property
    def _products(self) -> Products:
        return self.sides[0].products_with(self.sides[1])

    @property
    def products(self) -> RowProducts:
        """Of equation 1's kernel rows."""
        return self._products["pnka"]

    @cached_property
    def unbiased_products(self) -> RowProducts:
        """Of the kernel rows without each point's own unit."""
        if self._without_copies:
            return self._without_copies.unbiased_products
        return products_across_units(*self.sides) if self.units.join_distinct_rows else self._products["unbiased"]

    @property
    def forms(self) -> Products:
        """Both kinds of product, by the name of their measure."""
        return {"pnka": self.products, "unbiased": self.unbiased_products}

    @property
    def cka(self) -> float:
        """The similarity of the two representations as a whole."""
        return self.products.alignment().item()

    @property
    def chance(self) -> float:
        """The mean PNKA once B's rows are shuffled."""
        return self.products.chance(self.reference)

    @property
    def top_shares(self) -> tuple[float, float]:
        """How much of each model's linear kernel its top direction holds."""
        first, second = self.counted_once.sides
        return first.spectrum.share_of_top(1), second.spectrum.share_of_top(1)

    @property
    def dominant(self) -> Dominant | None:
        """The directions and the huge rows that hide all else in either kernel, if there are such."""
        return self.counted_once._peeled[0]

    @property
    def beyond(self) -> "Pair | None":
        """The pair without what is `dominant`. Its features are worked out as they are read."""
        return self.counted_once._peeled[1]

    @cached_property
    def _peeled(self) -> "tuple[Dominant, Pair] | tuple[None, None]":
        """Huge rows leave the reference. Then directions go, gap by gap, since smaller ones may hide behind larger."""
        rest, directions = self, 0
        shares_left = np.ones(2)
        huge_rows = self._huge_rows()
        if len(huge_rows):
            rest = self.among(np.setdiff1d(self.reference_rows, huge_rows))
            squares = self._on_cpu(self.products.first.squares, self.products.second.squares)
            shares_left -= squares[:, huge_rows].sum(axis=1) / squares[:, self.reference_rows].sum(axis=1)
        while count := max(side.dominant_count for side in rest.sides):
            first, second = (side.beyond(count) for side in rest.sides)
            if first is None:  # A has nothing more that B could have lost
                break
            shares_left *= [1 - side.spectrum.share_of_top(count) for side in rest.sides]
            rest = Pair(first, second or rest.sides[1])
            directions += count
            if second is None:  # B has lost it all
                break
        if rest is self:
            return None, None
        return Dominant(directions, len(huge_rows), tuple((1 - shares_left).tolist())), rest

    def _huge_rows(self) -> np.ndarray:
        """Those of the reference, if the others can serve as one. So many can be huge that they leave no gap."""
        rows, none = self.reference_rows, np.zeros(0, int)
        if self.kernel != "linear":
            return none
        squared_lengths = self._on_cpu(self.products.first.own, self.products.second.own)[:, rows]
        medians = np.median(squared_lengths, axis=1, keepdims=True)
        is_huge = (squared_lengths > HUGE**2 * medians).any(axis=0)
        others = rows[~is_huge]
        if not is_huge.any() or len(others) <= MIN_ROWS:
            return none
        are_constant = any(Centered.of(matrix.select(others)).is_constant() for matrix in (self.a, self.b))
        return none if are_constant else rows[is_huge]

    @staticmethod
    def _on_cpu(first: Tensor, second: Tensor) -> np.ndarray:
        return torch.stack([first, second]).cpu().numpy()

    @property
    def neighbors(self) -> tuple[Tensor, Tensor]:
        """For each model, the (N, k) rows of each point's nearest neighbors, nearest first; -1 for a row of zeros."""
        return self.sides[0].neighbors, self.sides[1].neighbors

    @cached_property
    def ranks(self) -> Tensor:
        """(N, k) places of A's neighbors among B's, from 1, in float64. A place is 0 if absent, or NaN."""
        in_a, in_b = self.neighbors
        sorted_b, order = in_b.sort(dim=1)
        places = torch.searchsorted(sorted_b, in_a).clamp_(max=self.k - 1)
        is_shared = sorted_b.gather(1, places) == in_a
        ranks = torch.where(is_shared, order.gather(1, places) + 1, 0)
        return torch.where((in_a < 0) | (in_b < 0), torch.nan, ranks.double())


def pairs_of(ys: Sequence[Matrix], zs: Sequence[Matrix], **options: Any) -> list[list[Pair]]:
    """A row of pairs for each of `ys`. Each matrix's own work is done once.

    Args:
        ys, zs: Features of the same points in the same order.
        options: As for `Pair`.
    """
    sides = sides_of([*ys, *zs], **options)
    firsts, seconds = sides[: len(ys)], sides[len(ys) :]
    prepare_pairs(firsts, seconds)
    return [[Pair(first, second) for second in seconds] for first in firsts]


def prepare_pairs(ys: Sequence[Side], zs: Sequence[Side]) -> None:
    """Share the work of scoring each of `ys` with each of `zs`."""
    multiply_together(ys, zs)
    multiply_together([y.counted_once for y in ys], [z.counted_once for z in zs])
