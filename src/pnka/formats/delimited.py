"""Reads the columns of a CSV or TSV file, or of numbers separated by spaces."""

import csv
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.formats.cells import is_number
from pnka.formats.columns import ID_NAMES, Column, named_column
from pnka.formats.header import has_header, titles_above_header
from pnka.formats.layout import first_table_row, is_padded, quoting_of, sample_of

_LOST_AS_A_NUMBER = re.compile(r"0\d+|\d{16,}")  # leading zeros, or more digits than a float holds


def read_delimited(
    text: str, path: Path, header: bool | None = None, id_column: str | None = None, as_text: bool = False
) -> list[Column]:
    """`header` is detected if None. Ids stay exactly as written, and with `as_text` every column does."""
    sample = sample_of(text, path)
    start = first_table_row(sample, path)
    if header is not False and not as_text:
        start += titles_above_header(sample.rows[start:])
    rows = sample.rows[start:]
    above = sample.rows[start - 1] if start else []
    is_named = has_header(rows, path) if header is None else header

    if is_named and not (header and _names_all_but_the_first(above, rows[0]) and not has_header(rows, path)):
        require(len(rows) > 1, f"{path} has a header but no rows")
        names, start = _uncommented(rows[0], len(rows[1])), start + 1
    elif header is not False and _names_all_but_the_first(above, rows[0]):
        names = ["", *above]
    else:
        require(sum(map(_is_fraction, above)) < 2, f"{path}: the row that starts {above[:1]} is cut short")
        names = [str(position + 1) for position in range(len(rows[0]))]

    body = sample.rows[start:]
    kept = {position for position, name in enumerate(names) if as_text or name == id_column or ID_NAMES.fullmatch(name)}
    kept |= {position for row in body for position, cell in enumerate(row) if _LOST_AS_A_NUMBER.fullmatch(cell)}
    decimal = "." if as_text else _decimal_mark(body, path)
    cells = _parse(text[sample.starts[start] :], path, sample.delimiter, decimal, len(names), kept | {0})
    return [
        named_column(name, column, is_index=position == 0 and not name, decimal=decimal)
        for position, (name, column) in enumerate(zip(names, cells, strict=True))
    ]


def _names_all_but_the_first(above: list[str], first: list[str]) -> bool:
    """R's write.table leaves the row names out of the header."""
    is_names = all(cell and not is_number(cell) for cell in above) and len(set(above)) == len(above)
    return len(above) == len(first) - 1 > 1 and is_names and not above[0].startswith("#")


def _uncommented(names: list[str], width: int) -> list[str]:
    """numpy.savetxt starts its header with '# '."""
    if names[0] == "#" and len(names) > width:
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def _is_fraction(cell: str) -> bool:
    return is_number(cell) and ("." in cell or "," in cell)


def _decimal_mark(body: list[list[str]], path: Path) -> str:
    fractions = [cell for row in body[:20] for cell in row if _is_fraction(cell)]
    fractions = fractions or [cell for row in body for cell in row if _is_fraction(cell)]
    with_comma = [cell for cell in fractions if "," in cell]
    if 2 * len(with_comma) <= len(fractions):
        return "."
    require(
        not all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma),
        f"{path}: the comma in {with_comma[0]!r} could mark decimals or thousands. Save plain numbers.",
    )
    return ","


def _parse(body: str, path: Path, delimiter: str, decimal: str, width: int, as_text: set[int]) -> list[np.ndarray]:
    quoting, padded = quoting_of(body, delimiter), is_padded(body, delimiter)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(body.encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                quoting=quoting,
                skipinitialspace=padded,
                decimal="." if delimiter == "," else decimal,
                header=None,
                names=range(width + 1),  # one to spare, or pandas would make a long row's first cell an index
                dtype=dict.fromkeys([*as_text, width], object),
                keep_default_na=False,
                na_values=[""],
            )
        *columns, spare = (column.to_numpy() for _, column in frame.items())
        if isinstance(frame.index, pd.RangeIndex) and _is_blank(spare).all():
            return _without_blank_rows(columns)
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
    rows = csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, quoting=quoting, skipinitialspace=padded)  # type: ignore[arg-type]
    for row in rows:
        require(len(row) <= width + 1 and not "".join(row[width:]).strip(), _too_long(row, width, path))
    raise InputError(f"{path}: a quote is left open")


def _too_long(row: list[str], width: int, path: Path) -> str:
    return f"{path}: the row that starts {''.join(row[:1])[:40]!r} has {len(row)} cells, not {width}"


def _is_blank(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind != "O":
        return pd.isna(cells)
    return pd.isna(cells) | np.array([isinstance(cell, str) and not cell.strip() for cell in cells], dtype=bool)


def _without_blank_rows(columns: list[np.ndarray]) -> list[np.ndarray]:
    blank = np.arange(len(columns[0]))
    for cells in columns:
        blank = blank[_is_blank(cells[blank])]
        if not blank.size:
            return columns
    return [np.delete(cells, blank) for cells in columns]
