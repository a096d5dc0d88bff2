"""The page's data as JSON that a browser decodes quickly. data.js and columns.js read it.

Here rows are renumbered, since not all may be listed.
"""

import base64
import re
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from pnka.explorer.content import Axis, Breakdown, Content, Curve, Grid, Map, Pulls, View
from pnka.explorer.scale import ScoreScale

MAX_GROUPS = 200
MAX_TEXT = 2000  # characters of one cell
MANY_TEXTS, MAX_CHARACTERS = 50_000, 10_000_000  # a column with more distinct cells has this many characters to share
PERCENTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
MAP_SIDE = 65_535
COSINE_UNIT = 1e-4
_OF_A_GROUP = [
    "points",
    "mean",
    "low",
    "high",
    "ratio",
    "ratio_low",
    "ratio_high",
    "stands_out",
    "beyond_noise",
    "is_reference",
]
_SAMPLE = 200
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d]{2}")
_PHRASE = re.compile(r"[^\W\d] \w|[^\x00-\x7f]{4}")  # not every script puts spaces between words


def payload(content: Content, columns: "ColumnStore") -> dict[str, Any]:
    outline, listed = content.outline, content.listed
    return {
        "views": [_view(view, content, columns) for view in outline.views],
        "columns": columns.encoded,
        "opening": outline.opening,
        "overview": None if outline.overview is None else _overview(outline.overview),
        "meanings": dict(outline.meanings),
        "spaces": _spaces(list(content.maps.values()), listed),
        "mapSide": MAP_SIDE,
        "detailed": packed_indices(listed.searchsorted(content.detailed)),
        "pictures": [content.pictures.get(row) for row in listed.tolist()] if content.pictures else [],
        "text": _text_column(outline.views[0].points),
        "hasReference": content.has_reference,
    }


def _spaces(maps: list[Map], listed: np.ndarray) -> list[dict[str, Any]]:
    """All maps share one square, in whose middle they lie."""
    lowest = np.min([space.positions.min(axis=0) for space in maps], axis=0)
    highest = np.max([space.positions.max(axis=0) for space in maps], axis=0)
    middle, side = (lowest + highest) / 2, (highest - lowest).max() or 1

    def encoded(space: Map) -> dict[str, Any]:
        x, y = (MAP_SIDE * (0.5 + (space.positions[listed] - middle) / side)).round().T
        neighbors = {
            "others": packed_indices(listed.searchsorted(space.neighbors)),
            "values": packed((space.cosines / COSINE_UNIT).round(), np.int16),
            "unit": COSINE_UNIT,
        }
        return {"x": packed(x, np.uint16), "y": packed(y, np.uint16), "neighbors": neighbors}

    return [encoded(space) for space in maps]


def _overview(overview: Curve | Grid) -> dict[str, Any]:
    measures = [
        {"name": name, "values": np.where(np.isnan(values), np.array(None), values).tolist()}
        for name, values in overview.measures.items()
    ]
    return asdict(overview) | {"measures": measures}


def _view(view: View, content: Content, columns: "ColumnStore") -> dict[str, Any]:
    listed, spaces = content.listed, list(content.maps)
    scores = view.scores.dropna().to_numpy()
    scale = ScoreScale.fitting(scores, view.chance)
    ranked_by, highest_first = view.ranked_by
    return {
        "title": view.title,
        "sides": [{"letter": side.letter, "name": side.shown_name} for side in view.sides],
        "spaces": [spaces.index(side.features) for side in view.sides],
        "columns": [columns.add(str(name), values) for name, values in view.points.items()],
        "constants": list(view.constants.items()),
        "score": view.score,
        "scoreTitle": view.score_title,
        "rankedBy": ranked_by,
        "highestFirst": highest_first,
        "chance": view.chance,
        "alike": view.alike,
        "isPair": view.is_pair,
        "cautioned": bool(view.cautions),
        "scale": asdict(scale),
        "counts": scale.counts(scores),
        "colorLimits": np.quantile(scores, [0.005, 0.995]).tolist(),
        "flags": [{"column": columns.add(label, pd.Series(flags))} for label, flags in view.flags.items()],
        "breakdowns": [_breakdown(breakdown, view.scores, listed, columns) for breakdown in view.breakdowns],
        "axes": [_axis(axis, listed, columns) for axis in view.axes],
        "pulls": view.pulls and _pulls(view.pulls, listed.searchsorted(view.pulls.others), listed),
    }


def _axis(axis: Axis, listed: np.ndarray, columns: "ColumnStore") -> dict[str, Any]:
    return {
        "column": columns.add(axis.name, pd.Series(axis.positions, dtype=np.float32)),
        "share": axis.share,
        "strongerIn": axis.stronger_in,
        "isNamed": axis.is_named,
        "low": listed.searchsorted(axis.low).tolist(),
        "high": listed.searchsorted(axis.high).tolist(),
    }


def _pulls(pulls: Pulls, others: np.ndarray, listed: np.ndarray) -> dict[str, Any]:
    """`others` are the pulls' own, as the page numbers them."""
    return {
        "rows": packed_indices(listed.searchsorted(pulls.rows)),
        "others": packed_indices(others),
        "values": packed(pulls.values, np.float32),
        "unit": 1,
    }


def _breakdown(breakdown: Breakdown, scores: pd.Series, listed: np.ndarray, columns: "ColumnStore") -> dict[str, Any]:
    groups, pulls = breakdown.groups.head(MAX_GROUPS), breakdown.pulls
    boxes = scores.groupby(breakdown.members).quantile(PERCENTILES).unstack().loc[groups["group"]]
    table = groups.filter(_OF_A_GROUP).round(8).replace([np.inf, -np.inf], np.nan)
    table = table.assign(name=groups["group"], box=boxes.round(8).to_numpy().tolist())
    if "typical" in groups:
        table["typical"] = np.where(groups["typical"].isin(listed), listed.searchsorted(groups["typical"]), None)
    return {
        "column": columns.add(breakdown.name, breakdown.members, as_groups=True),
        "groups": table.astype(object).where(table.notna(), None).to_dict("records"),
        "finding": breakdown.finding,
        "total": len(breakdown.groups),
        "pulls": pulls and _pulls(pulls, pulls.others, listed),
    }


def _text_column(points: pd.DataFrame) -> str | None:
    """The longest of the columns of mostly distinct phrases. Single words will do if the ids are mere numbers."""
    for name in ("text", "token"):
        if name in points and points[name].dtype.kind == "O":
            return name
    sample = points.iloc[:: max(1, len(points) // _SAMPLE)]
    cells = {str(name): as_text(values) for name, values in sample.items() if values.dtype.kind == "O"}
    telling = _WORD if all(map(str.isdigit, cells.pop("id"))) else _PHRASE
    lengths = {
        name: sum(map(len, texts))
        for name, texts in cells.items()
        if len(set(filter(telling.search, texts))) > len(texts) / 2
    }
    return max(lengths, key=lengths.__getitem__, default=None)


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
