"""A finished run as files: its figures and tables out of the store, and its claims, report and manifest."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import OmegaConf

from pnka.pipeline.finished import CLAIM_COLUMNS, Finished
from pnka.pipeline.manifest import MANIFEST, manifest_of
from pnka.report.exhibits import Exhibit, Figure
from pnka.report.page import FORMATS, Report, Shown
from pnka.report.spreadsheets import csv_text
from pnka.saving import write_atomically

CLAIMS = "claims.csv"
PAGES = (CLAIMS, "report.html", "summary.md")

log = logging.getLogger(__name__)


def rendered(run: Finished) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The content of every output by its path, and the manifest, which lists their checksums."""
    files: dict[str, bytes] = {}
    for exhibit in run.outline.exhibits():
        if exhibit.name in run.goal.exhibits and (artifact := run.artifacts.get(run.goal.exhibits[exhibit.name])):
            names = [name for name in artifact.record["files"] if not name.endswith(".json")]
            files |= {f"{_folder(exhibit)}/{name}": (artifact / name).read_bytes() for name in names}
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


def publish_reproduction(run: Finished, folder: Path) -> None:
    """Targets add to one folder, so the outputs of earlier runs stay unless this one makes them misleading."""
    files, manifest = rendered(run)
    own = [
        f"{_folder(exhibit)}/{exhibit.name}{ending}"
        for exhibit in run.outline.exhibits()
        if exhibit.name in run.goal.exhibits
        for ending in (*(f".{suffix}" for suffix in FORMATS), "_all.csv")
    ]
    changed = [name for name in own if (folder / name).exists() and (folder / name).read_bytes() != files.get(name)]
    # Pages link to these files, and an earlier run's file must not pass for this one's.
    for name in [*PAGES, *changed] if changed else []:
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)

    paths = (path for pattern in ("figures/*", "tables/*", *PAGES) for path in folder.glob(pattern))
    left = sorted({path.relative_to(folder).as_posix() for path in paths} - files.keys())
    if left and files:
        log.info("%d other files in %s are from earlier runs, whose settings may differ.", len(left), folder)
    write_atomically(folder / MANIFEST, json.dumps(manifest | {"left_by_earlier_runs": left}, indent=1))


def _folder(exhibit: Exhibit) -> str:
    return "figures" if isinstance(exhibit, Figure) else "tables"


def _report(run: Finished, claims: pd.DataFrame, manifest: dict[str, Any]) -> Report:
    outline, results = run.outline, run.results()
    findings = {name: own.table("finding").text[0] for name, own in results.items() if "finding" in own.table_names()}

    def shown(exhibit: Exhibit) -> Shown:
        artifact = run.artifacts.get(run.goal.exhibits[exhibit.name])
        # A study's finding stands above its first exhibit.
        finding = " ".join(findings.pop(name) for name in exhibit.results if name in findings)
        missing = [name for name in exhibit.results if name not in results]
        return Shown(exhibit, artifact.folder if artifact else None, missing, finding)

    return Report(
        title=outline.title,
        introduction=outline.introduction,
        profile=run.settings.profile,
        data=manifest["data"],
        notices=outline.notices,
        failures=manifest["failures"],
        claims=claims,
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
