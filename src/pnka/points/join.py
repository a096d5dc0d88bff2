"""Lines the rows of a metadata table up with the points: by whichever column holds their ids, or else in order."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from pnka.errors import InputError, require, warn
from pnka.formats.cells import numbering
from pnka.formats.columns import Cell, Column
from pnka.formats.reading import NO_ID
from pnka.points.lookup import Evidence, FoundRows, evidence_of, look_up
from pnka.points.metadata import MetadataTable

_SPELLING = re.compile(r"[\W_]+|(?<!\d)0+(?=\d)")  # punctuation, and zeros before a number


@dataclass(frozen=True)
class Joined:
    """Where a table has each point.

    Attributes:
        rows: The table's row for each point, or None.
        how: In words.
        by_order: It holds only if the table and the points' source are in the same order.
        key: The column that joined them.
        ids: Of a table that is taken in order, a column that could name points which have no ids.
        doubt: What speaks against it, with a way out. Empty if nothing does.
    """

    rows: FoundRows
    how: str
    by_order: bool
    key: Column | None = None
    ids: Column | None = None
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class _Match:
    """A column of the table, against a key: one of the columns that name the points."""

    column: Column
    key: Column
    rows: FoundRows

    @property
    def hits(self) -> int:
        return len(self.rows) - self.rows.count(None)

    @property
    def share(self) -> float:
        """Of the hits that there could be."""
        return self.hits / min(len(self.key), len(self.column))

    @property
    def evidence(self) -> Evidence:
        return evidence_of([self.key, self.column])

    @property
    def is_by_name(self) -> bool:
        """Whether the column says that it holds ids. An index says so only to points that have ids too."""
        has_the_keys_name = self.column.name != "" and self.column.name == self.key.name
        return self.column.is_named_as_id or has_the_keys_name or (self.column.is_index and not self.key.is_implied)

    @property
    def is_permutation(self) -> bool:
        """Whether both hold the row numbers, in different orders, as ranks and a shuffled index do too."""
        has_all = self.hits == len(self.key) == len(self.column)
        return has_all and self.key.holds_row_numbers and self.rows != list(range(self.hits))

    @property
    def holds_the_ids(self) -> bool:
        """Whether the column matches the key by more than chance."""
        column, key = self.column, self.key
        if self.evidence is Evidence.POSITION and not column.is_named_as_real_id:
            return False  # it only counts the table's own rows
        key_is_position = key.is_index and key.is_position
        if key_is_position and len(column) == len(key) and self.share < 1:
            return False  # numbers that are not the points' positions, such as 1 to N
        if column.name.lower() == "id" and column.distinct_share > 0.5:
            return self.hits > 0
        if column.kind is not Cell.WHOLE or self.is_by_name:
            return self.share >= 0.5
        return self._are_more_than_numbers and self.share >= 0.5

    @property
    def _are_more_than_numbers(self) -> bool:
        """Whole numbers under another name could as well be ranks, classes, or match small numbers by chance."""
        column = self.column
        if self.is_permutation or column.is_named_as_label or column.distinct_share < 1:
            return False
        return column.is_index or not (column.is_position or self.key.is_position)


def join(table: MetadataTable, keys: list[Column], wanted: np.ndarray, id_column: str | None) -> Joined:
    """Find each point's row in the table.

    Args:
        keys: The columns that name the source's rows, the ids first.
        wanted: (N,) each point's row in the source.
        id_column: The user's choice, which is never overruled or questioned. With "none", numbers join nothing.
    """
    ids = keys[0]
    if chosen := [column for column in table.columns if column.name == id_column]:
        matches = [match for match in _matches(chosen, keys) if match.hits]
    else:
        matches = [match for match in _matches(_could_hold_ids(table), keys) if match.holds_the_ids]
    if id_column == NO_ID:
        matches = [match for match in matches if match.column.kind is not Cell.WHOLE]
    if matches:
        return _by_column(table, max(matches, key=_strength), ids, wanted, is_chosen=bool(chosen))

    if id_column != NO_ID:
        _require_no_other_ids(table, ids)
    _require_a_row_for_each(table, ids)
    own_ids = table.own_id if table.own_id and table.own_id.distinct_share == 1 else None
    return Joined(wanted.tolist(), "by position", by_order=True, ids=own_ids, doubt=_doubt_about_order(table, ids))


def _could_hold_ids(table: MetadataTable) -> list[Column]:
    written = [column for column in table.columns if not column.is_implied]
    return [column for column in written if column.name.lower() == "id" or column.could_be_ids]


def _matches(columns: list[Column], keys: list[Column]) -> list[_Match]:
    return [_Match(column, key, look_up(key.text, column.text)) for column in columns for key in keys]


def _strength(match: _Match) -> tuple[Evidence, int, bool]:
    """Ids and other text are equally good evidence, so the number of hits decides between them."""
    return min(match.evidence, Evidence.TEXT), match.hits, match.is_by_name


def _by_column(table: MetadataTable, match: _Match, ids: Column, wanted: np.ndarray, is_chosen: bool) -> Joined:
    column = match.column
    repeated, times = Counter(filter(None, column.text)).most_common(1)[0]
    require(times == 1, f"{table.name} has the id {repeated[:60]!r} {times} times in {column.title}. Make them unique.")

    rows = [match.rows[point] for point in wanted]
    lacking = [ids.text[point][:60] for point, row in zip(wanted, rows, strict=True) if row is None]
    if lacking:
        require(len(lacking) < len(rows), f"{table.name} has none of the points' ids, such as {lacking[0]!r}")
        warn(f"{len(lacking):,} points have no row in {table.name}, such as {lacking[0]!r}")

    # Points that have only a position may have been shuffled along with the table.
    has_two_readings = match.key.is_implied and match.is_permutation and not is_chosen
    doubt = _two_readings(table, column) if has_two_readings else ""
    how = "by position" if match.evidence is Evidence.POSITION else f"joined by {column.title}"
    return Joined(rows, how, by_order=match.key.is_implied, key=column, doubt=doubt)


def _require_no_other_ids(table: MetadataTable, ids: Column) -> None:
    """A table that names its rows, and names none of the points, is probably about other points."""
    own_id = table.own_id
    if own_id is None or own_id.is_position or (own_id.holds_row_numbers and own_id.is_row_number):
        return
    points_could_take_them = ids.is_position and (ids.is_index or own_id.name.lower() != "id")
    if not points_could_take_them:
        raise InputError(
            f"{table.name} has none of the points' ids, such as {ids.text[0][:60]!r}: {own_id.title} starts with "
            f"{own_id.text[0][:60]!r}. Put the ids there, or remove that column to take the rows in order."
        )


def _require_a_row_for_each(table: MetadataTable, ids: Column) -> None:
    if len(table) != len(ids):
        raise InputError(
            f"{table.name} has {len(table):,} rows{' under its header' if table.path else ''} for {len(ids):,} points, "
            f"and no column that holds their ids, such as {ids.text[0][:60]!r}"
        )


def _doubt_about_order(table: MetadataTable, ids: Column) -> str:
    """What in a table speaks against taking it in the points' order. Empty if nothing does."""
    are_real_ids = not (ids.is_index and ids.is_position)
    for column in table.columns if are_real_ids else ():
        is_in_order = _order_of_respelled_ids(column, ids)
        if is_in_order:
            return ""
        if is_in_order is False:
            return _other_spelling(table, column, ids, "seems to have them in another order")

    for column in table.columns:
        # Beside features in memory, a caller's own columns are at hand in the same order.
        could_be_ids = table.path or column.is_index or column.is_row_number or (are_real_ids and ids.holds_row_numbers)
        if could_be_ids and column.kind is Cell.WHOLE and column.shows_another_order:
            return _two_readings(table, column)
        if table.path and not ids.is_position and _looks_like_names(column):
            return _other_spelling(table, column, ids, "may name the rows in another order")
    if table.disorder:
        return f"{table.name} would be taken in order, but {table.disorder}. Give it a column with the points' ids."
    return ""


