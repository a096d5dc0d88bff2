"""Compare features that are already in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from torch import Tensor

from pnka.compare.comparison import compare
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring, model_names
from pnka.errors import noted_warnings, require, warn
from pnka.measures.matrix import Matrix, require_paired
from pnka.points.metadata import Metadata
from pnka.points.points import Points, require_distinct_ids


def compare_features(
    A: Any,
    B: Any,
    *,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    baselines: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Score how similarly two sets of features represent each point.

    The result refers to the features and does not copy them, so leave them as they are while you use it.

    Args:
        A: (N, ...) features, one row a point: an array, a tensor, a DataFrame, or a Series of vectors.
        B: (N, ...) features of the same points, of any width. Rows are paired by position, but two pandas objects
            are joined by their index.
        ids: N distinct names for the points. By default A's index, the metadata's `id` column, or row numbers.
        metadata: Columns that describe the points: a DataFrame, a dict or a file. It is joined by the column or the
            index that holds the ids, and is otherwise in A's order. A column named `text` is shown as a point's text.
        baselines: Features from other seeds of A. Points that changed by more than they do are flagged.
        names: What to call A and B.
        options: The fields of `Scoring`, such as `score`, `measures`, `group_by`, `kernel` and `standardize`.

    Returns:
        A `Comparison`, with (N,) `scores`, their `mean`, `cka` and the `chance` level.

    Raises:
        InputError: For rows that cannot be paired, repeated ids, non-finite values or constant features.
    """
    scoring = Scoring(**options)
    require(isinstance(baselines, list | tuple), "baselines must be a list of feature arrays, even if there is one")
    titles = [*model_names(names, "AB"), *(f"baselines[{index}]" for index in range(len(baselines)))]
    (a, b, *seeds), points = _lined_up([A, B, *baselines], titles, ids, metadata)
    return compare([a, b], points, scoring, seeds)


def compare_many(
    features: Sequence[Any] | Mapping[str, Any],
    *,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Score how steadily several models represent each point, and whether one model stands apart.

    Args:
        features: Each model's (N, ...) features of the same points. A dict names them.
        names: What to call the models.

    The other arguments are those of `compare_features`.

    Returns:
        A `Comparison` whose scores are each point's means over all pairs. Its `matrix` has the mean unbiased score of
        each pair, and `odd_one_out` names a model that stands apart by more than chance.
    """
    scoring = Scoring(**options)
    require(isinstance(features, list | tuple | Mapping), "features must be a list or a dict, with an entry a model")
    require(len(features) >= 2, f"There must be two or more models, not {len(features)}")
    named = features if isinstance(features, Mapping) else {f"model {at}": own for at, own in enumerate(features)}
    matrices, points = _lined_up(list(named.values()), model_names(names, list(map(str, named))), ids, metadata)
    return compare(matrices, points, scoring)


def _lined_up(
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
