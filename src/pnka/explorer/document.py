"""Puts the page's markup, data and scripts into one file. docs/page.md says why the charts are Bokeh's."""

import base64
from importlib.resources import files

import jinja2

from pnka.explorer.content import Content
from pnka.explorer.payload import MAX_TEXT, ColumnStore, payload

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pnka.explorer"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(content: Content) -> str:
    columns = ColumnStore(content.listed, content.detailed)
    data = payload(content, columns)
    return TEMPLATES.get_template("page.html").render(
        content=content,
        outline=content.outline,
        data=data,
        column_names={name for view in content.outline.views for name in view.points},
        omissions=_omissions(content, columns.cut),
        cut=columns.cut,
        bokeh=_bokeh(),
        modules=_modules(),
    )


def _omissions(content: Content, cut_columns: dict[str, int]) -> list[str]:
    total, notes = content.total, []
    if len(content.listed) < total:
        notes.append(
            f"The list, the maps and the filters hold {len(content.listed):,} of the {total:,} points: those that "
            "changed most, and their neighbors. The histogram and the groups count all."
        )
    if len(content.detailed) < total:
        notes.append(
            f"Only {len(content.detailed):,} of the {total:,} points have their neighbors here: those that changed "
            "most, and an even spread of the rest. The list shows their ids in blue."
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
