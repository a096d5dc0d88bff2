"""Decides, for a table of any format, which column is the id, which are features, and which are metadata."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from pnka.errors import require, warn
from pnka.formats.columns import Cell, Column, listed, without
from pnka.formats.features import likely_features, stacked
from pnka.formats.format import NamedRows
from pnka.formats.reading import Reading
from pnka.formats.records import with_nested_vectors

_FIRST_OF_A_LIST = re.compile(r"\[0?\]|\.0(?=\.)")  # as in data[0].embedding


def named_rows(columns: list[Column], path: Path, reading: Reading) -> NamedRows:
    columns = with_nested_vectors(columns, path)
    excluded = set(_selected(columns, reading.exclude))
    chosen = [column for column in _chosen(columns, path, reading) if column not in excluded]
    not_chosen = without(columns, chosen)
    id_column = find_id(not_chosen, reading.id_column)
    free = [column for column in columns if column is not id_column and not column.is_index and column not in excluded]
    if id_column is None and not chosen and columns[0] in free[:1]:
        id_column = _leading_numbers(free, path)
        free = free[1:] if id_column else free
    features = chosen or likely_features(free, path)
    require(features, f"{path} has no numeric columns. Its columns are: {listed(columns)}")
    values = stacked(features, id_column, path)
    others = without(columns, [*features, id_column])
    source = f"{len(features):,} columns: {listed(features, most=4)}" if len(features) > 1 else features[0].title
    return NamedRows(values, source, id_column, others, [column.flag_name for column in columns])


def find_id(columns: list[Column], name: str | None) -> Column | None:
    """The column that a file names its rows by. Pairing may still find that another one joins the files."""
    named = sorted((column for column in columns if column.flag_name == name), key=lambda column: not column.name)
    columns = [column for column in columns if column.kind is not Cell.EMPTY and not column.is_implied]
    by_name = [column for column in columns if column.is_named_as_id and column.could_be_ids]
    indices = [column for column in columns if column.is_index]
    first = [column for column in columns[:1] if column.kind is Cell.TEXT and not column.is_named_as_label]
    in_order_of_trust = [
        *named,
        *(column for column in columns if column.name.lower() == "id" and column.kind is not Cell.VECTOR),
        *sorted(by_name, key=lambda column: column.distinct_share < 1),
        *(column for column in indices if column.distinct_share == 1),
        *([_joined(indices)] if len(indices) > 1 else indices),
        *(column for column in first if column.could_be_ids),
    ]
    return next(iter(in_order_of_trust), None)


def matching(names: Sequence[str], pattern: str) -> list[int]:
    """The positions that a name, a range such as f0:f63, a list such as a,b or a wildcard stands for."""
    if pattern in names:
        return [position for position, name in enumerate(names) if name == pattern]
    if "," in pattern:
        parts = [matching(names, part) for part in pattern.split(",")]
        return [position for part in parts for position in part] if all(parts) else []
    first, _, last = pattern.partition(":")
    if last and first in names and last in names:
        return list(range(names.index(first), names.index(last) + 1))
    return [position for position, name in enumerate(names) if fnmatchcase(name, pattern)]


def spelled_as_in(names: Sequence[str], name: str) -> str:
    """The path to a nested field may be given with or without the positions in lists."""
    return name if name in names else _FIRST_OF_A_LIST.sub("", name)


def _joined(levels: list[Column]) -> Column:
    """The levels of an index as one column."""
    text = ["/".join(parts) for parts in zip(*(level.text for level in levels), strict=True)]
    return Column("/".join(level.name for level in levels if level.name), np.array(text, dtype=object), is_index=True)


def _selected(columns: list[Column], patterns: Sequence[str]) -> list[Column]:
    names = [column.name for column in columns]
    return [columns[position] for position in sorted({at for pattern in patterns for at in matching(names, pattern)})]


def _chosen(columns: list[Column], path: Path, reading: Reading) -> list[Column]:
    """The features that the user named. Only its exact name makes a feature of an id or of text."""
    if reading.column is not None:
        name = spelled_as_in([column.name for column in columns], reading.column)
        named = [column for column in columns if column.name == name]
        vectors = [column for column in columns if column.kind is Cell.VECTOR]
        require(
            named or not vectors,
            f"{path} has no column {reading.column!r}. Name one of {listed(vectors)} with --column or --column-b.",
        )
        if named:
            return named[:1]
    return [
        column
        for column in _selected(columns, reading.features)
        if column.name in reading.features
        or not (column.is_index or column.name in ("id", reading.id_column) or column.kind in (Cell.TEXT, Cell.EMPTY))
    ]


def _leading_numbers(columns: list[Column], path: Path) -> Column | None:
    """A first column of distinct whole numbers, if it differs from the rest."""
    first, *rest = columns
    if first.kind is not Cell.WHOLE or first.is_named_as_label or first.distinct_share < 1:
        return None
    kinds = {column.kind for column in rest}
    if Cell.VECTOR in kinds or not (Cell.FRACTION in kinds or (Cell.WHOLE in kinds and first.is_counter)):
        return None
    warn(
        f"{path.name}: column {first.name!r} holds distinct whole numbers and is taken as the id. "
        "If it is a feature, name the features with --features FIRST:LAST."
    )
    return first
