"""Reads the columns of a CSV or TSV file, or of numbers separated by spaces."""

import csv
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.formats.cells import is_fraction
from pnka.formats.columns import ID_NAMES, Column, named_column
from pnka.formats.tables.header import names_and_start
from pnka.formats.tables.layout import excerpt_of, is_padded, quoting_of

_LOST_AS_A_NUMBER = re.compile(r"0\d+|\d{16,}")  # leading zeros, or more digits than a float holds


def read_delimited(text: str, path: Path, header: bool | None, id_column: str | None, as_text: bool) -> list[Column]:
    """`header` is detected if None. Ids stay exactly as written, and with `as_text` every column does."""
    excerpt = excerpt_of(text, path)
    names, start = names_and_start(excerpt.rows, excerpt.width, path, header)
    body = excerpt.rows[start:]
    kept = {position for position, name in enumerate(names) if as_text or name == id_column or ID_NAMES.fullmatch(name)}
    kept |= {position for row in body for position, cell in enumerate(row) if _LOST_AS_A_NUMBER.fullmatch(cell)}
    decimal = "." if as_text else _decimal_mark(body, path)
    cells = _parse(text[excerpt.starts[start] :], path, excerpt.delimiter, decimal, len(names), kept | {0})
    unnamed = next((position for position, name in enumerate(names) if name), 1)
    return [
        named_column(name, column, is_index=position < unnamed, decimal=decimal)
        for position, (name, column) in enumerate(zip(names, cells, strict=True))
    ]


def _decimal_mark(body: list[list[str]], path: Path) -> str:
    fractions = [cell for row in body[:20] for cell in row if is_fraction(cell)]
    fractions = fractions or [cell for row in body for cell in row if is_fraction(cell)]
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
                low_memory=width < 4000,  # which reads in chunks, each at a cost for every column
            )
        *columns, spare = (column.to_numpy() for _, column in frame.items())
        if isinstance(frame.index, pd.RangeIndex) and _is_blank(spare).all():
            return _without_blank_rows(columns)
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
    rows = csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, quoting=quoting, skipinitialspace=padded)  # type: ignore[arg-type]
    for row in rows:
        if len(row) > width + 1 or "".join(row[width:]).strip():
            raise InputError(f"{path}: the row that starts {row[0][:40]!r} has {len(row)} cells, not {width}")
    raise InputError(f"{path}: a quote is left open")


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
