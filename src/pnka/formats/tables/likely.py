"""Infers a table's features when the user names none. Whatever goes against a column's looks is announced."""

import re
from collections import defaultdict
from pathlib import Path

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column, listed, without
from pnka.formats.tables.values import vector_width

_NUMERIC = (Cell.FRACTION, Cell.WHOLE, Cell.DRESSED)
_OUTCOME_NAMES = re.compile(r"labels?|target|pred(iction)?|loss|confidence", re.IGNORECASE)
_VECTOR_NAMES = re.compile(r"emb(ed(ding)?)?s?|vec(tor)?s?|features?|representations?|activations?", re.IGNORECASE)
_HOW_TO_CHOOSE = "To choose for yourself, name columns with --features or --exclude."


def likely_features(columns: list[Column], path: Path, first_is_feature: bool) -> list[Column]:
    """A column of vectors if there is one, and otherwise the columns of numbers that look alike."""
    numeric = [column for column in columns if column.kind in _NUMERIC]
    loose = [column for column in numeric if not _is_label(column)]
    family = _largest_family(loose)
    vectors = _vector_column(columns, path)
    if vectors and _vectors_win(vectors, loose, family, path):
        return [vectors]
    if not vectors and not family:
        _refuse_unread_vectors(columns, path)

    features = _alike(loose, family, first_is_feature)
    # Among counts that are named by words, "class" or "key" could be one more.
    labels_stand_out = set(features) <= set(family) or any(column.kind is Cell.FRACTION for column in features)
    left_out = [column for column in without(loose if labels_stand_out else numeric, features) if _matters(column)]
    left_out += _gaps(columns, features)
    if features and left_out:
        warn(f"{path}: left out, as unlike the features ({listed(features, 4)}): {listed(left_out)}. {_HOW_TO_CHOOSE}")
    if unlike := _unlike_the_rest(features[1:] if first_is_feature else features, family):
        warn(f"{path}: scored as features, although unlike the others: {listed(unlike)}. {_HOW_TO_CHOOSE}")
    return features


def _is_label(column: Column) -> bool:
    return column.kind is not Cell.FRACTION and (column.is_named_as_label or column.is_named_as_id)


def _matters(column: Column) -> bool:
    """A constant changes no score, and a count of the rows is no feature."""
    return not (column.is_constant or column.is_counter)


def _pattern(column: Column) -> str:
    return re.sub(r"\d+(\.\d+)?", "#", column.name)


def _largest_family(columns: list[Column]) -> list[Column]:
    """Columns whose names differ only in their numbers, such as f0, f1, ..."""
    families = defaultdict(list)
    for column in columns:
        families[_pattern(column)].append(column)
    return max((family for family in families.values() if len(family) > 1), key=len, default=[])


def _vector_column(columns: list[Column], path: Path) -> Column | None:
    """Lists of whole numbers, such as token ids, give way to lists of fractions."""
    vectors = [column for column in columns if column.kind is Cell.VECTOR]
    likely = [column for column in vectors if _could_be_features(column)]
    vectors = likely or [column for column in vectors if vector_width(column)]
    require(len(vectors) < 2, f"{path} has several columns of vectors: {listed(vectors)}. Name one with --column.")
    return next(iter(vectors), None)


def _vectors_win(vectors: Column, loose: list[Column], family: list[Column], path: Path) -> bool:
    """A bounding box beside a hundred numbered features is not the representation, nor are token ids."""
    width, fractions = vector_width(vectors), sum(column.kind is Cell.FRACTION for column in loose)
    if len(family) > width or (fractions > 1 and not _could_be_features(vectors)):
        warn(f"{path}: the vectors in {vectors.title} are left out. To score them, pass --column {vectors.name!r}.")
        return False
    if len(family) > 2 or fractions > width:
        warn(f"{path}: {vectors.title} is scored, and {listed(loose)} left out. {_HOW_TO_CHOOSE}")
    return True


def _could_be_features(vectors: Column) -> bool:
    return vectors.has_fractional_vectors or _VECTOR_NAMES.fullmatch(vectors.name) is not None


def _refuse_unread_vectors(columns: list[Column], path: Path) -> None:
    for column in columns:
        if column.kind in (Cell.TEXT, Cell.VECTOR) and _VECTOR_NAMES.fullmatch(column.name):
            cell = max(column.text, key=len)
            if len(cell) > 40 or column.kind is Cell.VECTOR:
                raise InputError(
                    f"{path}: {column.title} holds {cell[:40]!r}..., not lists of numbers of one length. "
                    "Save it as such, or name the features with --features."
                )


def _alike(loose: list[Column], family: list[Column], first_is_feature: bool) -> list[Column]:
    """The columns that go together: by their names if most are numbered alike, and otherwise by their values."""
    outside = without(loose, family)
    if any(column.kind is Cell.FRACTION for column in family):
        outside = [column for column in outside if column.kind is Cell.FRACTION]
    if family and len(family) >= 2 * len(outside):
        # Bare numbers for names say nothing, and labels are usually put at one end.
        return _without_whole_ends(family, first_is_feature) if family[0].name.isdigit() else family
    features = [column for column in loose if not _OUTCOME_NAMES.fullmatch(column.name)]
    whole = [column for column in features if column.kind is Cell.WHOLE and not column.is_constant]
    return without(features, whole) if 2 * len(whole) <= len(features) else features


def _without_whole_ends(columns: list[Column], first_is_feature: bool) -> list[Column]:
    fractions = [position for position, column in enumerate(columns) if column.kind is Cell.FRACTION]
    if 2 * len(fractions) < len(columns):
        return columns
    inside = range(0 if first_is_feature else fractions[0], fractions[-1] + 1)
    return [
        column
        for position, column in enumerate(columns)
        if position in inside or column.kind is not Cell.WHOLE or column.is_constant
    ]


def _gaps(columns: list[Column], features: list[Column]) -> list[Column]:
    """Columns without numbers that are named like a feature. Without names, those of text between features."""
    patterns, scored = {_pattern(column) for column in features}, set(features)
    triples = zip(columns, columns[1:], columns[2:], strict=False)
    inside = [middle for before, middle, after in triples if {before, after} <= scored]
    return [
        column
        for column in columns
        if column.kind in (Cell.TEXT, Cell.EMPTY) and _pattern(column) in patterns
        if not column.name.isdigit() or (column.kind is Cell.TEXT and column in inside)
    ]


def _unlike_the_rest(features: list[Column], family: list[Column]) -> list[Column]:
    whole = [column for column in features if column.kind is Cell.WHOLE and not column.is_constant]
    fractions = [column for column in features if column.kind is Cell.FRACTION]
    if whole and fractions:
        return whole if len(whole) <= len(fractions) else fractions
    return without(features, family) if 4 * len(family) >= len(features) else []
