"""How much each reference point moves the scores of a group of points.

With A_i and B_i a point's two kernel rows at length 1, and s_i their product, the reference point j adds
A_ij B_ij - s_i (A_ij^2 + B_ij^2) / 2 to the score. It also moves the mean, and so takes K_j / n from every
row of K. Only the sum of squares over j is needed, so a sample of the reference points serves, and one pass over the
points then serves any number of groups.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.memory import block_length, spans
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.measures.products import matmul
from pnka.measures.rows import Form, RowProducts
from pnka.measures.side import Side

SAMPLED_POINTS = 256
MIN_SAMPLED_UNITS = 48


class Sample(NamedTuple):
    """Some of the reference's units."""

    units: np.ndarray  # (S,) in ascending order
    weights: np.ndarray  # (S,) how many units each stands for
    out_of: int


def sample_of(pair: Pair, form: Form, units: np.ndarray) -> Sample:
    """A systematic sample, which favors the units that can have much influence. It needs no seed."""
    rows = pair.reference_rows
    present, places = np.unique(units[rows], return_inverse=True)
    sizes = np.bincount(places, _importance(pair.forms[form], rows))
    wanted = max(MIN_SAMPLED_UNITS, SAMPLED_POINTS * len(present) // len(rows))
    chances = np.minimum(1, wanted * sizes / sizes.sum()) if wanted < len(present) else np.ones(len(present))
    order = np.argsort(sizes, kind="stable")
    chosen = np.sort(order[np.diff(np.floor(0.5 + chances[order].cumsum()), prepend=0) > 0])
    return Sample(present[chosen], 1 / chances[chosen], len(present))


def _importance(products: RowProducts, rows: np.ndarray) -> np.ndarray:
    """A third each: every point alike, its share of the two kernels, and its share of their difference."""
    parts = (products.cross, products.first.squares, products.second.squares)
    cross, first, second = (part.cpu().numpy()[rows] for part in parts)
    with np.errstate(all="ignore"):
        lengths = first / first.sum() + second / second.sum()
        shares = np.array([lengths, lengths - 2 * cross / np.sqrt(first.sum()) / np.sqrt(second.sum())]).clip(0)
        return 1 / len(rows) + np.nansum(shares / shares.sum(axis=1, keepdims=True), axis=0)


@torch.no_grad()
def influence_sums(
    pair: Pair, form: Form, groupings: Sequence[np.ndarray], units: np.ndarray, sample: Sample
) -> list[np.ndarray]:
    """For each grouping, (groups, S): what each sampled unit adds to the sum of each group's scores."""
    device, products, rows = pair.a.device, pair.forms[form], pair.reference_rows
    dtype = torch.float64 if products.fragile.any() else torch.promote_types(pair.a.dtype, pair.b.dtype)
    scores = products.cosines().nan_to_num().to(dtype).unsqueeze(1)
    scales = [torch.where(products.undefined, 0, side.squares.rsqrt()).to(dtype).unsqueeze(1) for side in products[1:]]
    spread = _own_terms(pair, form).to(dtype).unsqueeze(1) / (len(rows) - 1)
    # Row 0 collects the points that are in no group.
    targets = [torch.from_numpy(codes + 1).to(device) for codes in groupings]
    sums = [scores.new_zeros(codes.max() + 2, len(sample.units)) for codes in groupings]
    with full_precision(device):
        first, second = (_SampledKernel(side, rows, units, sample, dtype) for side in pair.sides)
        for span in spans(len(pair), first.block_length):
            score, scale_a, scale_b = scores[span], scales[0][span], scales[1][span]
            a, b = first.rows(span, form).mul_(scale_a), second.rows(span, form).mul_(scale_b)
            toward_b, toward_a = b.addcmul(score, a, value=-1), a.addcmul(score, b, value=-1)
            terms = a.mul_(toward_b).addcmul_(b, toward_a).div_(2)
            terms = first.by_unit(terms.add_(spread[span]).masked_fill_(first.is_own(span), 0))
            terms -= matmul(toward_b.mul_(scale_a), first.centering)
            terms -= matmul(toward_a.mul_(scale_b), second.centering)
            for total, target in zip(sums, targets, strict=True):
                total.index_add_(0, target[span], terms)
    return [total[1:].cpu().numpy() for total in sums]


def _own_terms(pair: Pair, form: Form) -> Tensor:
    """What equation 1 adds for j = i. It is no influence on another point, so the other terms are centered on it."""
    products = pair.forms[form]
    a, b = (side.own * side.squares.rsqrt() for side in (products.first, products.second))
    terms = (a * b - products.cosines() * (a**2 + b**2) / 2).nan_to_num()
    return terms * (pair.sides[0].placement.columns >= 0) * (form == "pnka")


class _SampledKernel:
    """One model's kernel, in the columns of the sampled units alone."""

    def __init__(self, side: Side, rows: np.ndarray, units: np.ndarray, sample: Sample, dtype: torch.dtype) -> None:
        (_, reference, own_columns), device = side.placement, side.matrix.device
        columns = np.flatnonzero(np.isin(units[rows], sample.units))
        columns = columns[np.argsort(units[rows[columns]], kind="stable")]
        places = np.searchsorted(sample.units, units[rows[columns]])
        self._side, self._dtype, self._unit_count = side, dtype, len(sample.units)
        self._columns, self._places = (torch.from_numpy(values).to(device) for values in (columns, places))
        self._sampled = reference.applied_to(reference.matrix.select(columns))
        self._shifts = unbiased.offsets(side.lengths["pnka"].own[own_columns >= 0])[self._columns].to(dtype)
        self._centers = (side.lengths["unbiased"].own / (len(rows) - 1)).to(dtype).unsqueeze(1)
        self.block_length = block_length(64 * len(rows if side.kernel == "rbf" else columns), device, at_least=64)
        # How far each unit shifts every kernel row by way of the mean. A column stands for many, but not in its unit.
        weights = np.where(places[:, None] == np.arange(len(sample.units)), 1, sample.weights[places, None])
        self.centering = torch.from_numpy(weights / len(rows)).to(device, dtype)
        for span in spans(len(columns), self.block_length):
            self.centering[span] *= self.by_unit(self.rows(rows[columns[span]], "pnka"))

    def by_unit(self, block: Tensor) -> Tensor:
        if block.shape[1] == self._unit_count:
            return block
        return block.new_zeros(len(block), self._unit_count).index_add_(1, self._places, block)

    def is_own(self, rows: Any) -> Tensor:
        return self._side.placement.columns[rows, None] == self._columns

    def rows(self, rows: Any, form: Form) -> Tensor:
        """The rows of a slice or an index array."""
        side, dtype = self._side, self._dtype
        if side.kernel == "rbf":
            return side.kernel_rows(rows)[form][0][:, self._columns].to(dtype)
        first, *rest = (
            matmul(side.placement.points.read(dtype, rows, features), self._sampled.read(dtype, columns=features).T)
            for features in spans(side.matrix.width, 4096)
        )
        kernel = sum(rest, first)
        if form == "unbiased":
            kernel.add_(self._shifts).add_(self._centers[rows]).masked_fill_(self.is_own(rows), 0)
        return kernel
