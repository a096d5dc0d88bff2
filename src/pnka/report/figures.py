"""Lays a figure's panels out, and writes it as PDF, PNG and CSV, and as JSON for the report."""

import base64
import json
import math
import string
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes

from pnka.report.exhibits import Figure, Panel
from pnka.report.results import NOT_RUN, Results, data_used, not_run, stamp
from pnka.report.style import GRAY, RC, WIDTH
from pnka.spreadsheets import write_csv

FONT = "DejaVu Sans"  # comes with matplotlib
_TITLE_CHARACTERS = 108  # across the whole width
_LEGEND_COLUMNS = 6
_FOOTER_CHARACTERS = 150
_FOOTER_LINE_HEIGHT = 0.11


class _Filled(NamedTuple):
    letter: str
    panel: Panel
    numbers: pd.DataFrame

    @property
    def names(self) -> dict[str, int]:
        return getattr(self.panel.plot, "names", {})


def write_figure(
    figure: Figure, results: Results, profile: str, folder: Path, footer: bool = True, score: str = "pnka"
) -> None:
    """Panels whose studies are not in `results` are named and not drawn. The others keep their letters.

    Args:
        score: The name of the measure that the studies keep in their column `pnka`, for the CSV.
    """
    lettered = [(string.ascii_lowercase[index % 26], panel) for index, panel in enumerate(figure.panels)]
    filled = [_Filled(at, own, own.plot.numbers(results[own.result])) for at, own in lettered if own.result in results]
    absent = [(letter, panel.title) for letter, panel in lettered if panel.result not in results]
    missing, origin = not_run(f"({letter}) {title}" for letter, title in absent), stamp(profile, results)
    notes, links = _draw(figure, filled, f"{missing} {origin}".strip() if footer else "", folder, origin)

    shown = {
        "caption": " ".join([figure.caption, *notes]),
        "origin": origin,
        "missing": missing,
        "galleries": [_gallery(own) for own in filled if "png" in own.numbers],
        "links": links,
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
    table = table.rename(columns={"pnka": score, "mean_pnka": f"mean_{score}"})
    first, last = ["panel", "title"], ["profile", "data"]
    write_csv(table[[*first, *table.columns.drop(first + last), *last]], folder / f"{figure.name}.csv")


def _draw(
    figure: Figure, filled: list[_Filled], footer: str, folder: Path, origin: str
) -> tuple[list[str], list[dict[str, object]]]:
    """Returns what the caption must add about the marks and labels, and the places of the marks that are links."""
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
        if figure.shared_axes and (with_scales := [axes for axes in canvas.axes if axes.axison]):
            _share_scales(with_scales)
        _add_legend(canvas)
        canvas.savefig(folder / f"{figure.name}.png", metadata={"Software": None, "Description": origin})
        canvas.set_layout_engine("none")  # the PDF reuses the layout, which is the slow part
        canvas.savefig(folder / f"{figure.name}.pdf", metadata={"CreationDate": None, "Subject": origin})
    return [*dict.fromkeys(notes), *key], _links(canvas)


def _links(canvas: matplotlib.figure.Figure) -> list[dict[str, object]]:
    """The marks that a plot gave a `url`, with their places as percentages of the picture's size."""
    links: list[dict[str, object]] = []
    for mark in (line for axes in canvas.axes for line in axes.lines if line.get_url()):
        to_fractions = mark.get_transform() + canvas.transFigure.inverted()
        ((x, y),) = to_fractions.transform(mark.get_xydata())
        links.append({"to": mark.get_url(), "left": round(100 * x, 2), "top": round(100 * (1 - y), 2)})
    return links


def _share_scales(panels: Sequence[Axes]) -> None:
    x, y = np.array([axes.get_xlim() for axes in panels]), np.array([axes.get_ylim() for axes in panels])
    for axes in panels:
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
        axes.label_outer()


def _add_legend(canvas: matplotlib.figure.Figure) -> None:
    labeled = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in canvas.axes)
    entries = {label: handle for pairs in labeled for handle, label in pairs}
    if entries:
        columns = min(len(entries), _LEGEND_COLUMNS)
        canvas.legend(entries.values(), entries, loc="outside upper center", ncols=columns, columnspacing=1.2)


def _gallery(filled: _Filled) -> dict[str, object]:
    """The report lays pictures out itself, so that each can be a link."""
    pictures = [base64.b64encode(png).decode() if isinstance(png, bytes) else "" for png in filled.numbers.png]
    return {"title": filled.panel.title, "points": filled.numbers.assign(png=pictures).to_dict("records")}


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The installed families to draw `text` with, in order, and the characters that none of them has."""
    families, lacking = [FONT], _lacking(set(text), font_manager.findfont(FONT))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname)):
        # Matplotlib's last resort has a box for every character.
        if lacking and not font.name.startswith("Last Resort") and (left := _lacking(lacking, font.fname)) != lacking:
            families, lacking = [*families, font.name], left
    return families, lacking


def _lacking(characters: set[str], path: str) -> set[str]:
    font = font_manager.get_font(path)
    return {character for character in characters if character != "\n" and not font.get_char_index(ord(character))}


def labels_for(widths: Mapping[str, int], undrawable: set[str]) -> tuple[dict[str, str], list[str]]:
    """A label for each name, and the key to those that had to be numbered.

    Args:
        widths: The names, each with the number of letters that there is room for.
    """
    labels = {name: "" if undrawable & set(name) else _shortened(name, width) for name, width in widths.items()}
    times = Counter(labels.values())
    unclear = [name for name, label in labels.items() if label != name and (not label or times[label] > 1)]
    key = []
    for number, name in enumerate(unclear, start=1):
        labels[name] = f"{labels[name] and _shortened(name, widths[name] - 4)} [{number}]".strip()
        key.append(f"[{number}] is {name}.")
    return labels, key


def _shortened(name: str, width: int) -> str:
    """The middle goes, since names often differ only at their end."""
    if any(unicodedata.east_asian_width(character) == "W" for character in name):
        width = width * 3 // 5
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-((width - 1) // 2) :]}"
