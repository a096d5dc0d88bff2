"""Compares columns of ids: where each id stands in another column, and how much such a match shows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum

from pnka.formats.columns import Cell, Column

FoundRows = list[int | None]  # for each id, the row that holds it
_EXTENSION = re.compile(r"\.[a-z]\w{1,4}$", re.IGNORECASE)


class Evidence(IntEnum):
    """How surely equal values in some columns mean the same point."""

    POSITION = 0  # they only count the rows
    NUMBERS = 1  # distinct whole numbers, under a name that does not say what they are
    INDEX = 2
    TEXT = 3
    ID = 4


def evidence_of(keys: Sequence[Column]) -> Evidence:
    if len(keys) < 2 or _only_count_rows(keys):
        return Evidence.POSITION
    if all(key.kind is not Cell.WHOLE for key in keys):
        return Evidence.ID if any(key.is_named_as_id for key in keys) else Evidence.TEXT
    if any(key.is_row_number for key in keys):
        return Evidence.INDEX if all(key.is_row_number for key in keys) else Evidence.NUMBERS
    return Evidence.ID if any(key.is_named_as_id or key.is_index for key in keys) else Evidence.NUMBERS


def look_up(ids: list[str], cells: list[str]) -> FoundRows:
    """File names match with or without their folders and their extension."""
    row_of = {_composed(cell): row for row, cell in enumerate(cells)}
    row_of |= {cell: row for row, cell in enumerate(cells)}  # the exact spelling comes first
    rows = [row_of.get(name, row_of.get(_composed(name))) for name in ids]
    if None not in rows or not (_is_file_name(ids[0]) or _is_file_name(cells[0])):
        return rows
    as_files = _look_up_files(ids, cells)
    return as_files if as_files.count(None) < rows.count(None) else rows


def is_reordered(ours: Sequence[object], theirs: Sequence[object]) -> bool:
    """Whether both have the same values, as often, in other places."""
    return list(ours) != list(theirs) and Counter(ours) == Counter(theirs)


def _only_count_rows(keys: Sequence[Column]) -> bool:
    if not all(key.is_counter for key in keys):
        return False
    starts = {key.numbers[0] for key in keys}
    is_r_against_pandas = starts == {0, 1} and any(key.is_row_number for key in keys)  # R counts rows from 1
    return len(starts) == 1 or is_r_against_pandas


def _is_file_name(name: str) -> bool:
    return "/" in name or "\\" in name or _EXTENSION.search(name) is not None


def _look_up_files(ids: list[str], cells: list[str]) -> FoundRows:
    """Two names match if one ends with the other, extensions aside. A name that matches several matches none."""
    rows_named, rows_ending_in = defaultdict(set), defaultdict(set)
    for row, cell in enumerate(cells):
        tails = _tails(cell)
        rows_named[tails[0]].add(row)
        for tail in tails:
            rows_ending_in[tail].add(row)

    rows: FoundRows = []
    for name in ids:
        # What follows the dot in St.Louis is no extension, if there is a St.Louis.png.
        tails = _tails(f"{name}.png" if rows_ending_in.get(name) else name)
        same = rows_named.get(tails[0])
        longer = rows_ending_in[tails[0]]
        shorter = {row for tail in tails for row in rows_named.get(tail, ())}
        found = same or longer | shorter
        rows.append(min(found) if len(found) == 1 else None)
    uses = Counter(rows)
    return [row if uses[row] == 1 else None for row in rows]


def _tails(name: str) -> list[str]:
    """a/b/c.png gives a/b/c, b/c and c."""
    stem = _EXTENSION.sub("", _composed(name))
    parts = stem.replace("\\", "/").removeprefix("./").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)
