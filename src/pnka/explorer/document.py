"""Puts the page's markup, data and scripts into one file. docs/page.md says why the charts are Bokeh's."""

import base64
from importlib.resources import files

import numpy as np
import pandas as pd

from pnka.explorer.columns import MAX_TEXT, ColumnStore
from pnka.explorer.content import Content
from pnka.explorer.html import TEMPLATES
from pnka.explorer.payload import payload

RAMP_END = 224 / 256  # as in colors.js


def render(content: Content) -> str:
    columns = ColumnStore(content.listed, content.detailed)
    data = payload(content, columns)
    return TEMPLATES.get_template("page.html").render(
        content=content,
        data=data,
        omissions=_omissions(content, columns.cut),
        cut=columns.cut,
        shaded=_shaded,
        bokeh=_bokeh(),
        modules=_modules(),
    )


def _shaded(matrix: pd.DataFrame) -> list[tuple[str, list[tuple[str, str, str]]]]:
    """Each row's name, and the text, background and ink of its cells. The diagonal says nothing, and stays blank."""
    from matplotlib import colormaps, colors

    values = np.where(np.eye(len(matrix)), np.nan, matrix)
    low, high = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (0, 1)

    def cell(value: float) -> tuple[str, str, str]:
        if np.isnan(value):
            return "", "#fff", "#000"
        fraction = 1 - (high - value) / max(high - low, 0.01)
        background = colors.to_hex(colormaps["viridis"](RAMP_END * fraction))
        return f"{value:z.3f}", background, "#fff" if fraction < 0.6 else "#000"

    return [(str(name), list(map(cell, row))) for name, row in zip(matrix.index, values, strict=True)]


def _omissions(content: Content, cut_columns: dict[str, int]) -> list[str]:
    total, notes = content.total, []
    if len(content.listed) < total:
        notes.append(
            f"The list, the maps and the filters hold {len(content.listed):,} of the {total:,} points: the lowest "
            "scores, and the points shown as neighbors. The histogram and the groups count all."
        )
    if len(content.detailed) < total:
        notes.append(
            f"Only {len(content.detailed):,} of the {total:,} points have their neighbors here: the lowest scores, "
            "and an even spread of the rest. The list shows their ids in blue."
        )
    if 0 < len(content.pictures) < total:
        notes.append(f"Only these points and their neighbors have pictures, {len(content.pictures):,} in all.")
    if lacking := sum(url is None for url in content.pictures.values()):
        notes.append(f"No readable picture was found for {lacking:,} of the points.")
    for name, limit in cut_columns.items():
        exception = f", or {MAX_TEXT:,} for a point with neighbors" if limit < MAX_TEXT else ""
        notes.append(f"The column {name} is cut at {limit:,} characters{exception}.")
    return notes


def _bokeh() -> list[str]:
    folder = files("bokeh") / "server" / "static" / "js"
    return [(folder / name).read_text(encoding="utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")]


def _modules() -> dict[str, str]:
    """An import map, which lets the scripts import each other from inside a single file."""
    folder = files("pnka.explorer") / "templates"
    return {
        script.name: "data:text/javascript;base64," + base64.b64encode(script.read_bytes()).decode()
        for script in folder.iterdir()
        if script.name.endswith(".js")
    }
