"""Writes a table as CSV, Markdown and LaTeX."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pnka.report.exhibits import Table
from pnka.report.html import TEMPLATES
from pnka.report.results import NOT_RUN, Results, data_used, not_run, stamp
from pnka.spreadsheets import write_csv

# A column with one of these endings is shown within the column of the same name without it.
SPREAD, LOW, HIGH = " sd", " low", " high"
# A row with this is kept in the CSV, and elsewhere only named.
ABSENT: dict[str, object] = {"status": NOT_RUN}
PAPER = "(paper)"  # in the name of every column that has the paper's numbers
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": "$<$",
    ">": "$>$",
}


def with_spread(name: str, values: pd.Series) -> dict[str, float]:
    """The columns for a mean over runs and its standard deviation."""
    return {name: values.mean(skipna=False), name + SPREAD: values.std(skipna=False)}


def with_interval(name: str, estimate: pd.Series, limits: tuple[float, float]) -> dict[str, float]:
    """The columns for a row of a study's `estimates`, with its interval cut to what the statistic can be."""
    low, high = np.clip([estimate["low"], estimate["high"]], *limits)
    return {name: estimate["value"], name + LOW: low, name + HIGH: high}


def framed(rows: list[dict[str, object]]) -> pd.DataFrame:
    """Columns in the order of the fullest row, with a status column only if something did not run."""
    frame = pd.DataFrame(rows)
    fullest = max(rows, key=len)
    for name in frame:
        if all(isinstance(row[name], int | np.integer) for row in rows if name in row) and frame[name].dtype == float:
            frame[name] = frame[name].astype("Int64")  # a gap has turned counts into floats
    return frame[[*fullest, *(name for name in frame if name not in fullest)]]


def write_table(table: Table, results: Results, profile: str, folder: Path) -> None:
    frame = table.build(results) if results else pd.DataFrame({"result": [NOT_RUN]})
    write_csv(frame.assign(profile=profile, data=data_used(results.values())), folder / f"{table.name}.csv")
    if table.listing and results:
        write_csv(table.listing(results), folder / f"{table.name}_all.csv")

    frame, absent = _without_absent(frame)
    cells = _as_text(frame, table)
    numeric = [frame[column].dtype.kind in "iuf" for column in cells]
    spreads = frame[[name for name in frame if name.endswith(SPREAD) and PAPER not in name]]
    spread = f" ± is one standard deviation over {table.spread_over}." if spreads.notna().any(axis=None) else ""
    words = {
        "caption": table.caption + spread,
        "missing": not_run(absent or [name for name in table.results if name not in results]),
        "origin": stamp(profile, results),
    }
    caption = " ".join(filter(None, words.values()))
    texts = {
        "md": f"**{table.title}.** {markdown_text(caption)}\n\n{markdown(cells, numeric)}",
        "tex": _latex(cells, numeric, f"{table.title.split('. ', 1)[-1]}. {caption}"),
        "json": json.dumps(words | {"columns": list(cells), "numeric": numeric, "rows": cells.to_numpy().tolist()}),
    }
    for suffix, text in texts.items():
        (folder / f"{table.name}.{suffix}").write_text(text, encoding="utf-8")


def _without_absent(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The rows that ran, and the others by their cells of text."""
    if "status" not in frame or NOT_RUN not in set(frame.status):
        return frame, []
    absent, frame = frame.status == NOT_RUN, frame.drop(columns="status")
    names = [", ".join(cell for cell in row if isinstance(cell, str)) for row in frame[absent].to_numpy()]
    return frame[~absent], names


def _as_text(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    holds_counts = frame.iloc[:, :1].isin(table.counts).any(axis=1)

    def text(value: object, is_count: bool) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        # A mean of counts need not be whole.
        return f"{value:z.1f}".removesuffix(".0") if is_count else f"{value:z.{table.decimals}f}"

    def shown(column: pd.Series) -> pd.Series:
        cells = zip(column, holds_counts, strict=True)
        return pd.Series(["" if pd.isna(value) else text(value, is_count) for value, is_count in cells], dtype=object)

    cells = {}
    for name in frame:
        if name.endswith((SPREAD, LOW, HIGH)) and name.rpartition(" ")[0] in frame:
            continue
        if frame[name].isna().all() and not frame.empty:
            continue
        cells[name] = shown(frame[name])
        if name + SPREAD in frame:
            cells[name] += shown(frame[name + SPREAD]).map(lambda spread: spread and f" ± {spread}")
        if name + LOW in frame and name + HIGH in frame:
            bounds = zip(shown(frame[name + LOW]), shown(frame[name + HIGH]), strict=True)
            cells[name] += [low and f" ({low} to {high})" for low, high in bounds]
    return pd.DataFrame(cells)


def markdown(cells: pd.DataFrame, numeric: list[bool]) -> str:
    rows = [[markdown_text(str(cell)) for cell in row] for row in [list(cells), *cells.to_numpy().tolist()]]
    rows.insert(1, ["--:" if right else "---" for right in numeric])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def markdown_text(text: str) -> str:
    return re.sub(r"([|*`\[\\])", r"\\\1", html.escape(text, quote=False))


def _latex_text(text: str) -> str:
    return re.sub(r"[\\~^±<>&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), text)


def _latex(cells: pd.DataFrame, numeric: list[bool], caption: str) -> str:
    escaped = cells.map(_latex_text).rename(columns=_latex_text)
    # The empty group keeps a first cell's [ or * from being read as an option of the line break before it.
    escaped.iloc[:, 0] = "{}" + escaped.iloc[:, 0]
    tabular = escaped.to_latex(index=False, column_format="".join("r" if right else "l" for right in numeric))
    return TEMPLATES.get_template("table.tex").render(caption=_latex_text(caption), tabular=tabular.strip())
