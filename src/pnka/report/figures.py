"""Lays a figure's panels out, and writes it as PDF, PNG and CSV, and as JSON for the report."""

import base64
import json
import math
import string
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pnka.report.exhibits import Figure, Panel
from pnka.report.labels import fonts_for, labels_for
from pnka.report.results import NOT_RUN, Results, data_used, not_run, stamp
from pnka.report.style import GRAY, RC, WIDTH
from pnka.spreadsheets import write_csv

_TITLE_CHARACTERS = 108  # across the whole width
_FOOTER_CHARACTERS = 150
_FOOTER_LINE_HEIGHT = 0.11


class _Filled(NamedTuple):
    letter: str
    panel: Panel
    numbers: pd.DataFrame

    @property
    def names(self) -> dict[str, int]:
        return getattr(self.panel.plot, "names", {})


def write_figure(figure: Figure, results: Results, profile: str, folder: Path, footer: bool = True) -> None:
    """Panels whose studies are not in `results` are named and not drawn. The others keep their letters."""
    lettered = [(string.ascii_lowercase[index % 26], panel) for index, panel in enumerate(figure.panels)]
    filled = [_Filled(at, own, own.plot.numbers(results[own.result])) for at, own in lettered if own.result in results]
    absent = [(letter, panel.title) for letter, panel in lettered if panel.result not in results]
    missing, origin = not_run(f"({letter}) {title}" for letter, title in absent), stamp(profile, results)
    notes = _draw(figure, filled, f"{missing} {origin}".strip() if footer else "", folder, origin)

    shown = {
        "caption": " ".join([figure.caption, *notes]),
        "origin": origin,
        "missing": missing,
        "galleries": [_gallery(own) for own in filled if "png" in own.numbers],
    }
    (folder / f"{figure.name}.json").write_text(json.dumps(shown), encoding="utf-8")
    frames = [
        numbers.drop(columns="png", errors="ignore")
        .convert_dtypes()
        .assign(panel=letter, title=panel.title, data=data_used([results[panel.result]]))
        for letter, panel, numbers in filled
    ]
    frames += [pd.DataFrame({"panel": [letter], "title": title, "data": NOT_RUN}) for letter, title in absent]
    table = pd.concat(frames, ignore_index=True).assign(profile=profile)
    first, last = ["panel", "title"], ["profile", "data"]
    write_csv(table[[*first, *table.columns.drop(first + last), *last]], folder / f"{figure.name}.csv")


def _draw(figure: Figure, filled: list[_Filled], footer: str, folder: Path, origin: str) -> list[str]:
    """Returns what the caption must add about the marks and labels."""
    widths = {own.panel.title: _TITLE_CHARACTERS for own in filled}
    widths |= {name: width for own in filled for column, width in own.names.items() for name in own.numbers[column]}
    families, undrawable = fonts_for("".join(widths) + footer)
    labels, key = labels_for(widths, undrawable)
    lines = textwrap.wrap(footer.translate(dict.fromkeys(map(ord, undrawable), "?")), _FOOTER_CHARACTERS)

    columns = max(1, min(figure.columns, len(filled)))
    rows, footer_height = math.ceil(len(filled) / columns), _FOOTER_LINE_HEIGHT * (len(lines) + 0.5)
    height = rows * figure.row_height + footer_height + 0.2
    notes: list[str] = []
    with matplotlib.rc_context(RC | {"font.family": families}):
        canvas = matplotlib.figure.Figure((WIDTH, height))
        canvas.set_layout_engine("constrained", rect=(0, footer_height / height, 1, 1 - footer_height / height))
        canvas.text(0.008, 0.03 / height, "\n".join(lines), fontsize=6, color=GRAY, va="bottom")
        for index, own in enumerate(filled):
            axes = canvas.add_subplot(rows, columns, index + 1)
            axes.set_title(textwrap.fill(f"({own.letter}) {labels[own.panel.title]}", _TITLE_CHARACTERS // columns))
            numbers = own.numbers.assign(**{column: own.numbers[column].map(labels) for column in own.names})
            notes += own.panel.plot.draw(axes, numbers) or []
            if index % columns and axes.get_ylabel() == canvas.axes[index - index % columns].get_ylabel():
                axes.set_ylabel("")
        if figure.shared_axes:
            _share_scales(canvas.axes)
        _add_legend(canvas)
        canvas.savefig(folder / f"{figure.name}.png", metadata={"Software": None, "Description": origin})
        canvas.set_layout_engine("none")  # the PDF reuses the layout, which is the slow part
        canvas.savefig(folder / f"{figure.name}.pdf", metadata={"CreationDate": None, "Subject": origin})
    return [*dict.fromkeys(notes), *key]


def _share_scales(panels: Sequence[Axes]) -> None:
    x, y = np.array([axes.get_xlim() for axes in panels]), np.array([axes.get_ylim() for axes in panels])
    for axes in panels:
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
        axes.label_outer()


def _add_legend(canvas: matplotlib.figure.Figure) -> None:
    labeled = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in canvas.axes)
    entries = {label: handle for pairs in labeled for handle, label in pairs}
    if entries:
        canvas.legend(entries.values(), entries, loc="outside upper center", ncols=len(entries), columnspacing=1.2)


def _gallery(filled: _Filled) -> dict[str, object]:
    """The report lays pictures out itself, so that each can be a link."""
    pictures = [base64.b64encode(png).decode() if isinstance(png, bytes) else "" for png in filled.numbers.png]
    return {"title": filled.panel.title, "points": filled.numbers.assign(png=pictures).to_dict("records")}
