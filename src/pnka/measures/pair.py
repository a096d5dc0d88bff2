"""Two models' features of the same points, with the work that measures share."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures.centering import Centered
from pnka.measures.matrix import MIN_ROWS, Matrix
from pnka.measures.rows import Products, RowProducts
from pnka.measures.side import Side, sides_of
from pnka.measures.spectrum import Spectrum
from pnka.measures.table import product_table

HUGE = 400  # a row's squared length over the median one


class Dominant(NamedTuple):
    directions: int
    shares: tuple[float, ...]  # of A's kernel and of B's, that each one's own top directions hold


class Pair:
    """Each piece of work is done once, and only when it is asked for.

    Args:
        a, b: (N, ...) features of the same points in the same order. A `Matrix` says whether to standardize.
            Pairs that are made from the same `Side` share its work, and take their options from it.
        options: The keywords of `sides_of`.
    """

    def __init__(self, a: Any, b: Any, **options: Any) -> None:
        first, second = (a, b) if isinstance(a, Side) else sides_of([Matrix.of(a, "A"), Matrix.of(b, "B")], **options)
        self.sides, self.a, self.b = (first, second), first.matrix, second.matrix
        self.kernel, self.bandwidth, self.k, self.reference = first.kernel, first.bandwidth, first.k, first.reference

    def against(self, other: Matrix, reference: np.ndarray | None) -> "Pair":
        """A with the same options, beside `other` and among these rows."""
        return Pair(self.a, other, kernel=self.kernel, bandwidth=self.bandwidth, k=self.k, reference=reference)

    @property
    def reference_rows(self) -> np.ndarray:
        return np.arange(len(self)) if self.reference is None else self.reference

    def __len__(self) -> int:
        return len(self.a)

    @cached_property
    def forms(self) -> Products:
        """The products of equation 1's rows and of the unbiased ones, which come from the same passes."""
        return product_table(self.sides[:1], self.sides[1:])[0][0]

    @property
    def products(self) -> RowProducts:
        return self.forms["pnka"]

    @property
    def cka(self) -> float:
        return self.products.alignment().item()

    @property
    def chance(self) -> float:
        """The mean PNKA once B's rows are shuffled."""
        return self.products.chance(self.reference)

    @property
    def top_shares(self) -> tuple[float, float]:
        """How much of each model's linear kernel its top direction holds."""
        first, second = self._spectra()
        return first.shares[0], second.shares[0]

    @property
    def dominant(self) -> Dominant | None:
        """The few directions that hide all others in either kernel, if there are such."""
        return self._split[0]

    @property
    def beyond(self) -> "Pair | None":
        """The pair without the `dominant` directions. Its features are worked out as they are read."""
        return self._split[1]

    @cached_property
    def _split(self) -> "tuple[Dominant, Pair] | tuple[None, None]":
        """Smaller dominant directions may lie behind larger ones, so they are peeled off until none is left."""
        if self.kernel == "linear" and (split := self._without_huge_rows()):
            return split
        rest, removed, left = self, 0, np.ones(2)
        most = max(spectrum.few for spectrum in self._spectra())
        while count := max(spectrum.dominant(most - removed) for spectrum in rest._spectra()):
            first, second = (side.beyond(count) for side in rest.sides)
            if first is None:  # A has nothing more that B could have lost
                break
            left *= [max(0, 1 - sum(spectrum.shares[:count])) for spectrum in rest._spectra()]
            rest, removed = Pair(first, second or rest.sides[1]), removed + count
            if second is None:  # B has lost it all
                break
        return (Dominant(removed, tuple((1 - left).tolist())), rest) if removed else (None, None)

    def _without_huge_rows(self) -> "tuple[Dominant, Pair] | None":
        """Each huge row is a dominant direction, however many there are. The rest is scored among the other rows."""
        rows = self.reference_rows
        sides = self.products.first, self.products.second
        own = np.array([side.own.cpu().numpy()[rows] for side in sides])
        squares = np.array([side.squares.cpu().numpy()[rows] for side in sides])
        is_huge = (own > HUGE * np.median(own, axis=1, keepdims=True)).any(axis=0)
        others = rows[~is_huge]
        if not is_huge.any() or len(others) <= MIN_ROWS:
            return None
        if any(Centered.of(matrix.select(others)).is_constant() for matrix in (self.a, self.b)):
            return None
        first, second = squares[:, is_huge].sum(axis=1) / squares.sum(axis=1)
        return Dominant(int(is_huge.sum()), (first, second)), self.against(self.b, others)

    def _spectra(self) -> list[Spectrum]:
        if self.kernel == "linear" and not all(side.lengths for side in self.sides):
            _ = self.forms  # which finds the lengths that both spectra start from
        return [side.spectrum for side in self.sides]

    @property
    def neighbors(self) -> tuple[Tensor, Tensor]:
        """For each model, the (N, k) rows of each point's nearest neighbors, nearest first; -1 for a row of zeros."""
        return self.sides[0].neighbors, self.sides[1].neighbors

    @cached_property
    def ranks(self) -> Tensor:
        """(N, k) float64: where each of A's neighbors stands among B's, from 1. It is 0 if absent, or NaN."""
        first, second = self.neighbors
        ordered, order = second.sort(dim=1)
        places = torch.searchsorted(ordered, first).clamp_(max=self.k - 1)
        ranks = torch.where(ordered.gather(1, places) == first, order.gather(1, places) + 1, 0)
        return torch.where((first < 0) | (second < 0), torch.nan, ranks.double())


def pairs_of(ys: Sequence[Matrix], zs: Sequence[Matrix], **options: Any) -> list[list[Pair]]:
    """A row of pairs for each of `ys`, with their products. Each matrix's own work is done once.

    Args:
        ys, zs: Features of the same points in the same order.
        options: The keywords of `sides_of`.
    """
    sides = sides_of([*ys, *zs], **options)
    firsts, seconds = sides[: len(ys)], sides[len(ys) :]
    pairs = [[Pair(first, second) for second in seconds] for first in firsts]
    for pair, products in zip(chain(*pairs), chain(*product_table(firsts, seconds)), strict=True):
        pair.forms = products
    return pairs
