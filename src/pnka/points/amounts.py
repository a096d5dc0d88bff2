"""Which columns hold numbers, although they came as text."""

import re
from collections.abc import Sequence

import pandas as pd

from pnka.errors import warn
from pnka.formats.cells import MINUS, MISSING

# 007 and numbers too long for a float are names.
_NUMBER = re.compile(r"[+-]?((?=\.?\d)(0|[1-9]\d{0,14})?(\.\d*)?(e[+-]?\d+)?|inf)", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[+-]?(0|[1-9]\d{0,2}(,\d{3})*)")
_NO_VALUE = {*MISSING, "nan", "<na>"}
_WORDS = ("text", "token")


def typed(name: str, cells: Sequence[str]) -> pd.Series:
    """Numbers if every cell holds one or marks a gap, with either decimal mark. Otherwise the text as it is."""
    plain = [cell.strip().replace(MINUS, "-") for cell in cells]
    filled = {cell for cell in set(plain) if cell.lower() not in _NO_VALUE}
    mark = "." if any("." in cell for cell in filled) else ","
    if name in _WORDS or not filled or not all(_NUMBER.fullmatch(cell.replace(mark, ".")) for cell in filled):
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
