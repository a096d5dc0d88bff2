"""Decides, for a table of any format, which column is the id, which are features, and which are metadata.

What the user names is taken as it is. What is inferred against some evidence is announced in a warning.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Column, Kind, listed
from pnka.formats.reading import NO_ID, Reading
from pnka.formats.rows import NamedRows
from pnka.formats.values import stacked, vector_width

_NUMERIC = (Kind.FRACTION, Kind.WHOLE, Kind.DRESSED)
_OUTCOME_NAMES = re.compile(r"labels?|target|pred(iction)?|loss|confidence", re.IGNORECASE)
_VECTOR_NAMES = re.compile(r"emb(ed(ding)?)?s?|vec(tor)?s?|features?|representations?|activations?", re.IGNORECASE)
_HOW_TO_CHOOSE = "To choose for yourself, name columns with --features or --exclude."


def named_rows(columns: list[Column], path: Path, reading: Reading) -> NamedRows:
    excluded = set(_selected(columns, reading.exclude))
    chosen = [column for column in _chosen(columns, path, reading) if column not in excluded]
    not_chosen = _without(columns, chosen)
    id_column = find_id(not_chosen, reading.id_column)
    free = [column for column in columns if column is not id_column and not column.is_index and column not in excluded]
    if id_column is None and reading.id_column != NO_ID and not chosen and columns[0] in free[:1]:
        id_column = _leading_numbers(free, path)
        free = free[1:] if id_column else free
    features = chosen or _likely_features(free, path, first_is_feature=reading.id_column == NO_ID)
    require(features, f"{path} has no numeric columns. Its columns are: {listed(columns)}")
    values = stacked(features, id_column, path)
    others = _without(columns, [*features, id_column])
    source = f"{len(features):,} columns: {listed(features, most=4)}" if len(features) > 1 else features[0].title
    return NamedRows(values, source, id_column, others, [column.name for column in columns])


def find_id(columns: list[Column], name: str | None) -> Column | None:
    """The column that a file names its rows by. Pairing may still find that another one joins the files."""
    if name == NO_ID:
        return None
    columns = [column for column in columns if column.kind is not Kind.EMPTY and not column.is_implied]
    by_name = [column for column in columns if column.is_named_as_id and column.could_be_ids]
    first = [column for column in columns[:1] if column.kind is Kind.TEXT and not column.is_named_as_label]
    in_order_of_trust = [
        *(column for column in columns if column.name == name),
        *(column for column in columns if column.name.lower() == "id" and column.kind is not Kind.VECTOR),
        *sorted(by_name, key=lambda column: column.distinct_share < 1),
        *sorted((column for column in columns if column.is_index), key=lambda column: column.distinct_share < 1),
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


def _selected(columns: list[Column], patterns: Sequence[str]) -> list[Column]:
    names = [column.name for column in columns]
    return [columns[position] for position in sorted({at for pattern in patterns for at in matching(names, pattern)})]


def _without(columns: list[Column], removed: Sequence[Column | None]) -> list[Column]:
    unwanted = set(removed)
    return [column for column in columns if column not in unwanted]


def _chosen(columns: list[Column], path: Path, reading: Reading) -> list[Column]:
    """The features that the user named. Only its exact name makes a feature of an id or of text."""
    if reading.column is not None:
        named = [column for column in columns if column.name == reading.column]
        vectors = [column for column in columns if column.kind is Kind.VECTOR]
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
        or not (column.is_index or column.name in ("id", reading.id_column) or column.kind in (Kind.TEXT, Kind.EMPTY))
    ]


def _leading_numbers(columns: list[Column], path: Path) -> Column | None:
    """A first column of distinct whole numbers, if it differs from the rest."""
    first, *rest = columns
    if first.kind is not Kind.WHOLE or first.is_named_as_label or first.distinct_share < 1:
        return None
    kinds = {column.kind for column in rest}
    if Kind.VECTOR in kinds or not (Kind.FRACTION in kinds or (Kind.WHOLE in kinds and first.is_counter)):
        return None
    warn(
        f"{path}: column {first.name!r} holds distinct whole numbers and is taken as the id. "
        "If it is a feature, name the features with --features FIRST:LAST."
    )
    return first


def _likely_features(columns: list[Column], path: Path, first_is_feature: bool) -> list[Column]:
    numeric = [column for column in columns if column.kind in _NUMERIC]
    loose = [column for column in numeric if not _is_label(column)]
    family = _largest_family(loose)
    if vector := _vector_column(columns, path):
        # A bounding box beside a hundred numbered features is not the representation.
        if len(family) <= vector_width(vector):
            fractions = sum(column.kind is Kind.FRACTION for column in loose)
            if len(family) > 2 or fractions > vector_width(vector):
                warn(f"{path}: {vector.title} is scored, and {listed(loose)} left out. {_HOW_TO_CHOOSE}")
            return [vector]
        warn(f"{path}: the vectors in {vector.title} are left out. To score them, pass --column {vector.name!r}.")
    elif not family:
        _refuse_unread_vectors(columns, path)

    features = _alike(loose, family, first_is_feature)
    # Among counts that are named by words, "class" or "key" could be one more.
    labels_stand_out = set(features) <= set(family) or any(column.kind is Kind.FRACTION for column in features)
    left_out = [column for column in _without(loose if labels_stand_out else numeric, features) if _matters(column)]
    left_out += _gaps(columns, features)
    if features and left_out:
        warn(f"{path}: left out, as unlike the features ({listed(features, 4)}): {listed(left_out)}. {_HOW_TO_CHOOSE}")
    if unlike := _unlike_the_rest(features[first_is_feature:], family):
        warn(f"{path}: scored as features, although unlike the others: {listed(unlike)}. {_HOW_TO_CHOOSE}")
    return features


def _is_label(column: Column) -> bool:
    return column.kind is not Kind.FRACTION and (column.is_named_as_label or column.is_named_as_id)


def _matters(column: Column) -> bool:
    """A constant changes no score, and a count of the rows is no feature."""
    return not (column.is_constant or column.is_counter)


def _largest_family(columns: list[Column]) -> list[Column]:
    """Columns whose names differ only in their numbers, such as f0, f1, ..."""
    families = defaultdict(list)
    for column in columns:
        families[re.sub(r"\d+", "#", column.name)].append(column)
    return max((family for family in families.values() if len(family) > 1), key=len, default=[])


def _vector_column(columns: list[Column], path: Path) -> Column | None:
    """Lists of whole numbers, such as token ids, give way to lists of fractions."""
    vectors = [column for column in columns if column.kind is Kind.VECTOR]
    vectors = [column for column in vectors if column.has_fractional_vectors] or [
        column for column in vectors if vector_width(column)
    ]
    require(len(vectors) < 2, f"{path} has several columns of vectors: {listed(vectors)}. Name one with --column.")
    return next(iter(vectors), None)


def _refuse_unread_vectors(columns: list[Column], path: Path) -> None:
    for column in columns:
        if column.kind in (Kind.TEXT, Kind.VECTOR) and _VECTOR_NAMES.fullmatch(column.name):
            cell = max(column.text, key=len)
            if len(cell) > 40 or column.kind is Kind.VECTOR:
                raise InputError(
                    f"{path}: {column.title} holds {cell[:40]!r}..., not lists of numbers of one length. "
                    "Save it as such, or name the features with --features."
                )


def _alike(loose: list[Column], family: list[Column], first_is_feature: bool) -> list[Column]:
    """The columns that go together: by their names if most are numbered alike, and otherwise by their values."""
    outside = _without(loose, family)
    if any(column.kind is Kind.FRACTION for column in family):
        outside = [column for column in outside if column.kind is Kind.FRACTION]
    if family and len(family) >= 2 * len(outside):
        # Bare numbers for names say nothing, and labels are usually put at one end.
        return _without_whole_ends(family, first_is_feature) if family[0].name.isdigit() else family
    features = [column for column in loose if not _OUTCOME_NAMES.fullmatch(column.name)]
    whole = [column for column in features if column.kind is Kind.WHOLE and not column.is_constant]
    return _without(features, whole) if 2 * len(whole) <= len(features) else features


def _without_whole_ends(columns: list[Column], first_is_feature: bool) -> list[Column]:
    fractions = [position for position, column in enumerate(columns) if column.kind is Kind.FRACTION]
    if 2 * len(fractions) < len(columns):
        return columns
    inside = range(0 if first_is_feature else fractions[0], fractions[-1] + 1)
    return [
        column
        for position, column in enumerate(columns)
        if position in inside or column.kind is not Kind.WHOLE or column.is_constant
    ]


def _gaps(columns: list[Column], features: list[Column]) -> list[Column]:
    """Columns of text that lie between features and are numbered like them."""
    scored = set(features)
    return [
        column
        for before, column, after in zip(columns, columns[1:], columns[2:], strict=False)
        if column.kind is Kind.TEXT and before in scored and after in scored and _largest_family([before, column])
    ]


def _unlike_the_rest(features: list[Column], family: list[Column]) -> list[Column]:
    whole = [column for column in features if column.kind is Kind.WHOLE and not column.is_constant]
    fractions = [column for column in features if column.kind is Kind.FRACTION]
    otherwise_named = _without(features, family) if 4 * len(family) >= len(features) else []
    return min(whole, fractions, key=len) or otherwise_named
