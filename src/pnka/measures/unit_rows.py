"""Unbiased kernel rows that leave out a unit of several points, such as the tokens of a text.

docs/mathematics.md derives it. A point's row is K_ij + w_j over the reference points outside its unit, centered on
those, with two changes from `unbiased`: the offsets w make up for all entries within units, and the point is first
moved a little toward its unit's mean, which takes that unit out of the column means.

Entries within a unit can be most of a row, and are subtracted from it, so all of this is in float64.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pnka.measures import unbiased
from pnka.measures.linear import gram_is_cheaper, require_room
from pnka.measures.matrix import Rows
from pnka.measures.memory import block_length, spans
from pnka.measures.precision import full_precision
from pnka.measures.products import Gram, QuadraticForm, bilinear
from pnka.measures.rows import RowLengths, RowProducts, row_dots
from pnka.measures.side import Side

Reader = Callable[[np.ndarray], Tensor]  # from rows to their features, or to their entries of the kernel
BATCH = 256  # rows. Within a batch all pairs of points are multiplied.


class Layout:
    """Where the units lie in one side's reference, which has no copies."""

    def __init__(self, side: Side) -> None:
        self.units, self.device = side.units, side.matrix.device
        self.members = side.reference_rows
        self.is_member = np.isin(np.arange(len(side.matrix)), self.members)
        self.sizes = np.bincount(self.units.codes[self.members], minlength=self.units.count)
        # A column's mean is over the points outside the unit of the row, and outside the column's own.
        outside = len(self.members) - self.sizes
        usual_other_size = (self.sizes @ self.sizes - self.sizes**2) / outside.clip(1)
        self._toward_mean = self.sizes / (len(self.members) - usual_other_size)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def in_same_unit(self, rows: Rows, others: np.ndarray) -> Tensor:
        """(rows, others)"""
        return self.tensor(self.units.codes[rows]).unsqueeze(1) == self.tensor(self.units.codes[others])

    def with_unit_sums(
        self, read: Reader, batch: np.ndarray, length: int
    ) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """For each block of a batch: its rows, what `read` gives for them, and its sums over their units' members."""
        first_unit, last_unit = self.units.codes[batch[[0, -1]]]
        blocks = [batch[span] for span in spans(len(batch), length)]
        sums = None
        for rows in blocks:
            values = read(rows)
            if sums is None:
                sums = values.new_zeros(last_unit - first_unit + 1, values.shape[1])
            of_members = values * self.tensor(self.is_member[rows]).unsqueeze(1)
            sums.index_add_(0, self.tensor(self.units.codes[rows] - first_unit), of_members)
        assert sums is not None
        for rows in blocks:
            if len(blocks) > 1:
                values = read(rows)
            yield rows, values, sums[self.tensor(self.units.codes[rows] - first_unit)]

    def moved(self, read: Reader, batch: np.ndarray, length: int) -> Iterator[tuple[np.ndarray, Tensor]]:
        """For each block of a batch: its rows, and what `read` gives once they are moved toward their units' means."""
        for rows, values, sums in self.with_unit_sums(read, batch, length):
            units = self.units.codes[rows]
            means = sums / self.tensor(self.sizes[units].clip(1)).unsqueeze(1)
            weights = self.tensor(self._toward_mean[units]).to(values.dtype).unsqueeze(1)
            yield rows, values.lerp(means, weights)


def offsets_of(side: Side, layout: Layout) -> Tensor:
    """(N,) w, which makes K_ij + w_i + w_j sum to 0 over the members j outside i's unit. It is given with mean 0."""
    offsets = np.zeros(len(side.matrix))
    if np.count_nonzero(layout.sizes) < unbiased.MIN_OTHERS:  # no point has a score
        return layout.tensor(offsets)
    count, sizes = len(layout.members), layout.sizes
    units = layout.units.codes[layout.members]
    within = _sums_within_units(side, layout)[layout.members]
    total, of_units = _sums_of_offsets(np.bincount(units, within, len(sizes)), sizes)
    of_members = (within - total + of_units[units]) / (count - sizes[units])
    offsets[layout.members] = of_members - total / count
    return layout.tensor(offsets)


def _sums_within_units(side: Side, layout: Layout) -> np.ndarray:
    """(N,) for each member j, the sum of K_kj over the members k of its unit."""
    found = np.zeros(len(side.matrix))
    is_linear = side.kernel == "linear"
    read = partial(side.placement.points.read, torch.float64) if is_linear else side.kernel_block
    length = block_length(64 * (side.matrix.width if is_linear else len(layout.members)), layout.device, at_least=16)
    for batch in layout.units.batches(length):
        for rows, values, sums in layout.with_unit_sums(read, batch, length):
            own_columns = side.placement.columns[rows].clamp(min=0).unsqueeze(1)
            own = row_dots(values, sums) if is_linear else sums.gather(1, own_columns).squeeze(1)
            found[rows] = own.cpu().numpy()
    return found


