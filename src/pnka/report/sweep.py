"""A sweep's report: which verdicts changed, and a figure and a table for each claim."""

import base64
import json
import math
import re
import tempfile
import textwrap
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from pnka.report.exhibits import Figure, Panel, Table
from pnka.report.figures import write_figure
from pnka.report.html import TEMPLATES
from pnka.report.results import NOT_RUN, Result
from pnka.report.style import GRAY, MARKERS, PALETTE
from pnka.report.tables import HIGH, LOW, write_table
from pnka.report.verdicts import MARKS, ORDER, reworded

_CAPTION = (
    "Whiskers are 95% intervals, and the shade is where the rule is met. Values are evenly spaced along the axis."
)
MOST_SERIES = len(MARKERS)
_TICK_CHARACTERS = 100  # across the whole width
_LEGEND_CHARACTERS = 80
_SPREAD = 0.3  # of the series around their position


def in_words(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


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


class Change(NamedTuple):
    """How a verdict differs between jobs.

    Attributes:
        keys: The settings that it depends on.
        jobs: By verdict, and then by the values of those settings in words.
    """

    keys: list[str]
    jobs: dict[str, dict[str, list[SweepJob]]]


@dataclass(frozen=True, eq=False)
class SweptClaim:
    """One claim, with a row of `cases` for each job and subject that it ran on, and of `holes` for the others."""

    name: str  # of its files
    cases: pd.DataFrame
    holes: pd.DataFrame
    jobs: dict[str, SweepJob]  # all of the sweep's

    @property
    def text(self) -> str:
        if self.cases.claim.nunique() > 1:  # each job names its own measure
            return reworded(self.cases.wording.iloc[0].replace("Mean PNKA", "The mean score"), "the score")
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
    def changes(self) -> dict[str, Change]:
        """For each subject whose verdict is not the same throughout."""
        return {place: self._change(cases) for place, cases in self.by_subject.items() if cases.verdict.nunique() > 1}

    @cached_property
    def skipped(self) -> dict[str, list[SweepJob]]:
        """The jobs in which it did not run, by the reason."""
        notes = self.holes[self.holes.note != ""].groupby("job").note.first()
        by_reason: dict[str, list[SweepJob]] = {}
        for name, job in self.jobs.items():
            if name not in set(self.cases.job):
                usual = "the settings leave it out" if job.status == "ok" else "the job did not finish"
                by_reason.setdefault(notes.get(name, usual), []).append(job)
        return by_reason

    def _change(self, cases: pd.DataFrame) -> Change:
        verdicts = [(self.jobs[name], verdict) for name, verdict in zip(cases.job, cases.verdict, strict=True)]
        keys = _deciding_keys(verdicts)
        jobs: dict[str, dict[str, list[SweepJob]]] = {}
        for job, verdict in sorted(verdicts, key=lambda pair: ORDER.index(pair[1])):
            values = in_words({key: job.settings[key] for key in keys})
            jobs.setdefault(verdict, {}).setdefault(values, []).append(job)
        return Change(keys, jobs)


def _deciding_keys(verdicts: list[tuple[SweepJob, str]]) -> list[str]:
    """The settings that change the verdict on their own; if none does, all that differ where it changes."""
    differences = [
        [key for key, value in first.settings.items() if second.settings[key] != value]
        for (first, one_verdict), (second, other_verdict) in combinations(verdicts, 2)
        if one_verdict != other_verdict
    ]
    deciding = [keys for keys in differences if len(keys) == 1] or differences
    return list(dict.fromkeys(key for keys in deciding for key in keys))


class SweepReport:
    """What the page shows.

    Args:
        claims: The columns of claims.csv, and `job`, `place`, `wording` (the claim as it is for PNKA), and the rule's
            bounds `above` and `below`.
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
        for (wording, _), cases in ran.groupby(["wording", "rule"], sort=False):
            name = re.sub(r"[^a-z0-9]+", "_", wording.lower())[:80].strip("_") or "claim"
            if name in [own.name for own in self.claims]:
                name = f"{name}_{len(self.claims)}"
            holes = claims[(claims.verdict == NOT_RUN) & (claims.wording == wording)]
            self.claims.append(SweptClaim(name, cases, holes, self.jobs))
        self.changed = [claim for claim in self.claims if claim.changes]
        self.partial = [claim for claim in self.claims if claim.skipped and not claim.changes]
        self.steady = [claim for claim in self.claims if not claim.skipped and not claim.changes]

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
        links = {name: json.loads(files[f"figures/{name}.json"])["links"] for name in images if images[name]}
        template = TEMPLATES.get_template("sweep.html")
        page = template.render(report=self, images=images, links=links, caption=_CAPTION, known=pd.notna)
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


def is_numeric(values: list[str]) -> bool:
    return bool(pd.to_numeric(pd.Series(values), errors="coerce").notna().all())


@dataclass(frozen=True)
class Arrangement:
    """Where each job is drawn. One key runs along the axis, and the others' combinations are series."""

    label: str
    ticks: list[str]
    positions: dict[str, str]  # each job's tick
    series: dict[str, str]

    @classmethod
    def of(cls, settings: dict[str, dict[str, str]]) -> "Arrangement":
        """From each job's swept settings."""
        keys = list(next(iter(settings.values())))
        values = {key: list(dict.fromkeys(own[key] for own in settings.values())) for key in keys}
        along = max(keys, key=lambda key: (len(values[key]), is_numeric(values[key])), default=None)
        others = {job: {key: own[key] for key in keys if key != along} for job, own in settings.items()}
        first = next(iter(others.values()))
        # Only the legend's first entry names the keys, or it would not fit on its line.
        series = {job: in_words(own) if own == first else ", ".join(own.values()) for job, own in others.items()}
        names = set(series.values())
        if along is None or len(names) > MOST_SERIES or sum(map(len, names)) > _LEGEND_CHARACTERS:
            return cls("job", list(settings), {job: job for job in settings}, dict.fromkeys(settings, ""))
        ticks = sorted(values[along], key=float) if is_numeric(values[along]) else values[along]
        return cls(along, ticks, {job: own[along] for job, own in settings.items()}, series)


@dataclass(frozen=True)
class AcrossJobs:
    """Values are evenly spaced, since sweeps run over 0, powers of ten and names alike."""

    layout: Arrangement
    statistic: str
    above: float
    below: float
    columns: int  # of the figure

    def numbers(self, result: Result) -> pd.DataFrame:
        return result["claims"]

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> None:
        layout, names = self.layout, list(dict.fromkeys(self.layout.series.values()))
        joined = layout.label != "job" and is_numeric(layout.ticks)
        for index, name in enumerate(names):
            own = numbers[numbers.job.map(layout.series) == name]
            if own.empty:
                continue
            # A job without a value leaves a gap in its line.
            own = own.set_index(own.job.map(layout.positions)).groupby(level=0).first().reindex(layout.ticks)
            x = [tick + _SPREAD * ((index + 0.5) / len(names) - 0.5) for tick in range(len(own))]
            color, line = PALETTE[index], "-" if joined else ""
            axes.vlines(x, own.low, own.high, color=color, linewidth=1)
            axes.plot(x, own.value, line + MARKERS[index], color=color, linewidth=0.7, markersize=4, label=name or None)
            for job, position, value in zip(own.job, x, own.value, strict=True):
                if math.isfinite(value):  # a lone point shows nothing, and tells the page where the job's link goes
                    axes.plot(position, value, color=color, url=job)
        self._draw_rule(axes)
        room = max(6, _TICK_CHARACTERS // self.columns // len(layout.ticks))
        # Names break after an underscore, and not within a word.
        ticks = [textwrap.fill(tick.replace("_", "_ "), room).replace("_ ", "_") for tick in layout.ticks]
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlim=(-0.5, len(layout.ticks) - 0.5), xlabel=layout.label, ylabel=textwrap.fill(self.statistic, 32))

    def _draw_rule(self, axes: Axes) -> None:
        for bound in filter(math.isfinite, (self.above, self.below)):
            axes.plot([-0.5, len(self.layout.ticks)], [bound, bound], "--", color=GRAY, linewidth=0.7)
        axes.margins(y=0.12)
        bottom, top = axes.get_ylim()
        axes.axhspan(max(bottom, self.above), min(top, self.below), color="#e6f1f8", zorder=0, label="meets the rule")
        axes.set_ylim(bottom, top)
