"""A claim, the rule that was fixed for it before any run, and the verdict."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pnka.compare.cautions import CHANCE, DOMINANCE
from pnka.report.results import NOT_RUN
from pnka.report.verdicts import INCONCLUSIVE, NOT_JUDGED, NOT_REPRODUCED, NOT_TESTABLE, REPRODUCED
from pnka.studies.subject import Need

SHARE, CORRELATION = (0.0, 1.0), (-1.0, 1.0)
UNBIASED = "_unbiased"  # ends the name of an estimate's twin in the unbiased form
# What a claim's note says of a caution that undermines it.
REASONS = {CHANCE: "shuffled rows already score high", DOMINANCE: "a dominant direction sets the scores"}


@dataclass(frozen=True)
class Rule:
    above: float = -math.inf
    below: float = math.inf

    def verdict(self, value: float, low: float, high: float) -> str:
        if math.isnan(value):
            return NOT_TESTABLE
        if self.above < low and high < self.below:
            return REPRODUCED
        # Without an interval, both comparisons fail.
        return NOT_REPRODUCED if high <= self.above or low >= self.below else INCONCLUSIVE

    def __str__(self) -> str:
        if self.above == -self.below:
            return f"within {self.below:g}"
        return f"above {self.above:g}" if self.below == math.inf else f"below {self.below:g}"


class Judgment(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    verdict: str = NOT_RUN
    note: str = ""
    resampled: str = ""  # what the interval draws from, if it is not over runs


@dataclass(frozen=True)
class Claim:
    """A sentence that one of a study's estimates decides.

    Attributes:
        estimate: Its name in the study's `estimates`. If a twin is there too, both must get the same verdict.
        statistic: The same in words.
        limits: What the statistic can be. Intervals are cut to it.
        undefined: What it means if the estimate is NaN.
        needs: Beyond those of its study.
        premise: From all the estimates, indexed by name: why the claim cannot be tested, or None if it can.
        remark: From the same, a note for the reader.
        by_construction: Why it would hold whatever the models did, which keeps it out of the tally.
        undermined_by: The kinds of caution under which it cannot be tested.
    """

    text: str
    estimate: str
    statistic: str
    rule: Rule
    limits: tuple[float, float] = (-math.inf, math.inf)
    undefined: str = "the statistic is undefined for these models"
    needs: Sequence[Need] = ()
    premise: Callable[[pd.DataFrame], str | None] | None = None
    remark: Callable[[pd.DataFrame], str] | None = None
    by_construction: str | None = None
    undermined_by: Sequence[str] = ()

    def judge(self, estimates: pd.DataFrame, evidence: bool = True, cautions: Collection[str] = ()) -> Judgment:
        """Without `evidence` the data is a stand-in: values are shown, and get no verdict. `cautions` are kinds."""
        estimates = estimates.set_index("statistic")
        if self.estimate not in estimates.index:
            return Judgment()
        row = estimates.loc[self.estimate]
        if math.isnan(row["value"]):
            return Judgment(verdict=NOT_TESTABLE, note=self.undefined)
        notes = list(filter(None, self._objections(estimates, cautions))) if evidence else []
        verdict = NOT_TESTABLE if notes else self._verdict(row)
        if self.by_construction:
            notes.append(f"holds by construction, and is not counted: {self.by_construction}")
        if self.remark and evidence:
            notes.append(self.remark(estimates))
        if resampled := row.get("resampled", ""):
            notes.append(f"the interval resamples {resampled}, and does not cover seeds")
        note = "; ".join(filter(None, notes))
        return Judgment(row["value"], *self._interval(row), verdict if evidence else NOT_JUDGED, note, resampled)

    def _objections(self, estimates: pd.DataFrame, cautions: Collection[str]) -> Iterator[str | None]:
        """Each reason why the claim cannot be tested."""
        if self.premise:
            yield self.premise(estimates)
        yield from (REASONS[kind] for kind in self.undermined_by if kind in cautions)
        if self.estimate + UNBIASED in estimates.index:
            own, twin = estimates.loc[self.estimate], estimates.loc[self.estimate + UNBIASED]
            if self._verdict(own) != self._verdict(twin):
                yield (
                    f"{self._verdict(own)} by equation 1, but {self._verdict(twin)} in the unbiased form "
                    f"({twin['value']:z.3f})"
                )

    def _interval(self, row: pd.Series) -> tuple[float, float]:
        low, high = np.clip([row["low"], row["high"]], *self.limits)
        return low, high

    def _verdict(self, row: pd.Series) -> str:
        return self.rule.verdict(row["value"], *self._interval(row))


@dataclass(frozen=True)
class Case:
    """A claim on one subject: a row of claims.csv.

    Attributes:
        result: The name of the study's result.
        place: The subject, as readers see it.
        paper: What the paper reports, if it made this claim of this subject.
        obstacle: Why the study could not run.
    """

    claim: Claim
    result: str
    dataset: str
    model: str
    place: str
    paper: str = ""
    obstacle: str | None = None
