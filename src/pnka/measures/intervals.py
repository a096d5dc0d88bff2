"""Standard errors for the mean score of groups of points, and for their differences. See docs/mathematics.md.

A mean's error is a sum of small parts, one for each unit: a point, or a text with all its tokens. A unit has one part
as a member of the group, and another as a reference for the group's scores.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pnka.errors import require
from pnka.measures.influence import Sample, influences
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.measures.rows import FORMS

LEAST_ERROR = 1e-6  # of a score in float32; no difference is known more exactly


class Estimates(NamedTuple):
    """An entry for each group. (value - truth) / error follows Student's t. NaN where that cannot be told."""

    values: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray


class Groups(NamedTuple):
    counts: np.ndarray  # of the points that have a score
    means: Estimates
    from_reference: Estimates | None  # the mean minus that of the reference points, if only some points are


class Estimated(NamedTuple):
    overall: Groups  # one group, of all points
    groupings: list[Groups]


def estimate(
    pair: Pair | None,
    measure: str,
    scores: np.ndarray,
    groupings: Sequence[np.ndarray] = (),
    units: np.ndarray | None = None,
    reference: np.ndarray | None = None,
) -> Estimated:
    """The mean score of all points and of every group, with errors that allow for the shared reference.

    Args:
        pair: What was scored, or None for scores that belong to no one pair.
        measure: The scores' name in the registry.
        scores: (N,) A point whose score is NaN is left out.
        groupings: For each way to divide the points, (N,) group numbers from 0, or -1 for a point in no group.
        units: (N,) whole numbers. Points with the same one, such as the tokens of a text, were drawn together.
            By default they are the pair's.
        reference: Without a pair, the rows that the points were placed among, if not all.
    """
    count = len(scores)
    require(all(len(codes) == count for codes in groupings), "Every grouping needs one entry for each point")
    require(units is None or len(units) == count, "units needs one entry for each point")
    if units is None:
        units = np.arange(count) if pair is None else pair.units.codes
    units = np.unique(units, return_inverse=True)[1]
    reference = reference if pair is None else pair.reference
    in_reference = np.full(count, -1) if reference is None else np.isin(np.arange(count), reference) - 1
    divisions = [in_reference, np.zeros(count, int), *(np.asarray(codes, np.int64) for codes in groupings)]
    form = next((form for form in FORMS if form == measure), None)
    if pair is not None and form is not None:
        (sample, as_reference), inflation = influences(pair, form, divisions, units), 1
    else:
        # A unit's part as a reference is not known, and is taken to be as large as its own, and of the same sign.
        sample, inflation = Sample(np.zeros(0, int), np.zeros(0), count), 1 if MEASURES[measure].independent else 2
        as_reference = [np.zeros((codes.max() + 1, 0)) for codes in divisions]
    with np.errstate(divide="ignore", invalid="ignore"):
        center = np.nansum(scores) / np.isfinite(scores).sum()
        # One at a time, since each holds five numbers for every point.
        cells = (
            _Cells(codes, units, scores - center, influence, sample)
            for codes, influence in zip(divisions, as_reference, strict=True)
        )
        control = next(cells)
        against = None if reference is None else control
        overall, *found = map(partial(_groups, control=against, center=center, inflation=inflation), cells)
    return Estimated(overall, found)


class _Mean(NamedTuple):
    """For each group, the mean of some set of points, and the units' parts in its error."""

    value: np.ndarray  # (groups,)
    variance: np.ndarray  # (groups,) from the units as members
    freedom: np.ndarray  # (groups,) of that variance
    in_cells: np.ndarray  # (cells,) the part of each cell's unit as a member
    in_sample: np.ndarray  # (groups, S) the same for the sampled units
    as_reference: np.ndarray  # (groups, S)