def _sums_of_offsets(within: np.ndarray, sizes: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum W of all offsets, and each unit's own W_u: the solution of (n - 2 m_u) W_u + m_u W = within_u.

    The largest unit may be half of the n points, and its factor 0. So its W_u is taken as what the others leave of W.
    """
    factors = sizes.sum() - 2 * sizes
    largest = sizes.argmax()
    others = np.arange(len(sizes)) != largest
    fixed, per_total = within[others] / factors[others], sizes[others] / factors[others]
    numerator = within[largest] + factors[largest] * fixed.sum()
    total = numerator / (sizes[largest] + factors[largest] * (1 + per_total.sum()))
    of_units = np.zeros(len(sizes))
    of_units[others] = fixed - per_total * total
    of_units[largest] = total - of_units.sum()
    return total, of_units


class _Sums(NamedTuple):
    """For some points, sums over some columns of their rows a and b in the two models."""

    a: Tensor
    b: Tensor
    aa: Tensor
    bb: Tensor
    ab: Tensor

    @classmethod
    def of(cls, a: Tensor, b: Tensor) -> "_Sums":
        return cls(a.sum(dim=1), b.sum(dim=1), row_dots(a, a), row_dots(b, b), row_dots(a, b))

    def minus(self, other: "_Sums") -> "_Sums":
        return _Sums(*(own - part for own, part in zip(self, other, strict=True)))


# Some rows; their sums outside their own units; and for each model, the size of the terms that their squares had.
_Found = Iterator[tuple[np.ndarray, _Sums, list[Tensor]]]


@torch.no_grad()
def products_across_units(y: Side, z: Side) -> RowProducts:
    """The products of the two models' unbiased rows."""
    layout = Layout(y)
    has_few_points = not gram_is_cheaper(y.placement, z.placement)
    route = _through_kernel_rows if y.kernel == "rbf" or has_few_points else _through_gram_matrices
    table = torch.empty(len(_Sums._fields) + 2, len(y.matrix), dtype=torch.float64, device=layout.device)
    with full_precision(layout.device):
        for rows, sums, sizes in route([y, z], layout, [offsets_of(side, layout) for side in (y, z)]):
            table[:, rows] = torch.stack([*sums, *sizes])
    a, b, aa, bb, ab, size_a, size_b = table

    own_sizes = layout.sizes[layout.units.codes]
    other_points = layout.tensor(len(layout.members) - own_sizes)
    other_units = layout.tensor(np.count_nonzero(layout.sizes) - own_sizes.clip(max=1))

    def lengths(total: Tensor, squares: Tensor, size: Tensor) -> RowLengths:
        centered = squares - total.square() / other_points
        return unbiased.judged(centered, -total, size / centered, other_units)  # a whole row sums to 0

    return RowProducts(ab - a * b / other_points, lengths(a, aa, size_a), lengths(b, bb, size_b))


def _through_kernel_rows(sides: list[Side], layout: Layout, offsets: list[Tensor]) -> _Found:
    length = block_length(64 * len(layout.members), layout.device, at_least=BATCH)
    offsets = [own[layout.members] for own in offsets]
    for batch in layout.units.batches(length):
        in_a, in_b = (layout.moved(side.kernel_block, batch, length) for side in sides)
        for (rows, a), (_, b) in zip(in_a, in_b, strict=True):
            sizes = [(own.norm(dim=1) + w.norm()).square() for own, w in zip((a, b), offsets, strict=True)]
            is_own = layout.in_same_unit(rows, layout.members)
            a, b = (a + offsets[0]).masked_fill_(is_own, 0), (b + offsets[1]).masked_fill_(is_own, 0)
            yield rows, _Sums.of(a, b), sizes


def _through_gram_matrices(sides: list[Side], layout: Layout, offsets: list[Tensor]) -> _Found:
    """K_ij + w_j is the product of (y_i, 1) and (y_j, w_j), so the sums over all members follow from Gram matrices."""
    require_room(*(side.placement.points for side in sides))
    readers = [partial(side.placement.points.read, torch.float64) for side in sides]

    def as_columns(rows: np.ndarray) -> list[Tensor]:
        return [torch.column_stack([read(rows), own[rows]]) for read, own in zip(readers, offsets, strict=True)]

    everyone = _Moments(as_columns, layout.members)
    for batch in layout.units.batches(BATCH):
        members = batch[layout.is_member[batch]]
        large_unit = _Moments(as_columns, members) if len(members) > BATCH else None
        in_a, in_b = (layout.moved(read, batch, BATCH) for read in readers)
        for (rows, y), (_, z) in zip(in_a, in_b, strict=True):
            points = [torch.column_stack([own, own.new_ones(len(own))]) for own in (y, z)]
            if large_unit:
                inside = large_unit.sums(*points)
            else:
                is_own = layout.in_same_unit(rows, members)
                blocks = zip(points, as_columns(members), strict=True)
                inside = _Sums.of(*((own @ columns.T).mul_(is_own) for own, columns in blocks))
            whole = everyone.sums(*points)
            sizes = everyone.sizes(*points)
            yield rows, whole.minus(inside), [sizes[0].maximum(whole.aa), sizes[1].maximum(whole.bb)]


class _Moments:
    """Gives the sums of any points' rows over some members, without the rows."""

    def __init__(self, as_columns: Callable[[np.ndarray], list[Tensor]], members: np.ndarray) -> None:
        y, z = as_columns(members[:1])
        grams = [Gram(own.shape[1], own.device) for own in (y, z)]
        self._totals = [own.new_zeros(own.shape[1]) for own in (y, z)]
        self._cross = y.new_zeros(y.shape[1], z.shape[1])
        for span in spans(len(members), block_length(32 * sum(self._cross.shape), y.device, at_least=BATCH)):
            y, z = as_columns(members[span])
            self._cross.addmm_(y.T, z)
            for gram, total, block in zip(grams, self._totals, (y, z), strict=True):
                gram.add(block)
                total += block.sum(dim=0)
        self._forms = [QuadraticForm(gram, torch.float64) for gram in grams]
        self._diagonals = [gram.diagonal() for gram in grams]

    def sums(self, y: Tensor, z: Tensor) -> _Sums:
        a, b = y @ self._totals[0], z @ self._totals[1]
        return _Sums(a, b, self._forms[0](y), self._forms[1](z), bilinear(y, self._cross, z))

    def sizes(self, y: Tensor, z: Tensor) -> list[Tensor]:
        """Of the terms that each model's squares are added up from."""
        return [y.square() @ self._diagonals[0], z.square() @ self._diagonals[1]]
