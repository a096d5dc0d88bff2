"""Reads a table that describes the points, from a file or from memory, into one form."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pnka.errors import require
from pnka.formats.cells import encodable, is_number
from pnka.formats.columns import ID_NAMES, LABEL_NAMES, Column
from pnka.formats.files import disorder_of, guessed_encoding, is_text, read_table, short_names
from pnka.formats.roles import find_id
from pnka.formats.text import read_lines
from pnka.points.amounts import typed_columns
from pnka.points.lookup import FoundRows, look_up

Metadata: TypeAlias = str | Path | pd.DataFrame | pd.Series | Mapping[str, Any]
_QUOTED = re.compile(r'".*"')


@dataclass(frozen=True, eq=False)
class MetadataTable:
    """Rows that are not yet lined up with the points.

    Attributes:
        columns: All that could name the rows, an index too.
        own_id: The column that the table means as its ids, if any.
        frame: A caller's values, which keep their types. Those of a file are in `columns`, as text.
        disorder: Why a folder's rows need not be in the order in which they were made. Empty if they are.
    """

    name: str
    columns: list[Column]
    own_id: Column | None = None
    path: Path | None = None
    frame: pd.DataFrame | None = None
    disorder: str = ""

    def __len__(self) -> int:
        return len(self.columns[0])

    def values(self, rows: FoundRows, leaving: Column | None) -> pd.DataFrame:
        """These rows, with gaps for None. `leaving` holds the ids, and is left out unless it is the points' text."""
        kept = [column for column in self.columns if column is not leaving or column.name == "text"]
        if self.frame is None:
            frame = pd.DataFrame(typed_columns(kept))
        else:
            names = [column.name for column in kept if not column.is_index]
            frame = self.frame[names].reset_index(drop=True)
        if None in rows:  # the gaps would turn whole numbers into floats
            whole = [name for name, dtype in frame.dtypes.items() if dtype.kind == "i"]
            frame = frame.astype(dict.fromkeys(whole, "Int64"))
        return frame.reindex([-1 if row is None else row for row in rows])


def read_metadata(
    source: Metadata, keys: list[Column], id_column: str | None, encoding: str | None
) -> MetadataTable | None:
    """None if it has no columns. `keys` name the points, and tell a file's header from its first row."""
    if not isinstance(source, str | Path):
        return _of_frame(_as_frame(source))
    path = Path(source)
    name = short_names([path])[0] + guessed_encoding(path, encoding)
    if labels := _bare_labels(path, len(keys[0]), encoding):
        return MetadataTable(name, [Column.of_text("label", labels)], path=path)
    columns = read_table(path, header=True, encoding=encoding)
    if is_text(path) and _first_row_is_a_point(columns, keys):
        columns = read_table(path, header=False, encoding=encoding)
    _require_real_header(columns, len(keys[0]), name)
    return MetadataTable(name, columns, _own_id(columns, id_column), path, disorder=disorder_of(path))


def as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.Series):
        return source.to_frame("metadata" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return source
    require(isinstance(source, Mapping), 'metadata must be a file, a DataFrame or a dict, such as {"label": labels}')
    for name, values in source.items():
        require(pd.api.types.is_list_like(values), f"metadata[{name!r}] must have one value for each point")
    lengths = {name: len(values) for name, values in source.items()}
    require(len(set(lengths.values())) <= 1, f"The columns of metadata have different lengths: {lengths}")
    # A Series keeps its index, which may hold the ids.
    return pd.DataFrame({name: own if isinstance(own, pd.Series) else as_list(own) for name, own in source.items()})


def _of_frame(frame: pd.DataFrame) -> MetadataTable | None:
    frame = frame.set_axis([encodable(str(name)) for name in frame.columns], axis=1)
    repeated = [name for name, count in Counter(frame.columns).items() if count > 1]
    require(not repeated, f"metadata has several columns of one name: {repeated}")
    if frame.columns.empty:
        return None
    require(len(frame), "metadata has no rows")
    columns = [_column(name, values) for name, values in frame.items()]
    own_id = next((column for column in columns if column.name == "id"), None)
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        labels = frame.index.to_flat_index().to_series()
        columns.append(_column(str(frame.index.name or ""), labels, is_index=True))
    return MetadataTable("metadata", columns, own_id, frame=frame)


def _column(name: str, values: pd.Series, is_index: bool = False) -> Column:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return Column(name, values.to_numpy(), is_index)
    text = values.astype(object).map(str, na_action="ignore").fillna("")
    return Column.of_text(name, text.tolist(), is_index)


def _own_id(columns: list[Column], id_column: str | None) -> Column | None:
    """A first column of text may be anything, so only one that is named as an id counts, or an index."""
    found = find_id(columns, id_column)
    if found is None:
        return None
    is_meant = found.is_named_as_id or (found.is_index and not found.is_position)
    return found if is_meant else None


def _bare_labels(path: Path, count: int, encoding: str | None) -> list[str] | None:
    """A label on each of `count` lines and no header, as in TensorBoard's metadata.tsv. None for any other file."""
    if not is_text(path):
        return None
    lines = [line.strip() for line in read_lines(path, encoding)]
    if len(lines) != count:
        lines = [line for line in lines if line]
    if len(lines) != count or _is_table(lines, path):
        return None
    labels_repeat = 4 * len(set(lines)) < count
    require(
        not labels_repeat or lines.count(lines[0]) > 1,
        f"{path} has one line for each point, but its first, {lines[0][:60]!r}, never recurs and may be a header. "
        "If it is a label, put a line with the word label above it.",
    )
    if all(map(_QUOTED.fullmatch, lines)):
        return [line[1:-1].replace('""', '"') for line in lines]
    return lines


def _is_table(lines: list[str], path: Path) -> bool:
    """Whether the lines are JSON, have cells, or start with a header."""
    has_separators = any(sum(mark in line for line in lines) > 0.9 * len(lines) for mark in "\t,;|")
    has_quotes = path.suffix == ".csv" and any('"' in line for line in lines)
    is_a_columns_name = LABEL_NAMES.fullmatch(lines[0]) or ID_NAMES.fullmatch(lines[0])
    has_header = bool(is_a_columns_name) and lines.count(lines[0]) == 1
    return lines[0].startswith("{") or has_separators or has_quotes or has_header


def _first_row_is_a_point(columns: list[Column], keys: list[Column]) -> bool:
    """Whether what was read as the header has a point's id, or is the one row that the table lacks."""
    if any(column.is_named_as_id or column.is_named_as_label or column.is_index for column in columns):
        return False
    names = [column.name for column in columns if column.could_be_ids]
    for key in keys if names else ():
        if not key.is_position and any(row is not None for row in look_up(key.text, names)):
            return True
    lacks_one_row = len(columns[0]) + 1 == len(keys[0])
    return lacks_one_row and any(is_number(column.name) or column.name in column.text for column in columns)


def _require_real_header(columns: list[Column], count: int, name: str) -> None:
    """A list of labels with one line too many looks like a table with a header."""
    first = columns[0]
    if len(columns) == 1 and len(first) == count and not (first.name.isdigit() or first.is_named_as_label):
        require(
            first.name not in first.text,
            f"{name} has one line more than there are points, but its first, {first.name[:60]!r}, recurs as a label. "
            "If it is a header, call it label.",
        )
