"""A run's report, as one self-contained HTML page and as Markdown."""

import base64
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from pnka.report import verdicts
from pnka.report.exhibits import Exhibit, Figure
from pnka.report.html import TEMPLATES
from pnka.report.tables import PAPER, markdown, markdown_text
from pnka.report.verdicts import JudgedClaim

FORMATS = {"pdf": "PDF", "png": "PNG", "csv": "CSV", "tex": "LaTeX", "md": "Markdown"}
REPORT_PAGE, POINTS_PAGE = "report.html", "points.html"
_FOLDERS = re.compile(r"""(?<![\w/.~])/(?!/)[^,"'\]}]*/""")  # from the root to the last slash of one value


def without_folders(settings: str) -> str:
    """Pages are passed on, so the settings that they list give only the last name of an absolute path."""
    return _FOLDERS.sub("", settings)


@dataclass(frozen=True)
class Shown:
    """A figure or table in the report."""

    exhibit: Exhibit
    folder: Path | None  # where its files are; None if it could not be built
    ran: bool  # any of its studies
    finding: str = ""

    @property
    def is_figure(self) -> bool:
        return isinstance(self.exhibit, Figure)

    @property
    def short_title(self) -> str:
        """Its number, if it has one."""
        return self.exhibit.title.partition(". ")[0]

    def links(self) -> dict[str, str]:
        """Its published files, by the name of their format."""
        assert self.folder is not None
        names = {title: f"{self.exhibit.name}.{suffix}" for suffix, title in FORMATS.items()}
        return {
            title: f"{self.exhibit.folder}/{name}" for title, name in names.items() if (self.folder / name).exists()
        }

    def read(self, suffix: str) -> bytes:
        assert self.folder is not None
        return (self.folder / f"{self.exhibit.name}.{suffix}").read_bytes()

    def image(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.read("png")).decode()

    @cached_property
    def content(self) -> dict[str, Any]:
        """What its writer left for the report: the caption, the line on its data, what is missing, and more."""
        return json.loads(self.read("json"))


@dataclass(frozen=True)
class Report:
    """What the page shows.

    Attributes:
        notices: What a reader must know before any number.
        claims: As `verdicts` describes, and with the `result` and `estimate` that each rests on.
        pairs: How many pairs of models each subject has.
        files: Other files beside the page, with a few words on each.
        remarks: Closing lists, by their headings.
        job: In a sweep, the settings that set this job apart. `sweep_page` is then the way to the sweep's report.
    """

    title: str
    introduction: str
    profile: str
    data: list[str]
    notices: list[str]
    failures: dict[str, str]
    claims: pd.DataFrame
    pairs: int
    sections: dict[str, list[Shown]]
    files: dict[str, str]
    remarks: dict[str, list[str]]
    provenance: dict[str, str]
    job: str | None = None
    sweep_page: str = ""

    def html(self) -> str:
        return TEMPLATES.get_template("report.html").render(
            report=self, verdicts=verdicts, paper=PAPER, points_page=POINTS_PAGE
        )

    def markdown(self) -> str:
        template = TEMPLATES.get_template("summary.md")
        return template.render(report=self, verdicts=verdicts, table=_text_table, text=markdown_text)

    @property
    def is_check(self) -> bool:
        """Whether it only shows that the pipeline works, on data that can bear no verdict."""
        found = set(self.claims.verdict)
        return self.profile == "smoke" or (verdicts.NOT_JUDGED in found and found.isdisjoint(verdicts.MARKS))

    @cached_property
    def judged(self) -> list[JudgedClaim]:
        return verdicts.by_claim(self.claims)

    @cached_property
    def shown(self) -> list[Shown]:
        return [shown for section in self.sections.values() for shown in section if shown.ran and shown.folder]

    @cached_property
    def evidence(self) -> dict[JudgedClaim, list[Shown]]:
        return {} if self.is_check else {claim: self._behind(claim.ran) for claim in self.judged}

    def _behind(self, cases: list[Any]) -> list[Shown]:
        """The exhibits that say that they bear on these cases, or else all that draw on their studies."""
        named = [own for own in self.shown if any(own.exhibit.bears_on(case.result, case.estimate) for case in cases)]
        return named or [own for own in self.shown if any(case.result in own.exhibit.results for case in cases)]


def _text_table(cells: pd.DataFrame) -> str:
    filled = cells.loc[:, (cells != "").any()]
    return markdown(filled, [False] * filled.shape[1])
