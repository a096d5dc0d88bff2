"""What each job of a multirun records, and the table and report that end it."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.manifest import headline
from pnka.pipeline.publish import CLAIMS, INCOMPLETE
from pnka.report.sweep import SweepJob, SweepReport
from pnka.saving import write_atomically, write_together
from pnka.spreadsheets import csv_text

JOB_RECORD, TABLE, PAGE = "job.json", "sweep.csv", "report.html"
KILLED = "It was canceled or killed, perhaps for lack of memory. Running again resumes."
NEVER_STARTED = "never started"
_AS_ASKED = ("ok", "stopped", "dry run")
_TAKEN_NAMES = {"job", "status", "message", "accuracy", "on", *CLAIM_COLUMNS}


@dataclass
class JobRecord:
    """All that the sweep shows of a job, so that no earlier sweep's files in its folder can pass for its own."""

    overrides: list[str]
    status: str
    message: str = ""
    page: str | None = None  # within the job's folder
    profile: str | None = None
    data: list[str] = field(default_factory=list)
    headline: dict[str, Any] = field(default_factory=dict)
    claims: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, overrides: list[str], run: Finished, folder: Path) -> "JobRecord":
        claims = run.claims()
        rules = [case.claim.rule for case in run.outline.cases]
        claims = claims.assign(above=[rule.above for rule in rules], below=[rule.below for rule in rules])
        pages = [PAGE] if run.complete else [f"{INCOMPLETE}/{PAGE}", PAGE]
        return cls(
            overrides,
            run.status,
            "; ".join(f"{stage}: {message}" for stage, message in run.failures.items()),
            next((name for name in pages if run.goal.has_page and (folder / name).exists()), None),
            run.settings.profile,
            run.data(),
            headline(run, claims if run.goal.has_page else None),
            json.loads(claims.to_json(orient="records", double_precision=15)),  # null for NaN and for infinity
        )

    def save(self, folder: Path) -> None:
        write_atomically(folder / JOB_RECORD, json.dumps(asdict(self)))

    @property
    def settings(self) -> dict[str, str]:
        pairs = (override.partition("=") for override in self.overrides)
        return {key.lstrip("+"): value.strip("'\"") for key, _, value in pairs}


def recorded_jobs(folder: Path, planned: Sequence[list[str]] = ()) -> dict[str, JobRecord]:
    """By the names of their folders. `planned` has each job's overrides, and so tells of those that left no record."""
    jobs = {str(number): JobRecord(overrides, NEVER_STARTED) for number, overrides in enumerate(planned)}
    found = {path.parent.name: JobRecord(**json.loads(path.read_bytes())) for path in folder.glob(f"*/{JOB_RECORD}")}
    if not found.keys() <= jobs.keys():  # the folders have names of the user's own
        started = [own.overrides for own in found.values()]
        jobs = {name: job for name, job in jobs.items() if job.overrides not in started}
    return dict(sorted((jobs | found).items(), key=lambda item: (len(item[0]), item[0])))


def went_as_asked(jobs: dict[str, JobRecord]) -> bool:
    return bool(jobs) and all(job.status in _AS_ASKED for job in jobs.values())


def is_complete(jobs: dict[str, JobRecord]) -> bool:
    return bool(jobs) and all(job.status == "ok" for job in jobs.values())


def write_sweep(folder: Path, jobs: dict[str, JobRecord]) -> str:
    """Write the table, the claims and the report. Returns what the terminal shows of them."""
    settings = pd.DataFrame([job.settings for job in jobs.values()], index=list(jobs)).fillna("")
    varies = settings.nunique() > 1
    swept, fixed = settings.loc[:, varies], settings.loc[:, ~varies].iloc[0].to_dict()
    named = swept.rename(columns=lambda key: f"{key} (setting)" if key in _TAKEN_NAMES else key)
    table, claims = _table(jobs, swept), _claims(jobs)
    shown_jobs = [
        SweepJob(name, swept.loc[name].to_dict(), job.status, job.message, _link(folder, name, job))
        for name, job in jobs.items()
    ]
    report = SweepReport(shown_jobs, claims, fixed)
    listed = claims[["job"]].join(named, on="job").join(claims[CLAIM_COLUMNS])
    write_together(folder, {TABLE: csv_text(table), CLAIMS: csv_text(listed), **report.files()})
    shown = table.drop(columns="data").round(4).astype(object).fillna("")
    return f"{shown.to_string(index=False, max_colwidth=60)}\n\n{report.gist}"


def _table(jobs: dict[str, JobRecord], swept: pd.DataFrame) -> pd.DataFrame:
    """A row for each job: the overrides that differ between jobs, its status and its headline results."""
    results = pd.DataFrame([{"status": job.status, **job.headline} for job in jobs.values()], index=list(jobs))
    words = [{"message": job.message, "profile": job.profile, "data": "; ".join(job.data)} for job in jobs.values()]
    closing = pd.DataFrame(words, index=list(jobs)).drop(columns=swept.columns, errors="ignore")
    return pd.concat([swept, results.convert_dtypes(), closing], axis=1).reset_index(names="job")


def _claims(jobs: dict[str, JobRecord]) -> pd.DataFrame:
    rows = [claim | {"job": name} for name, job in jobs.items() for claim in job.claims]
    numbers = dict.fromkeys(["value", "low", "high", "above", "below"], float)
    claims = pd.DataFrame(rows, columns=["job", *CLAIM_COLUMNS, "place", "above", "below"]).astype(numbers)
    return claims.fillna({"above": -math.inf, "below": math.inf})


def _link(folder: Path, name: str, job: JobRecord) -> str | None:
    """Its report, or else its log."""
    paths = (f"{name}/{file}" for file in (job.page, "pnka.log") if file and job.status != NEVER_STARTED)
    return next((path for path in paths if (folder / path).exists()), None)
