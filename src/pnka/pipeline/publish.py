"""A finished run as files: its figures and tables out of the store, and its claims, report and manifest."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pnka.engine.store import Artifact
from pnka.errors import require
from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.manifest import MANIFEST, manifest_of, says_complete
from pnka.report.exhibits import Exhibit
from pnka.report.page import FORMATS, REPORT_PAGE, Report, Shown
from pnka.saving import require_own_kind, write_atomically
from pnka.spreadsheets import csv_text

CLAIMS = "claims.csv"
PAGES = (CLAIMS, REPORT_PAGE, "summary.md")
INCOMPLETE = "incomplete"
REFERENCE_MARK = "README.md"  # published results have one, and a run never writes one

log = logging.getLogger(__name__)


def rendered(run: Finished) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The content of every output by its path, and the manifest, which lists their checksums."""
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
        report = _report(run, claims, manifest)
        texts = csv_text(claims[CLAIM_COLUMNS]), report.html(), report.markdown()
        files |= {name: text.encode(errors="backslashreplace") for name, text in zip(PAGES, texts, strict=True)}
    manifest["outputs"] = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return files, manifest


class RunFolder:
    """Where a reproduction's outputs go. Targets add to it, so those of earlier runs stay unless they would mislead.

    If it holds the results of a complete run, a new run writes to `incomplete/` within it until it is complete itself.
    """

    def __init__(self, folder: Path) -> None:
        require(not (folder / REFERENCE_MARK).exists(), f"{folder} holds published results. Choose another output_dir.")
        require_own_kind(folder, "run")
        self._folder = folder
        self._meanwhile = folder / INCOMPLETE if says_complete(folder) and _outputs_in(folder) else folder

    def add(self, exhibit: Exhibit, artifact: Artifact) -> None:
        """Show a figure or table as soon as it is drawn, which can be hours before the report."""
        with suppress(OSError):  # `publish` tries again, and reports it
            _replace(self._meanwhile, _files_of(exhibit, artifact), [exhibit])

    def publish(self, run: Finished) -> Path:
        """Write all that the run has, and return where."""
        folder = self._folder if run.complete else self._meanwhile
        files, manifest = rendered(run)
        _replace(folder, files, [exhibit for exhibit in run.outline.exhibits() if exhibit.name in run.goal.exhibits])
        left = sorted(_outputs_in(folder) - files.keys())
        if left and files:
            log.info("%d other files in %s are from earlier runs, whose settings may differ.", len(left), folder)
        write_atomically(folder / MANIFEST, json.dumps(manifest | {"left_by_earlier_runs": left}, indent=1))
        if run.complete:
            _clear(folder / INCOMPLETE)
        elif folder != self._folder:
            log.info("The complete results in %s stay as they were.", self._folder)
        return folder


def _outputs_in(folder: Path) -> set[str]:
    paths = (path for pattern in ("figures/*", "tables/*", *PAGES) for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix() for path in paths}


def _replace(folder: Path, files: dict[str, bytes], exhibits: list[Exhibit]) -> None:
    """Write `files`, in place of all that the folder has of these exhibits."""
    endings = [*(f".{suffix}" for suffix in FORMATS), "_all.csv"]
    own = [f"{exhibit.folder}/{exhibit.name}{ending}" for exhibit in exhibits for ending in endings]
    changed = [name for name in own if (folder / name).exists() and (folder / name).read_bytes() != files.get(name)]
    # Pages link to these files, and an earlier run's file must not pass for this one's.
    if changed:
        for name in (*PAGES, *changed):
            (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)


def _clear(folder: Path) -> None:
    """Remove the outputs, and the folder if that empties it."""
    for name in (*_outputs_in(folder), MANIFEST):
        (folder / name).unlink(missing_ok=True)
    for emptied in (folder / "figures", folder / "tables", folder):
        with suppress(OSError):
            emptied.rmdir()


def _files_of(exhibit: Exhibit, artifact: Artifact) -> dict[str, bytes]:
    names = [name for name in artifact.record["files"] if not name.endswith(".json")]
    return {f"{exhibit.folder}/{name}": (artifact / name).read_bytes() for name in names}


def _report(run: Finished, claims: pd.DataFrame, manifest: dict[str, Any]) -> Report:
    outline, results = run.outline, run.results()
    findings = {name: own.table("finding").text[0] for name, own in results.items() if "finding" in own.table_names()}

    def shown(exhibit: Exhibit) -> Shown:
        artifact = run.artifacts.get(run.goal.exhibits[exhibit.name])
        # A study's finding stands above its first exhibit.
        finding = " ".join(findings.pop(name) for name in exhibit.results if name in findings)
        ran = any(name in results for name in exhibit.results)
        return Shown(exhibit, artifact.folder if artifact else None, ran, finding)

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
            "Settings": OmegaConf.to_yaml(manifest["config"]),
        },
    )
