"""Finds the table in delimited text as people and spreadsheets save it: its separator, its quoting and its start.

`csv.Sniffer` does not do this job: a title above the table, or decimal commas, lead it to the wrong separator.
"""

import csv
import itertools
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from pnka.formats.cells import is_data
from pnka.formats.limits import require_shape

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


def excerpt_of(text: str, path: Path) -> Excerpt:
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


def quoting_of(text: str, delimiter: str) -> int:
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


def is_padded(text: str, delimiter: str) -> bool:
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
    quoting = quoting_of(head, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=is_padded(head, delimiter))  # type: ignore[arg-type]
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
