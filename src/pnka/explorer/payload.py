"""The page's data as JSON, which data.js reads. Here rows are renumbered, since not all may be listed."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pnka.explorer.columns import ColumnStore, as_text, packed, packed_indices
from pnka.explorer.content import Breakdown, Content, Map, View

MAX_GROUPS = 200
PERCENTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
MAP_SIDE = 65_535
COSINE_UNIT = 10_000
_SAMPLE = 200
_WORD = re.compile(r"[^\W\d]{2}")
_PHRASE = re.compile(r"[^\W\d] \w|[^\x00-\x7f]{4}")  # not every script puts spaces between words


def payload(content: Content, columns: ColumnStore) -> dict[str, Any]:
    spaces, listed = content.spaces, content.listed
    corner = np.min([space.positions.min(axis=0) for space in spaces], axis=0)
    extent = np.max([space.positions.max(axis=0) for space in spaces], axis=0) - corner
    side = extent.max() or 1

    def encoded(space: Map) -> dict[str, Any]:
        x, y = (MAP_SIDE * (0.5 + (space.positions[listed] - corner - extent / 2) / side)).round().T
        return {
            "x": packed(x, np.uint16),
            "y": packed(y, np.uint16),
            "neighbors": packed_indices(listed.searchsorted(space.neighbors)),
            "cosines": packed((COSINE_UNIT * space.cosines).round(), np.int16),
        }

    views = [_view(view, content, columns) for view in content.views]
    layers = layout([view.layers for view in content.views])
    return {
        "views": views,
        "meanings": dict(content.meanings),
        "score": {"name": content.score.name, "title": content.score.title},
        "columns": columns.encoded,
        "spaces": [encoded(space) for space in spaces],
        "units": {"map": MAP_SIDE, "cosine": COSINE_UNIT},
        "detailed": packed_indices(listed.searchsorted(content.detailed)),
        "pictures": [content.pictures.get(row) for row in listed.tolist()] if content.pictures else [],
        "text": _text_column(content.views[0].points),
        "layers": layers,
        # A grid opens at both models' last layers, and a curve where most changed.
        "opening": len(views) - 1 if layers and "cells" in layers else int(np.argmin([view["mean"] for view in views])),
    }


def _view(view: View, content: Content, columns: ColumnStore) -> dict[str, Any]:
    scores, spaces = pd.Series(view.scores), content.spaces
    return {
        "names": view.shown_names,
        "layers": view.layers,
        "spaces": [spaces.index(space) for space in view.spaces],
        "columns": [columns.add(str(name), values) for name, values in view.points.items()],
        "mean": scores.mean(),
        "cka": view.cka,
        "chance": view.chance,
        "alike": view.alike,
        "cautioned": bool(view.cautions),
        "axis": asdict(view.axis),
        "counts": view.axis.counts(scores.dropna().to_numpy()),
        "colorLimits": scores.quantile([0.005, 0.995]).tolist(),
        "breakdowns": [_breakdown(breakdown, scores, content.listed, columns) for breakdown in view.breakdowns],
    }


def _breakdown(breakdown: Breakdown, scores: pd.Series, listed: np.ndarray, columns: ColumnStore) -> dict[str, Any]:
    groups = breakdown.groups.head(MAX_GROUPS)
    names = groups["group"].tolist()
    boxes = scores.groupby(breakdown.members).quantile(PERCENTILES).unstack()
    table = groups.filter(regex="^(points|mean|low|high|difference.*|stands_out|beyond_noise)$").round(8)
    table = table.assign(box=boxes.loc[names].round(8).to_numpy().tolist())
    if "typical" in groups:
        table["typical"] = np.where(groups["typical"].isin(listed), listed.searchsorted(groups["typical"]), None)
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    return {
        "column": columns.add(breakdown.name, breakdown.members, as_groups=True),
        "groups": [{"name": name, **record} for name, record in zip(names, records, strict=True)],
        "finding": breakdown.finding,
        "total": len(breakdown.groups),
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


def layout(pairs: Sequence[tuple[str, str]]) -> dict[str, Any] | None:
    """For a grid, its `rows`, `columns` and the view in each of its `cells`. For a curve, each view's label."""
    if len(pairs) == 1:
        return None
    in_a, in_b = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    if min(len(in_a), len(in_b)) > 1 and set(pairs) == set(product(in_a, in_b)):
        views = {pair: view for view, pair in enumerate(pairs)}
        return {
            "rows": _shortened(in_a),
            "columns": _shortened(in_b),
            "cells": [[views[a, b] for b in in_b] for a in in_a],
        }
    sides = (_shortened(side) for side in zip(*pairs, strict=True))
    return {"steps": [a if a == b else f"{a} / {b}" for a, b in zip(*sides, strict=True)]}


def _shortened(names: Sequence[str]) -> list[str]:
    """Without the leading parts that all share, but keeping two: `transformer.h.0` becomes `h.0`."""
    paths = [name.split(".") for name in names]
    while all(len(path) > 2 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    return [".".join(path) or "output" for path in paths]
