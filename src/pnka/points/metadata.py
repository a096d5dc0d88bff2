"""Reads a table that describes the points, and lines its rows up with them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pnka.errors import InputError, require, warn
from pnka.formats.cells import is_number
from pnka.formats.columns import Column, Kind, text_by_name, without
from pnka.formats.reading import NO_ID
from pnka.formats.tables import is_arrow, read_table, require_known_format
from pnka.formats.tables.roles import find_id
from pnka.formats.text import read_lines
from pnka.points.lookup import Rows, look_up
from pnka.points.pairing import Evidence, evidence_of

_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})?(\.\d+|\.)?([eE][+-]?\d+)?")
_QUOTED = re.compile(r'".*"')
_MISSING = {"", "NA", "NaN", "nan"}


@dataclass(frozen=True, eq=False)
class Metadata:
    """A table in the order of the points.

    Attributes:
        text: Each column as it is written, with one cell for each point; "" where the table has no row for it.
        pairing: How the rows were matched with the points, in words.
        id_name: For a table taken in order, the column of `text` that could name points which have no ids.
    """

    text: dict[str, list[str]]
    pairing: str
    id_name: str | None = None

    @property
    def frame(self) -> pd.DataFrame:
        """One row for each point. Columns of numbers are numeric, with NaN for what is missing; 007 stays text."""
        return pd.DataFrame({name: _typed(cells) for name, cells in self.text.items()})


@dataclass(frozen=True, eq=False)
class _Join:
    key: Column
    rows: Rows
    evidence: Evidence
    is_by_name: bool  # the column's name, or the user, says that it holds ids

    @property
    def hits(self) -> int:
        return len(self.rows) - self.rows.count(None)


def read_metadata(path: Path, ids: Sequence[str], id_column: str | None = None) -> Metadata:
    """Read a table (CSV, TSV, Parquet, JSON lines, or one label a line) and line it up with the points.

    The table is joined by whichever column holds the ids. File names match with or without their folders and their
    extension. Rows are taken in order only if no column can join them and there is one for each point.

    Args:
        path: The table.
        ids: One for each point; "0", "1", ... for points that have only their position.
        id_column: The column to join by, if the table has it, or "none" to take the rows in order.

    Raises:
        InputError: The rows can be neither joined nor taken in order. Points without a row get a warning.
    """
    points = Column.of_text("id", [str(value) for value in ids])
    points.is_index = points.is_position
    return align_metadata(path, [points], id_column)


def align_metadata(
    path: Path, keys: list[Column], id_column: str | None = None, kept: Sequence[int] | None = None
) -> Metadata:
    """As `read_metadata`, for points that any of `keys` can name, and of which only those at `kept` are wanted."""
    count = len(keys[0])
    kept = range(count) if kept is None else kept
    if labels := _bare_labels(path, count):
        return Metadata({"label": [labels[point] for point in kept]}, "by position")
    columns = read_table(path, header=True, as_text=True)
    join = None if id_column == NO_ID else _best_join(columns, keys, id_column)
    if _first_row_is_a_point(columns, keys, join) and not is_arrow(path):
        columns = read_table(path, header=False, as_text=True)
        join = None if id_column == NO_ID else _best_join(columns, keys, id_column)

    if join is None:
        return _in_order(columns, keys[0], id_column, kept, path)
    return _joined(columns, join, keys[0], kept, path)


def _bare_labels(path: Path, count: int) -> list[str] | None:
    """A label on each line and no header, as in TensorBoard's metadata.tsv."""
    if is_arrow(path):
        return None
    require_known_format(path)
    lines = [line.strip() for line in read_lines(path)]
    lines = lines if len(lines) == count else [line for line in lines if line]
    if len(lines) != count or lines[0].startswith("{"):
        return None
    is_table = any(sum(mark in line for line in lines) > 0.9 * count for mark in "\t,;|")
    first = Column.of_text(lines[0], lines)
    is_header = (first.is_named_as_label or first.is_named_as_id) and lines.count(lines[0]) == 1
    if is_table or is_header or (path.suffix == ".csv" and any('"' in line for line in lines)):
        return None
    could_be_header = first.distinct_share < 0.25 or (path.suffix == ".csv" and first.kind is Kind.TEXT)
    if could_be_header and lines.count(lines[0]) == 1:
        warn(f"{path} has one line for each point, so its first, {lines[0][:60]!r}, is taken as a label, not a header")
    return [line[1:-1].replace('""', '"') for line in lines] if all(map(_QUOTED.fullmatch, lines)) else lines


def _first_row_is_a_point(columns: list[Column], keys: list[Column], join: _Join | None) -> bool:
    if any(column.is_named_as_id or column.is_named_as_label or column.is_index for column in columns):
        return False
    if join is not None:
        return any(row is not None for key in keys for row in look_up(key.text, [join.key.name]))
    is_value = [is_number(column.name) or column.name in column.text for column in columns]
    return len(columns[0]) + 1 == len(keys[0]) and any(is_value)


