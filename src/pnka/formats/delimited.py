"""Reads the columns of a CSV or TSV file, or of numbers separated by spaces, as people and spreadsheets save them.

`csv.Sniffer` cannot find the separator: a title above the table, or decimal commas, lead it to the wrong one.
"""

import csv
import io
import itertools
import re
import statistics
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pnka.errors import InputError, require
from pnka.formats.cells import is_data, is_fraction
from pnka.formats.columns import ID_NAMES, Column, named_column
from pnka.formats.header import names_and_start
from pnka.formats.limits import require_shape

_LOST_AS_A_NUMBER = re.compile(r"0\d+|\d{16,}")  # leading zeros, or more digits than a float holds
_DELIMITERS = "\t;|,"  # the comma comes last because it is also a decimal mark
_QUOTED_OR_DECIMAL = r'(?:"(?:[^"\n]++|"")*+"|-?\d+,\d+(?:[eE][+-]?\d+)?)'
_CELL_AMONG_SPACES = re.compile(rf"(?<![^ \n]){_QUOTED_OR_DECIMAL}(?= )|(?<= ){_QUOTED_OR_DECIMAL}$", re.MULTILINE)
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 19
_SAMPLE_LINES_AT_LEAST = 8


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a text, split at one delimiter. Blank rows are left out."""

    delimiter: str
    rows: list[list[str]]
    starts: list[int]  # where in the text each row begins

    @property
    def width(self) -> int:
        return max(statistics.multimode(map(len, self.rows)), default=0)

    @property
    def is_regular(self) -> bool:
        width = self.width
        return width > 1 and 2 * sum(len(row) == width for row in self.rows) >= len(self.rows)

    @property
    def regular_from(self) -> int:
        """The row after the last one of another width."""
        width = self.width
        return max((number + 1 for number, row in enumerate(self.rows) if len(row) != width), default=0)


def read_delimited(text: str, path: Path, header: bool | None, id_column: str | None, as_text: bool) -> list[Column]:
    """`header` is detected if None. Ids stay exactly as written, and with `as_text` every column does."""
    excerpt = _excerpt_of(text, path)
    names, start = names_and_start(excerpt.rows, excerpt.width, path, header)
    has_header = start > 0 and names[-2:] == excerpt.rows[start - 1][-2:]
    if has_header and header is None and len(names) > 1:
        _require_one_table(text, excerpt.starts[start - 1], path)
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


def _excerpt_of(text: str, path: Path) -> Excerpt:
    """Split at the delimiter that gives a table from the earliest row on, so that the header has a say."""
    head = _head(text)
    longest = max(head.split("\n"), key=len)
    require_shape(path, columns=max(len(longest.split()), *(longest.count(mark) for mark in _DELIMITERS)))
    is_cut = len(head) < len(text)
    # A mark that stands only in titles, or only inside cells that spaces separate, is no candidate.
    body = _CELL_AMONG_SPACES.sub("", head[head.rfind("\n", 0, len(head.rstrip()) // 2) + 1 :])
    regular = [excerpt for mark in _DELIMITERS if mark in body and (excerpt := _split(head, mark, is_cut)).is_regular]
    if regular:
        return min(regular, key=lambda excerpt: excerpt.regular_from)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    spaced = _split(head, " ", is_cut)
    # Titles and sentences are full of spaces, so these need more evidence.
    is_flawless = not spaced.regular_from and not suffixes & {".csv", ".tsv"}
    if spaced.is_regular and (is_flawless or _is_mostly_data(spaced.rows[-10:])):
        return spaced
    return _split(head, "," if ".csv" in suffixes else "\t", is_cut)


def _quoting_of(text: str, delimiter: str) -> int:
    """Quotes are plain characters if every one that is left open stands in a whole row, between whole rows.

    Programs that join cells with tabs write the word " as it is. Taken as a quote, it would swallow the next rows.
    """
    mark = re.escape(delimiter)
    left_open = re.compile(rf'"(?<![^\n{mark}]")(?!(?:[^"\n]++|"")*+" *(?:{mark}|$))', re.MULTILINE)
    if not left_open.search(text):
        return csv.QUOTE_MINIMAL
    lines = [line for line in text.split("\n") if line.strip()]
    for number, line in enumerate(lines):
        if left_open.search(line):
            counts = {near.strip(" ").count(delimiter) for near in lines[max(0, number - 1) : number + 2]}
            if len(counts) > 1 or (counts == {0} and delimiter != "\t"):
                return csv.QUOTE_MINIMAL
    return csv.QUOTE_NONE


def _is_padded(text: str, delimiter: str) -> bool:
    """Whether spaces stand between a delimiter and a quote, where they would hide it."""
    return delimiter == " " or f'{delimiter} "' in text[:_SAMPLE_CHARACTERS]


def _is_mostly_data(rows: list[list[str]]) -> bool:
    cells = [cell for row in rows for cell in row]
    data = [cell for cell in cells if is_data(cell)]
    return 2 * len(data) >= len(cells) or 2 * sum(map(len, data)) >= sum(map(len, cells))


def _head(text: str) -> str:
    end = 0
    for _ in range(_SAMPLE_LINES_AT_LEAST):
        end = text.find("\n", end) + 1 or len(text)
    return text[: text.find("\n", max(end - 1, _SAMPLE_CHARACTERS)) + 1 or len(text)]


def _split(head: str, delimiter: str, is_cut: bool) -> Excerpt:
    lines = re.findall(r"[^\r\n]*[\r\n]|[^\r\n]+", head)
    offsets = [0, *itertools.accumulate(map(len, lines))]
    if delimiter == " ":
        lines = [line.strip(" \r\n") + "\n" for line in lines]
    csv.field_size_limit(1 << 30)  # under the wrong delimiter, a whole wide row is one cell
    quoting = _quoting_of(head, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=_is_padded(head, delimiter))  # type: ignore[arg-type]
    rows, starts, line = [], [], 0
    for row in reader:
        may_be_unfinished = is_cut and reader.line_num == len(lines)
        if any(cell.strip(" \t,;|") for cell in row) and not may_be_unfinished:
            rows.append([cell.strip() for cell in row])
            starts.append(offsets[line])
        line = reader.line_num
        if len(rows) == _SAMPLE_ROWS:
            break
    return Excerpt(delimiter, rows, starts)


def _require_one_table(text: str, header_start: int, path: Path) -> None:
    """Appending to a file can repeat its header, and a header of numbers would pass for a point."""
    header_end = text.find("\n", header_start)
    header = text[header_start:header_end]
    require(
        text.find(f"\n{header}\n", header_end) < 0,
        f"{path} has its header again further down, as appending tables leaves it. Keep only the first.",
    )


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
    quoting, padded = _quoting_of(body, delimiter), _is_padded(body, delimiter)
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
