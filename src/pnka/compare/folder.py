"""Writes a comparison's folder: its tables, summary.json and the page."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pnka.compare.page.assembly import page_html
from pnka.compare.scored import Scored
from pnka.compare.summary import plain
from pnka.errors import printable
from pnka.points.groups import require_columns
from pnka.points.points import Points
from pnka.points.selection import column_of
from pnka.saving import require_replaceable, write_together
from pnka.spreadsheets import csv_text

FLOAT_FORMAT = "%.15g"  # metadata keeps its digits
SCORE_DECIMALS = 9
PICTURES = "pictures"


def save_folder(
    folder: str | Path,
    cells: Mapping[tuple[str, str], Scored],
    tables: Mapping[str, pd.DataFrame],
    summary: dict[str, Any],
    omit: Sequence[str] = (),
    cautions: Sequence[str] = (),
) -> None:
    """All of the files or none. `cells` and `cautions` are those of `page_html`."""
    first = next(iter(cells.values()))
    require_replaceable(folder, [*tables, "summary.json", "report.html"], first.points.files)
    shared = _without(cells, [omit] if isinstance(omit, str) else omit)
    decimals = dict.fromkeys([*first.measures, *(() if first.noise is None else first.noise)], SCORE_DECIMALS)
    files = {name: csv_text(table.round(decimals), FLOAT_FORMAT) for name, table in tables.items()}
    files["summary.json"] = json.dumps(plain(summary), indent=2, allow_nan=False) + "\n"
    write_together(folder, files | {"report.html": page_html(shared, cautions)}, first.points.files)
    _say_what_it_holds(Path(folder, "report.html"), next(iter(shared.values())).points)


def _without(cells: Mapping[tuple[str, str], Scored], omit: Sequence[str]) -> Mapping[tuple[str, str], Scored]:
    """The same scores of points that lack these columns, so that no group or label gives them away."""
    if not omit:
        return cells
    first = next(iter(cells.values()))
    points, scoring = first.points, first.scoring
    require_columns([*points.columns, PICTURES], omit, "to omit")
    if column_of(points, scoring.reference) in omit:
        scoring = replace(scoring, reference=first.pair.reference)
    if scoring.group_by is not None:
        scoring = replace(scoring, group_by=[name for name in scoring.group_by if name not in omit])
    pictures = None if PICTURES in omit else points.pictures
    points = replace(points, columns=points.columns.drop(columns=list(omit), errors="ignore"), pictures=pictures)
    return {layers: replace(cell, points=points, scoring=scoring) for layers, cell in cells.items()}


def _say_what_it_holds(page: Path, points: Points) -> None:
    """The page looks like a few charts, and is passed on as such."""
    names = [*map(repr, points.columns), *([] if points.pictures is None else [PICTURES])]
    if names:
        held = f"{page} holds each point's id and these, in full: {', '.join(names)}."
        print(printable(f"{held} To leave some out, name them with --omit or omit=."), file=sys.stderr)
