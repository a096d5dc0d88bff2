"""Which kinds of input changed more than the others, beyond what noise would do. See docs/findings.md."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from pnka.compare.noise import excess_of, log_loss
from pnka.errors import InputError
from pnka.measures.intervals import Estimates, estimate
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES, Measure
from pnka.measures.rows import ACCURACY
from pnka.measures.side import sides_of
from pnka.points.groups import MIN_MEMBERS

MARGIN = 1.25  # real noise is never quite even, so a smaller ratio is no finding
LEVEL = 0.05  # the chance of any false finding
# Scoring again costs as much as the comparison. After the first findings, it waits until enough has been set aside.
ALWAYS_RESCORED, NOTABLE_SHARE = 5, 0.1

MEANS = ["column", "group", "points", "mean", "low", "high"]
RATIOS = ["ratio", "ratio_low", "ratio_high"]


def ranked_groups(
    pairs: Pair | Sequence[Pair],
    members: pd.DataFrame,
    baselines: Sequence[Matrix] = (),
    score: str = "unbiased",
    scores: np.ndarray | None = None,
) -> pd.DataFrame:
    """Test whether each group changed more than the other points, or than the reference if the pair has one.

    Args:
        pairs: Two models, or every pair that was scored among more.
        members: (N, columns) each point's group in each column, or None.
        baselines: Other seeds of A, which show what noise does. Without any, the noise is taken to be even.
        score: The name of a measure.
        scores: (N,) that measure's mean over the pairs, if it is known.

    Returns:
        The table of `group_means`, with the findings first and the strongest of them at the top. A group changed
        `ratio` times as much as the others, from `ratio_low` to `ratio_high`. `p_value` allows for the number of
        groups, and `stands_out` marks the findings. The rows below a finding were tested without its points.
    """
    if members.columns.empty:
        return pd.DataFrame(columns=[*MEANS, *RATIOS, "p_value", "stands_out"])
    change = _Change.of(pairs, baselines, score, scores)
    columns = [_Column(own, change.pairs[0].units.codes) for _, own in members.items()]
    means, tests = _means(change, columns), _peeled(change, columns)
    return means.loc[tests.index].join(tests).query("points > 0").reset_index(drop=True)


def group_means(
    pairs: Pair | Sequence[Pair], members: pd.DataFrame, score: str = "unbiased", scores: np.ndarray | None = None
) -> pd.DataFrame:
    """Describe the groups without testing them. The arguments are those of `ranked_groups`.

    Returns:
        `column`, `group`, `points`, and the `mean` score with its 95% interval from `low` to `high`. With a
        reference, also the `difference` from its mean, between `difference_low` and `difference_high`.
    """
    change = _Change.of(pairs, (), score, scores)
    columns = [_Column(own, change.pairs[0].units.codes) for _, own in members.items()]
    return _means(change, columns).query("points > 0").reset_index(drop=True)


def interval(estimates: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """The ends of 95% intervals."""
    from scipy.special import stdtrit

    reach = stdtrit(estimates.freedom, 0.975) * estimates.errors
    return estimates.values - reach, estimates.values + reach


def chance_of_exceeding(estimates: Estimates, bar: float) -> np.ndarray:
    """One-sided p-values: how often values lie so far above `bar` if the truth is `bar`."""
    from scipy.special import stdtr

    return stdtr(estimates.freedom, (bar - estimates.values) / estimates.errors)


@dataclass(frozen=True, eq=False)
class _Change:
    """The scores of some of the points among themselves, and what is needed to score fewer of them."""

    pairs: Sequence[Pair]
    baselines: Sequence[Matrix]
    measure: Measure
    scores: np.ndarray

    @classmethod
    def of(
        cls, pairs: Pair | Sequence[Pair], baselines: Sequence[Matrix], score: str, scores: np.ndarray | None = None
    ) -> "_Change":
        pairs, measure = [pairs] if isinstance(pairs, Pair) else pairs, MEASURES[score]
        if scores is None:
            # Each of many pairs is scored through a copy, so that its work is not kept.
            scored = pairs if len(pairs) == 1 else (Pair(*pair.sides) for pair in pairs)
            scores = reduce(np.add, map(measure.scores, scored)) / len(pairs)
        return cls(pairs, baselines, measure, scores)

    def select(self, is_kept: np.ndarray, is_reference: np.ndarray) -> "_Change":
        """Score some of the points again, as if there were no others."""
        like, rows = self.pairs[0], np.flatnonzero(is_kept)
        old_sides = list(dict.fromkeys(side for pair in self.pairs for side in pair.sides))
        new_sides = sides_of(
            [side.matrix.select(rows) for side in old_sides],
            kernel=like.kernel,
            bandwidth=like.bandwidth,
            k=like.k,
            reference=np.flatnonzero(is_reference[rows]),
            units=like.units.codes[rows],
        )
        new = dict(zip(old_sides, new_sides, strict=True))
        pairs = [Pair(new[pair.sides[0]], new[pair.sides[1]]) for pair in self.pairs]
        return _Change.of(pairs, [seed.select(rows) for seed in self.baselines], self.measure.name)

    def losses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's log loss, and its excess."""
        excess = excess_of(self.scores, self.pairs, self.baselines, self.measure)
        return log_loss(self.scores, self.pairs[0], self.measure), excess


