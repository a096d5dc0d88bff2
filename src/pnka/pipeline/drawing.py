"""Figures and tables as stages. They are cached like all others, and run even when some of their studies failed."""

import functools
from collections.abc import Mapping
from pathlib import Path

from pnka.engine.job import Job
from pnka.engine.stage import Opaque, Stage, step
from pnka.engine.store import Artifact, digest
from pnka.pipeline.outline import LABEL, PICTURES, Outline
from pnka.pipeline.settings import Settings
from pnka.report.exhibits import Exhibit, Figure, Table
from pnka.report.figures import write_figure
from pnka.report.results import Result, Results
from pnka.report.tables import write_table
from pnka.saving import file_digest
from pnka.user_code import fingerprints, module_name

Artifacts = Mapping[str, Artifact | None]
DRAWING_PACKAGES = ("compare", "explorer", "paper", "report", "studies")


@step(version=1, partial=True)
def figure(
    job: Job,
    exhibit: Figure,
    results: Artifacts,
    descriptions: Artifacts,
    profile: str,
    footer: bool,
    score: str,
    omit: tuple[str, ...],
) -> None:
    tables = {name: _without(result, omit) for name, result in _tables(results, descriptions).items()}
    write_figure(exhibit, tables, profile, job.folder, footer, score)


@step(version=1, partial=True)
def table(job: Job, exhibit: Table, results: Artifacts, descriptions: Artifacts, profile: str) -> None:
    write_table(exhibit, _tables(results, descriptions), profile, job.folder)


def _tables(results: Artifacts, descriptions: Artifacts) -> Results:
    return {
        name: result.tables() | {"about": about.table("about")}
        for name, result in results.items()
        if result and (about := descriptions[name])
    }


def _without(result: Result, omit: tuple[str, ...]) -> Result:
    """Only the gallery of the lowest scores shows single inputs."""
    if "lowest" not in result:
        return result
    lowest = result["lowest"]
    if PICTURES in omit:
        lowest = lowest.assign(png=None)
    if LABEL in omit:
        lowest = lowest.assign(**{"class": ""})
    return {**result, "lowest": lowest}


def drawn(exhibit: Exhibit, outline: Outline, settings: Settings) -> Stage:
    planned = {name: outline.results[name] for name in exhibit.results if name in outline.results}
    titles = [panel.title for panel in exhibit.panels] if isinstance(exhibit, Figure) else []
    figure_of = functools.partial(figure.of, footer=settings.footer, score=settings.score, omit=outline.omit)
    stage_of = figure_of if isinstance(exhibit, Figure) else table.of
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
