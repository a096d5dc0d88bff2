"""A sweep's folder: what each job records there, and the table and report that end it."""

import json
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from omegaconf import OmegaConf

from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.manifest import MANIFEST, headline
from pnka.pipeline.publish import CLAIMS, INCOMPLETE, PAGES
from pnka.report.page import without_folders
from pnka.report.sweep import SweepJob, SweepReport
from pnka.saving import Record, adopt, is_unchanged, locked, require_replaceable, write_together
from pnka.spreadsheets import csv_text
from pnka.studies import points

JOB_RECORD, TABLE, PAGE = "job.json", "sweep.csv", "report.html"
HYDRA_RECORD, LOG = "multirun.yaml", "pnka.log"  # Hydra writes these
STUDY_FILES = (*PAGES, MANIFEST, points.TABLE, points.PAGE)
_LOCK = ".pnka-sweep.lock"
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
        """Into the job's folder, as a file of the sweep."""
        write_together(folder.parent, {f"{folder.name}/{JOB_RECORD}": self.text()}, kind="sweep", remove=())

    def text(self) -> str:
        return json.dumps(asdict(self))


def settings_of(overrides: Sequence[str]) -> dict[str, str]:
    pairs = (override.partition("=") for override in overrides)
    return {key.lstrip("+"): value.strip("'\"") for key, _, value in pairs}


@dataclass(frozen=True)
class SweepFolder:
    """The jobs run in `workplace`. If `destination` is another, an earlier sweep there stays whole until they end."""

    workplace: Path
    destination: Path

    def held(self) -> AbstractContextManager[None]:
        """Keeps other sweeps out."""
        require_replaceable(self.destination, [], kind="sweep")
        self.destination.mkdir(parents=True, exist_ok=True)
        busy = f"Another sweep is running in {self.destination}. Wait for it, or choose another folder."
        return locked(self.destination / _LOCK, 0, busy)

    def prepare(self, jobs: list[str], hydra_record: str) -> None:
        """Refuse any file that is in the way, and only then remove the jobs of an earlier sweep.

        Args:
            jobs: The names of their folders.
            hydra_record: What Hydra is about to write, so that the record lists it however the sweep ends.
        """
        _record_released_sweep(self.workplace)
        own_files = [TABLE, CLAIMS, PAGE, HYDRA_RECORD, *(f"{job}/{JOB_RECORD}" for job in jobs)]
        require_replaceable(self.workplace, _with_exhibits(self.workplace, own_files), kind="sweep")
        if self.workplace == self.destination:  # each job's folder is a run's, which looks after itself
            earlier = _job_records(self.workplace)
            write_together(self.workplace, {HYDRA_RECORD: hydra_record}, kind="sweep", remove=earlier)
            return

        delivered = _with_exhibits(self.destination, own_files)
        for job in jobs:
            require_replaceable(self.workplace / job, _with_exhibits(self.workplace / job, STUDY_FILES), kind="study")
            delivered += [f"{job}/{name}" for name in _with_exhibits(self.destination / job, [*STUDY_FILES, LOG])]
        require_replaceable(self.destination, delivered, kind="sweep")
        self._clear_jobs()  # their work is in the store
        write_together(self.workplace, {HYDRA_RECORD: hydra_record}, kind="sweep")

    def deliver(self, complete: bool) -> Path:
        """Move the sweep to its destination, unless it would replace a better one. Returns where it is now."""
        if self.workplace == self.destination:
            return self.destination
        if not complete and is_complete(recorded_jobs(self.destination)):
            print(f"The complete sweep in {self.destination} stays as it was.")
            return self.workplace

        logs = [path for own in (f"*/{LOG}", ".submitit/**/*") for path in self.workplace.glob(own) if path.is_file()]
        results = [path for folder in (self.workplace, *self._job_folders()) for path in _unchanged_results(folder)]
        files = {path.relative_to(self.workplace).as_posix(): path.read_bytes() for path in results + logs}
        write_together(self.destination, files, kind="sweep")

        self._clear_jobs()
        write_together(self.workplace, {}, kind="sweep")
        for log in logs:
            log.unlink()
        for folder in sorted(self.workplace.glob("**/"), reverse=True):
            with suppress(OSError):  # it holds files of the user's
                folder.rmdir()
        return self.destination

    def _job_folders(self) -> list[Path]:
        folders = ((self.workplace / name).parent for name in _job_records(self.workplace))
        return [folder for folder in folders if folder.is_dir()]

    def _clear_jobs(self) -> None:
        for folder in self._job_folders():
            write_together(folder, {}, kind="study")


