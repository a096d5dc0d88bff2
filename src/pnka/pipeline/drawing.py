"""Figures and tables as stages. They are cached like all others, and run even when some of their studies failed."""

import functools
from collections.abc import Mapping
from pathlib import Path

from pnka.engine.job import Job
from pnka.engine.stage import Opaque, Stage, step
from pnka.engine.store import Artifact, digest
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.report.exhibits import Exhibit, Figure, Table
from pnka.report.figures import write_figure
from pnka.report.results import Results
from pnka.report.tables import write_table
from pnka.saving import file_digest
from pnka.user_code import fingerprints, module_name

Artifacts = Mapping[str, Artifact | None]
DRAWING_PACKAGES = ("compare", "explorer", "paper", "report", "studies")


@step(version=1, partial=True)
def figure(job: Job, exhibit: Figure, results: Artifacts, descriptions: Artifacts, profile: str, footer: bool) -> None:
    write_figure(exhibit, _tables(results, descriptions), profile, job.folder, footer)


@step(version=1, partial=True)
def table(job: Job, exhibit: Table, results: Artifacts, descriptions: Artifacts, profile: str) -> None:
    write_table(exhibit, _tables(results, descriptions), profile, job.folder)


def _tables(results: Artifacts, descriptions: Artifacts) -> Results:
    return {
        name: result.tables() | {"about": about.table("about")}
        for name, result in results.items()
        if result and (about := descriptions[name])
    }


def drawn(exhibit: Exhibit, outline: Outline, settings: Settings) -> Stage:
    planned = {name: outline.results[name] for name in exhibit.results if name in outline.results}
    titles = [panel.title for panel in exhibit.panels] if isinstance(exhibit, Figure) else []
    stage_of = functools.partial(figure.of, footer=settings.footer) if isinstance(exhibit, Figure) else table.of
    return stage_of(
        exhibit.name,
        exhibit=Opaque(exhibit, key=digest([drawing_code(settings), exhibit.name, exhibit.title, titles])),
        results={name: own.stage for name, own in planned.items()},
        descriptions={name: own.about for name, own in planned.items()},
        profile=settings.profile,
    )


def drawing_code(settings: Settings) -> str:
    """Stands in a key for all the source that draws, so that editing a plot redraws it and computes nothing else."""
    return digest([_own_drawing_code(), [fingerprints(module_name(plugin)) for plugin in settings.plugins]])


@functools.cache
def _own_drawing_code() -> str:
    paths = (path for package in DRAWING_PACKAGES for path in sorted((Path(__file__).parents[1] / package).rglob("*")))
    return digest([file_digest(path) for path in paths if path.is_file() and "__pycache__" not in path.parts])
