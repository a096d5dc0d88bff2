"""Lines up the rows of arrays, tensors and pandas objects, by the rules that hold for files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from pnka.errors import noted_warnings, require
from pnka.formats.columns import Column, as_columns
from pnka.formats.features import are_all_features
from pnka.formats.format import NamedRows
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.roles import named_rows
from pnka.measures.matrix import Matrix
from pnka.points.lookup import Evidence
from pnka.points.metadata import Metadata, as_list, read_metadata
from pnka.points.pairing import Pairing, pair_rows
from pnka.points.points import Points, require_distinct_ids


def lined_up(
    features: Sequence[Any],
    names: Sequence[str],
    ids: Sequence[object] | None,
    metadata: Metadata | None,
    id_column: str | None = None,
) -> tuple[list[Matrix], Points]:
    """Every matrix in the order of the first, and the points.

    Args:
        features: Each is (N, ...): an array, a tensor, a DataFrame, or a Series of vectors.
        names: What messages call them.
        ids: A name for each row of the first.
        id_column: The column or index to join by, or "none" to pair the rows by position.
    """
    with noted_warnings() as noted:
        tables = [_named_rows(values, name, id_column) for values, name in zip(features, names, strict=True)]
        _require_column(id_column, tables, metadata)
        pairing = pair_rows(tables, list(names), id_column)
        points = pairing.points(tables[0], _callers_points(tables[0], pairing, ids))
        facts = {f"features of {name}": table.source for name, table in zip(names, tables, strict=True) if table.source}
        points = pairing.described(points.noting(facts | {"pairing": _in_words(pairing)}), metadata, id_column)
    return pairing.aligned([table.values for table in tables]), points.noting(cautions=noted)


def _named_rows(values: Any, name: str, id_column: str | None) -> NamedRows:
    """With a `Matrix` for its values."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        return NamedRows(Matrix.of(values.detach() if isinstance(values, Tensor) else values, name))
    index = _index_column(values.index)
    if isinstance(values, pd.DataFrame) and not _is_one_matrix(values, name, id_column):
        rows = named_rows([index, *as_columns(values, Path(name))], Path(name), Reading(id_column=id_column))
        return replace(rows, values=Matrix.of(rows.values, name))
    holds_vectors = isinstance(values, pd.Series) and values.dtype == object
    matrix = Matrix.of(values.tolist() if holds_vectors else values, name)
    if index.is_implied:
        return NamedRows(matrix, others=[index], names=[index.flag_name])
    return NamedRows(matrix, id_column=index, names=[index.flag_name])


def _is_one_matrix(frame: pd.DataFrame, name: str, id_column: str | None) -> bool:
    """Whether every column is a feature. Any other frame is a table, whose ids and labels must not be scored."""
    kinds = {dtype.kind for dtype in frame.dtypes}
    is_one_type = kinds <= {"f"} or kinds <= {"b", "i", "u"}
    if not is_one_type or id_column in frame.columns:
        return False
    return frame.empty or isinstance(frame.columns, pd.RangeIndex) or are_all_features(as_columns(frame, Path(name)))


def _index_column(index: pd.Index) -> Column:
    name = "" if index.name is None else str(index.name)
    if index.equals(pd.RangeIndex(len(index))):
        return Column(name, np.arange(len(index)), is_index=True, is_implied=not name)
    return Column.of_text(name, [str(label) for label in as_list(index)], is_index=True)


def _require_column(id_column: str | None, tables: list[NamedRows], metadata: Metadata | None) -> None:
    if id_column in (None, NO_ID) or any(id_column in table.names for table in tables):
        return
    described = None if metadata is None else read_metadata(metadata, Points.numbered(1).keys, id_column, None)
    is_in_metadata = described is not None and any(column.name == id_column for column in described.columns)
    require(is_in_metadata, f"id_column is {id_column!r}, but neither the features nor the metadata have that column")


def _callers_points(first: NamedRows, pairing: Pairing, ids: Any) -> Points | None:
    """The first table's rows under `ids`. Without those, pandas' default index can still join metadata."""
    count = len(first.values)
    if ids is None:
        key = pairing.keys[0]
        has_only_default_index = any(own.is_implied for own in first.labels) and (key is None or key.is_implied)
        return replace(Points.named(range(count)), anonymous=True) if has_only_default_index else None
    require(not isinstance(ids, str), f"ids must be a list with one id for each point, not the text {ids!r}")
    points = Points.named(ids)
    require(len(points) == count, f"There are {len(points):,} ids for {count:,} points")
    require_distinct_ids(points.ids, "ids")
    return points


def _in_words(pairing: Pairing) -> str:
    is_by_index = pairing.evidence is not Evidence.POSITION and all(key.is_index for key in pairing.present)
    return "by index" if is_by_index else str(pairing)
