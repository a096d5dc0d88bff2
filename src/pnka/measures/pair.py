"""Two models' features of the same points, with the work that measures share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.alignment import require_kernel
from pnka.measures.centering import Centered
from pnka.measures.matrix import MIN_ROWS, Matrix, on_one_device, require_paired
from pnka.measures.rows import Products, RowProducts
from pnka.measures.side import Side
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
        kernel, bandwidth: As for `pnka`.
        k: How many neighbors the neighbor measures look at.
        reference: The rows that all points are placed among, in ascending order. By default, all of them.
    """

    def __init__(
        self,
        a: Any,
        b: Any,
        *,
        kernel: str = "linear",
        bandwidth: float = 1.0,
        k: int = 10,
        reference: np.ndarray | None = None,
    ) -> None:
        require_kernel(kernel, bandwidth)
        self.a, self.b = on_one_device(Matrix.of(a, "A"), Matrix.of(b, "B"))
        require_paired(self.a, self.b)
        self.kernel, self.bandwidth, self.k = kernel, bandwidth, k
        self.reference = _checked_reference(reference, len(self.a))
        self.sides = tuple(Side(matrix, kernel, bandwidth, k, self.reference) for matrix in (self.a, self.b))

    @classmethod
    def of(cls, first: Side, second: Side) -> "Pair":
        """Pairs that are made from the same side share its work."""
        pair = cls(
            first.matrix,
            second.matrix,
            kernel=first.kernel,
            bandwidth=first.bandwidth,
            k=first.k,
            reference=first.reference,
        )
        pair.sides = first, second
        return pair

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
    def unbiased_cka(self) -> float:
        """NaN for too few points."""
        return self.forms["unbiased"].alignment().item()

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
            rest, removed = Pair.of(first, second or rest.sides[1]), removed + count
            if second is None:  # B has lost it all
                break
        return (Dominant(removed, tuple((1 - left).tolist())), rest) if removed else (None, None)

    def _without_huge_rows(self) -> "tuple[Dominant, Pair] | None":
        """Each huge row is a dominant direction, however many there are. The rest is scored among the other rows."""
        rows = np.arange(len(self)) if self.reference is None else self.reference
        sides = self.products.first, self.products.second
        own = np.array([side.own.cpu().numpy()[rows] for side in sides])
        squares = np.array([side.squares.cpu().numpy()[rows] for side in sides])
        is_huge = (own > HUGE * np.median(own, axis=1, keepdims=True)).any(axis=0)
        others = rows[~is_huge]
        if not is_huge.any() or len(others) <= MIN_ROWS:
            return None
        if any(Centered.of(matrix.select(others)).is_constant() for matrix in (self.a, self.b)):
            return None
        rest = Pair(self.a, self.b, kernel=self.kernel, bandwidth=self.bandwidth, k=self.k, reference=others)
        first, second = squares[:, is_huge].sum(axis=1) / squares.sum(axis=1)
        return Dominant(int(is_huge.sum()), (first, second)), rest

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
        options: The keywords of `Pair`.
    """
    matrices = on_one_device(*ys, *zs)
    pairs = [[Pair(y, z, **options) for z in matrices[len(ys) :]] for y in matrices[: len(ys)]]
    firsts, seconds = [row[0].sides[0] for row in pairs], [pair.sides[1] for pair in pairs[0]]
    table = product_table(firsts, seconds)
    for first, row, cells in zip(firsts, pairs, table, strict=True):
        for second, pair, products in zip(seconds, row, cells, strict=True):
            pair.sides, pair.forms = (first, second), products
    return pairs


def _checked_reference(reference: np.ndarray | None, count: int) -> np.ndarray | None:
    if reference is None:
        return None
    rows = np.asarray(reference)
    require(rows.size >= MIN_ROWS, f"The reference has {rows.size} points, and at least {MIN_ROWS} are needed")
    ascending = rows.ndim == 1 and rows.dtype.kind in "iu" and (rows[1:] > rows[:-1]).all()
    require(
        ascending and rows[0] >= 0 and rows[-1] < count,
        f"reference must be distinct rows from 0 to {count - 1}, in ascending order",
    )
    return None if len(rows) == count else rows.astype(np.int64)
