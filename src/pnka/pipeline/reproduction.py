"""The reproduction: the studies on models that are trained here, shown as the paper shows them."""

from dataclasses import asdict, replace
from pathlib import Path

from pnka.engine.store import Store
from pnka.paper import departures, grid
from pnka.paper.cases import paper_cases
from pnka.paper.figures import MAIN_TEXT, TRAINING_CURVES, paper_figures
from pnka.paper.tables import paper_tables, supporting_tables
from pnka.pipeline.finished import Finished
from pnka.pipeline.outline import Outline, Planned
from pnka.pipeline.publish import RunFolder, planned_paths
from pnka.pipeline.run import log_outcome, run
from pnka.pipeline.settings import Settings
from pnka.pipeline.trained import trained_subjects
from pnka.report.exhibits import Exhibit
from pnka.studies.debiasing.sources import WordStudy
from pnka.studies.study import studies_of
from pnka.studies.subject import Subject


def reproduce(settings: Settings, folder: Path, job: str | None = None) -> Finished | None:
    """Build `settings.target` and write it under `folder`. A dry run only logs its plan, and returns None.

    Args:
        job: In a sweep, the settings that set this job apart.
    """
    outline = replace(reproduction_outline(settings), job=job)
    if settings.dry_run:
        return run(outline, settings)
    outputs = RunFolder(folder, planned_paths(outline, settings), Store.under(settings.output_dir))
    finished = run(outline, settings, on_drawn=outputs.add)
    assert finished is not None
    log_outcome(finished, outputs.publish(finished))
    return finished


def reproduction_outline(settings: Settings) -> Outline:
    config, subjects = asdict(settings), trained_subjects(settings)
    is_smoke = settings.profile == "smoke"
    outline = Outline(
        "A check of pnka's pipeline" if is_smoke else "Testing the claims of Pointwise Representational Similarity",
        "An independent implementation of Kolling et al., arXiv 2305.19294v1.",
        subjects,
        notices=departures.notices(config),
        remarks={"Departures from the paper": departures.departures(config)},
    )
    if settings.words.source != "none" or any(_cell(subject) in grid.CELLS for subject in subjects):
        _add_paper(outline, settings)
    for subject in subjects:
        _add_studies(outline, subject)
    if subjects:
        section = f"Beyond the paper: our own studies ({subjects[0].full_title})"
        for study in studies_of(subjects[0]):
            if study.extension:
                outline.add(subjects[0], study, section)
    return outline


def _cell(subject: Subject) -> grid.GridCell:
    return grid.GridCell(subject.dataset.name, subject.name)


def _add_paper(outline: Outline, settings: Settings) -> None:
    score = settings.for_studies.score
    figures = paper_figures(measure=score.title)
    if settings.words.source != "none":
        words = WordStudy(settings.words, Path(settings.data_dir), settings.verify_data, settings.seed, score)
        outline.results["words"] = Planned(words.stage, about=words.stage)
        figures = paper_figures(words.baseline, words.debiased, score.title)
    sections: dict[str, list[Exhibit]] = {
        "Figures": [*figures],
        "Tables": [*paper_tables(score.title)],
        "Supporting results": [*supporting_tables(score.title), TRAINING_CURVES],
    }
    # Holes show what a narrowed run left out. Without any images, they would bury the word study.
    for title, exhibits in sections.items():
        outline.sections[title] = [exhibit for exhibit in exhibits if outline.subjects or "words" in exhibit.results]
    outline.cases += [case for case in paper_cases() if outline.subjects or case.dataset == "words"]
    outline.main = MAIN_TEXT


def _add_studies(outline: Outline, subject: Subject) -> None:
    """The paper's figures show the studies that it made of its own models. Any other study brings its own."""
    cell = _cell(subject)
    for study in studies_of(subject):
        if study.extension:
            continue
        if cell not in grid.CELLS or study.name not in grid.SCOPES:
            outline.add(subject, study, subject.full_title, prefix=f"{cell.dataset}_{cell.model}_")
        elif cell in grid.SCOPES[study.name]:
            outline.compute(subject, study)
