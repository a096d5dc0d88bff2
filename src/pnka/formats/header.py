"""Tells apart the titles above a table, its header and its first row of data."""

import itertools
import re
import statistics
from pathlib import Path

import numpy as np

from pnka.errors import require
from pnka.formats.cells import MISSING, is_data, is_fraction, is_vector, to_number
from pnka.formats.columns import ID_NAMES

Row = list[str]
_INTEGER = re.compile(r"[+-]?\d{1,18}")
_EITHER = "could be a header or a point. Say which with --header or --no-header."
_ROWS_TO_JUDGE = 20


def names_and_start(rows: list[Row], width: int, path: Path, header: bool | None) -> tuple[list[str], int]:
    """The columns' names, and which of `rows` is the first with data. `header` is detected if None."""
    require(rows, f"{path} is empty")
    positions = _data_positions(rows[len(rows) // 2 :])
    if header is not False:
        rows = _with_index_name(rows, width, positions)
    start = _first_full_row(rows, width)
    for title in rows[:start]:
        require(not _is_point(title, positions), f"{path}: the row that starts {title[0][:40]!r} is cut short")
    while header is not False and _is_title(rows[start:], positions):
        start += 1
    if header is False or (header is None and not _is_header(rows[start], rows[start + 1 :], positions, path)):
        return [str(position + 1) for position in range(len(rows[start]))], start

    require(start + 1 < len(rows), f"{path} has a header but no rows")
    first, *rest = rows[start]
    # numpy.savetxt starts its header with "# ".
    return rest if first == "#" and len(rest) == width else [first.removeprefix("# "), *rest], start + 1


def _data_positions(body: list[Row]) -> list[int]:
    """The columns that hold mostly numbers or vectors."""
    columns = itertools.zip_longest(*body[:_ROWS_TO_JUDGE], fillvalue="")
    return [position for position, cells in enumerate(columns) if 2 * sum(map(is_data, cells)) > len(cells)]


def _at(row: Row, positions: list[int]) -> Row:
    return [row[position] if position < len(row) else "" for position in positions]


def _is_point(row: Row, positions: list[int]) -> bool:
    """Titles can hold years and versions, but not rows of fractions."""
    cells = _at(row, positions)
    fractions = sum(map(is_fraction, cells))
    is_mostly_data = 2 * sum(map(is_data, cells)) >= sum(map(bool, cells))
    return not row[0].startswith("#") and ((fractions > 1 and is_mostly_data) or any(map(is_vector, cells)))


def _are_names(row: Row, positions: list[int]) -> bool:
    """Whether the row names every column of numbers: by distinct words, or by counting from 0 as pandas does."""
    names = _at(row, positions if row[0] else [position for position in positions if position > 0])
    if not names or len(set(names)) < len(names) or any(name.lower() in MISSING for name in names):
        return False
    numbers = [name for name in names if is_data(name)]
    could_be_a_point = bool(row[0]) and 0 < len(numbers) <= 3
    return numbers == [str(count) for count in range(len(numbers))] and not could_be_a_point


def _with_index_name(rows: list[Row], width: int, positions: list[int]) -> list[Row]:
    """R's write.table, and pandas between spaces, leave the row names out of the header."""
    for number, (row, below) in enumerate(itertools.pairwise(rows[:_ROWS_TO_JUDGE])):
        if _is_point(row, positions) or (len(row) == width and ID_NAMES.fullmatch(row[0])):
            break
        is_short = len(row) == width - 1 > 1 and len(below) == width and not row[0].startswith("#")
        if is_short and below[-1] and _is_point(below, positions) and _are_names(["", *row], positions):
            return [*rows[:number], ["", *row], *rows[number + 1 :]]
    return rows


def _first_full_row(rows: list[Row], width: int) -> int:
    """Titles are short, or padded with empty cells. An unnamed index leaves only a header's first cell empty."""
    filled = max(statistics.multimode(sum(map(bool, row)) for row in rows))
    for number, row in enumerate(rows):
        count = sum(map(bool, row)) + (not row[0])
        is_full = count >= filled or (len(row) >= filled and 2 * count > filled and not row[0].startswith("#"))
        is_excel_hint = row[0].startswith("sep=")
        if abs(len(row) - width) <= 1 and is_full and not is_excel_hint:
            return number
    return 0


def _is_title(rows: list[Row], positions: list[int]) -> bool:
    """Whether a full first row is still a title, because the next one names every column of numbers."""
    if len(rows) < 3 or _is_point(rows[0], positions) or ID_NAMES.fullmatch(rows[0][0]):
        return False
    # One word in a single column of numbers could as well be a damaged point.
    return _are_names(rows[1], positions) and (len(positions) > 1 or any(map(is_vector, rows[2])))


def _is_header(first: Row, body: list[Row], positions: list[int], path: Path) -> bool:
    tops = _at(first, positions)
    numbers = [cell for cell in tops if is_data(cell)]
    words = [cell for cell in tops if not is_data(cell) and cell.lower() not in MISSING]
    if not body or not numbers or 2 * len(words) > len(tops):
        return True
    # Columns can be named by numbers: pandas counts them from 0, and a spectrum has wavelengths.
    starts_with_name = not first[0] or ID_NAMES.fullmatch(first[0]) is not None
    if first[0] and starts_with_name and positions[0] == 0:
        return True
    if all(_INTEGER.fullmatch(cell) for cell in numbers):
        rows = [_at(row, positions) for row in body[:_ROWS_TO_JUDGE]]
        return _are_column_numbers([int(cell) for cell in numbers], rows, starts_with_name, bool(words), path)
    is_scale = _is_monotonic(numbers) and not _is_monotonic(_at(body[0], positions))
    if starts_with_name:
        return is_scale and len(numbers) >= 3
    require(not is_scale or len(numbers) < 8, f"{path}: its first row, of numbers in order, {_EITHER}")
    return False


def _are_column_numbers(names: list[int], rows: list[Row], starts_with_name: bool, has_words: bool, path: Path) -> bool:
    counts_up = names == list(range(names[0], names[0] + len(names))) and names[0] in (0, 1)
    if len(set(names)) < len(names) or (len(names) < 2 and names != [0]):
        return False
    if all(_INTEGER.fullmatch(cell) for row in rows for cell in row):
        if (starts_with_name and names == sorted(names)) or (has_words and counts_up):
            return True
        require(not counts_up, f"{path}: its first row ({names[0]}, ...) {_EITHER}")
        return False
    require(counts_up or starts_with_name, f"{path}: its first row, of whole numbers, {_EITHER}")
    return True


def _is_monotonic(cells: Row) -> bool:
    steps = np.diff([to_number(cell.replace(",", ".")) for cell in cells])
    return bool((steps > 0).all() or (steps < 0).all())
