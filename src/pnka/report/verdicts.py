"""The judged claims, arranged for readers.

`claims` has the columns of claims.csv, and also `place` (the subject in words), `counted` (in the tally or not) and
`resampled` (what an interval draws, if it is not over runs).
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy import stats

from pnka.report.results import NOT_RUN

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
NOT_TESTABLE, NOT_JUDGED = "not testable", "not judged"
MARKS = {REPRODUCED: "✓", NOT_REPRODUCED: "✗", INCONCLUSIVE: "?"}
ORDER = (*MARKS, NOT_TESTABLE, NOT_JUDGED, NOT_RUN)
FAILS, PARTLY_FAILS = "Does not hold", "Fails on some models"
UNDECIDED, PARTLY_UNDECIDED = "Inconclusive", "Inconclusive on some models"
HOLDS, UNTESTED = "Holds", "No verdict"
_HOW_MUCH = {REPRODUCED: "All", NOT_REPRODUCED: "None", INCONCLUSIVE: "Only part"}


@dataclass(frozen=True, eq=False)
class JudgedClaim:
    """One claim, with a row of `cases` for each subject."""

    number: int
    cases: pd.DataFrame

    @property
    def text(self) -> str:
        return self.cases.claim.iloc[0]

    @property
    def needs(self) -> str:
        return f"Needs {self.cases.statistic.iloc[0]} to be {_demand(self.cases.rule.iloc[0])}"

    @property
    def ran(self) -> list[Any]:
        return list(self.cases[self.cases.verdict != NOT_RUN].itertuples())

    @property
    def not_run(self) -> dict[str, list[str]]:
        """The places, by the reason, which is empty where the settings left them out."""
        return self.cases[self.cases.verdict == NOT_RUN].groupby("note", sort=False).place.agg(list).to_dict()

    @property
    def outcome(self) -> str:
        decided = set(self.cases.verdict[self.cases.counted]) & MARKS.keys()
        if NOT_REPRODUCED in decided:
            return FAILS if len(decided) == 1 else PARTLY_FAILS
        if INCONCLUSIVE in decided:
            return UNDECIDED if len(decided) == 1 else PARTLY_UNDECIDED
        return HOLDS if decided else UNTESTED

    @property
    def notable(self) -> list[Any]:
        """The cases that a summary spells out: a lone one, or those that do not bear the claim out, failures first."""
        doubtful = [case for verdict in (NOT_REPRODUCED, INCONCLUSIVE) for case in self.ran if case.verdict == verdict]
        return self.ran if len(self.ran) == 1 else doubtful

    @property
    def others(self) -> dict[str, int]:
        """How many of the remaining cases that ran have each verdict."""
        return _counts(self.cases[self.cases.verdict != NOT_RUN].drop([case.Index for case in self.notable]))


def reworded(claim: str, measure: str) -> str:
    """A claim about PNKA, as one about the measure that took its place."""
    sentence = claim.replace("PNKA", measure)
    return sentence[:1].upper() + sentence[1:] if claim.startswith("PNKA") else sentence


def by_claim(claims: pd.DataFrame) -> list[JudgedClaim]:
    groups = claims.groupby(["claim", "statistic"], sort=False)
    return [JudgedClaim(number, cases) for number, (_, cases) in enumerate(groups, start=1)]


def by_outcome(claims: list[JudgedClaim]) -> dict[str, list[JudgedClaim]]:
    """Those that ran, with what is decided first."""
    outcomes = (HOLDS, FAILS, PARTLY_FAILS, PARTLY_UNDECIDED, UNDECIDED, UNTESTED)
    groups = {outcome: [own for own in claims if own.ran and own.outcome == outcome] for outcome in outcomes}
    return {outcome: group for outcome, group in groups.items() if group}


def never_run(claims: list[JudgedClaim]) -> dict[str, list[str]]:
    """The texts of those that ran on no subject, by the reason."""
    texts: dict[str, list[str]] = {}
    for claim in claims:
        if not claim.ran:
            texts.setdefault(next(iter(claim.not_run)), []).append(claim.text)
    return texts


def value(case: Any) -> str:
    return "" if pd.isna(case.value) else f"{case.value:.3f}"


def interval(case: Any) -> str:
    return "" if pd.isna(case.low) else f"{case.low:.3f} to {case.high:.3f}"


def reason(case: Any) -> str:
    """Why a row of `claims` has its verdict."""
    if case.verdict not in _HOW_MUCH:
        return ""
    if pd.isna(case.low):
        return "It has no interval."
    found = f"{_HOW_MUCH[case.verdict]} of the interval is {_demand(case.rule)}"
    lacks_runs = case.verdict == INCONCLUSIVE and not case.resampled
    return f"{found}: more runs would decide it." if lacks_runs else f"{found}."


def reach(pairs: int) -> float:
    """How many standard errors a 95% interval over so many pairs spans on each side."""
    return float(stats.t.ppf(0.975, pairs - 1))


def _demand(rule: str) -> str:
    return f"{rule} of 0" if rule.startswith("within") else rule


def tally(claims: pd.DataFrame) -> dict[str, int]:
    return _counts(claims[claims.counted])


def on_tally(claims: pd.DataFrame) -> str:
    """Why the tally is larger than the number of claims, if it is."""
    counted = claims[claims.counted]
    if counted.claim.is_unique:
        return ""
    return (
        f"Each of the {counted.claim.nunique()} claims counts once for every kind of model that it is about, "
        f"which makes {len(counted)} in all."
    )


def _counts(claims: pd.DataFrame) -> dict[str, int]:
    return {verdict: count for verdict in ORDER if (count := int((claims.verdict == verdict).sum()))}


def listing(claims: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "Claim": claim.claim,
            "On": claim.place,
            "Verdict": claim.verdict,
            "Value": value(claim),
            "95% interval": interval(claim),
            "The paper": claim.paper,
            "Our note": claim.note,
        }
        for claim in claims.itertuples()
    ]
    return pd.DataFrame(rows)


def grids(claims: pd.DataFrame) -> list[pd.DataFrame]:
    """A row for each claim that ran and a column for each subject. Claims on the same subjects share a grid."""
    ran = claims[claims.verdict != NOT_RUN]
    groups: list[set[str]] = []
    for places in ran.groupby("claim", sort=False).place.agg(set):
        groups = [own for own in groups if not own & places] + [places.union(*(own for own in groups if own & places))]
    return [_grid(ran[ran.place.isin(places)]) for places in groups]


def _grid(claims: pd.DataFrame) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for claim in claims.itertuples():
        row = rows.setdefault(claim.claim, {"Claim": claim.claim, "Needs": f"{claim.statistic}: {claim.rule}"})
        mark = MARKS.get(claim.verdict, "") if claim.counted else ""
        # A no-break space keeps the mark beside its value in a narrow column.
        marked = f"{mark}\N{NO-BREAK SPACE}{claim.value:.3f}".strip()
        row[claim.place] = NOT_TESTABLE if claim.verdict == NOT_TESTABLE else marked
    return pd.DataFrame(rows.values()).fillna("")
