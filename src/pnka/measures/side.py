"""One model's features, and the work on them that all its pairs share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from pnka.errors import require
from pnka.measures.alignment import require_kernel
from pnka.measures.directions import Directions, nearest
from pnka.measures.linear import linear_products, linear_rows, multiplied_out
from pnka.measures.matrix import MIN_ROWS, Matrix, Rows, on_one_device, require_paired
from pnka.measures.memory import CPU, block_length, require_memory
from pnka.measures.precision import full_precision
from pnka.measures.rbf import RbfKernel
from pnka.measures.rows import FORMS, KernelRows, Lengths, PlacedPoints, Products, products_of_rows
from pnka.measures.spectrum import Spectrum, without_top
from pnka.measures.units import Units

# Storing an entry of a kernel and reading it back takes about as long as this many multiplications.
_ENTRY_COST = 150


@dataclass(eq=False)
class Side:
    """The fields are explained in `sides_of`. A side that is made by `replace` starts without finished work."""

    matrix: Matrix
    kernel: str
    bandwidth: float
    k: int
    reference: np.ndarray | None
    units: Units
    lengths: Lengths = field(default_factory=dict, init=False)  # once a pair has found them
    _products: "WeakKeyDictionary[Side, Products]" = field(default_factory=WeakKeyDictionary, init=False)
    _remainders: dict[int, "Side | None"] = field(default_factory=dict, init=False)

    @property
    def reference_rows(self) -> np.ndarray:
        return np.arange(len(self.matrix)) if self.reference is None else self.reference

    def among(self, reference: np.ndarray | None) -> "Side":
        return replace(self, reference=_checked_reference(reference, len(self.matrix)))

    @property
    def counted_once(self) -> "Side":
        """The side whose reference has no copies."""
        return self._without_copies or self

    @cached_property
    def _without_copies(self) -> "Side | None":
        rows = self.units.without_copies(self.reference_rows)
        return None if np.array_equal(rows, self.reference_rows) else replace(self, reference=rows)

    @cached_property
    def placement(self) -> PlacedPoints:
        return PlacedPoints.among(self.matrix, self.reference, self.units.originals)

    @cached_property
    def _rbf(self) -> RbfKernel:
        return RbfKernel(self.placement, self.bandwidth)

    @cached_property
    def kernel_rows(self) -> KernelRows:
        if self.kernel == "rbf":
            return partial(self._rbf.rows, FORMS)
        return partial(linear_rows, self.placement, FORMS, self.placement.dtype)

    def kernel_block(self, rows: Rows) -> Tensor:
        """(rows, reference points) of the centered kernel, in float64."""
        if self.kernel == "rbf":
            return self._rbf.rows(["pnka"], rows)["pnka"][0]
        return multiplied_out(self.placement.points, self.placement.reference, rows, torch.float64)[0]

    @torch.no_grad()
    def products_with(self, other: "Side") -> Products:
        """Of equation 1's rows, and of the rows without the point itself. The same passes give both."""
        if other not in self._products:
            multiply_together([self], [other])
        if other in self._products:
            return self._products[other]
        forms = FORMS if self.counted_once is self else ("pnka",)  # with copies, `counted_once` gives the other
        with full_precision(self.matrix.device):
            products = linear_products(self.placement, other.placement, forms, (self.lengths, other.lengths))
        _note_lengths(self, other, products)
        return products

    @cached_property
    @torch.no_grad()
    def spectrum(self) -> Spectrum:
        """Of the reference's linear kernel, whichever kernel is scored."""
        with full_precision(self.matrix.device):
            return Spectrum.of(self.placement.reference)

    @property
    def dominant_count(self) -> int:
        """How many directions lie above the spectrum's first gap, if more than rounding lies below it. Else 0."""
        count = self.spectrum.first_gap
        return count if count and self.beyond(count) else 0

    @torch.no_grad()
    def beyond(self, count: int) -> "Side | None":
        """What is left without the top `count` directions, or None if that is only rounding."""
        if count not in self._remainders:
            with full_precision(self.matrix.device):
                rest = without_top(self.placement, count) if count < self.spectrum.rank else None
            self._remainders[count] = None if rest is None else replace(self, matrix=rest)
        return self._remainders[count]

    @cached_property
    def directions(self) -> Directions:
        """Of the features as given, as in scikit-learn, unless they are standardized."""
        return Directions(self.matrix, centered=False, frame=self.placement.points)

    @cached_property
    @torch.no_grad()
    def neighbors(self) -> Tensor:
        """(N, k) rows, nearest first, on the CPU. A row of zeros has no cosine, and gets -1."""
        count, references = len(self.matrix), len(self.placement.reference.matrix)
        require(
            isinstance(self.k, Integral) and 1 <= self.k < references,
            f"neighbors must be a whole number from 1 to {references - 1}, since they are sought among "
            f"{references:,} points, not {self.k!r}",
        )
        work = f"Listing {self.k:,} neighbors for each of {count:,} points"
        require_memory(64 * count * self.k, CPU, work, "Use fewer neighbors or points.")
        rows, _ = nearest(self.directions, np.arange(count), self.k, among=self.reference)
        is_zero = self.directions.directionless().cpu()
        return torch.from_numpy(rows).masked_fill_(is_zero.unsqueeze(1), -1)


