"""Which columns hold numbers, although they came as text."""

import re
from collections.abc import Sequence

import pandas as pd

from pnka.errors import warn
from pnka.formats.cells import MINUS, MISSING, is_fraction
from pnka.formats.columns import Column, text_by_name

# 007 and numbers too long for a float are names.
_NUMBER = re.compile(r"[+-]?((?=\.?\d)(0|[1-9]\d{0,14})?(\.\d*)?(e[+-]?\d+)?|inf)", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[+-]?(0|[1-9]\d{0,2}(,\d{3})*)")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.\s]\d{3})+(,\d+)?"),
}
_NO_VALUE = {*MISSING, "nan", "<na>"}
_WORDS = ("text", "token")


def typed_columns(columns: Sequence[Column]) -> dict[str, pd.Series]:
    """A table's columns by name. Its plain fractions tell the decimal mark, and so what marks thousands."""
    table = text_by_name(columns)
    fractions = [cell for cells in table.values() for cell in cells[:100] if is_fraction(cell)]
    plain = [cell for cell in fractions if not any(grouped.fullmatch(cell) for grouped in _GROUPED.values())]
    marks = {"," if "," in cell else "." for cell in plain}
    if len(marks) == 1:
        mark = marks.pop()
        table = {name: _ungrouped(name, cells, mark) for name, cells in table.items()}
    return {name: typed(name, cells) for name, cells in table.items()}


def _ungrouped(name: str, cells: list[str], mark: str) -> list[str]:
    """The cells without marks for thousands, if that makes numbers of them all."""
    bare = [re.sub(rf"[^\d{mark}-]", "", cell) if _GROUPED[mark].fullmatch(cell) else cell for cell in cells]
    are_numbers = (cell.lower() in _NO_VALUE or _NUMBER.fullmatch(cell.replace(mark, ".")) for cell in bare)
    return bare if bare != cells and name not in _WORDS and all(are_numbers) else cells


def typed(name: str, cells: Sequence[str]) -> pd.Series:
    """Numbers if every cell holds one or marks a gap, with either decimal mark. Otherwise the text as it is."""
    plain = [cell.strip().replace(MINUS, "-") for cell in cells]
    filled = {cell for cell in set(plain) if cell.lower() not in _NO_VALUE}
    mark = "." if any("." in cell for cell in filled) else ","
    if name in _WORDS or not filled:
        return pd.Series(cells)
    if others := [cell for cell in filled if not _NUMBER.fullmatch(cell.replace(mark, "."))]:
        if 3 * sum(map(is_fraction, filled.difference(others))) > len(filled):
            warn(f"The column {name!r} stays text, because {min(others)[:40]!r} is no number. Fix or empty such cells.")
        return pd.Series(cells)
    if (with_comma := [cell for cell in filled if "," in cell]) and all(map(_THOUSANDS.fullmatch, filled)):
        warn(
            f"The comma in {min(with_comma)!r} could mark decimals or thousands, so the column {name!r} stays text. "
            "Save it with a decimal point, and with no mark for thousands."
        )
        return pd.Series(cells)
    numbers = pd.Series([float(cell.replace(mark, ".")) if cell in filled else None for cell in plain], dtype=float)
    if not all(cell.lstrip("+-").isdigit() for cell in filled):
        return numbers
    return numbers.astype("Int64" if numbers.hasnans else "int64")
