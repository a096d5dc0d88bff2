"""Results as a notebook shows them: a few small tables, and plots."""

from collections.abc import Mapping
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pnka.compare import headline, terminal
from pnka.compare.scored import Scored
from pnka.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GRAY = "#0072B2", "#D55E00", "#666666"
MAX_NUMBERED = 14  # a heat map with more layers than this has no room for numbers in its cells
# Names come from users: a $ in one is not a formula. These classes tell Jupyter's MathJax the same.
_TEXT_STAYS_TEXT: dict[Any, Any] = {"text.parse_math": False}
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def comparison_html(result: Scored) -> str:
    parts = [_facts(terminal.what_was_compared(result) + terminal.figures(result), result.cautions)]
    if result.models is not None:
        parts.append(_table("Mean unbiased score of each pair", result.matrix, index=True))
    parts += [f"<p>{escape(finding)}</p>" for finding in headline.findings(result)]
    if not result.same_geometry:
        if result.members.shape[1]:
            parts.append(_table(headline.groups_finding(result, result.groups()), terminal.leading_groups(result)))
        elif len(clusters := result.clusters()):
            shown = clusters.drop(columns=["low", "high", "rows"]).head(terminal.CLUSTERS_SHOWN)
            if "text" in result.annotations:
                first_rows = [clusters.rows[index][0] for index in shown.index]
                shown["text of the first"] = result.annotations["text"][first_rows].tolist()
            parts.append(_table("Changed points that lie together", shown))
        parts.append(_table("Most changed", terminal.most_changed(result)))
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def layers_html(results: Mapping[str, Scored]) -> str:
    cautions = dict.fromkeys(caution for result in results.values() for caution in result.cautions)
    table = _table("Means by layer", terminal.layer_means(results))
    return f'<div class="{_NO_MATH}">{table}{_facts([], list(cautions))}</div>'


def grid_html(facts: list[tuple[str, str]], cautions: list[str], title: str, means: pd.DataFrame) -> str:
    return f'<div class="{_NO_MATH}">{_facts(facts, cautions)}{_table(title, means, index=True)}</div>'


def _facts(facts: list[tuple[str, str]], cautions: list[str]) -> str:
    cell = '<{0} style="text-align: left">{1}</{0}>'
    rows = (
        f"<tr>{cell.format('th', escape(name))}{cell.format('td', escape(str(value)))}</tr>" for name, value in facts
    )
    warnings = (f"<p><strong>Warning:</strong> {escape(caution)}</p>" for caution in cautions)
    return f"<table>{''.join(rows)}</table>{''.join(warnings)}"


def _table(title: str, frame: pd.DataFrame, index: bool = False) -> str:
    return f"<p><strong>{title}</strong></p>{frame.to_html(index=index, float_format='{:.4f}'.format, border=0)}"


def plot_comparison(result: Scored) -> "Figure":
    import matplotlib.pyplot as plt

    groups = [] if result.same_geometry else result.groups().head(12)
    with plt.rc_context(_TEXT_STAYS_TEXT):
        figure = plt.figure(figsize=(10 if len(groups) else 6, 3.8), layout="constrained")
        figure.suptitle(fill(" against ".join(map(printable, result.names)), 75), fontsize="medium")
        axes = figure.subplots(1, 2 if len(groups) else 1, squeeze=False, gridspec_kw={"wspace": 0.08})[0]
        _histogram(axes[0], result)
        if len(groups):
            _intervals(axes[1], groups, result.mean)
        for axis in axes:
            axis.spines[["top", "right"]].set_visible(False)
    return figure