def _order_of_respelled_ids(column: Column, ids: Column) -> bool | None:
    """Whether a column that spells the ids differently has them in the points' order. None if it does not have them."""
    if not column.could_be_ids or column.is_position:
        return None
    rows = look_up(_without_spelling(ids.text), _without_spelling(column.text))
    found = [(point, row) for point, row in enumerate(rows) if row is not None]
    if column.kind is not Cell.WHOLE and 2 * len(found) >= len(ids) and column.distinct_share == 1:
        return all(point == row for point, row in found)

    # The number in doc_7 also stands in document-7, and in a column doc_id.
    ours, theirs = numbering(ids.text), numbering(column.text)
    is_related = column.text[0][:1].isalpha() or column.name[:1] == ids.text[0][:1]
    if ours and theirs and is_related and sorted(ours) == sorted(theirs):
        return ours == theirs
    return None


def _without_spelling(names: list[str]) -> list[str]:
    return [_SPELLING.sub("", name.casefold()) for name in names]


def _looks_like_names(column: Column) -> bool:
    return column.kind is Cell.TEXT and column.distinct_share == 1 and not any(" " in cell for cell in column.text)


def _other_spelling(table: MetadataTable, column: Column, ids: Column, suspicion: str) -> str:
    return (
        f"{table.name} has none of the points' ids, such as {ids.text[0][:60]!r}, but {column.title}, which starts "
        f"with {column.text[0][:60]!r}, {suspicion}. Give the table a column with the ids as the points spell them."
    )


def _two_readings(table: MetadataTable, column: Column) -> str:
    return (
        f"{table.name} has row numbers out of order in {column.title}, so it may not be in the points' order. If the "
        "numbers say which point a row is, sort the table by it and save it without an index. If the table is in the "
        "points' order already, remove those numbers (in pandas, reset_index(drop=True) drops an index)."
    )
