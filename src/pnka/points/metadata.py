"""Reads a table that describes the points, from a file or from memory, into one form."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pnka.errors import require, warn
from pnka.formats.cells import encodable, is_number
from pnka.formats.columns import Cell, Column
from pnka.formats.files import guessed_encoding, is_text, read_table
from pnka.formats.tables.roles import find_id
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
    """

    name: str
    columns: list[Column]
    own_id: Column | None = None
    path: Path | None = None
    frame: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    def values(self, rows: FoundRows, leaving: Column | None) -> pd.DataFrame:
        """These rows, with gaps for None. `leaving` holds the ids, and is left out unless it is the points' text."""
        kept = [column for column in self.columns if column is not leaving or column.name == "text"]
        if self.frame is None:
            frame = pd.DataFrame(typed_columns(kept))
        else:
            frame = self.frame[[column.name for column in kept if not column.is_index]].reset_index(drop=True)
        if None in rows:  # the gaps would turn whole numbers into floats
            frame = frame.astype({name: "Int64" for name, dtype in frame.dtypes.items() if dtype.kind == "i"})
        return frame.reindex([-1 if row is None else row for row in rows])


def read_metadata(
    source: Metadata, keys: list[Column], id_column: str | None, encoding: str | None
) -> MetadataTable | None:
    """None if it has no columns. `keys` name the points, and tell a file's header from its first row."""
    if not isinstance(source, str | Path):
        return _of_frame(_as_frame(source))
    path = Path(source)
    name = f"{path}{guessed_encoding(path, encoding)}"
    if labels := _bare_labels(path, len(keys[0]), encoding):
        return MetadataTable(name, [Column.of_text("label", labels)], path=path)
    columns = read_table(path, header=True, encoding=encoding)
    if _first_row_is_a_point(columns, keys) and is_text(path):
        columns = read_table(path, header=False, encoding=encoding)
    own_id = find_id(columns, id_column)
    is_meant = own_id is not None and (own_id.is_named_as_id or (own_id.is_index and not own_id.is_position))
    return MetadataTable(name, columns, own_id if is_meant else None, path)


def as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.Series):
        return source.to_frame("metadata" if source.name is None else source.name)
    if isinstance(source, Mapping):
        for name, values in source.items():
            require(pd.api.types.is_list_like(values), f"metadata[{name!r}] must have one value for each point")
        lengths = {name: len(values) for name, values in source.items()}
        require(len(set(lengths.values())) <= 1, f"The columns of metadata have different lengths: {lengths}")
        return pd.DataFrame({name: own if isinstance(own, pd.Series) else as_list(own) for name, own in source.items()})
    require(
        isinstance(source, pd.DataFrame), 'metadata must be a file, a DataFrame or a dict, such as {"label": labels}'
    )
    return source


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
        columns.append(_column(str(frame.index.name or ""), frame.index.to_flat_index().to_series()))
        columns[-1].is_index = True
    return MetadataTable("metadata", columns, own_id, frame=frame)


def _column(name: str, values: pd.Series) -> Column:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return Column(name, values.to_numpy())
    return Column.of_text(name, values.astype(object).map(str, na_action="ignore").fillna("").tolist())


def _bare_labels(path: Path, count: int, encoding: str | None) -> list[str] | None:
    """A label on each line and no header, as in TensorBoard's metadata.tsv."""
    if not is_text(path):
        return None
    lines = [line.strip() for line in read_lines(path, encoding)]
    lines = lines if len(lines) == count else [line for line in lines if line]
    if len(lines) != count or lines[0].startswith("{"):
        return None
    is_table = any(sum(mark in line for line in lines) > 0.9 * count for mark in "\t,;|")
    first = Column.of_text(lines[0], lines)
    is_header = (first.is_named_as_label or first.is_named_as_id) and lines.count(lines[0]) == 1
    if is_table or is_header or (path.suffix == ".csv" and any('"' in line for line in lines)):
        return None
    could_be_header = first.distinct_share < 0.25 or (path.suffix == ".csv" and first.kind is Cell.TEXT)
    if could_be_header and lines.count(lines[0]) == 1:
        warn(f"{path} has one line for each point, so its first, {lines[0][:60]!r}, is taken as a label, not a header")
    return [line[1:-1].replace('""', '"') for line in lines] if all(map(_QUOTED.fullmatch, lines)) else lines


def _first_row_is_a_point(columns: list[Column], keys: list[Column]) -> bool:
    if any(column.is_named_as_id or column.is_named_as_label or column.is_index for column in columns):
        return False
    names = [column.name for column in columns if column.could_be_ids]
    if names and any(set(look_up(key.text, names)) != {None} for key in keys if not key.is_position):
        return True
    is_value = [is_number(column.name) or column.name in column.text for column in columns]
    return len(columns[0]) + 1 == len(keys[0]) and any(is_value)
