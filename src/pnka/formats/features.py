"""A table's features: which columns they are when the user names none, and their values as one matrix.

Features are a vector: the one in each cell of a column, or the one that a row of like columns makes. Counts, codes and
ids beside it are not features. If two things could be the vector, the user must say which is.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.cells import RAW_BYTES, to_vector
from pnka.formats.columns import Cell, Column, listed, without

BOX_WIDTH = 4  # a list no longer than this may be a position or a bounding box
LABELS_WITHOUT_NAMES = 2  # a table without names may have an id and a label at its ends, but hardly more
MANY_COUNTS = 10  # a record has a few counts and codes, and a table of counts has many

_NUMERIC = (Cell.FRACTION, Cell.WHOLE, Cell.DRESSED)
_OUTCOME_NAMES = re.compile(r"labels?|target|pred(iction)?|loss|confidence", re.IGNORECASE)
_CODE_NAMES = re.compile(r"(.*[._ ])?(ids|mask|tokens|offsets|shape|labels)", re.IGNORECASE)
_VECTOR_NAMES = re.compile(
    r"(.*[._ ])?(emb(ed(ding)?)?|vec(tor)?|feature|representation|activation)s?(\..*)?", re.IGNORECASE
)
# Base64, or fractions in the midst of other text.
_PACKED_NUMBERS = re.compile(r"^[A-Za-z\d+/=]{129,}$|(\d\.[\de-]+[, ]+-?){8}")
_HOW_TO_CHOOSE = (
    "To choose for yourself, name columns with --features or --exclude. In Python, pass "
    "pd.DataFrame(frame[columns].to_numpy(), index=ids)."
)


def likely_features(columns: list[Column], path: Path) -> list[Column]:
    """A column of vectors if there is one, and otherwise the columns of numbers that look alike."""
    numeric = [column for column in columns if column.kind in _NUMERIC and not _is_label(column)]
    family = max(_families(numeric), key=len, default=[])
    vectors = _vector_column(columns, path)
    if vectors is None:
        _refuse_unread_vectors(columns, path, has_family=bool(family))
    elif not _is_box_beside(vectors, family):
        _require_no_rival(vectors, numeric, family, path)
        return [vectors]

    _require_one_family(numeric, path)
    if _is_most_of(family, numeric):
        features = _numbered_features(family, columns, path)
    else:
        features = _features_named_by_words(numeric, family, path)
    _warn_of_left_out(columns, features, path)
    return features


def are_all_features(columns: list[Column]) -> bool:
    """Whether nothing in the names of these columns sets one apart from the rest."""
    if any(column.name.lower() == "id" or _OUTCOME_NAMES.fullmatch(column.name) for column in columns):
        return False
    family = max(_families(columns), key=len, default=[])
    others = without(columns, family)
    return not others or not (len(family) >= 2 * len(others) or any(map(_is_label, others)))


def _is_label(column: Column) -> bool:
    return (column.is_named_as_label or column.is_named_as_id) and column.kind is not Cell.FRACTION


def _is_count(column: Column) -> bool:
    """A constant, such as a dead unit, is not one."""
    return column.kind is Cell.WHOLE and not column.is_constant


def _has_fractions(columns: Sequence[Column]) -> bool:
    return any(column.kind is Cell.FRACTION for column in columns)


def _pattern(column: Column) -> str:
    return re.sub(r"\d+(\.\d+)?", "#", column.name)


def _families(columns: list[Column]) -> list[list[Column]]:
    """The groups of columns whose names differ only in their numbers, such as f0, f1, ..."""
    by_pattern = defaultdict(list)
    for column in columns:
        by_pattern[_pattern(column)].append(column)
    return [family for family in by_pattern.values() if len(family) > 1]


def _vector_column(columns: list[Column], path: Path) -> Column | None:
    """Lists of whole numbers give way to lists of fractions, and token ids and masks never count."""
    lists = [column for column in columns if column.kind is Cell.VECTOR]
    lists = [column for column in lists if column.has_fractional_vectors or not _CODE_NAMES.fullmatch(column.name)]
    vectors = list(filter(_looks_like_features, lists)) or [column for column in lists if column.vector_width]
    require(
        len(vectors) < 2,
        f"{path} has several columns of vectors: {listed(vectors)}. Name one with --column, or in Python pass only it.",
    )
    return vectors[0] if vectors else None


def _looks_like_features(vectors: Column) -> bool:
    return vectors.has_fractional_vectors or _VECTOR_NAMES.fullmatch(vectors.name) is not None


def _is_box_beside(vectors: Column, family: list[Column]) -> bool:
    is_short = vectors.vector_width <= BOX_WIDTH and vectors.vector_width < len(family)
    return is_short and not _VECTOR_NAMES.fullmatch(vectors.name)


def _require_no_rival(vectors: Column, numeric: list[Column], family: list[Column], path: Path) -> None:
    """Single numbers beside a vector are metadata, unless there are enough of them to be the features."""
    fractions = [column for column in numeric if column.kind is Cell.FRACTION]
    rivals = max(family, fractions, key=len)
    most = max(1, vectors.vector_width) if _looks_like_features(vectors) else 1
    require(
        len(rivals) <= most or not vectors.vector_width,
        f"{path}: the features could be the vectors in {vectors.title}, or the columns {listed(rivals, 4)}. "
        f"To score the vectors, pass --column {vectors.name!r}. {_HOW_TO_CHOOSE}",
    )


def _refuse_unread_vectors(columns: list[Column], path: Path, has_family: bool) -> None:
    """Vectors in a form that is not read must not leave the numbers beside them to be scored."""
    for column in columns:
        if column.kind not in (Cell.TEXT, Cell.VECTOR):
            continue
        cell = max(column.sample_text, key=len, default="")
        is_named = _VECTOR_NAMES.fullmatch(column.name) and (len(cell) > 40 or column.kind is Cell.VECTOR)
        is_packed = cell == RAW_BYTES or _PACKED_NUMBERS.search(cell)
        is_named_and_packed = is_packed and _VECTOR_NAMES.fullmatch(column.name)
        if is_named_and_packed or (not has_family and (is_named or is_packed)):
            raise InputError(
                f"{path}: {column.title} holds {cell[:40]!r}..., not lists of numbers of one length. "
                "If they are vectors, save them as lists, or name the features with --features."
            )


def _require_one_family(numeric: list[Column], path: Path) -> None:
    """Two numbered columns may be a pair of scores, but more make a vector."""
    vectors = [family for family in _families(numeric) if len(family) > 2 and _has_fractions(family)]
    ranges = " and ".join(f"{family[0].name}:{family[-1].name}" for family in vectors[:3])
    require(len(vectors) < 2, f"{path} has several sets of numbered columns, such as {ranges}. {_HOW_TO_CHOOSE}")


def _is_most_of(family: list[Column], numeric: list[Column]) -> bool:
    """Whether the numbered columns outnumber, two to one, the others that could be features."""
    others = [column for column in without(numeric, family) if not _OUTCOME_NAMES.fullmatch(column.name)]
    if _has_fractions(family):
        others = [column for column in others if column.kind is Cell.FRACTION]
    return bool(family) and len(family) >= 2 * len(others)


def _numbered_features(family: list[Column], columns: list[Column], path: Path) -> list[Column]:
    """All that are numbered alike. One that holds no numbers is among them, so that its first cell is refused."""
    features = _without_labels_at_the_ends(family, path)
    if family[0].name.isdigit():
        between = columns[columns.index(features[0]) : columns.index(features[-1])]
        damaged = [column for column in between if column.name.isdigit() and column.kind is Cell.TEXT]
    else:
        unread = [column for column in columns if column.kind in (Cell.TEXT, Cell.EMPTY)]
        damaged = [column for column in unread if _pattern(column) == _pattern(family[0])]
    counts = list(filter(_is_count, features))
    if counts and _has_fractions(features):
        warn(f"{path.name}: scored as features, although unlike the others: {listed(counts)}. {_HOW_TO_CHOOSE}")
    return [*features, *damaged]


def _without_labels_at_the_ends(columns: list[Column], path: Path) -> list[Column]:
    """Labels are put before or after the features.

    Bare numbers for names say nothing against that. A name such as V65 does, yet R gives it to a label too.
    """
    fractions = [position for position, column in enumerate(columns) if column.kind is Cell.FRACTION]
    if not fractions:
        return columns
    ends = [*columns[: fractions[0]], *columns[fractions[-1] + 1 :]]
    labels = list(filter(_is_count, ends))
    most = LABELS_WITHOUT_NAMES if columns[0].name.isdigit() else 0
    every_column = f"{columns[0].name}:{columns[-1].name}"
    require(
        len(labels) <= most,
        f"{path}: the whole numbers in the columns {listed(labels)} could be features or labels. "
        f"To score them too, pass --features {every_column!r}. {_HOW_TO_CHOOSE}",
    )
    return without(columns, labels)


def _features_named_by_words(numeric: list[Column], family: list[Column], path: Path) -> list[Column]:
    """The fractions, or all of a table of counts."""
    candidates = [column for column in numeric if not _OUTCOME_NAMES.fullmatch(column.name)]
    counts = list(filter(_is_count, candidates))
    fractions = [column for column in candidates if column.kind is not Cell.WHOLE]
    if not fractions and len(counts) >= MANY_COUNTS:
        return candidates
    require(
        len(counts) <= len(fractions),
        f"{path} has no column of vectors, and the whole numbers in {listed(counts)} could be counts or codes. "
        + _HOW_TO_CHOOSE,
    )
    features = without(candidates, counts)
    is_partly_numbered = _has_fractions(family) and 4 * len(family) >= len(features)
    require(
        not is_partly_numbered,
        f"{path}: the columns {listed(without(features, family))} could be features like {listed(family, 4)}, "
        f"or not. {_HOW_TO_CHOOSE}",
    )
    return features


def _warn_of_left_out(columns: list[Column], features: list[Column], path: Path) -> None:
    # Among counts that are named by words, "class" or "key" could be one more.
    labels_stand_out = _has_fractions(features) or len(set(map(_pattern, features))) == 1
    left_out = []
    for column in without(columns, features):
        varies = column.kind in _NUMERIC and not (column.is_constant or column.is_counter)
        if (varies and not (labels_stand_out and _is_label(column))) or column.kind is Cell.VECTOR:
            left_out.append(column)
    if features and left_out:
        unlike = f"as unlike the features ({listed(features, 4)})"
        warn(f"{path.name}: left out, {unlike}: {listed(left_out)}. {_HOW_TO_CHOOSE}")


def stacked(features: list[Column], ids: Column | None, path: Path) -> np.ndarray:
    """(N, d), all finite. A single column of nested lists keeps their shape."""
    blocks = [_vectors(column, ids, path) if column.kind is Cell.VECTOR else column.numbers for column in features]
    for column, block in zip(features, blocks, strict=True):
        if not np.isfinite(block).all():
            _refuse_cell(column, int(np.argwhere(~np.isfinite(block))[0, 0]), ids, path)
    is_one_vector = len(features) == 1 and features[0].kind is Cell.VECTOR
    values = blocks[0] if is_one_vector else np.column_stack(blocks)
    require(not _ends_in_totals(values), f"{path}: the last row is the sum of the others, not a point. Remove it.")
    return values.reshape(len(values), *_shape_of(features[0].cells[0])) if is_one_vector else values


def _shape_of(vector: object) -> tuple[int, ...]:
    """(6, 8) for the states of six tokens. A list around a single vector does not count."""
    lengths = []
    while isinstance(vector, list | np.ndarray) and isinstance(vector[0], list | np.ndarray):
        lengths.append(len(vector))
        vector = vector[0]
    return (*(length for length in lengths if length > 1), -1)


def _vectors(column: Column, ids: Column | None, path: Path) -> np.ndarray:
    sample = column.sample_vectors
    width = column.vector_width or max(map(len, sample), default=0)
    values = np.empty((len(column), width), np.result_type(np.float32, *(vector.dtype for vector in sample)))
    for row, cell in enumerate(column.cells):
        vector = to_vector(cell)
        if vector is None or not len(vector):
            _refuse_cell(column, row, ids, path)
        if len(vector) != width:
            raise InputError(
                f"{_place(column, row, ids, path)}: the vector has {len(vector)} numbers, where others have {width}."
            )
        values[row] = vector
    return values


def _refuse_cell(column: Column, row: int, ids: Column | None, path: Path) -> NoReturn:
    cell, place = column.text[row], _place(column, row, ids, path)
    if column.kind is Cell.VECTOR and "..." in cell:
        raise InputError(
            f"{place}: the vector was printed with '...' for most of its numbers, which are lost. "
            "Save the vectors as lists, or in Parquet."
        )
    wanted = "a list of finite numbers" if column.kind is Cell.VECTOR else "a finite number"
    fault = f"{cell[:40]!r} is not {wanted}" if cell else "the cell is empty or NaN, or the row is cut short"
    raise InputError(f"{place}: {fault}. Fix or remove that row, or leave the column out with --exclude.")


def _place(column: Column, row: int, ids: Column | None, path: Path) -> str:
    return f"{path}, data row {row + 1}{f' ({ids.text[row][:60]!r})' if ids else ''}, {column.title}"


def _ends_in_totals(values: np.ndarray) -> bool:
    """A spreadsheet's total row would be a huge outlier, and change every score."""
    if len(values) <= 3 or np.count_nonzero(values[-1]) <= 1:
        return False
    return np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3, atol=0)