def _best_join(columns: list[Column], keys: list[Column], id_column: str | None) -> _Join | None:
    named = [column for column in columns if column.name == id_column]
    candidates = named or [
        column for column in columns if column.name.lower() == "id" or (column.could_be_ids and not column.is_implied)
    ]
    joins = [join for column in candidates for key in keys if (join := _join(column, key, is_named=bool(named)))]
    # Ids and other text are equally good evidence, so the number of matches decides between them.
    return max(joins, key=lambda join: (min(join.evidence, Evidence.TEXT), join.hits, join.is_by_name), default=None)


def _join(column: Column, key: Column, is_named: bool) -> _Join | None:
    """The join of `column` to `key`, if its matches are too many to be chance."""
    is_by_name = is_named or column.is_named_as_id or column.name == key.name != ""
    join = _Join(column, look_up(key.text, column.text), evidence_of([key, column]), is_by_name)
    most = min(len(key), len(column))
    if key.is_index and key.is_position and len(column) == len(key) and join.hits < most:
        return None  # numbers that are not the points' positions, such as 1 to N
    if is_named or (column.is_named_as_id and column.distinct_share > 0.5):
        needed = 1.0
    elif column.kind is not Kind.WHOLE or column.is_index or is_by_name:
        needed = most / 2
    elif column.is_position or column.is_named_as_label or column.distinct_share < 1:
        return None
    else:
        needed = most if key.is_position else most / 2
    return join if join.hits >= needed else None


def _joined(columns: list[Column], join: _Join, points: Column, kept: Sequence[int], path: Path) -> Metadata:
    repeated, times = Counter(filter(None, join.key.text)).most_common(1)[0]
    require(times == 1, f"{path} has the id {repeated[:60]!r} {times} times in {join.key.title}. Make the ids unique.")
    missing = [point for point in kept if join.rows[point] is None]
    require(len(missing) < len(kept), f"{path} has none of the points' ids, such as {points.text[kept[0]][:60]!r}")
    if missing:
        warn(f"{len(missing):,} points have no row in {path}, such as {points.text[missing[0]][:60]!r}")
    if join.key.kind is Kind.WHOLE and points.is_position and not (join.is_by_name or join.key.is_index):
        warn(f"{path} is joined by {join.key.title}, which holds the points' numbers. If it is no id, remove it.")
    rows = [join.rows[point] for point in kept]
    others = text_by_name(without(columns, [join.key]))
    text = {name: ["" if row is None else cells[row] for row in rows] for name, cells in others.items()}
    return Metadata(text, "by position" if join.evidence is Evidence.POSITION else f"joined by {join.key.title}")


def _in_order(
    columns: list[Column], points: Column, id_column: str | None, kept: Sequence[int], path: Path
) -> Metadata:
    own_id = find_id(columns, id_column)
    _require_in_order(columns, own_id, points, path, is_wanted=id_column == NO_ID)
    id_name = None
    is_meant_as_id = own_id and (own_id.is_named_as_id or (own_id.is_index and not own_id.is_position))
    if own_id and is_meant_as_id and own_id.distinct_share == 1:
        id_name = own_id.name or "index"
        columns = [Column.of_text(id_name, own_id.text), *without(columns, [own_id])]
    text = {name: [cells[point] for point in kept] for name, cells in text_by_name(columns).items()}
    return Metadata(text, "by position", id_name)


def _require_in_order(
    columns: list[Column], own_id: Column | None, points: Column, path: Path, is_wanted: bool
) -> None:
    example = repr(points.text[0][:60])
    has_ids = not (points.is_position or is_wanted)
    if has_ids and own_id and (own_id.is_named_as_id or own_id.is_index) and not own_id.is_position:
        raise InputError(
            f"{path} has none of the points' ids, such as {example}: {own_id.title} starts with "
            f"{own_id.text[0][:60]!r}. Put the ids there, or remove that column to take the rows in order."
        )
    require(
        len(columns[0]) == len(points),
        f"{path} has {len(columns[0])} rows under its header for {len(points)} points, and no column that holds their "
        f"ids, such as {example}",
    )
    if len(columns) == 1 and columns[0].name in columns[0].text and not columns[0].name.isdigit():
        warn(f"{path}: the first line, {columns[0].name[:60]!r}, is taken as a header, although it recurs as a label")
    for column in columns if has_ids else ():
        if column.kind is Kind.TEXT and column.distinct_share == 1 and not any(" " in cell for cell in column.text):
            warn(f"{path} is taken in the points' order, as {column.title} holds none of their ids, such as {example}")
            return


def _typed(cells: list[str]) -> pd.Series:
    filled = [cell for cell in cells if cell not in _MISSING]
    if not filled or not all(_PLAIN_NUMBER.fullmatch(cell) and any(map(str.isdigit, cell)) for cell in filled):
        return pd.Series(cells)
    return pd.to_numeric(
        pd.Series([None if cell in _MISSING else cell for cell in cells], dtype=object), errors="coerce"
    )
