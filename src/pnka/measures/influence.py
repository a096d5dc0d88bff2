"""How much each unit of the reference moves the scores of a group of points.

With A_i and B_i a point's two kernel rows at length 1, and s_i their product, the reference point j adds
A_ij B_ij - s_i (A_ij^2 + B_ij^2) / 2 to the score. It also moves the mean, and so takes K_j / n from every
row of K. Only the sum of squares over the units is needed, so a sample of them serves, and one pass over the
points then serves any number of groups.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.matrix import Rows
from pnka.measures.memory import block_length, spans
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.measures.products import matmul
from pnka.measures.rows import Form, RowLengths, RowProducts
from pnka.measures.side import Side
from pnka.measures.unit_rows import Layout, offsets_of

SAMPLED_POINTS = 256
MIN_SAMPLED_UNITS = 48
MAX_SAMPLED_POINTS = 4096  # larger units are thinned, which can only widen an interval


class Sample(NamedTuple):
    """Some of the reference's units."""

    units: np.ndarray  # (S,) in ascending order
    weights: np.ndarray  # (S,) how many units each stands for
    out_of: int


def influences(
    pair: Pair, form: Form, groupings: Sequence[np.ndarray], units: np.ndarray
) -> tuple[Sample, list[np.ndarray]]:
    """A sample of S units, and for each grouping (groups, S): what each adds to the sum of each group's scores."""
    if form == "unbiased":
        pair = pair.counted_once
    products = pair.products if form == "pnka" else pair.unbiased_products
    sample = _sample_of(products, pair.reference_rows, units)
    with torch.no_grad(), full_precision(pair.a.device):
        return sample, _sums_by_group(pair, form, products, groupings, _Columns.of(sample, pair.reference_rows, units))


