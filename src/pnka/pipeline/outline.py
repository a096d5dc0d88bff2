"""What a run can compute and show: its studies' stages, the report's sections, and the claims to judge."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pnka.engine.stage import Stage
from pnka.errors import require
from pnka.report.exhibits import Exhibit
from pnka.studies.claims import Case
from pnka.studies.study import Study
from pnka.studies.subject import Subject

ID, LABEL, PICTURES = "id", "label", "pictures"  # what `omit` may name besides further columns


class Planned(NamedTuple):
    stage: Stage
    about: Stage  # describes its data
    extension: bool = False


class File(NamedTuple):
    """One that a stage writes, and that is published beside the report."""

    stage: Stage
    description: str


@dataclass
class Outline:
    """Filled study by study.

    Attributes:
        results: By the names that exhibits and cases refer to.
        main: The exhibits of `target=main`.
        notices: What a reader must know before any number.
        remarks: Lists that close the report, by their headings.
        used_settings: Those that the report lists, if some have no effect on this run.
        omit: What the figures and pages must not show of any input, such as "pictures".
        job: In a sweep, the settings that set this job apart.
    """

    title: str
    introduction: str
    subjects: list[Subject]
    results: dict[str, Planned] = field(default_factory=dict)
    sections: dict[str, list[Exhibit]] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    main: tuple[str, ...] = ()
    files: dict[str, File] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    used_settings: dict[str, Any] | None = None
    omit: tuple[str, ...] = ()
    job: str | None = None

    def compute(self, subject: Subject, study: Study) -> None:
        """Plan a study's stage, or say why it cannot run."""
        name = subject.result(study.name)
        require(name not in self.results, f"Two studies are called {study.name!r}")
        if obstacle := _obstacle(subject, study):
            self.notices.append(f"{study.title} did not run on {subject.full_title}: {obstacle}.")
            self.cases = [replace(case, obstacle=obstacle) if case.result == name else case for case in self.cases]
        else:
            self.results[name] = Planned(study.stage, subject.dataset.about, study.extension)

    def add(self, subject: Subject, study: Study, section: str, prefix: str = "") -> None:
        """Plan a study with its own exhibits and claims. `prefix` keeps apart the files of several subjects."""
        self.compute(subject, study)
        obstacle = _obstacle(subject, study)
        if not obstacle:
            exhibits = [replace(exhibit, name=prefix + exhibit.name) for exhibit in study.exhibits]
            self.sections.setdefault(section, []).extend(exhibits)
        place = subject.result(study.name), subject.dataset.name, subject.name, subject.full_title
        self.cases += [Case(claim, *place, obstacle=obstacle or subject.unmet(claim.needs)) for claim in study.claims]

    def exhibits(self) -> list[Exhibit]:
        return [exhibit for section in self.sections.values() for exhibit in section]


def _obstacle(subject: Subject, study: Study) -> str | None:
    return study.obstacle or subject.unmet(study.needs)