class _Cells:
    """The points of one grouping, added up by group and unit."""

    def __init__(
        self, codes: np.ndarray, units: np.ndarray, scores: np.ndarray, influence: np.ndarray, sample: Sample
    ) -> None:
        kept, self.unit_count = (codes >= 0) & np.isfinite(scores), units.max() + 1
        keys, cells = np.unique(codes[kept] * self.unit_count + units[kept], return_inverse=True)
        self.group, self.unit = np.divmod(keys, self.unit_count)
        self.size, self.total = np.bincount(cells), np.bincount(cells, scores[kept])
        self.influence, self.sample, self._squares = influence, sample, np.square(scores[kept]).sum()
        self.count = self.by_group(self.size)
        self.mean = self._mean()

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, len(self.influence))

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.unit, values, self.unit_count)

    def _at_sample(self, values: np.ndarray) -> np.ndarray:
        sampled, table = np.isin(self.unit, self.sample.units), np.zeros(self.influence.shape)
        table[self.group[sampled], np.searchsorted(self.sample.units, self.unit[sampled])] = values[sampled]
        return table

    def _mean(self) -> _Mean:
        value, count = self.by_group(self.total) / self.count, self.count[self.group]
        # As in the jackknife: how far the mean moves without the unit.
        parts = (self.total - self.size * value[self.group]) / (count - self.size)
        units, variance = self.count**2 / self.by_group(self.size**2), self.by_group(parts**2)
        freedom = _freedom(variance, self.by_group(parts**4), units)
        return _Mean(value, variance, freedom, parts, self._at_sample(parts), self.influence / self.count[:, None])

    def mean_of(self, base: "_Cells") -> _Mean:
        """The mean of the one group of `base`, with its units' parts laid out for these cells."""
        sizes, totals = base.by_unit(base.size), base.by_unit(base.total)
        parts = (totals - sizes * base.mean.value) / np.sqrt(base.count**2 - sizes @ sizes)
        units = base.count**2 / (sizes @ sizes)
        return base.mean._replace(
            variance=np.array([parts @ parts]),
            freedom=np.minimum(units - 1, base.mean.freedom),
            in_cells=parts[self.unit],
            in_sample=parts[None, self.sample.units],
        )

    def unit_mates_in(self, base: "_Cells") -> np.ndarray:
        """For each group, how many points `base` has from a member's unit, on average."""
        return self.by_group(self.size * base.by_unit(base.size)[self.unit]) / self.count

    def variance_if_like(self, base: "_Cells") -> np.ndarray:
        """Of each group's mean, if its points scattered as those of `base` do, within units and between them."""
        squares = base._squares - base.count * base.mean.value**2
        pairs = base.size @ (base.size - 1.0)
        between = (np.square(base.total - base.size * base.mean.value).sum() - squares) / pairs if pairs else 0
        own_pairs = self.by_group(self.size * (self.size - 1.0))
        return (self.count * squares / (base.count - 1) + own_pairs * np.maximum(between, 0)) / self.count**2


def _groups(cells: _Cells, control: _Cells | None, center: float, inflation: int) -> Groups:
    own, counts = cells.mean, cells.count.astype(int)
    means = _estimates(own.value + center, own.variance, [own], own.in_sample, own.as_reference, cells.sample)
    means = means._replace(errors=inflation * means.errors)
    if control is None:
        return Groups(counts, means, None)
    difference = _difference(cells, control)
    # Tokens score higher among the other tokens of their text, so whole texts are no fair control for other texts.
    is_fair = cells.unit_mates_in(control) >= (control.unit_mates_in(control) - 1) / 2
    return Groups(counts, means, difference._replace(errors=np.where(is_fair, inflation * difference.errors, np.nan)))


def _difference(cells: _Cells, base: _Cells) -> Estimates:
    own, other = cells.mean, cells.mean_of(base)
    variance = own.variance + other.variance - 2 * cells.by_group(own.in_cells * other.in_cells)
    # Scores have a long lower tail. A small group that happens to miss it looks both high and very sure of itself.
    lacking = (cells.variance_if_like(base) - own.variance).clip(0) + LEAST_ERROR**2
    sources = [own, other, other._replace(variance=lacking)]
    members, references = own.in_sample - other.in_sample, own.as_reference - other.as_reference
    return _estimates(own.value - other.value, variance.clip(0) + lacking, sources, members, references, cells.sample)


def _estimates(
    values: np.ndarray,
    variance: np.ndarray,
    sources: list[_Mean],
    as_member: np.ndarray,
    as_reference: np.ndarray,
    sample: Sample,
) -> Estimates:
    """Add the units' parts as a reference to `variance`, which has their parts as members and came from `sources`."""
    as_reference = as_reference * np.divide(sample.out_of, sample.out_of - 1)
    squares = np.square(as_reference) * sample.weights
    shared = squares.sum(axis=1)
    most = np.sqrt(variance * shared)  # which the sampled covariance could otherwise exceed
    total = variance + shared + 2 * ((as_member * as_reference) @ sample.weights).clip(-most, most)
    parts = [(source.variance, source.freedom) for source in sources]
    if len(sample.units):
        parts.append((shared, _freedom(shared, np.square(squares).sum(axis=1), len(sample.units))))
    # Satterthwaite's rule, for variances that may rise and fall together since they come from the same units.
    sizes = [size + np.finfo(float).tiny for size, _ in parts]
    spread = sum(size / np.sqrt(freedom) for size, (_, freedom) in zip(sizes, parts, strict=True))
    freedom = np.square(sum(sizes) / spread)
    known = np.isfinite(total) & (freedom > 0)
    return Estimates(values, np.where(known, np.sqrt(total.clip(0)), np.nan), np.where(known, freedom.clip(1), np.nan))


def _freedom(squares: np.ndarray, fourth_powers: np.ndarray, units: np.ndarray | int) -> np.ndarray:
    """Of a sum of squares: one less than the units, and fewer still if a few of them make up most of it."""
    return np.fmin(units - 1, 2 * squares**2 / (fourth_powers - squares**2 / units).clip(0))
