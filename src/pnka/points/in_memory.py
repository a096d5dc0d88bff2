"""Lines up the rows of arrays, tensors and pandas objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from torch import Tensor

from pnka.errors import noted_warnings, require, warn
from pnka.measures.matrix import Matrix, require_paired
from pnka.points.metadata import Metadata
from pnka.points.points import Points, require_distinct_ids


def lined_up(
    features: Sequence[Any], names: Sequence[str], ids: Sequence[object] | None, metadata: Metadata | None
) -> tuple[list[Matrix], Points]:
    """Every matrix in the order of the first, and the points."""
    with noted_warnings() as noted:
        matrices, pairing = list(map(_matrix, features, names)), "by position"
        for place, other in enumerate(features[1:], start=1):
            require_paired(matrices[0], matrices[place])
            if _is_joined_by_index(features[0], other, f"{names[0]} and {names[place]}"):
                matrices[place] = matrices[place].select(other.index.get_indexer(features[0].index))
                pairing = "by index"
        points = _points(features[0], ids, len(matrices[0])).noting({"pairing": pairing}).described_by(metadata)
    return matrices, points.noting(cautions=noted)


def _matrix(values: Any, name: str) -> Matrix:
    if isinstance(values, pd.DataFrame):
        _check_columns(values, name)
    if isinstance(values, pd.Series) and values.dtype == object:
        values = values.tolist()
    return Matrix.of(values.detach() if isinstance(values, Tensor) else values, name)


def _check_columns(frame: pd.DataFrame, name: str) -> None:
    """An id or a label that is taken for a feature can decide every score."""
    kinds = {column: dtype.kind for column, dtype in frame.dtypes.items()}
    way_out = "Pass only the features, and the other columns as ids= or metadata=."
    for column, kind in kinds.items():
        require(kind in "biuf", f"The column {column!r} of {name} does not hold numbers. {way_out}")
    whole = [column for column, kind in kinds.items() if kind != "f"]
    if whole and len(whole) < len(kinds):
        warn(f"The column {whole[0]!r} of {name} holds whole numbers among floats, and is scored with them. {way_out}")


def _is_pandas(values: Any) -> bool:
    return isinstance(values, pd.DataFrame | pd.Series)


def _has_labels(values: Any) -> bool:
    return _is_pandas(values) and not values.index.equals(pd.RangeIndex(len(values)))


def _is_joined_by_index(first: Any, other: Any, both: str) -> bool:
    if not (_is_pandas(first) and _is_pandas(other)) or first.index.equals(other.index):
        return False
    if first.index.is_unique and other.index.is_unique and first.index.isin(other.index).all():
        return True
    require(
        not (_has_labels(first) and _has_labels(other)),
        f"{both} have different indexes, so their rows cannot be joined. Give both the same distinct labels, "
        "or pass .to_numpy() to pair the rows by position.",
    )
    return False


def _points(first: Any, ids: Any, count: int) -> Points:
    if ids is None and _is_pandas(first) and first.index.is_unique:
        return replace(Points.named(first.index), anonymous=not _has_labels(first))
    if ids is None:
        return Points.numbered(count)
    require(not isinstance(ids, str), f"ids must be a list with one id for each point, not the text {ids!r}")
    points = Points.named(ids)
    require(len(points) == count, f"There are {len(points):,} ids for {count:,} points")
    require_distinct_ids(points.ids, "ids")
    return points
