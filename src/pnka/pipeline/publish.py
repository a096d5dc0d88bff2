"""A finished run as files: its figures and tables out of the store, and its claims, report and manifest."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pnka.engine.store import Artifact, Store
from pnka.errors import InputError, require
from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.maintenance import drawn_checksums, note_published
from pnka.pipeline.manifest import MANIFEST, manifest_in, manifest_of, says_complete
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.pipeline.targets import goal_of
from pnka.points.images import SPLITS
from pnka.report.exhibits import Exhibit
from pnka.report.page import REPORT_PAGE, Report, Shown, without_folders
from pnka.saving import RECORD, Record, adopt, content_digest, file_digest, require_replaceable, write_together
from pnka.spreadsheets import csv_text

CLAIMS = "claims.csv"
PAGES = (CLAIMS, REPORT_PAGE, "summary.md")
INCOMPLETE, EARLIER = "incomplete", "earlier"
REFERENCE_MARK = "README.md"  # published results have one, and a run never writes one

log = logging.getLogger(__name__)


def rendered(run: Finished, sweep_folder: str = "..") -> tuple[dict[str, bytes], dict[str, Any]]:
    """The content of every output by its path, and the manifest, which lists their checksums.

    Args:
        sweep_folder: If the run is a job of a sweep, the way from its report to the sweep's.
    """
    files: dict[str, bytes] = {}
    for exhibit in run.outline.exhibits():
        if exhibit.name in run.goal.exhibits and (artifact := run.artifacts.get(run.goal.exhibits[exhibit.name])):
            files |= _files_of(exhibit, artifact)
    for name, file in run.outline.files.items():
        if file.stage in run.artifacts:
            files[name] = (run.artifacts[file.stage] / name).read_bytes()
    claims = run.claims() if run.goal.has_page else None
    manifest = manifest_of(run, claims)
    if claims is not None:
        report = _report(run, claims, manifest, sweep_folder)
        texts = csv_text(claims[CLAIM_COLUMNS]), report.html(), report.markdown()
        files |= {name: text.encode(errors="backslashreplace") for name, text in zip(PAGES, texts, strict=True)}
    manifest["outputs"] = {name: content_digest(content) for name, content in files.items()}
    return files, manifest


def planned_paths(outline: Outline, settings: Settings) -> list[str]:
    """All the files that a run with these settings will write."""
    goal = goal_of(settings.target, outline, settings)
    drawn = _paths_of(exhibit for exhibit in outline.exhibits() if exhibit.name in goal.exhibits)
    pages = [*PAGES, *outline.files] if goal.has_page else []
    return [*pages, *drawn, MANIFEST]


def require_outside_data(data: Path, *outputs: Path) -> None:
    """Figures in an image folder would be read as a class of images the next time."""
    data = data.expanduser().resolve()
    has_splits = any(path.is_dir() for path in data.glob("train/*"))
    read = [data / split for split in SPLITS] if has_splits else [data]
    for output in outputs:
        place = output.resolve()
        require(
            place != data and not any(place.is_relative_to(folder.resolve()) for folder in read),
            f"{output} lies in the image folder {data}, so its figures would be read as images the next time. "
            "Choose a folder outside it, with --out for a study's results and output_dir=DIR for the rest.",
        )


class RunFolder:
    """Where a reproduction's outputs go. Targets add to it, so those of earlier runs stay unless they would mislead.

    If it holds the results of a complete run, a new run writes to `incomplete/` within it until it is complete itself.
    """

    def __init__(self, folder: Path, planned: list[str], store: Store) -> None:
        """Refuses the folder if one of the `planned` paths is taken by a file that is not as pnka wrote it."""
        require(not (folder / REFERENCE_MARK).exists(), f"{folder} holds published results. Choose another output_dir.")
        incomplete = folder / INCOMPLETE
        for place in (folder, incomplete):
            if place.is_dir() and not (place / RECORD).exists():
                _record_released_run(place, planned, store)
        require_replaceable(folder, planned, kind="run")
        is_complete = says_complete(folder) and _outputs_in(folder)
        if is_complete or (incomplete / RECORD).exists():
            require_replaceable(incomplete, planned if is_complete else [], kind="run")
        self._folder, self._store = folder, store
        self._meanwhile = incomplete if is_complete else folder

    def add(self, exhibit: Exhibit, artifact: Artifact) -> None:
        """Show a figure or table as soon as it is drawn, which can be hours before the report."""
        files = _files_of(exhibit, artifact)
        note_published(self._store, self._folder)
        with suppress(OSError, InputError):  # `publish` tries again, and reports it
            write_together(self._meanwhile, files, kind="run", remove=_outdated(self._meanwhile, files, [exhibit]))

    def publish(self, run: Finished) -> Path:
        """Write all that the run has, and return where."""
        folder = self._folder if run.complete else self._meanwhile
        files, manifest = rendered(run, sweep_folder=".." if folder == self._folder else "../..")
        note_published(self._store, self._folder)
        asked_for = [exhibit for exhibit in run.outline.exhibits() if exhibit.name in run.goal.exhibits]
        outdated = _outdated(folder, files, asked_for)
        left = sorted(_outputs_in(folder) - files.keys() - set(outdated))
        if left and files:
            log.info("%d other files in %s are from earlier runs, whose settings may differ.", len(left), folder)
        manifest_text = json.dumps(manifest | {"left_by_earlier_runs": left}, indent=1)
        write_together(folder, {**files, MANIFEST: manifest_text}, kind="run", remove=outdated)
        if run.complete:
            self._clear_incomplete()
        elif folder != self._folder:
            log.info("The complete results in %s stay as they were.", self._folder)
        return folder

    def _clear_incomplete(self) -> None:
        incomplete = self._folder / INCOMPLETE
        if (incomplete / RECORD).exists():
            write_together(incomplete, {}, kind="run")
            with suppress(OSError):  # it holds files of the user's
                incomplete.rmdir()


def _outputs_in(folder: Path) -> set[str]:
    return {name for name in Record.of(folder).results if name != MANIFEST and (folder / name).exists()}


def _outdated(folder: Path, files: dict[str, bytes], exhibits: list[Exhibit]) -> list[str]:
    """What must go when `files` take the place of these exhibits: their files that differ, and pages that show them."""
    earlier = Record.of(folder).results
    checksums = {name: content_digest(content) for name, content in files.items()}
    changed = [name for name in _paths_of(exhibits) if name in earlier and earlier[name] != checksums.get(name)]
    return [*changed, *PAGES] if changed else []


def _record_released_run(folder: Path, planned: list[str], store: Store) -> None:
    """Version 0.1 kept no record of a run's files. Its manifest has the checksums of most, and the store the rest."""
    manifest = manifest_in(folder) or {}
    if manifest.get("profile") == "study":
        return
    known = {*manifest.get("outputs", {}).values(), *drawn_checksums(store)}
    found = (path for pattern in ("figures/*", "tables/*", *PAGES) for path in folder.glob(pattern) if path.is_file())
    ours = [path.relative_to(folder).as_posix() for path in found if file_digest(path) in known]
    if manifest:
        ours.append(MANIFEST)
    if ours:
        adopt(folder, ours, "run")

    # Nothing has the checksums of the pages of a run before the last one, so they are moved and never replaced.
    for name in set(PAGES).intersection(planned, manifest.get("left_by_earlier_runs", [])):
        if (folder / name).is_file() and not (folder / EARLIER / name).exists():
            (folder / EARLIER).mkdir(exist_ok=True)
            (folder / name).rename(folder / EARLIER / name)
            log.info("%s is from an earlier run, and has moved to %s.", name, folder / EARLIER)


