"""Writes a comparison's folder: its tables, summary.json, and a page that is fit to be passed on."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path, PurePath

import pandas as pd

from pnka.compare.gate import Verdict, gated_columns
from pnka.compare.layers import ScoredLayers
from pnka.compare.page.assembly import page_html
from pnka.compare.scored import SCORE_DECIMALS, AnyScored, Scored, ScoredModels, described_anew, own_columns
from pnka.compare.summary import plain, summarize
from pnka.errors import printable
from pnka.points.groups import require_columns
from pnka.points.points import Points, column_of
from pnka.saving import require_replaceable, write_together
from pnka.spreadsheets import csv_text

FLOAT_FORMAT = "%.15g"  # metadata keeps its digits
IDS, PICTURES = "id", "pictures"
_QUOTED = re.compile(r"""(?<!\w)('.*?'|".*?")(?!\w)""")


def save_folder(result: Scored | ScoredLayers, folder: Path, gate: Verdict | None, omit: Sequence[str]) -> None:
    """See `Result.save`."""
    points = _cells(result)[0].points
    require_columns([*points.columns, IDS, PICTURES], omit, "to omit")
    tables = _tables(result, gate)
    require_replaceable(folder, [*tables, "summary.json", "report.html"], points.files)
    summary = summarize(result)
    if gate is not None:
        summary["gate"] = plain(asdict(gate))
    shown = for_others(result, omit)
    files = {name: csv_text(table, FLOAT_FORMAT) for name, table in tables.items()}
    files["summary.json"] = json.dumps(summary, indent=2, allow_nan=False) + "\n"
    files["report.html"] = page_html(shown)
    write_together(folder, files, points.files)
    _say_what_it_holds(folder / "report.html", _cells(shown)[0].points)


def _cells(result: Scored | ScoredLayers) -> list[Scored]:
    return list(result.values()) if isinstance(result, ScoredLayers) else [result]


def _tables(result: Scored | ScoredLayers, gate: Verdict | None) -> dict[str, pd.DataFrame]:
    """By the name of their file."""
    cells = _cells(result)
    scores = result.to_frame()
    if gate is not None and gate.changed_below is not None:
        gated = pd.concat([gated_columns(cell, list(gate.changed_below)) for cell in cells], ignore_index=True)
        scores[gated.columns] = gated
    ours = {name for cell in cells for name in own_columns(cell)}
    tables = {"scores.csv": scores.round(dict.fromkeys(ours, SCORE_DECIMALS))}
    if isinstance(result, ScoredModels):
        tables["matrix.csv"] = result.matrix.reset_index(names="model", allow_duplicates=True)
    if isinstance(result, ScoredLayers) and result.is_grid:
        metadata = result.first.annotations.rename(columns={"id": "id (metadata)"})
        tables["mean.csv"] = result.mean.reset_index()
        tables["cka.csv"] = result.cka.reset_index()
        tables["points.csv"] = pd.DataFrame({"id": result.ids}).join(metadata)
    return tables


def for_others(result: Scored | ScoredLayers, omit: Sequence[str]) -> Scored | ScoredLayers:
    """The same scores, with file names in place of paths, and with no trace of what is to be omitted."""
    first = _cells(result)[0]
    cleaning = _Cleaning([*first.points.files, *result.names], omit)
    points = cleaning.points(first.points)
    if isinstance(result, Scored):
        return cleaning.scored(result, points)
    return replace(
        result,
        cells={layers: cleaning.scored(cell, points) for layers, cell in result.cells.items()},
        names=tuple(map(cleaning.text, result.names)),
        own_cautions=tuple(map(cleaning.caution, result.own_cautions)),
    )


class _Cleaning:
    """Takes the folders of these paths, and the columns to omit, out of everything that a page shows."""

    def __init__(self, paths: Iterable[str | Path], omit: Sequence[str]) -> None:
        self._omit = omit
        self._short = _short_names(paths)
        longest_first = sorted(self._short, key=len, reverse=True)
        self._paths = re.compile(rf"(?<![\w/.-])({'|'.join(map(re.escape, longest_first))})(?![\w-])")

    def text(self, text: str) -> str:
        return self._paths.sub(lambda path: self._short[path[0]], text) if self._short else text

    def caution(self, text: str) -> str:
        """Warnings quote ids and cells as examples."""
        return _QUOTED.sub("'…'", self.text(text)) if self._omit else self.text(text)

    def points(self, points: Points) -> Points:
        columns, ids = points.columns.drop(columns=list(self._omit), errors="ignore"), points.ids
        if IDS in self._omit:
            # A column may say the same: a text that is its own id, or the example that a token is from.
            of_sources = pd.Series(points.keys[0].text).iloc[points.rows].tolist()
            columns = columns[[name for name, own in columns.items() if own.astype(str).tolist() != of_sources]]
            ids = [str(row) for row in range(len(points))]
        return replace(
            points,
            renamed=_without_folder(pd.Series(ids)).tolist(),
            columns=pd.DataFrame({name: _without_folder(own) for name, own in columns.items()}, columns.index),
            pictures=None if PICTURES in self._omit else points.pictures,
            cautions=tuple(map(self.caution, points.cautions)),
        )

    def scored(self, result: AnyScored, points: Points) -> AnyScored:
        scoring, omitted = result.scoring, set(result.annotations) - set(points.columns)
        if column_of(result.points, scoring.reference) in omitted:
            scoring = replace(scoring, reference=result.pair.reference)
        if scoring.group_by is not None:
            kept = [own for own in scoring.group_by if omitted.isdisjoint([own] if isinstance(own, str) else own)]
            scoring = replace(scoring, group_by=kept)
        return described_anew(
            result,
            names=tuple(map(self.text, result.names)),
            compared={name: self.text(value) for name, value in result.compared.items()},
            doubts={kind: self.caution(text) for kind, text in result.doubts.items()},
            points=points,
            scoring=scoring,
        )


def _short_names(paths: Iterable[str | Path]) -> dict[str, str]:
    """For each way in which a local path may be written, its name. Files of one name keep the folders that differ."""
    local = {str(path): Path(path).absolute() for path in paths if os.path.lexists(path) or isinstance(path, Path)}
    everywhere = set(local.values())
    short: dict[str, str] = {}
    for written, path in local.items():
        others = [other for other in everywhere if other != path]
        depth = 1
        while depth < len(path.parts) - 1 and any(other.parts[-depth:] == path.parts[-depth:] for other in others):
            depth += 1
        spellings = [written, str(path)]
        if path.is_relative_to(Path.cwd()):
            spellings.append(str(path.relative_to(Path.cwd())))
        name = PurePath(*path.parts[-depth:]).as_posix()
        short |= {spelling: name for spelling in spellings if os.sep in spelling}
    return short


def _without_folder(values: pd.Series) -> pd.Series:
    """A column of absolute paths loses the folder that they share."""
    filled = values.dropna()
    if filled.empty or not all(isinstance(value, str) and os.path.isabs(value) for value in filled):  # noqa: PTH117
        return values
    shared = os.path.commonpath([os.path.dirname(value) for value in filled])  # noqa: PTH120
    return values.str.removeprefix(shared + os.sep)


def _say_what_it_holds(page: Path, points: Points) -> None:
    """The page looks like a few charts, and is passed on as such."""
    held = [repr(name) for name in points.columns]
    if points.pictures is not None:
        held.append(PICTURES)
    if held:
        notice = f"Before you pass {page} on, note that it shows this of every point: {', '.join(held)}."
        print(printable(f"{notice} --omit or omit= leaves any of them out, or the id."), file=sys.stderr)
