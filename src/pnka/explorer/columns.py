"""Arrays and table columns as JSON that a browser decodes quickly. columns.js reads them."""

import base64
import re
from typing import Any

import numpy as np
import pandas as pd

MAX_TEXT = 2000  # characters of one cell
MANY_TEXTS, MAX_CHARACTERS = 50_000, 10_000_000  # a column with more distinct cells has this many characters to share
_DIGITS = re.compile(r"\d+")


def packed(values: np.ndarray, dtype: Any) -> dict[str, str]:
    """The makings of a typed array."""
    kind = np.dtype(dtype)
    return {"type": kind.name, "base64": base64.b64encode(values.astype(kind.newbyteorder("<")).tobytes()).decode()}


def packed_indices(indices: np.ndarray) -> dict[str, str]:
    return packed(indices, np.min_scalar_type(indices.max(initial=0)))


def as_text(values: pd.Series) -> list[str]:
    return ["" if missing else str(value) for value, missing in zip(values.tolist(), values.isna(), strict=True)]


class ColumnStore:
    """The columns of all views. One that is the same in every layer is stored once."""

    def __init__(self, rows: np.ndarray, detailed: np.ndarray) -> None:
        self.encoded: list[dict[str, Any]] = []
        self.cut: dict[str, int] = {}  # the length at which a column's cells were cut, if any were
        self._rows, self._detailed = rows, rows.searchsorted(detailed)
        self._latest: dict[tuple[str, bool], tuple[pd.Series, int]] = {}

    def add(self, name: str, values: pd.Series, as_groups: bool = False) -> int:
        """Return the column's place in `encoded`."""
        known = self._latest.get((name, as_groups))
        if known is None or not known[0].equals(values):
            known = self._latest[name, as_groups] = values, len(self.encoded)
            listed = values.iloc[self._rows]
            is_float = listed.dtype.kind == "f" and not as_groups
            fields = _floats(listed) if is_float else self._levels(name, listed, whole=as_groups or name == "id")
            self.encoded.append({"name": name, **fields})
        return known[1]

    def _levels(self, name: str, values: pd.Series, whole: bool) -> dict[str, Any]:
        """The distinct values in sorted order, so that the page sorts by their codes and never compares texts."""
        cells = as_text(values)
        levels, are_numbers = _sorted(list(dict.fromkeys(cells)))
        codes = {level: code for code, level in enumerate(levels)}
        limit = MAX_TEXT if len(levels) <= MANY_TEXTS else MAX_CHARACTERS // len(levels)
        if not whole and max(map(len, levels)) > limit:
            self.cut[name], favored = limit, {cells[row] for row in self._detailed}
            levels = [_cut(level, MAX_TEXT if level in favored else limit) for level in levels]
        return {
            "levels": levels,
            "codes": packed_indices(np.array([codes[cell] for cell in cells])),
            "numeric": are_numbers and name != "id",
        }


def _floats(values: pd.Series) -> dict[str, Any]:
    dtype = np.float64 if values.dtype.itemsize > 4 else np.float32
    return {"numbers": packed(values.to_numpy(dtype, na_value=np.nan), dtype)}


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def _sorted(texts: list[str]) -> tuple[list[str], bool]:
    """The texts in order, and whether they are all numbers or empty."""
    try:
        return sorted(texts, key=lambda text: float(text or "inf")), True
    except ValueError:
        return sorted(texts, key=_in_natural_order), False


def _in_natural_order(text: str) -> str:
    """img2 before img10."""
    return _DIGITS.sub(lambda number: number[0].zfill(20), text[:100].casefold())
