"""Which points a user means by a mask, a list of ids, or COLUMN=VALUE."""

from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.points.groups import category_names, group_names, require_columns
from pnka.points.metadata import as_list
from pnka.points.points import Points, require_distinct_ids


def selected(points: Points, choice: Any, name: str) -> np.ndarray:
    """(N,) booleans. A mask or an id may also stand for a whole text, with all its tokens.

    Args:
        choice: A mask in the order of the source, ids, or "COLUMN=VALUE".
        name: What messages call the choice.
    """
    if isinstance(choice, str):
        return _by_value(points, choice, name)
    require(pd.api.types.is_list_like(choice), f'{name} must be a mask, ids or "COLUMN=VALUE", not {choice!r}')
    values, source_ids = as_list(choice), points.keys[0].text
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        has_ids = isinstance(choice, pd.Series) and set(map(str, choice.index)) == set(source_ids)
        if has_ids and not points.keys[0].is_implied:
            values = choice.set_axis(list(map(str, choice.index))).loc[source_ids].tolist()
        elif isinstance(choice, pd.Series) and points.reordered:
            raise InputError(
                f"{name} is a Series without the points' ids, and the metadata is in another order than the points. "
                'If it comes from the metadata, pass "COLUMN=VALUE". If it is in the points\' order, pass .to_numpy().'
            )
        require(
            len(values) in (len(source_ids), len(points)),
            f"{name} is a mask of {len(values):,} values, but there are {len(points):,} points",
        )
        return np.array(values)[points.rows] if len(values) == len(source_ids) else np.array(values)
    ids = list(map(str, values))
    require_distinct_ids(ids, f"{name}, which is taken for ids since it is not of booleans,")
    unknown = set(ids).difference(points.ids, source_ids)
    require(not unknown, f"{name} has {len(unknown):,} ids of no point, such as {min(unknown, default='')!r}")
    return pd.Index(points.ids).isin(ids) | pd.Index(source_ids).isin(ids)[points.rows]


def column_of(points: Points, choice: Any) -> str | None:
    """The column that COLUMN=VALUE names. Its name may hold an equals sign too."""
    if not isinstance(choice, str):
        return None
    return next((name for name in points.columns if choice.startswith(f"{name}=")), choice.partition("=")[0])


def _by_value(points: Points, choice: str, name: str) -> np.ndarray:
    require("=" in choice, f"{name} must be COLUMN=VALUE, such as split=control, not {choice!r}")
    column = str(column_of(points, choice))
    require_columns(list(points.columns), [column], f"for {name}")
    value, groups = choice[len(column) + 1 :], group_names(points.columns[column])
    chosen = ((groups == value) | (category_names(points.columns[column]) == value)).to_numpy()
    known = ", ".join(map(repr, groups.value_counts().index[:8]))
    require(chosen.any(), f"No point has {value!r} in the column {column!r}. Its commonest values are {known}.")
    return chosen
