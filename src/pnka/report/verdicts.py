"""The judged claims, arranged for readers.

`claims` has the columns of claims.csv, and also `place` (the subject in words) and `counted` (in the tally or not).
"""

from dataclasses import dataclass

import pandas as pd

from pnka.report.results import NOT_RUN

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
NOT_TESTABLE, NOT_JUDGED = "not testable", "not judged"
MARKS = {REPRODUCED: "✓", NOT_REPRODUCED: "✗", INCONCLUSIVE: "?"}
ORDER = (*MARKS, NOT_TESTABLE, NOT_JUDGED, NOT_RUN)
HOLDS, FAILS, MIXED, UNTESTED = "Holds", "Does not hold", "Mixed or inconclusive", "No verdict"


@dataclass(frozen=True, eq=False)
class JudgedClaim:
    """One claim, with a row of `cases` for each subject."""

    number: int
    cases: pd.DataFrame

    @property
    def text(self) -> str:
        return self.cases.claim.iloc[0]

    @property
    def rule(self) -> str:
        return f"{self.cases.statistic.iloc[0]}: {self.cases.rule.iloc[0]}"

    @property
    def outcome(self) -> str:
        decided = set(self.cases.verdict[self.cases.counted]) & MARKS.keys()
        if not decided:
            return UNTESTED
        return HOLDS if decided == {REPRODUCED} else FAILS if decided == {NOT_REPRODUCED} else MIXED

    @property
    def gist(self) -> str:
        """A few words on what was found."""
        ran = self.cases[self.cases.verdict != NOT_RUN]
        if ran.empty:
            return ": ".join(filter(None, [NOT_RUN, self.cases.note.iloc[0]]))
        if not ran.counted.any():
            return "holds by construction, and is not counted"
        if len(ran) > 1:
            return ", ".join(f"{verdict} in {count} of {len(ran)}" for verdict, count in _counts(ran).items())
        (case,) = ran.itertuples()
        if case.verdict == NOT_TESTABLE:
            return f"{NOT_TESTABLE}: {case.note.partition(';')[0]}"
        return f"{case.value:.3f} ({self.rule})"

    def rows(self) -> list[dict[str, str]]:
        return listing(self.cases).to_dict("records")


def by_claim(claims: pd.DataFrame) -> list[JudgedClaim]:
    groups = claims.groupby(["claim", "statistic"], sort=False)
    return [JudgedClaim(number, cases) for number, (_, cases) in enumerate(groups, start=1)]


def by_outcome(claims: list[JudgedClaim]) -> dict[str, list[JudgedClaim]]:
    groups = {outcome: [own for own in claims if own.outcome == outcome] for outcome in (HOLDS, MIXED, FAILS, UNTESTED)}
    return {outcome: group for outcome, group in groups.items() if group}


def tally(claims: pd.DataFrame) -> dict[str, int]:
    return _counts(claims[claims.counted])


def _counts(claims: pd.DataFrame) -> dict[str, int]:
    return {verdict: count for verdict in ORDER if (count := int((claims.verdict == verdict).sum()))}


def listing(claims: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "Claim": claim.claim,
            "On": claim.place,
            "Verdict": claim.verdict,
            "Value": "" if pd.isna(claim.value) else f"{claim.value:.3f}",
            "95% interval": "" if pd.isna(claim.low) else f"{claim.low:.3f} to {claim.high:.3f}",
            "Paper": claim.paper,
            "Note": claim.note,
        }
        for claim in claims.itertuples()
    ]
    return pd.DataFrame(rows)


def grids(claims: pd.DataFrame) -> list[pd.DataFrame]:
    """A row for each claim and a column for each subject. Claims on the same subjects share a grid."""
    groups: list[pd.DataFrame] = []
    for _, cases in claims.groupby("claim", sort=False):
        index = next((index for index, group in enumerate(groups) if cases.place.isin(group.place).any()), None)
        if index is None:
            groups.append(cases)
        else:
            groups[index] = pd.concat([groups[index], cases])
    return [_grid(group) for group in groups]


def _grid(claims: pd.DataFrame) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for claim in claims.itertuples():
        row = rows.setdefault(claim.claim, {"Claim": claim.claim, "Rule": f"{claim.statistic}: {claim.rule}"})
        mark = MARKS.get(claim.verdict, "") if claim.counted else ""
        # A no-break space keeps the mark beside its value in a narrow column.
        marked = f"{mark}\N{NO-BREAK SPACE}{claim.value:.3f}".strip()
        row[claim.place] = claim.verdict if claim.verdict in (NOT_RUN, NOT_TESTABLE) else marked
    return pd.DataFrame(rows.values()).fillna("")
