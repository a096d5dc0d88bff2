"""Compare features that are already in memory."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from pnka.compare.comparison import Comparison, compare
from pnka.compare.noise import FALSE_ALARM_RATE
from pnka.errors import InputError, PnkaWarning, require
from pnka.measures.matrix import Matrix, require_paired


def compare_features(
    A: Any,
    B: Any,
    *,
    ids: Sequence[object] | None = None,
    metadata: pd.DataFrame | Mapping[str, Sequence[object]] | None = None,
    baselines: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    group_by: Sequence[str] | None = None,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
    false_alarm_rate: float = FALSE_ALARM_RATE,
) -> Comparison:
    """Score how similarly two sets of features represent each point.

    The result refers to the features and does not copy them, so leave them as they are while you use it.

    Args:
        A: (N, ...) features, one row a point: an array, a tensor, a DataFrame, or a Series of vectors.
        B: (N, ...) features of the same points, of any width. Rows are paired by position, but two pandas objects
            are joined by their index.
        ids: N distinct names for the points. By default A's index, the metadata's `id` column, or row numbers.
        metadata: Columns that describe the points, as a DataFrame or a dict. It is joined by the column or the index
            that holds the ids, and is otherwise in A's order. A column named `text` is shown as a point's text.
        baselines: Features from other seeds of A. Points that changed by more than they do are flagged.
        names: What to call A and B.
        group_by: The columns whose groups are ranked. By default, all that divide the points into groups.
        kernel: "linear" or "rbf".
        bandwidth: The RBF kernel's sigma, as a multiple of each space's median pairwise distance.
        standardize: Give each feature unit variance first, for every measure.
        neighbors: Add the column `neighbor_overlap`, for this many nearest neighbors. It takes N^2 time.
        aligned_cosine: Add the column `aligned_cosine`: each point's cosine once B is rotated onto A.
        false_alarm_rate: The share of points that would be flagged if B were just another seed.

    Returns:
        A `Comparison`, with (N,) `scores`, their `mean`, `cka` and the `chance` level.

    Raises:
        InputError: For rows that cannot be paired, repeated ids, non-finite values or constant features.
    """
    require(isinstance(baselines, list | tuple), "baselines must be a list of feature arrays, even if there is one")
    given = {"A": A, "B": B, **{f"baselines[{index}]": seed for index, seed in enumerate(baselines)}}
    a, *others = (_matrix(values, name) for name, values in given.items())
    compared = {"pairing": "by position"}
    for place, (name, values) in enumerate(list(given.items())[1:]):
        require_paired(a, others[place])
        rows = _rows_by_index(A, values, name)
        if rows is not None:
            others[place], compared["pairing"] = others[place].select(rows), "by index"
    table = _as_table(metadata)
    named = _given_ids(ids, A, len(a))
    point_ids = named or _ids_from(table, len(a))
    if table is not None:
        both_indexed = _is_pandas(A) and set(table.index) == set(A.index)
        table, compared["metadata"] = _joined(table, point_ids, by_index=named is not None or both_indexed)
    return compare(
        a,
        others[0],
        others[1:],
        point_ids,
        {} if table is None else dict(table.reset_index(drop=True).items()),
        names=names,
        group_by=group_by,
        kernel=kernel,
        bandwidth=bandwidth,
        standardize=standardize,
        neighbors=neighbors,
        aligned_cosine=aligned_cosine,
        false_alarm_rate=false_alarm_rate,
        compared=compared,
    )


def _warn(message: str) -> None:
    warnings.warn(message, PnkaWarning, stacklevel=4)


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
        _warn(f"The column {whole[0]!r} of {name} holds whole numbers among floats, and is scored with them. {way_out}")


def _is_pandas(values: Any) -> bool:
    return isinstance(values, pd.DataFrame | pd.Series)


def _has_labels(values: Any) -> bool:
    return _is_pandas(values) and not values.index.equals(pd.RangeIndex(len(values)))


def _rows_by_index(first: Any, other: Any, name: str) -> np.ndarray | None:
    """`other`'s row for each of A's, or None if they can only be paired by position."""
    if not (_is_pandas(first) and _is_pandas(other)) or first.index.equals(other.index):
        return None
    if first.index.is_unique and other.index.is_unique and first.index.isin(other.index).all():
        return other.index.get_indexer(first.index)
    require(
        not (_has_labels(first) and _has_labels(other)),
        f"A and {name} have different indexes, so their rows cannot be joined. Give both the same distinct labels, "
        "or pass .to_numpy() to pair the rows by position.",
    )
    return None


def _as_list(values: Any) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _texts(values: Any) -> list[str]:
    return [str(value) for value in _as_list(values)]


def _given_ids(ids: Any, A: Any, count: int) -> list[str] | None:
    if ids is None:
        return _texts(A.index) if _has_labels(A) and A.index.is_unique else None
    require(not isinstance(ids, str), f"ids must be a list with one id for each point, not the text {ids!r}")
    texts = _texts(ids)
    require(len(texts) == count, f"There are {len(texts):,} ids for {count:,} points")
    _require_distinct(texts, "ids")
    return texts


def _require_distinct(ids: list[str], name: str) -> None:
    if len(set(ids)) < len(ids):
        repeated, count = Counter(ids).most_common(1)[0]
        raise InputError(f"{name} has {repeated!r} {count} times. Each point needs an id of its own.")


def _as_table(metadata: Any) -> pd.DataFrame | None:
    if metadata is None:
        return None
    if isinstance(metadata, pd.Series):
        metadata = metadata.to_frame("metadata" if metadata.name is None else metadata.name)
    if isinstance(metadata, Mapping):
        for name, values in metadata.items():
            require(pd.api.types.is_list_like(values), f"metadata[{name!r}] must have one value for each point")
        lengths = {name: len(values) for name, values in metadata.items()}
        require(len(set(lengths.values())) <= 1, f"The columns of metadata have different lengths: {lengths}")
        metadata = pd.DataFrame({n: v if isinstance(v, pd.Series) else _as_list(v) for n, v in metadata.items()})
    require(isinstance(metadata, pd.DataFrame), 'metadata must be a DataFrame or a dict, such as {"label": labels}')
    names = _texts(metadata.columns)
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"metadata has several columns of one name: {repeated}")
    return metadata.set_axis(names, axis=1) if names else None


def _ids_from(table: pd.DataFrame | None, count: int) -> list[str]:
    """The metadata's ids can only be in A's order, unless they are the row numbers, which then join it."""
    numbers = _texts(range(count))
    own = _texts(table["id"]) if table is not None and "id" in table and len(table) == count else numbers
    return numbers if set(own) == set(numbers) else own


def _joined(table: pd.DataFrame, ids: list[str], by_index: bool) -> tuple[pd.DataFrame, str]:
    """The metadata in the order of the points, and how that order was found."""
    keys = {"the column 'id'": table["id"]} if "id" in table else {}
    if by_index and not keys:
        # A column of numbers may hold the ids' values by coincidence, as ranks do.
        named = [name for name in table if table[name].dtype.kind == "O" or name.lower().endswith("id")]
        candidates = {f"the column {name!r}": table[name] for name in named}
        candidates |= {"its index": table.index} if _has_labels(table) else {}
        keys = {how: key for how, key in candidates.items() if 2 * len(set(_texts(key)) & set(ids)) > len(ids)}
    if not keys:
        require(len(table) == len(ids), f"metadata has {len(table):,} rows for {len(ids):,} points, and no `id` column")
        return table, "by position"
    how = next((how for how, key in keys.items() if _texts(key) == ids), next(iter(keys)))
    labels = _texts(keys[how])
    _require_distinct(labels, f"In metadata, {how}")
    lacking = len(set(ids) - set(labels))
    require(lacking < len(ids), f"In metadata, {how} has none of the points' ids, such as {ids[0]!r}")
    if lacking:
        _warn(f"{lacking:,} points have no row in metadata")
        table = table.astype(object)  # or the gaps would turn whole numbers into floats
    return table.drop(columns="id", errors="ignore").set_axis(labels).reindex(ids), f"joined by {how}"