def _paths_of(exhibits: Iterable[Exhibit]) -> list[str]:
    return [path for exhibit in exhibits for path in exhibit.paths]


def _files_of(exhibit: Exhibit, artifact: Artifact) -> dict[str, bytes]:
    names = [name for name in artifact.record["files"] if not name.endswith(".json")]
    return {f"{exhibit.folder}/{name}": (artifact / name).read_bytes() for name in names}


def _report(run: Finished, claims: pd.DataFrame, manifest: dict[str, Any], sweep_folder: str) -> Report:
    outline, results = run.outline, run.results()
    findings = {name: own.table("finding").text[0] for name, own in results.items() if "finding" in own.table_names()}

    def shown(exhibit: Exhibit) -> Shown:
        artifact = run.artifacts.get(run.goal.exhibits[exhibit.name])
        # A study's finding stands above its first exhibit.
        finding = " ".join(findings.pop(name) for name in exhibit.results if name in findings)
        ran = any(name in results for name in exhibit.results)
        return Shown(exhibit, artifact.folder if artifact else None, ran, finding)

    used = json.dumps(outline.used_settings or manifest["config"])
    return Report(
        title=outline.title,
        introduction=outline.introduction,
        profile=run.settings.profile,
        data=manifest["data"],
        notices=outline.notices,
        failures=manifest["failures"],
        claims=claims,
        pairs=len(outline.subjects[0].members) // 2 if outline.subjects else 0,
        sections={
            title: [shown(exhibit) for exhibit in exhibits if exhibit.name in run.goal.exhibits]
            for title, exhibits in outline.sections.items()
        },
        files={name: file.description for name, file in outline.files.items() if file.stage in run.artifacts}
        | {CLAIMS: "has every verdict"},
        remarks=outline.remarks,
        provenance={
            "Written": manifest["written"],
            "Commit": manifest["commit"] or "not a git checkout",
            "Devices": "; ".join(manifest["devices"]),
            "Time in stages": f"{sum(stage['seconds'] for stage in manifest['stages']) / 60:.1f} worker-minutes",
            "Versions": ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
            "Settings": OmegaConf.to_yaml(json.loads(without_folders(used))),
        },
        job=outline.job,
        sweep_page=f"{sweep_folder}/{REPORT_PAGE}",
    )
