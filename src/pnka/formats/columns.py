"""A table's column, whichever format it came from: what it holds, and what its name suggests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pnka.errors import require
from pnka.formats.cells import MISSING, encodable, is_vector, looks_numeric, numbering, to_number, to_vector

ID_NAMES = re.compile(
    r"ids?|.*[_ .-]id|(?-i:.*[a-z]I[dD])|words?|token|name|key|file(_?name)?|path|index|idx", re.IGNORECASE
)
LABEL_NAMES = re.compile(r"labels?|class|target|pred(iction)?|group|split", re.IGNORECASE)
_OUTPUT_NAMES = re.compile(r"pred.*|(.*[_ .])?(pred\w*|correct|hat|rank|cluster)", re.IGNORECASE)
# What pandas and R call a column of row names that had no name.
UNNAMED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__|\.\.\.1")
_WHOLE_WITH_POINT = re.compile(r"(-?\d+\.0)?")
_SAMPLE = 50


class Cell(Enum):
    EMPTY = auto()
    TEXT = auto()
    WHOLE = auto()
    FRACTION = auto()
    DRESSED = auto()  # numbers that cannot be used as they stand, such as 5%
    VECTOR = auto()


@dataclass(eq=False)
class Column:
    """Cells under a name.

    Attributes:
        cells: (N,) numbers, or objects: text, lists, and None or NaN for what is missing.
        is_index: It holds the row names that pandas or R saved.
        is_implied: The file has no such column, but says that its rows are numbered from 0.
        is_output: The file says that a model produced it.
        decimal: The decimal mark of numbers that are still text.
    """

    name: str
    cells: np.ndarray
    is_index: bool = False
    is_implied: bool = False
    is_output: bool = False
    decimal: str = "."

    @classmethod
    def of_text(cls, name: str, text: Sequence[str], is_index: bool = False, is_output: bool = False) -> "Column":
        """A column whose text is kept exactly."""
        column = cls(name, np.array(text, dtype=object), is_index=is_index, is_output=is_output)
        column.text = list(map(encodable, text))
        return column

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def kind(self) -> Cell:
        if self.cells.dtype.kind == "O":
            sample = self.sample
            if not sample:
                return Cell.TEXT if any(self.text) else Cell.EMPTY
            if 2 * sum(map(_holds_vector, sample)) > len(sample):
                return Cell.VECTOR
            words = [word for cell in sample if (word := _as_text(cell).strip().lower()) not in MISSING]
            if not words or 2 * sum(map(looks_numeric, words)) < len(words):
                return Cell.TEXT
        finite = self.numbers[np.isfinite(self.numbers)]
        if not finite.size:
            return Cell.DRESSED if any(self.text) else Cell.EMPTY
        return Cell.WHOLE if finite.dtype.kind != "f" or (finite == np.floor(finite)).all() else Cell.FRACTION

    @cached_property
    def numbers(self) -> np.ndarray:
        """(N,), with NaN for a cell that is not a number."""
        if self.cells.dtype.kind != "O":
            return self.cells
        return np.array([self._number(cell) for cell in self.cells], dtype=np.float64)

    @cached_property
    def text(self) -> list[str]:
        """Spaces around a cell are dropped, unless they tell cells apart, as they do a tokenizer's tokens."""
        if self.cells.dtype.kind in "iu":  # a million labels then share ten strings
            distinct, places = np.unique(self.cells, return_inverse=True)
            return np.fromiter(map(str, distinct), object, len(distinct))[places].tolist()
        if self.cells.dtype.kind == "f" and self.cells.itemsize < 8:
            written = [_as_text(float(str(cell))) for cell in self.cells]  # 0.1, not 0.10000000149
        else:
            written = [_as_text(cell) for cell in self.cells.tolist()]
        stripped = [cell.strip() for cell in written]
        if (self.is_named_as_id or self.is_index) and all(map(_WHOLE_WITH_POINT.fullmatch, stripped)):
            return [cell.removesuffix(".0") for cell in stripped]  # pandas made floats of them
        return written if len(set(stripped)) < len(set(written)) == len(written) else stripped

    @cached_property
    def sample_vectors(self) -> list[np.ndarray]:
        return [vector for vector in map(to_vector, self.sample) if vector is not None]

    @property
    def sample_text(self) -> list[str]:
        return list(map(_as_text, self.sample))

    @property
    def vector_width(self) -> int:
        """The length that most of its vectors have; 0 if there is none."""
        lengths = [len(vector) for vector in self.sample_vectors]
        usual = max(set(lengths), key=lengths.count, default=0)
        return usual if 2 * lengths.count(usual) > len(lengths) else 0

    @property
    def has_fractional_vectors(self) -> bool:
        """Also true if none can be read, which then deserves a message of its own."""
        return not self.sample_vectors or any((vector != np.floor(vector)).any() for vector in self.sample_vectors)

    @cached_property
    def distinct_share(self) -> float:
        distinct = np.unique(self.cells) if self.cells.dtype.kind in "iu" else set(self.text)
        return len(distinct) / len(self)

    @property
    def could_be_ids(self) -> bool:
        """Ids may be repeated by mistake, but labels repeat far more."""
        return self.kind in (Cell.TEXT, Cell.WHOLE, Cell.DRESSED) and self.distinct_share > 0.25

    @cached_property
    def is_counter(self) -> bool:
        """It goes up by one from row to row, and so may say no more than their order."""
        return self.kind is Cell.WHOLE and bool((np.diff(self.numbers) == 1).all())

    @property
    def is_position(self) -> bool:
        """It counts the rows from 0 or 1."""
        return self.is_counter and self.numbers[0] in (0, 1)

    @property
    def holds_row_numbers(self) -> bool:
        """It counts the rows from 0 or 1, in any order."""
        return self.kind is Cell.WHOLE and _are_row_numbers(self.numbers)

    @property
    def shows_another_order(self) -> bool:
        """It counts the rows out of order, by bare numbers or in names such as doc_7. Ranks are no such count."""
        if self.is_counter or self.may_differ_between_models:
            return False
        if self.kind is not Cell.TEXT:
            return self.holds_row_numbers
        numbers = numbering(self.text)
        return numbers is not None and numbers != sorted(numbers) and _are_row_numbers(np.array(numbers))

    @property
    def is_row_number(self) -> bool:
        """By its name, it is what some table once numbered its rows by."""
        return self.name.lower() in ("index", "idx") or (self.is_index and not self.name)

    @property
    def is_constant(self) -> bool:
        return bool((self.numbers == self.numbers[0]).all())

    @property
    def is_named_as_id(self) -> bool:
        return ID_NAMES.fullmatch(self.name) is not None

    @property
    def is_named_as_real_id(self) -> bool:
        """Unlike an index, which any shuffle or filter may have made anew."""
        return self.is_named_as_id and not self.is_row_number

    @property
    def may_differ_between_models(self) -> bool:
        """Such as a prediction, which therefore says nothing about the order of the rows."""
        return self.is_output or _OUTPUT_NAMES.fullmatch(self.name) is not None

    @property
    def is_named_as_label(self) -> bool:
        return LABEL_NAMES.fullmatch(self.name) is not None

    @property
    def flag_name(self) -> str:
        """How --id-column refers to it."""
        return self.name if self.name or not self.is_index else "index"

    @property
    def title(self) -> str:
        """How a message refers to it."""
        return f"column {self.name!r}" if self.name or not self.is_index else "the unnamed index"

    @cached_property
    def sample(self) -> list[object]:
        """Filled cells from all over the column."""
        filled = self.cells[pd.notna(self.cells)]
        return [cell for cell in filled[:: len(filled) // _SAMPLE + 1] if not isinstance(cell, str) or cell.strip()]

    def _number(self, cell: object) -> float:
        if isinstance(cell, str):
            return to_number(cell, self.decimal)
        return float(cell) if isinstance(cell, int | float | np.number) else np.nan


def named_column(name: str, cells: np.ndarray, is_index: bool = False, decimal: str = ".") -> Column:
    """A column under the name that a file gives it, which may stand for having none."""
    if UNNAMED_INDEX.fullmatch(name):
        return Column("", cells, is_index=True, decimal=decimal)
    return Column(encodable(name), cells, is_index=is_index, decimal=decimal)


def as_columns(table: Any, path: Path) -> list[Column]:
    """`table` is a list of columns already, or gives the cells by name as a DataFrame does."""
    columns = table
    if not isinstance(table, list):
        columns = [named_column(str(name), _cells(own)) for name, own in table.items()]
    lengths = {column.name: len(column) for column in columns}
    require(any(lengths.values()), f"{path} has no rows")
    require(len(set(lengths.values())) == 1, f"{path} has columns of different lengths: {str(lengths)[:200]}")
    return columns


def text_by_name(columns: Sequence[Column]) -> dict[str, list[str]]:
    """A repeated name gets a number, so that no column is lost. Row names that have no name are left out."""
    named: dict[str, list[str]] = {}
    for column in columns:
        if column.name or not (column.is_index or column.kind is Cell.EMPTY):
            name, copies = column.name or "unnamed", 1
            while name in named:
                copies += 1
                name = f"{column.name or 'unnamed'} ({copies})"
            named[name] = column.text
    return named


def without(columns: Sequence[Column], removed: Sequence[Column | None]) -> list[Column]:
    unwanted = set(removed)
    return [column for column in columns if column not in unwanted]


def listed(columns: Sequence[Column], most: int = 6) -> str:
    names = [repr(column.name) for column in columns]
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", *names[-2:]])


def _are_row_numbers(numbers: np.ndarray) -> bool:
    first = numbers.min()
    return first in (0, 1) and np.array_equal(np.sort(numbers), int(first) + np.arange(len(numbers)))


def _cells(values: Any) -> np.ndarray:
    if isinstance(values, list) and set(map(type, values)) <= {int, float}:
        return np.array(values)
    if getattr(values, "ndim", 0) == 1 and np.asarray(values).dtype.kind in "biuf":
        return np.asarray(values)
    return np.fromiter(values, object)


def _holds_vector(cell: object) -> bool:
    return is_vector(cell.strip()) if isinstance(cell, str) else to_vector(cell) is not None


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, np.ndarray):
        return str(cell.tolist())
    return "" if cell is None else encodable(str(cell))
