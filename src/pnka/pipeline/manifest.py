"""The record of a run: its settings, its stages and what it was made with."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from pnka.engine import provenance
from pnka.engine.stage import Stage
from pnka.engine.store import Artifact
from pnka.models.stages import train
from pnka.pipeline.finished import Finished
from pnka.report.verdicts import tally
from pnka.studies.subject import Subject

MANIFEST, MANIFEST_FORMAT = "manifest.json", 1


def manifest_of(run: Finished, claims: pd.DataFrame | None) -> dict[str, Any]:
    return {
        "format": MANIFEST_FORMAT,
        "profile": run.settings.profile,
        "data": run.data(),
        "status": run.status,
        "failures": {str(stage): message for stage, message in run.failures.items()},
        "headline": headline(run, claims),
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(run.seconds, 1),
        "commit": provenance.commit(),
        "versions": provenance.versions(),
        "devices": sorted({artifact.record["provenance"]["device"] for artifact in run.artifacts.values()}),
        "config": asdict(run.settings),
        "stages": [
            _stage_entry(stage, artifact, stage in run.built)
            for stage in run.goal.stages
            if (artifact := run.artifacts.get(stage))
        ],
    }


def manifest_in(folder: Path) -> dict[str, Any] | None:
    """None if there is none, or if another program's file has its name."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(manifest, dict) and {"format", "profile", "status", "stages", "outputs"} <= manifest.keys()
    return manifest if is_ours else None


def says_complete(folder: Path) -> bool:
    manifest = manifest_in(folder)
    return manifest is not None and manifest["status"] == "ok"


def _stage_entry(stage: Stage, artifact: Artifact, built: bool) -> dict[str, Any]:
    seconds = artifact.record["provenance"]["seconds"]
    if stage.step is train:  # its own clock misses the epochs before a resume
        seconds = round(artifact.table("history").seconds.sum(), 2)
    return {
        "stage": str(stage),
        "key": artifact.record["key"],
        "checksum": artifact.checksum,
        "seconds": seconds,
        "cached": not built,
        "compiled": stage.step is train and artifact.record["provenance"]["compile"],
    }


def headline(run: Finished, claims: pd.DataFrame | None) -> dict[str, Any]:
    """For a sweep's table: the first subject, as far as the target computed it, and the count of each verdict."""
    subjects = run.outline.subjects
    return (_figures_of(subjects[0], run) if subjects else {}) | ({} if claims is None else tally(claims))


def _figures_of(subject: Subject, run: Finished) -> dict[str, Any]:
    headline: dict[str, Any] = {"on": subject.label}
    sources = [member.source for member in subject.members.values()]
    trained = [own for own in sources if isinstance(own, Stage) and own.step is train]
    models = [run.artifacts[own] for own in trained if own in run.artifacts]
    if len(models) == len(sources):
        epochs = [model.json("model")["epochs"][run.settings.weights] for model in models]
        accuracies = [m.table("history").test_accuracy.iloc[epoch - 1] for m, epoch in zip(models, epochs, strict=True)]
        headline["accuracy"] = sum(accuracies) / len(accuracies)
    columns = {"similarity": ("cka", "mean_pnka")} | dict.fromkeys(subject.settings.perturbations, ("auroc_perturbed",))
    for study, statistics in columns.items():
        if artifact := run.results().get(subject.result(study)):
            values = artifact.table("estimates").set_index("statistic")["value"].dropna()
            for name in (name for name in statistics if name in values):
                headline[name.replace("perturbed", study).replace("pnka", run.settings.score)] = values[name]
    return headline
