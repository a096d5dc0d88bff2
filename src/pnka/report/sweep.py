"""A sweep's report: which verdicts changed, and a figure and a table for each claim."""

import base64
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from pnka.report.exhibits import Figure, Panel, Table
from pnka.report.figures import write_figure
from pnka.report.html import TEMPLATES
from pnka.report.results import NOT_RUN, Result
from pnka.report.sweep_plot import AcrossJobs, Arrangement, in_words
from pnka.report.tables import HIGH, LOW, write_table
from pnka.report.verdicts import MARKS, ORDER

_CAPTION = (
    "Whiskers are 95% intervals, and the shade is where the rule is met. Values are evenly spaced along the axis."
)


@dataclass(frozen=True)
class SweepJob:
    name: str
    settings: dict[str, str]  # those that the sweep varies
    status: str
    message: str
    link: str | None

    @property
    def label(self) -> str:
        return in_words(self.settings) or f"job {self.name}"


@dataclass(frozen=True, eq=False)
class SweptClaim:
    """One claim, with a row of `cases` for each job and subject that it ran on."""

    name: str  # of its files
    cases: pd.DataFrame

    @property
    def text(self) -> str:
        return self.cases.claim.iloc[0]

    @property
    def statistic(self) -> str:
        return " or ".join(self.cases.statistic.unique())

    @property
    def rule(self) -> str:
        return f"{self.statistic}: {self.cases.rule.iloc[0]}"

    @cached_property
    def by_subject(self) -> dict[str, pd.DataFrame]:
        """If each job has one subject, they are compared with each other: the sweep may run over the models."""
        if self.cases.job.is_unique:
            places = self.cases.place.unique()
            return {places[0] if len(places) == 1 else "each job's models": self.cases}
        return dict(list(self.cases.groupby("place", sort=False)))

    @cached_property
    def changes(self) -> dict[str, dict[str, list[str]]]:
        """For each subject whose verdict is not the same throughout, the jobs that gave each verdict."""
        return {
            place: {verdict: jobs for verdict in ORDER if (jobs := cases.job[cases.verdict == verdict].tolist())}
            for place, cases in self.by_subject.items()
            if cases.verdict.nunique() > 1
        }


class SweepReport:
    """What the page shows.

    Args:
        claims: The columns of claims.csv, and `job`, `place`, and the rule's bounds `above` and `below`.
        fixed: The overrides that all jobs share.
    """

    def __init__(self, jobs: list[SweepJob], claims: pd.DataFrame, fixed: dict[str, str]) -> None:
        self.jobs, self.fixed = {job.name: job for job in jobs}, fixed
        self.keys = list(jobs[0].settings)
        self.problems = [job for job in jobs if job.status != "ok"]
        ran = claims[claims.verdict != NOT_RUN]
        self.profile, self.data = ", ".join(ran.profile.unique()), ran.data.dropna().unique().tolist()
        self.has_verdicts = ran.verdict.isin(MARKS).any()
        self.claims: list[SweptClaim] = []
        for _, cases in ran.groupby(["claim", "rule"], sort=False):
            name = re.sub(r"[^a-z0-9]+", "_", cases.claim.iloc[0].lower())[:80].strip("_") or "claim"
            is_taken = name in [own.name for own in self.claims]
            self.claims.append(SweptClaim(f"{name}_{len(self.claims)}" if is_taken else name, cases))
        self.changed = [claim for claim in self.claims if claim.changes]

    @property
    def gist(self) -> str:
        if self.changed:
            return f"The verdict changed for {len(self.changed)} of {len(self.claims)} claims."
        if not self.claims:
            return "No job got as far as a claim."
        if not self.has_verdicts:
            return "No claim has a verdict in any job, so none changed."
        if not any(len(cases) > 1 for claim in self.claims for cases in claim.by_subject.values()):
            return "No claim was judged by more than one job."
        return f"No verdict changed, for any of {len(self.claims)} claims."

    def files(self) -> dict[str, bytes | str]:
        """By path: report.html, figures/ and tables/."""
        with tempfile.TemporaryDirectory() as scratch:
            figures, tables = Path(scratch, "figures"), Path(scratch, "tables")
            figures.mkdir()
            tables.mkdir()
            for claim in self.claims:
                self._draw(claim, figures)
                self._tabulate(claim, tables)
            files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in Path(scratch).glob("*/*")}
        pictures = {own.name: files.get(f"figures/{own.name}.png", b"") for own in self.claims}
        images = {name: base64.b64encode(png).decode() for name, png in pictures.items()}
        page = TEMPLATES.get_template("sweep.html").render(report=self, images=images, caption=_CAPTION, known=pd.notna)
        return {"report.html": page} | {name: content for name, content in files.items() if not name.endswith(".json")}

    def _draw(self, claim: SweptClaim, folder: Path) -> None:
        if claim.cases.value.isna().all():
            return
        layout, first = Arrangement.of({job: self.jobs[job].settings for job in claim.cases.job}), claim.cases.iloc[0]
        columns = min(len(claim.by_subject), 2 if len(layout.ticks) > 4 else 3)
        statistic = first.statistic if claim.cases.statistic.nunique() == 1 else "the statistic"
        plot = AcrossJobs(layout, statistic, first.above, first.below, columns)
        panels = [Panel(f"{claim.text}: {place}" if columns == 1 else place, place, plot) for place in claim.by_subject]
        results = {place: self._result(cases) for place, cases in claim.by_subject.items()}
        write_figure(Figure(claim.name, claim.text, _CAPTION, panels, columns, 2.0), results, self.profile, folder)

    def _tabulate(self, claim: SweptClaim, folder: Path) -> None:
        caption = f"{claim.rule}. 95% intervals are in parentheses."
        table = Table.of("all", claim.name, claim.text, caption, _as_table)
        write_table(table, {"all": self._result(claim.cases)}, self.profile, folder)

    def _result(self, cases: pd.DataFrame) -> Result:
        settings = pd.DataFrame([self.jobs[job].settings for job in cases.job], index=cases.index)
        facts = cases[["place", "value", "low", "high", "verdict", "rule"]].rename(columns={"place": "on"})
        settings = settings.rename(columns=lambda key: f"{key} (setting)" if key in ("profile", "data") else key)
        return {"claims": pd.concat([cases.job, settings, facts], axis=1), "about": cases[["data"]].dropna()}


def _as_table(result: Result) -> pd.DataFrame:
    claims = result["claims"].rename(columns={"low": f"value{LOW}", "high": f"value{HIGH}"})
    return claims.drop(columns="rule").reset_index(drop=True)