def sides_of(
    matrices: Sequence[Matrix],
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    k: int = 10,
    reference: np.ndarray | None = None,
    units: np.ndarray | None = None,
) -> list[Side]:
    """Several models' features of the same points in the same order, checked and on one device.

    Args:
        kernel, bandwidth: As for `pnka`.
        k: How many neighbors the neighbor measures look at.
        reference: The rows that all points are placed among, in ascending order. By default, all of them.
        units: (N,) whole numbers. Points with the same one, such as the tokens of a text, are not independent.
            Rows that are equal in every model are a unit without being named.
    """
    require_kernel(kernel, bandwidth)
    matrices = on_one_device(*matrices)
    for other in matrices[1:]:
        require_paired(matrices[0], other)
    rows = _checked_reference(reference, len(matrices[0]))
    all_units = Units.of(matrices, units)
    return [Side(matrix, kernel, bandwidth, k, rows, all_units) for matrix in matrices]


def _checked_reference(reference: np.ndarray | None, count: int) -> np.ndarray | None:
    if reference is None:
        return None
    rows = np.asarray(reference)
    require(rows.size >= MIN_ROWS, f"The reference has {rows.size} points, and at least {MIN_ROWS} are needed")
    is_ascending = rows.ndim == 1 and rows.dtype.kind in "iu" and (rows[1:] > rows[:-1]).all()
    require(
        is_ascending and rows[0] >= 0 and rows[-1] < count,
        f"reference must be distinct rows from 0 to {count - 1}, in ascending order",
    )
    return None if len(rows) == count else rows.astype(np.int64)


@torch.no_grad()
def multiply_together(ys: Sequence[Side], zs: Sequence[Side]) -> None:
    """Prepare `products_with` for each of `ys` with each of `zs`, if that is cheaper than one pair after another.

    It is where the points are few: blocks of every kernel are then worked out only once.
    """
    is_done = all(z in y._products for y in ys for z in zs)
    if is_done or not _is_cheaper_together(ys, zs):
        return
    like, device = ys[0].placement, ys[0].matrix.device
    length = block_length(16 * len(like.reference.matrix) * len({*ys, *zs}), device, at_least=128)
    with full_precision(device):
        table = products_of_rows([y.kernel_rows for y in ys], [z.kernel_rows for z in zs], FORMS, like, length)
    for y, row in zip(ys, table, strict=True):
        for z, products in zip(zs, row, strict=True):
            y._products[z] = products
            _note_lengths(y, z, products)


def _is_cheaper_together(ys: Sequence[Side], zs: Sequence[Side]) -> bool:
    if ys[0].kernel == "rbf":
        return True
    widths = [side.matrix.width for side in {*ys, *zs}]
    # Multiplications for each point.
    crossed = sum(y.matrix.width * z.matrix.width for y in ys for z in zs)
    pair_by_pair = sum(width**2 for width in widths) + 2 * crossed
    together = len(ys[0].placement.reference.matrix) * (sum(widths) + _ENTRY_COST * len(widths))
    return len(widths) > 2 and together < pair_by_pair


def _note_lengths(y: Side, z: Side, products: Products) -> None:
    y.lengths = {form: found.first for form, found in products.items()}
    z.lengths = {form: found.second for form, found in products.items()}
