"""Remake the figures and the verdicts of a published reproduction whose models no longer exist, from its CSVs.

python scripts/redraw_reference.py outputs/reference/laptop outputs/reference/workstation

The figures are drawn by today's code, from the numbers that the run wrote. A single pair's intervals that came from
resampling fixed scores are too narrow, and are left out. Running it again changes nothing.
"""

import argparse
import json
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pnka.paper.cases import paper_cases
from pnka.pipeline.config import load_settings
from pnka.pipeline.outline import Outline
from pnka.pipeline.reproduction import reproduction_outline
from pnka.report.exhibits import Figure, Plot, Table
from pnka.report.figures import write_figure
from pnka.report.page import Report
from pnka.report.results import NOT_RUN
from pnka.report.tables import HIGH, LOW, write_table
from pnka.report.verdicts import MARKS
from pnka.saving import file_digest
from pnka.spreadsheets import write_csv

TOO_NARROW = "the interval resamples images, and does not cover seeds"
LEFT_OUT = "its interval was too narrow, and is left out"
WIDENING = 3  # the worst of those intervals was half as wide as it should have been
REDRAWN = """## Redrawn

The models of this run no longer exist. `python scripts/redraw_reference.py outputs/reference/{name}` draws its figures
from their CSVs, which have the numbers that the run wrote. In the histograms of images, the first bin also holds the
lowest 0.5% of the scores; a new run draws the whole tail. The manifest has the checksums of the redrawn files.
"""
WITHOUT_INTERVALS = (
    "This run's intervals over images treated each score as fixed, which made them up to half as wide as they should "
    "be. Its models no longer exist, so those intervals are left out. A verdict stands if it would also follow from an "
    f"interval {WIDENING} times as wide, and is otherwise inconclusive."
)


@dataclass(frozen=True)
class Stored:
    """A plot that draws the numbers of a CSV."""

    plot: Plot
    rows: pd.DataFrame

    @property
    def names(self) -> dict[str, int]:
        return getattr(self.plot, "names", {})

    def numbers(self, result: Any) -> pd.DataFrame:
        return self.rows

    def draw(self, axes: Any, numbers: pd.DataFrame) -> Any:
        return self.plot.draw(axes, numbers)


def about(data: str) -> dict[str, pd.DataFrame]:
    return {"about": pd.DataFrame({"data": data.split("; ")})}


def redraw(figure: Figure, folder: Path, profile: str, scratch: Path) -> None:
    stored = pd.read_csv(folder / f"figures/{figure.name}.csv", dtype={"x": str, "group": str})
    panels, results = [], {}
    for index, panel in enumerate(figure.panels):
        rows = stored[(stored.panel == chr(ord("a") + index)) & (stored.data != NOT_RUN)].reset_index(drop=True)
        if len(rows):
            results[panel.result] = about(rows.data[0])
        panels.append(replace(panel, plot=Stored(panel.plot, rows.drop(columns=["panel", "title", "profile", "data"]))))
    write_figure(replace(figure, panels=panels), results, profile, scratch)
    shutil.copyfile(scratch / f"{figure.name}.png", folder / f"figures/{figure.name}.png")


def without_intervals(table: Table, folder: Path, profile: str, readme: str) -> str:
    """Write the table anew if it has intervals, and return the README with it."""
    stored, markdown = pd.read_csv(folder / f"tables/{table.name}.csv"), folder / f"tables/{table.name}.md"
    bounds = [name for name in stored if name.endswith((LOW, HIGH))]
    if not bounds:
        return readme
    before, kept = markdown.read_text(encoding="utf-8"), stored.drop(columns=[*bounds, "profile", "data"])
    table = replace(table, build=lambda _: kept, caption=f"{table.caption} The intervals of this run are left out.")
    write_table(table, dict.fromkeys(table.results, about(stored.data[0])), profile, folder / "tables")
    (folder / f"tables/{table.name}.json").unlink()
    return readme.replace(before.strip(), markdown.read_text(encoding="utf-8").strip())


def judged_again(claims: pd.DataFrame) -> pd.DataFrame:
    rules = {case.claim.text: case.claim.rule for case in paper_cases()}
    for row in claims[claims.note.str.contains(TOO_NARROW, regex=False)].itertuples():
        if row.verdict in MARKS:
            low, high = (row.value + WIDENING * (end - row.value) for end in (row.low, row.high))
            claims.loc[row.Index, "verdict"] = rules[row.claim].verdict(row.value, low, high)
        claims.loc[row.Index, ["low", "high", "note"]] = np.nan, np.nan, row.note.replace(TOO_NARROW, LEFT_OUT)
    return claims


def verdicts_page(claims: pd.DataFrame, outline: Outline, manifest: dict[str, Any]) -> str:
    """The README down to its first figure."""
    cases = {(case.claim.text, case.dataset, case.model): case for case in outline.cases}
    own = [cases[row.claim, row.dataset, row.model] for row in claims.itertuples()]
    claims = claims.assign(place=[case.place for case in own], counted=[not case.claim.by_construction for case in own])
    notices = [*outline.notices, WITHOUT_INTERVALS] if claims.note.str.contains(LEFT_OUT).any() else outline.notices
    profile, data = manifest["profile"], manifest["data"]
    empty: dict[str, Any] = {name: {} for name in ("failures", "sections", "files", "remarks", "provenance")}
    return Report(
        outline.title, outline.introduction, profile, data, notices, claims=claims, pairs=0, **empty
    ).markdown()


def remake(folder: Path, scratch: Path) -> None:
    manifest = json.loads((folder / "manifest.json").read_text())
    readme, profile = (folder / "README.md").read_text(encoding="utf-8"), manifest["profile"]
    (command,) = re.findall(r"^pnka reproduce (.*)$", readme, re.MULTILINE)
    overrides = [word for word in command.split() if not word.startswith("words.corpus=")]  # no figure needs that file
    outline = reproduction_outline(load_settings(*overrides))
    for exhibit in outline.exhibits():
        if isinstance(exhibit, Figure) and (folder / f"figures/{exhibit.name}.png").exists():
            redraw(exhibit, folder, profile, scratch)
        is_of_one_pair = manifest["config"]["runs"] == 1
        if isinstance(exhibit, Table) and is_of_one_pair and (folder / f"tables/{exhibit.name}.csv").exists():
            readme = without_intervals(exhibit, folder, profile, readme)

    claims = judged_again(pd.read_csv(folder / "claims.csv").fillna({"note": "", "paper": ""}))
    write_csv(claims, folder / "claims.csv")
    exhibits = readme.partition("</details>\n")[2].partition("## Redrawn")[0].strip()
    parts = [verdicts_page(claims, outline, manifest).strip(), exhibits, REDRAWN.format(name=folder.name)]
    (folder / "README.md").write_text("\n\n".join(parts), encoding="utf-8")
    manifest["outputs"] = {name: file_digest(folder / name) for name in manifest["outputs"]}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    for folder in parser.parse_args().folders:
        with tempfile.TemporaryDirectory() as scratch:
            remake(folder, Path(scratch))


if __name__ == "__main__":
    main()