def _with_exhibits(folder: Path, names: Sequence[str]) -> list[str]:
    """The names of figures and tables are known only once the jobs have run, so any that is there may be needed."""
    patterns = ("figures/*.pdf", "figures/*.png", "figures/*.csv", "tables/*.csv", "tables/*.md", "tables/*.tex")
    return [*names, *(path.relative_to(folder).as_posix() for own in patterns for path in folder.glob(own))]


def _unchanged_results(folder: Path) -> list[Path]:
    listed = Record.of(folder).results
    return [folder / name for name, checksum in listed.items() if is_unchanged(folder / name, checksum)]


def _job_records(folder: Path) -> list[str]:
    return [name for name in Record.of(folder).results if Path(name).name == JOB_RECORD]


def _record_released_sweep(folder: Path) -> None:
    """Version 0.1 listed neither Hydra's record nor the jobs'. They are ours if loading and saving gives them back."""
    if HYDRA_RECORD in Record.of(folder).results:
        return
    ours = []
    with suppress(OSError, ValueError, AttributeError, yaml.YAMLError):
        text = (folder / HYDRA_RECORD).read_text(encoding="utf-8")
        config = OmegaConf.create(text)
        if config.hydra.job.name == "pnka" and OmegaConf.to_yaml(config) == text:
            ours.append(HYDRA_RECORD)
    for path in folder.glob(f"*/{JOB_RECORD}"):
        with suppress(OSError, ValueError, TypeError):
            if JobRecord(**json.loads(path.read_bytes())).text().encode() == path.read_bytes():
                ours.append(path.relative_to(folder).as_posix())
    if ours:
        adopt(folder, ours, "sweep")


def recorded_jobs(folder: Path, planned: Sequence[list[str]] = ()) -> dict[str, JobRecord]:
    """By the names of their folders. `planned` has each job's overrides, and so tells of those that left no record."""
    jobs = {str(number): JobRecord(overrides, NEVER_STARTED) for number, overrides in enumerate(planned)}
    paths = [path for path in _unchanged_results(folder) if path.name == JOB_RECORD]
    found = {path.parent.name: JobRecord(**json.loads(path.read_bytes())) for path in paths}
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
    settings = pd.DataFrame([settings_of(job.overrides) for job in jobs.values()], index=list(jobs)).fillna("")
    varies = settings.nunique() > 1
    swept, fixed = settings.loc[:, varies], settings.loc[:, ~varies].iloc[0].to_dict()
    named = swept.rename(columns=lambda key: f"{key} (setting)" if key in _TAKEN_NAMES else key)
    table, claims = _table(jobs, swept), _claims(jobs)
    shown_jobs = [
        SweepJob(name, swept.loc[name].to_dict(), job.status, job.message, _link(folder, name, job))
        for name, job in jobs.items()
    ]
    report = SweepReport(shown_jobs, claims, {key: without_folders(value) for key, value in fixed.items()})
    listed = claims[["job"]].join(named, on="job").join(claims[CLAIM_COLUMNS])
    files = {TABLE: csv_text(table), CLAIMS: csv_text(listed), **report.files()}
    earlier = Record.of(folder).results.keys() - {HYDRA_RECORD, *_job_records(folder)}
    write_together(folder, files, kind="sweep", remove=earlier)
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
    claims = pd.DataFrame(rows, columns=["job", *CLAIM_COLUMNS, "place", "wording", "above", "below"]).astype(numbers)
    return claims.fillna({"above": -math.inf, "below": math.inf})


def _link(folder: Path, name: str, job: JobRecord) -> str | None:
    """Its report, or else its log."""
    paths = (f"{name}/{file}" for file in (job.page, LOG) if file and job.status != NEVER_STARTED)
    return next((path for path in paths if (folder / path).exists()), None)
