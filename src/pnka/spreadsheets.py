"""CSV files whose text stays text in a spreadsheet."""

import csv
import re
from pathlib import Path

import pandas as pd

from pnka.saving import write_atomically

_FORMULA = re.compile(r"(?![+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\Z)('*[=+@\t\r-])", re.ASCII)
# The csv module leaves these unquoted, but spreadsheets start a new row or cell at them.
_HIDDEN_BREAK = re.compile(r"\r|[;\t][=+@-]")


def csv_text(frame: pd.DataFrame, float_format: str = "%.7g") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame = frame.rename(columns=_inert)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            frame.isetitem(position, frame.iloc[:, position].map(_inert))
    text = frame.to_csv(index=False, float_format=float_format, lineterminator="\n")
    if _HIDDEN_BREAK.search(text):
        return frame.to_csv(index=False, float_format=float_format, lineterminator="\n", quoting=csv.QUOTE_ALL)
    return text


def write_csv(frame: pd.DataFrame, path: Path, float_format: str = "%.7g") -> None:
    write_atomically(path, csv_text(frame, float_format))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
