"""A comparison as a matplotlib plot. Each is one panel, which stays legible at a paper's column width."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pnka.compare.layers import ScoredLayers
from pnka.compare.scored import Scored, ScoredModels, ScoredPair
from pnka.errors import printable, require, require_choice
from pnka.measures.registry import MEASURES
from pnka.points.groups import CROSSED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GRAY = "#0072B2", "#D55E00", "#666666"
SIZE = (5.0, 3.6)  # inches
GROUPS_SHOWN = 8
MAX_TICKS = 12  # names on one axis
MAX_NUMBERED = 6  # a heat map with more rows or columns has no room for numbers in its cells
NAME_LENGTH = 16


def plot(result: Scored | ScoredLayers, measure: str | None, ax: "Axes | None") -> "Figure | Axes":
    """See `Result.plot`."""
    import matplotlib.pyplot as plt

    drawings = _drawings(result)
    measure = next(iter(drawings)) if measure is None else measure
    require_choice("What to plot", measure, drawings)
    if ax is not None:
        drawings[measure](ax)
        return ax
    figure, own = plt.subplots(figsize=SIZE, layout="constrained")
    drawings[measure](own)
    return figure


def _drawings(result: Scored | ScoredLayers) -> dict[str, Callable[["Axes"], None]]:
    """What can be drawn of this result, by name. The first is the default."""
    if isinstance(result, ScoredLayers):
        means = ["unbiased", "mean"] if result.first.scoring.score is None else ["mean", "unbiased"]
        return {name: partial(_layers, result, name) for name in [*means, "cka", "chance"]}
    shared: dict[str, Callable[[Axes], None]] = {
        "scores": partial(_histogram, result),
        "groups": partial(_groups, result),
    }
    return {"matrix": partial(_models, result), **shared} if isinstance(result, ScoredModels) else shared


def _histogram(result: Scored, ax: "Axes") -> None:
    """The scores, and in another color those of the group that stands out most."""
    name = result.scoring.deciding
    scores = result.measures[name].dropna()
    bins = np.linspace(min(scores.min(), 0.999), max(scores.max(), 1), 41).tolist()
    # The few low scores are what one looks for, and a linear scale would hide them.
    ax.hist(scores, bins, color=BLUE, log=True, label=f"all points, mean {scores.mean():z.3f}")
    found = [] if result.same_geometry else result.groups().query("stands_out").head(1).itertuples()
    for group in found:
        own = scores[result.members[group.column] == group.group]
        ax.hist(own, bins, color=ORANGE, log=True, label=_group_label(group.column, group.group))
    if name == "pnka" and isinstance(result, ScoredPair) and result.chance > bins[0]:
        ax.axvline(result.chance, color=GRAY, linestyle="--", label="chance level")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="y", which="minor", labelleft=False)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=4)
    ax.set(xlabel=_label(MEASURES[name].title, 40), ylabel="points", ylim=(0.7, None))
    _finish(ax)


def _groups(result: Scored, ax: "Axes") -> None:
    """How many times as much each of the leading groups changed as the other points. Filled if it stands out."""
    groups = result.groups().dropna(subset="ratio").head(GROUPS_SHOWN)
    require(len(groups), "No group has enough points to be plotted")
    places = range(len(groups))
    ax.axvline(1, color=GRAY, linewidth=0.8)
    ax.hlines(places, groups.ratio_low, groups.ratio_high, color=BLUE)
    ax.scatter(groups.ratio, places, edgecolors=BLUE, c=np.where(groups.stands_out, BLUE, "white"), zorder=2)
    ax.set_yticks(places, [_group_label(row.column, row.group) for row in groups.itertuples()], fontsize="small")
    ax.invert_yaxis()
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.locator_params(axis="x", numticks=4)
    ax.set_xlabel("times as much change")
    _finish(ax)


def _models(result: ScoredModels, ax: "Axes") -> None:
    if result.against is None:
        _heat_map(result.matrix, "unbiased score", ax)
    else:
        _curve(result.by_model, f"unbiased score against\n{_label(result.against)}", ax)


def _layers(result: ScoredLayers, measure: str, ax: "Axes") -> None:
    quoted = result.first.scoring.quoted
    titles = {"mean": MEASURES[quoted].title, "unbiased": "unbiased score", "cka": "CKA", "chance": "chance level"}
    title = _label(titles[measure], 40)
    if result.is_grid:
        _heat_map(getattr(result, measure), title, ax)
        ax.set(ylabel=_label(result.names[0]), xlabel=_label(result.names[1]))
    elif measure in ("cka", "chance"):
        _curve(getattr(result, measure).to_frame().T, title, ax)
    else:
        column = quoted if measure == "mean" else measure
        _curve(pd.DataFrame({layer: cell.measures[column] for layer, cell in result.items()}), title, ax)


def _curve(scores: pd.DataFrame, title: str, ax: "Axes") -> None:
    """The mean of each column of (points, steps) scores in their order, with the range of most points."""
    places = range(scores.shape[1])
    ax.plot(places, scores.mean().to_numpy(), "o-", color=BLUE, markersize=4, label="mean")
    if len(scores) > 1:
        low, high = scores.quantile([0.05, 0.95]).to_numpy()
        ax.fill_between(places, low, high, color=BLUE, alpha=0.2, linewidth=0, label="90% of the points")
    ax.set_xticks(*_ticks(scores.columns), rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_ylabel(title)
    _finish(ax)


def _heat_map(values: pd.DataFrame, title: str, ax: "Axes") -> None:
    lowest = min(0.0, float(values.min(axis=None)))
    image = ax.imshow(values, cmap="magma", vmin=lowest, vmax=1, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=title)
    ax.set_xticks(*_ticks(values.columns), rotation=90, fontsize="x-small")
    ax.set_yticks(*_ticks(values.index), fontsize="x-small")
    if max(values.shape) > MAX_NUMBERED:
        return
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            color = "black" if value > 0.6 + 0.4 * lowest else "white"
            number = f"{value:z.2f}".replace("0.", ".").replace("1.00", "1")
            ax.text(column, row, number, ha="center", va="center", color=color, fontsize="xx-small")


def _finish(ax: "Axes") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    _, labels = ax.get_legend_handles_labels()
    if labels:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize="small", borderaxespad=0.2)


def _ticks(names: Iterable[object]) -> tuple[range, list[str]]:
    """As many of the names as fit. Those of layers and checkpoints differ at their ends, so the ends are kept."""
    texts = [printable(name) for name in names]
    places = range(0, len(texts), -(-len(texts) // MAX_TICKS))
    return places, [_as_text(_ending(texts[place])) for place in places]


def _ending(name: str) -> str:
    """Whole parts of a dotted name or a path, where any fit."""
    if len(name) <= NAME_LENGTH:
        return name
    return "…" + re.sub(r"^[^./]*[./](?=.{4})", "", name[1 - NAME_LENGTH :])


def _group_label(column: str, group: str) -> str:
    if CROSSED in column:  # such a group's name is long, and says enough
        return _label(group, 24)
    return f"{_label(column, 10)}: {_label(group, 12)}"


def _label(name: object, length: int = NAME_LENGTH) -> str:
    text = printable(name)
    return _as_text(text if len(text) <= length else f"{text[: length - 1]}…")


def _as_text(text: str) -> str:
    """Names come from users, and a $ in one is not a formula."""
    return text.replace("$", r"\$")
