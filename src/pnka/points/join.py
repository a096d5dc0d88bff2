"""Lines the rows of a metadata table up with the points: by whichever column holds their ids, or else in order."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.columns import Cell, Column
from pnka.formats.reading import NO_ID
from pnka.points.lookup import FoundRows, look_up
from pnka.points.metadata import MetadataTable
from pnka.points.pairing import Evidence, evidence_of


class Joined(NamedTuple):
    rows: FoundRows  # of the table, for each point
    how: str
    key: Column | None = None  # the column that joined them
    ids: Column | None = None  # for a table taken in order, a column that could name points which have no ids


@dataclass(frozen=True, eq=False)
class _Match:
    """A column of the table, against one of the columns that name the points."""

    column: Column
    key: Column
    rows: FoundRows

    @property
    def hits(self) -> int:
        return len(self.rows) - self.rows.count(None)

    @property
    def evidence(self) -> Evidence:
        return evidence_of([self.key, self.column])

    @property
    def is_by_name(self) -> bool:
        """Whether the column says that it holds ids. An index only says so to points that have ids too."""
        is_index = self.column.is_index and not self.key.is_implied
        return is_index or self.column.is_named_as_id or self.column.name == self.key.name != ""

    @property
    def is_permutation(self) -> bool:
        """Whether both hold the row numbers, in different orders, as ranks and a shuffled index do too."""
        if not (self.key.kind is Cell.WHOLE and self.hits == len(self.key) == len(self.column)):
            return False
        counts_rows = self.key.numbers.min() in (0, 1) and np.ptp(self.key.numbers) + 1 == self.hits
        return counts_rows and self.rows != list(range(self.hits))

    @property
    def is_beyond_chance(self) -> bool:
        column, most = self.column, min(len(self.key), len(self.column))
        if self.key.is_index and self.key.is_position and len(column) == len(self.key) and self.hits < most:
            return False  # numbers that are not the points' positions, such as 1 to N
        if column.name.lower() == "id" and column.distinct_share > 0.5:
            return self.hits > 0
        if column.kind is not Cell.WHOLE or self.is_by_name:
            return 2 * self.hits >= most
        if self.is_permutation or column.is_named_as_label or column.distinct_share < 1:
            return False
        if column.is_index:
            return 2 * self.hits >= most
        return not column.is_position and self.hits >= (len(self.key) if self.key.is_position else most / 2)


def join(table: MetadataTable, keys: list[Column], wanted: np.ndarray, id_column: str | None) -> Joined:
    """File names match with or without their folders and their extension.

    Args:
        keys: The columns that name the source's rows, the ids first.
        wanted: (N,) each point's row in the source.
        id_column: The user's choice, which is never overruled or questioned.
    """
    if id_column == NO_ID:
        return _in_order(table, keys[0], wanted)
    named = [column for column in table.columns if column.name == id_column]
    possible = [own for own in table.columns if own.name.lower() == "id" or (own.could_be_ids and not own.is_implied)]
    matches = [_Match(column, key, look_up(key.text, column.text)) for column in named or possible for key in keys]
    sound = [match for match in matches if (match.hits if named else match.is_beyond_chance)]
    # Ids and other text are equally good evidence, so the number of matches decides between them.
    best = max(sound, key=lambda own: (min(own.evidence, Evidence.TEXT), own.hits, own.is_by_name), default=None)
    if best is None:
        _require_no_other_ids(table, keys[0])
    joined = _in_order(table, keys[0], wanted) if best is None else _by_column(table, best, keys[0], wanted)
    if not named:
        _tell_of_other_reading(table, best, matches)
    return joined


def _by_column(table: MetadataTable, match: _Match, ids: Column, wanted: np.ndarray) -> Joined:
    column = match.column
    repeated, times = Counter(filter(None, column.text)).most_common(1)[0]
    require(times == 1, f"{table.name} has the id {repeated[:60]!r} {times} times in {column.title}. Make them unique.")
    rows = [match.rows[point] for point in wanted]
    if lacking := [ids.text[point][:60] for point, row in zip(wanted, rows, strict=True) if row is None]:
        require(len(lacking) < len(rows), f"{table.name} has none of the points' ids, such as {lacking[0]!r}")
        warn(f"{len(lacking):,} points have no row in {table.name}, such as {lacking[0]!r}")
    return Joined(rows, "by position" if match.evidence is Evidence.POSITION else f"joined by {column.title}", column)


def _in_order(table: MetadataTable, ids: Column, wanted: np.ndarray) -> Joined:
    require(
        len(table) == len(ids),
        f"{table.name} has {len(table):,} rows{' under its header' if table.path else ''} for {len(ids):,} points, "
        f"and no column that holds their ids, such as {ids.text[0][:60]!r}",
    )
    first, own_id = table.columns[0], table.own_id
    if table.path and len(table.columns) == 1 and first.name in first.text and not first.name.isdigit():
        warn(f"{table.name}: the first line, {first.name[:60]!r}, is taken as a header, although it recurs as a label")
    return Joined(wanted.tolist(), "by position", ids=own_id if own_id and own_id.distinct_share == 1 else None)


def _require_no_other_ids(table: MetadataTable, ids: Column) -> None:
    """A table that names its rows, and names none of the points, is probably about other points."""
    own_id, example = table.own_id, repr(ids.text[0][:60])
    if ids.is_position and (ids.is_index or not own_id or own_id.name.lower() != "id"):
        return
    if own_id and not own_id.is_position:
        raise InputError(
            f"{table.name} has none of the points' ids, such as {example}: {own_id.title} starts with "
            f"{own_id.text[0][:60]!r}. Put the ids there, or remove that column to take the rows in order."
        )
    if table.path and not ids.is_position and (column := next(filter(_looks_like_names, table.columns), None)):
        warn(f"{table.name} is taken in the points' order, as {column.title} holds none of their ids ({example})")


def _looks_like_names(column: Column) -> bool:
    return column.kind is Cell.TEXT and column.distinct_share == 1 and not any(" " in cell for cell in column.text)


def _tell_of_other_reading(table: MetadataTable, taken: _Match | None, matches: list[_Match]) -> None:
    """Row numbers in another order may be the points' ids, or be left over from a shuffle that the points share."""
    if taken is not None:
        is_guess = taken.column.kind is Cell.WHOLE and not (taken.is_by_name or taken.column.is_index)
        if (taken.key.is_implied and taken.is_permutation) or (is_guess and taken.key.is_position):
            warn(
                f"{table.name} is joined by {taken.column.title}, which holds the points' row numbers. If it is in the "
                "points' order already, remove that column. If the join is right, sort the table by it to confirm."
            )
        return
    for match in matches:
        column = match.column
        # Beside features in memory that have no ids, a caller's own columns are at hand in the same order.
        is_doubtful = column.is_index or table.path or not (match.key.is_implied or "rank" in column.name.lower())
        if not (match.is_permutation and table.own_id in (None, column) and is_doubtful):
            continue
        warn(
            f"{table.name} is taken in the points' order, although {column.title} holds their row numbers in another. "
            "To join by it, sort the table by it. If the order is right, leave it out to confirm."
        )
        return
