"""A claim, the rule that was fixed for it before any run, and the verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pnka.report.results import NOT_RUN
from pnka.report.verdicts import INCONCLUSIVE, NOT_JUDGED, NOT_REPRODUCED, NOT_TESTABLE, REPRODUCED
from pnka.studies.subject import Need

SHARE, CORRELATION = (0.0, 1.0), (-1.0, 1.0)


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


@dataclass(frozen=True)
class Claim:
    """A sentence that one of a study's estimates decides.

    Attributes:
        estimate: Its name in the study's `estimates`.
        statistic: The same in words.
        limits: What the statistic can be. Intervals are cut to it.
        undefined: What it means if the estimate is NaN.
        needs: Beyond those of its study.
        premise: From all the estimates, indexed by name: why the claim cannot be tested, or None if it can.
        remark: From the same, a note for the reader.
        by_construction: Why it would hold whatever the models did, which keeps it out of the tally.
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

    def judge(self, estimates: pd.DataFrame, evidence: bool = True) -> Judgment:
        """Without `evidence` the data is a stand-in: values are shown, and get no verdict."""
        estimates = estimates.set_index("statistic")
        if self.estimate not in estimates.index:
            return Judgment()
        row = estimates.loc[self.estimate]
        if math.isnan(row["value"]):
            return Judgment(verdict=NOT_TESTABLE, note=self.undefined)
        low, high = np.clip([row["low"], row["high"]], *self.limits)
        failed_premise = self.premise(estimates) if self.premise else None
        verdict = NOT_TESTABLE if failed_premise else self.rule.verdict(row["value"], low, high)
        notes = [failed_premise]
        if self.by_construction:
            notes.append(f"holds by construction, and is not counted: {self.by_construction}")
        if self.remark:
            notes.append(self.remark(estimates))
        if row.get("resampled"):
            notes.append(f"the interval resamples {row['resampled']}, and does not cover seeds")
        return Judgment(row["value"], low, high, verdict if evidence else NOT_JUDGED, "; ".join(filter(None, notes)))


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