def _sample_of(products: RowProducts, reference: np.ndarray, units: np.ndarray) -> Sample:
    """A systematic sample, which favors the units that can have much influence. It needs no seed."""
    present, places = np.unique(units[reference], return_inverse=True)
    importance = np.bincount(places, _importance(products, reference))
    wanted = max(MIN_SAMPLED_UNITS, SAMPLED_POINTS * len(present) // len(reference))
    chances = np.ones(len(present))
    if wanted < len(present):
        chances = np.minimum(1, wanted * importance / importance.sum())
    # Going through the units by importance, one is taken whenever the sum of the chances passes a whole number.
    order = np.argsort(importance, kind="stable")
    taken_so_far = np.floor(0.5 + chances[order].cumsum())
    is_taken = np.diff(taken_so_far, prepend=0) > 0
    chosen = np.sort(order[is_taken])
    return Sample(present[chosen], 1 / chances[chosen], len(present))


def _importance(products: RowProducts, reference: np.ndarray) -> np.ndarray:
    """A third each: every point alike, its share of the two kernels, and its share of their difference."""
    parts = (products.cross, products.first.squares, products.second.squares)
    cross, first, second = (part.cpu().numpy()[reference] for part in parts)
    with np.errstate(all="ignore"):
        of_kernels = first / first.sum() + second / second.sum()
        of_difference = of_kernels - 2 * cross / np.sqrt(first.sum()) / np.sqrt(second.sum())
        return 1 / len(reference) + _shares(of_kernels) + _shares(of_difference)


def _shares(amounts: np.ndarray) -> np.ndarray:
    """They add up to 1, or are all 0."""
    positive = amounts.clip(0)
    return np.nan_to_num(positive / positive.sum(), copy=False)


class _Columns(NamedTuple):
    """The reference points of the sampled units, unit by unit."""

    places: np.ndarray  # (C,) in the reference
    units: np.ndarray  # (C,) in the sample
    weights: np.ndarray  # (C,) how many points of its unit each stands for
    sample: Sample

    @classmethod
    def of(cls, sample: Sample, reference: np.ndarray, units: np.ndarray) -> "_Columns":
        places = np.flatnonzero(np.isin(units[reference], sample.units))
        in_sample = np.searchsorted(sample.units, units[reference[places]])
        most = max(1, MAX_SAMPLED_POINTS // len(sample.units))
        members = [places[in_sample == unit] for unit in range(len(sample.units))]
        kept = [own[np.linspace(0, len(own) - 1, min(most, len(own))).round().astype(int)] for own in members]
        sizes = np.array([len(own) for own in kept])
        in_sample = np.repeat(np.arange(len(kept)), sizes)
        weights = np.array([len(own) for own in members]) / sizes
        return cls(np.concatenate(kept), in_sample, weights[in_sample], sample)


def _sums_by_group(
    pair: Pair, form: Form, products: RowProducts, groupings: Sequence[np.ndarray], columns: _Columns
) -> list[np.ndarray]:
    dtype = torch.float64 if products.fragile.any() else torch.promote_types(pair.a.dtype, pair.b.dtype)
    scores = products.cosines().nan_to_num().to(dtype).unsqueeze(1)
    scales_a, scales_b = (
        torch.where(products.undefined, 0, side.squares.rsqrt()).to(dtype).unsqueeze(1)
        for side in (products.first, products.second)
    )
    own_terms = _own_terms(pair, form).to(dtype).unsqueeze(1)
    first = _SampledKernel(pair.sides[0], form, products.first, columns, dtype)
    second = _SampledKernel(pair.sides[1], form, products.second, columns, dtype)
    # Row 0 collects the points that are in no group.
    targets = [torch.from_numpy(codes + 1).to(pair.a.device) for codes in groupings]
    sums = [scores.new_zeros(codes.max() + 2, len(columns.sample.units)) for codes in groupings]
    for (rows, a), (_, b) in zip(first.blocks(), second.blocks(), strict=True):
        is_left_out = first.is_left_out(rows)
        if form == "unbiased":
            a.masked_fill_(is_left_out, 0)
            b.masked_fill_(is_left_out, 0)
        a.mul_(scales_a[rows])
        b.mul_(scales_b[rows])
        toward_b = b.addcmul(scores[rows], a, value=-1)
        toward_a = a.addcmul(scores[rows], b, value=-1)
        direct = a.mul_(toward_b).addcmul_(b, toward_a).div_(2)
        terms = first.by_unit(direct.add_(own_terms[rows]).masked_fill_(is_left_out, 0))
        terms -= matmul(toward_b.mul_(scales_a[rows]), first.through_mean)
        terms -= matmul(toward_a.mul_(scales_b[rows]), second.through_mean)
        for total, target in zip(sums, targets, strict=True):
            total.index_add_(0, target[rows], terms)
    return [total[1:].cpu().numpy() for total in sums]


def _own_terms(pair: Pair, form: Form) -> Tensor:
    """(N,) what equation 1 adds for j = i, spread over the other columns: it is no influence on another point."""
    columns = pair.sides[0].placement.columns
    if form == "unbiased":
        return torch.zeros_like(columns)
    a, b = (side.own * side.squares.rsqrt() for side in (pair.products.first, pair.products.second))
    terms = (a * b - pair.products.cosines() * (a**2 + b**2) / 2).nan_to_num()
    return terms * (columns >= 0) / (len(pair.reference_rows) - 1)


class _SampledKernel:
    """One model's kernel rows in either form, in the sampled columns alone.

    Attributes:
        through_mean: (C, S) how far each sampled unit shifts each of these columns by way of the mean.
    """

    def __init__(self, side: Side, form: Form, lengths: RowLengths, columns: _Columns, dtype: torch.dtype) -> None:
        reference, device = side.placement.reference, side.matrix.device
        self._side, self._form, self._lengths, self._dtype = side, form, lengths, dtype
        self._layout = Layout(side) if form == "unbiased" and side.units.join_distinct_rows else None
        self._rows = side.reference_rows[columns.places]
        self._places = torch.from_numpy(columns.places).to(device)
        self._units = torch.from_numpy(columns.units).to(device)
        self._weights = torch.from_numpy(columns.weights).to(device, dtype)
        self._unit_count = len(columns.sample.units)
        self._sampled = reference.applied_to(reference.matrix.select(columns.places))
        entries = len(reference.matrix) if side.kernel == "rbf" else len(columns.places)
        self._length = block_length(64 * entries, device, at_least=64)

        # A column stands for those of many units, except within its own.
        is_own_unit = columns.units[:, None] == np.arange(self._unit_count)
        stands_for = np.where(is_own_unit, 1, columns.sample.weights[columns.units, None]) * columns.weights[:, None]
        self.through_mean = torch.from_numpy(stands_for / len(reference.matrix)).to(device, dtype)
        for span in spans(len(self._rows), self._length):
            self.through_mean[span] *= self.by_unit(self._read(self._rows[span]))

    def by_unit(self, block: Tensor) -> Tensor:
        if block.shape[1] == self._unit_count:
            return block
        return block.new_zeros(len(block), self._unit_count).index_add_(1, self._units, block * self._weights)

    def is_left_out(self, rows: Rows) -> Tensor:
        """(rows, C) whether a column is the point's own or, in the unbiased form, its unit's."""
        if self._layout:
            return self._layout.in_same_unit(rows, self._rows)
        return self._side.placement.columns[rows].unsqueeze(1) == self._places

    def blocks(self) -> Iterator[tuple[Rows, Tensor]]:
        """All points' rows. The entries that are left out are still in them."""
        if self._form == "pnka":
            yield from self._plain_blocks()
            return
        side, layout = self._side, self._layout
        others: Tensor | int
        if layout:
            offsets = offsets_of(side, layout)[self._rows]
            others = layout.tensor(len(layout.members) - layout.sizes[side.units.codes])
        else:
            offsets = unbiased.offsets_from(side.lengths["pnka"].own[side.reference_rows])[self._places]
            others = len(side.reference_rows) - 1
        centers = (self._lengths.own / others).nan_to_num().to(self._dtype).unsqueeze(1)
        for rows, block in self._moved_blocks(layout) if layout else self._plain_blocks():
            yield rows, block.add_(offsets.to(self._dtype)).add_(centers[rows])

    def _plain_blocks(self) -> Iterator[tuple[Rows, Tensor]]:
        for rows in spans(len(self._side.matrix), self._length):
            yield rows, self._read(rows)

    def _moved_blocks(self, layout: Layout) -> Iterator[tuple[Rows, Tensor]]:
        for batch in layout.units.batches(self._length):
            yield from layout.moved(self._read, batch, self._length)

    def _read(self, rows: Rows) -> Tensor:
        """Of the centered kernel."""
        side, dtype = self._side, self._dtype
        if side.kernel == "rbf":
            return side.kernel_block(rows)[:, self._places].to(dtype)
        first, *rest = (
            matmul(side.placement.points.read(dtype, rows, features), self._sampled.read(dtype, columns=features).T)
            for features in spans(side.matrix.width, 4096)
        )
        return sum(rest, first)
