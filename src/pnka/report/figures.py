"""Lays a figure's panels out, and writes it as PDF, PNG and CSV."""

import math
import string
import textwrap
from pathlib import Path

import matplotlib
import matplotlib.figure
import pandas as pd
from matplotlib.axes import Axes

from pnka.report.exhibits import Figure
from pnka.report.plots import say
from pnka.report.results import NOT_RUN, Results, data_used, stamp
from pnka.report.spreadsheets import write_csv
from pnka.report.style import GRAY, RC, WIDTH

_TITLE_CHARACTERS = 108  # across the whole width
_STAMP_CHARACTERS = 150
_STAMP_LINE_HEIGHT = 0.11


def write_figure(figure: Figure, results: Results, profile: str, folder: Path) -> None:
    """A panel whose study is not in `results` keeps its place, marked as not run."""
    footer = textwrap.wrap(stamp(profile, results), _STAMP_CHARACTERS)
    rows, footer_height = math.ceil(len(figure.panels) / figure.columns), _STAMP_LINE_HEIGHT * (len(footer) + 0.5)
    height = rows * figure.row_height + footer_height + (0.8 if figure.shared_axes else 0.2)
    with matplotlib.rc_context(RC):
        canvas = matplotlib.figure.Figure((WIDTH, height))
        canvas.set_layout_engine("constrained", rect=(0, footer_height / height, 1, 1 - footer_height / height))
        canvas.text(0.008, 0.03 / height, "\n".join(footer), fontsize=6, color=GRAY, va="bottom")
        drawn = []
        for index, panel in enumerate(figure.panels):
            axes = canvas.add_subplot(rows, figure.columns, index + 1)
            letter = string.ascii_lowercase[index % 26]
            axes.set_title(textwrap.fill(f"({letter}) {panel.title}", _TITLE_CHARACTERS // figure.columns))
            if panel.result not in results:
                _mark_hole(axes)
                drawn.append(pd.DataFrame({"panel": [letter], "title": panel.title, "data": NOT_RUN}))
                continue
            numbers = panel.plot.numbers(results[panel.result])
            panel.plot.draw(axes, numbers)
            if figure.shared_axes:
                axes.label_outer()
            elif (
                index % figure.columns and axes.get_ylabel() == canvas.axes[index - index % figure.columns].get_ylabel()
            ):
                axes.set_ylabel("")
            labels = {"panel": letter, "title": panel.title, "data": data_used([results[panel.result]])}
            drawn.append(numbers.drop(columns="png", errors="ignore").convert_dtypes().assign(**labels))
        _add_legend(canvas)
        canvas.savefig(folder / f"{figure.name}.png", metadata={"Software": None})
        canvas.set_layout_engine("none")  # the PDF reuses the layout, which is the slow part
        canvas.savefig(folder / f"{figure.name}.pdf", metadata={"CreationDate": None})
    table = pd.concat(drawn, ignore_index=True).assign(profile=profile)
    first, last = ["panel", "title"], ["profile", "data"]
    write_csv(table[[*first, *table.columns.drop(first + last), *last]], folder / f"{figure.name}.csv")


def _mark_hole(axes: Axes) -> None:
    axes.set(xticks=[], yticks=[], facecolor="#f2f2f2")
    axes.spines[:].set_visible(False)
    say(axes, NOT_RUN)


def _add_legend(canvas: matplotlib.figure.Figure) -> None:
    labeled = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in canvas.axes)
    entries = {label: handle for pairs in labeled for handle, label in pairs}
    if entries:
        canvas.legend(entries.values(), entries, loc="outside upper center", ncols=len(entries))