def _histogram(axis: "Axes", result: Scored) -> None:
    scores = result.scores[np.isfinite(result.scores)]
    low = min(float(scores.min()), 0.999)
    near_chance = low - result.chance < 2 * (1 - low)  # or the scores would be squeezed into a corner
    # The few low scores are what one looks for, and a linear scale would hide them.
    axis.hist(scores, np.linspace(low, 1, 51).tolist(), color=BLUE, log=True)
    axis.yaxis.set_major_formatter("{x:,.0f}")
    axis.tick_params(axis="y", which="minor", labelleft=False)
    axis.ticklabel_format(axis="x", useOffset=False)
    axis.axvline(result.mean, color=ORANGE, label=f"mean {result.mean:.4f}")
    has_chance = result.scoring.score == "pnka"
    if has_chance and near_chance:
        axis.axvline(result.chance, color=GRAY, linestyle="--", label=f"chance level {result.chance:.4f}")
    elif has_chance:
        axis.plot([], [], " ", label=f"chance level {result.chance:.4f}, off to the left")
    axis.set(xlabel=result.score_title, ylabel="points (log scale)", ylim=(0.7, None))
    axis.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")


def _intervals(axis: "Axes", groups: pd.DataFrame, mean: float) -> None:
    labels = [printable(f"{row.column}: {row.group}")[:40] + f" ({row.points:,})" for row in groups.itertuples()]
    places = range(len(groups))
    axis.hlines(places, groups["low"], groups["high"], color=BLUE)
    axis.scatter(groups["mean"], places, edgecolors=BLUE, c=np.where(groups.stands_out, BLUE, "white"), zorder=2)
    axis.axvline(mean, color=ORANGE)
    axis.set_yticks(places, labels)
    axis.invert_yaxis()
    axis.ticklabel_format(axis="x", useOffset=False)
    axis.set_xlabel("the mean and its 95% interval; filled if it stands out")
    axis.set_title("Groups, by the evidence that they are lower (points)", fontsize="small")


def plot_layers(results: Mapping[str, Scored]) -> "Figure":
    import matplotlib.pyplot as plt

    places, first = range(len(results)), next(iter(results.values()))
    low, high = np.transpose([np.nanquantile(result.scores, [0.05, 0.95]) for result in results.values()])
    with plt.rc_context(_TEXT_STAYS_TEXT):
        figure, axis = plt.subplots(figsize=(6, 3.8), layout="constrained")
        axis.vlines(places, low, high, color=BLUE, alpha=0.3, linewidth=6, label="5th to 95th percentile")
        axis.plot(places, [result.mean for result in results.values()], "o-", color=BLUE, label="mean")
        if first.scoring.score == "pnka":
            axis.plot(places, [result.chance for result in results.values()], "--", color=GRAY, label="chance level")
        axis.set_xticks(places, list(results), rotation=45, ha="right", rotation_mode="anchor")
        axis.set_ylabel(first.score_title)
        axis.spines[["top", "right"]].set_visible(False)
        axis.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
    return figure


def plot_grid(values: pd.DataFrame, label: str, names: tuple[str, str]) -> "Figure":
    import matplotlib.pyplot as plt

    height, width = values.shape
    low = min(0.0, float(values.min(axis=None)))
    with plt.rc_context(_TEXT_STAYS_TEXT):
        size = min(3.5 + 0.45 * width, 14), min(2.5 + 0.4 * height, 12)
        figure, axis = plt.subplots(figsize=size, layout="constrained")
        image = axis.imshow(values, cmap="magma", vmin=low, vmax=1, origin="lower", aspect="auto")
        figure.colorbar(image, label=label)
        axis.set_xticks(range(width), list(values.columns), rotation=45, ha="right", rotation_mode="anchor")
        axis.set_yticks(range(height), list(values.index))
        axis.tick_params(labelsize="small" if max(height, width) <= 40 else "xx-small")
        axis.set(ylabel=printable(names[0]), xlabel=printable(names[1]))
        if max(height, width) <= MAX_NUMBERED:
            for (row, column), value in np.ndenumerate(values):
                color = "black" if value > 0.6 + 0.4 * low else "white"
                axis.text(column, row, f"{value:.2f}", ha="center", va="center", color=color, fontsize="x-small")
    return figure
