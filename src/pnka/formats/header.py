"""Tells a header from a first row of data."""

import itertools
import re
from pathlib import Path

from pnka.errors import require, warn
from pnka.formats.cells import is_vector, looks_numeric
from pnka.formats.columns import ID_NAMES

_INTEGER = re.compile(r"[+-]?\d+")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "?", "-", "."}
_SAY_WHICH = "Say which with --header or --no-header."
_ROWS_TO_JUDGE = 20


def data_positions(body: list[list[str]]) -> list[int]:
    """The columns that hold mostly numbers or vectors."""
    columns = itertools.zip_longest(*body[:_ROWS_TO_JUDGE], fillvalue="")
    return [position for position, cells in enumerate(columns) if 2 * sum(map(_is_data, cells)) > len(cells)]


def titles_above_header(rows: list[list[str]]) -> int:
    """How many rows come before the last one that names every column of numbers. Such titles fill their row."""
    positions = data_positions(rows[len(rows) // 2 :])
    count = 0
    while positions and count + 2 < len(rows) and _are_names(rows[count + 1], positions):
        count += 1
    return count if not any(map(_is_data, _at(rows[0], positions[1:]))) or len(positions) == 1 else 0


def has_header(rows: list[list[str]], path: Path) -> bool:
    first, body = rows[0], rows[1:]
    positions = data_positions(body)
    tops = _at(first, positions)
    numbers = [cell for cell in tops if _is_data(cell)]
    words = [cell for cell in tops if not _is_data(cell) and cell.lower() not in _MISSING]
    if not numbers or 2 * len(words) > len(tops):
        return True
    # Columns can be named by numbers: pandas counts them from 0, and a spectrum has wavelengths.
    starts_with_name = not first[0] or ID_NAMES.fullmatch(first[0]) is not None
    if starts_with_name and (first[0].lower() == "id" or (first[0] and positions[0] == 0)):
        return True
    if not all(_INTEGER.fullmatch(cell) for cell in numbers):
        return not first[0] and positions[0] == 0 and body[0][0] in ("0", "1")
    names = [int(cell) for cell in numbers]
    counts_up = names == list(range(names[0], names[0] + len(names))) and names[0] in (0, 1)
    if len(set(names)) < len(names) or (len(names) < 2 and not (counts_up and names[0] == 0)):
        return False
    below = [_at(row, positions) for row in body[:_ROWS_TO_JUDGE]]
    if all(_INTEGER.fullmatch(cell) for row in below for cell in row):
        if (starts_with_name and names == sorted(names)) or (words and counts_up):
            return True
        require(not counts_up, f"{path}: its first row ({names[0]}, ...) could be a header or a point. {_SAY_WHICH}")
        return False
    if not (counts_up or starts_with_name):
        warn(f"{path}: its first row, of whole numbers, is taken as the header and not as a point. {_SAY_WHICH}")
    return True


def _is_data(cell: str) -> bool:
    return looks_numeric(cell) or is_vector(cell)


def _at(row: list[str], positions: list[int]) -> list[str]:
    return [row[position] if position < len(row) else "" for position in positions]


def _are_names(row: list[str], positions: list[int]) -> bool:
    cells = _at(row, positions)
    return len(set(cells)) == len(cells) and all(cell[:1].isalpha() and not _is_data(cell) for cell in cells)