class _Tally(NamedTuple):
    """For each group: how many values it has, their sum, and the sum of their squares."""

    size: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    def of_the_others(self) -> "_Tally":
        return _Tally(*(sums.sum() - sums for sums in self))

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.size

    @property
    def variance(self) -> np.ndarray:
        return np.maximum((self.squares - self.total * self.mean) / (self.size - 1), ACCURACY**2)


class _Column:
    """One way to divide the points. A unit gives a group one value: the mean of its points in that group."""

    def __init__(self, members: pd.Series, units: np.ndarray) -> None:
        self.name, self._units = members.name, units
        self.codes, self.groups = pd.factorize(members, sort=True)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's group and each point's cell, where a cell is one unit in one group. No group is the last."""
        codes, unit_count = self.codes % (len(self.groups) + 1), self._units.max() + 1
        keys, cells = np.unique(codes * unit_count + self._units, return_inverse=True)
        return keys // unit_count, cells

    def tally(self, values: np.ndarray, counted: np.ndarray) -> _Tally:
        group_of_cell, cells = self._cells
        sizes = np.bincount(cells, counted)
        means = np.bincount(cells, np.where(counted, values, 0)) / sizes.clip(1)
        sums = (np.bincount(group_of_cell, each, len(self.groups) + 1) for each in (sizes > 0, means, means**2))
        return _Tally(*sums)


def _means(change: _Change, columns: Sequence[_Column]) -> pd.DataFrame:
    first = change.pairs[0]
    only_pair = first if len(change.pairs) == 1 else None
    codes = [column.codes for column in columns]
    found = estimate(only_pair, change.measure.name, change.scores, codes, first.units.codes, first.reference)
    tables = []
    for column, own in zip(columns, found.groupings, strict=True):
        low, high = interval(own.means)
        values = [column.name, column.groups, own.counts, own.means.values, low, np.minimum(high, 1)]
        table = pd.DataFrame(dict(zip(MEANS, values, strict=True)))
        if own.from_reference:
            low, high = interval(own.from_reference)
            table = table.assign(difference=own.from_reference.values, difference_low=low, difference_high=high)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _peeled(change: _Change, columns: Sequence[_Column]) -> pd.DataFrame:
    """Take the strongest group, set its points aside, and test the others again, until none stands out.

    That clears a group which only overlaps a finding. Scoring the rest again without those points clears a group
    that stood still, and lost score because they moved.

    Returns:
        The groups' tests in order of strength, indexed by their place among the groups of all columns.
    """
    groups = [(column, code) for column in columns for code in range(len(column.groups))]

    def set_aside(rest: _Rest, finding: pd.DataFrame) -> None:
        column, code = groups[finding.index[0]]
        rest.set_aside(column.codes == code, finding.ratio.iloc[0])

    everything = _Rest(change)
    rest = copy(everything)
    findings, tests = [], rest.tests(columns)
    while (tests.p_value <= LEVEL).any():
        findings.append(tests[:1])
        set_aside(rest, findings[-1])
        if rest.stale_share > (0 if len(findings) <= ALWAYS_RESCORED else NOTABLE_SHARE):
            rest.score_again()
        # A group that has too few points left keeps its last ratio.
        tests = rest.tests(columns).drop(index=[own.index[0] for own in findings]).fillna(tests[RATIOS])

    # A group that stood still may have come before the one that moved. So each is also tested without the others.
    for finding in findings[:-1] if len(findings) <= ALWAYS_RESCORED else ():
        others, rest = [own for own in findings if own is not finding], copy(everything)
        for other in others:
            set_aside(rest, other)
        rest.score_again()
        again = rest.tests(columns).loc[finding.index]
        if again.ratio_high.iloc[0] < MARGIN:
            findings, tests = others, pd.concat([tests, again.assign(p_value=1.0)])

    table = pd.concat([*findings, tests])
    p_values = table.p_value.cummax()  # as in Holm's method
    table = table.assign(p_value=p_values, stands_out=p_values <= LEVEL)
    others = table[~table.stands_out].sort_values("ratio_low", ascending=False, kind="stable")
    return pd.concat([table[table.stands_out], others])


class _Rest:
    """The points that no finding has taken yet. Its arrays are replaced and never changed, so a copy can share them."""

    def __init__(self, change: _Change) -> None:
        self._change = change
        self._loss, self._excess = change.losses()
        self._is_left = np.ones(len(self._loss), bool)
        self._is_original = change.pairs[0].units.originals == np.arange(len(self._loss))
        self._is_control = np.isin(np.arange(len(self._loss)), change.pairs[0].reference_rows)
        self._is_reference = self._was_reference = self._is_control  # now, and when the points were last scored

    def set_aside(self, is_member: np.ndarray, ratio: float) -> None:
        """Points that moved as the group did, such as members that its column missed, leave the reference too."""
        halfway = np.nanmean(self._excess[is_member & self._is_left & self._is_original]) - np.log(ratio) / 2
        self._is_reference = self._is_reference & ~is_member & ~(self._excess > halfway)
        self._is_left = self._is_left & ~is_member

    @property
    def stale_share(self) -> float:
        """How much of the reference's loss was in points that have left it since."""
        loss = np.nan_to_num(np.exp(self._loss))
        return 1 - loss[self._is_reference].sum() / loss[self._was_reference].sum()

    def score_again(self) -> None:
        with suppress(InputError):  # too few points may be left, or all alike; they then keep their scores
            rest = self._change.select(self._is_left, self._is_reference)
            loss, excess = self._loss.copy(), self._excess.copy()
            loss[self._is_left], excess[self._is_left] = rest.losses()
            self._loss, self._excess = loss, excess
        self._was_reference = self._is_reference

    def tests(self, columns: Sequence[_Column]) -> pd.DataFrame:
        """The `RATIOS` and `p_value` of the groups of all columns, the strongest first."""
        with np.errstate(divide="ignore", invalid="ignore"):
            tests = pd.concat(map(self._test, columns), ignore_index=True)
        tests = tests.sort_values(["p_value", "ratio_low"], ascending=[True, False])
        return tests.assign(p_value=(tests.p_value * tests.p_value.count()).clip(upper=1))

    def _test(self, column: _Column) -> pd.DataFrame:
        counted = self._is_left & np.isfinite(self._excess)
        own, controls = column.tally(self._excess, counted), column.tally(self._excess, counted & self._is_control)
        log_ratio = _difference(own, controls.of_the_others())

        p_values = chance_of_exceeding(log_ratio, np.log(MARGIN))
        if self._change.baselines:  # a group that changed less than between seeds is no finding, whatever its ratio
            excess = Estimates(own.mean, np.sqrt(own.variance / own.size), own.size - 1)
            p_values = np.maximum(p_values, chance_of_exceeding(excess, 0))
        if not self._is_control.all():
            p_values[own.size == controls.size] = np.nan  # a group of controls alone

        ratios = np.exp([log_ratio.values, *interval(log_ratio)])
        return pd.DataFrame(ratios.T, columns=RATIOS).assign(p_value=p_values)[: len(column.groups)]


def _difference(own: _Tally, others: _Tally) -> Estimates:
    """Of the two means, as in Welch's test. It is NaN where either side has too few units."""
    fewer = np.minimum(own.size, others.size)
    # Losses have a long tail. A small group that happens to miss it would look very sure of itself.
    variance = np.maximum(own.variance, others.variance) / own.size + others.variance / others.size
    return Estimates(np.where(fewer >= MIN_MEMBERS, own.mean - others.mean, np.nan), np.sqrt(variance), fewer - 1)
