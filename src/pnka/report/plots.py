"""The kinds of plot. Each reduces a study to numbers and then draws only those, so a figure's CSV is what it shows."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from PIL import Image

from pnka.report.results import Result
from pnka.report.style import GRAY, INK, PALETTE, look_of

TAIL = 0.005  # the share of lowest scores that have no say in the width of a histogram's bins
MAX_BINS = 96
FAINT = 0.02  # of the highest bin
LABEL_CHARACTERS = 18
SERIES_SPREAD = 0.85  # of the distance between two places, at most


def say(axes: Axes, text: str) -> None:
    """For a panel with nothing to draw. Its axes go, since their scales would be made up."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GRAY)


def tick_scores(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))


def matching(frame: pd.DataFrame, where: Mapping[str, object]) -> pd.DataFrame:
    for column, value in where.items():
        frame = frame[frame[column] == value]
    return frame


def bin_edges(values: pd.Series, bins: int) -> np.ndarray:
    low, high = (values.min(), values.max()) if values.notna().any() else (0, 1)
    return np.linspace(min(low, high - 1e-6), high, bins + 1)


def across_runs(per_run: list[np.ndarray], edges: np.ndarray) -> pd.DataFrame:
    runs = pd.DataFrame(per_run, dtype=float)
    return pd.DataFrame(
        {"left": edges[:-1], "right": edges[1:], "mean": runs.mean(skipna=False), "sd": runs.std(skipna=False)}
    )


@dataclass(frozen=True)
class Histogram:
    """The distribution of a score; with `by`, of each group in `groups` on its own.

    `bins` span the bulk of the whole table's scores, so that its panels compare, and go on down to the lowest.
    """

    table: str = "points"
    score: str = "pnka"
    label: str = "PNKA"
    unit: str = "Points"
    by: str | None = None
    groups: Mapping[object, str] = field(default_factory=dict)
    where: Mapping[str, object] = field(default_factory=dict)
    bins: int = 24
    colors: Sequence[str] = PALETTE

    def numbers(self, result: Result) -> pd.DataFrame:
        points, edges = matching(result[self.table], self.where), self._edges(result[self.table][self.score])
        groups = {name: points[points[self.by] == value] for value, name in self.groups.items()} or {"all": points}
        frames = []
        for name, group in groups.items():
            counts = [
                np.histogram(group[self.score][group.run == run].dropna(), edges)[0] for run in points.run.unique()
            ]
            shares = [100 * count / (count.sum() or np.nan) for count in counts]
            frames.append(across_runs(shares, edges).assign(group=name))
        numbers = pd.concat(frames, ignore_index=True)
        levels = {} if self.by else result["runs"][["cka", "mean_pnka"]].mean(skipna=False)
        return numbers.assign(**levels, measure=self.label)

    def _edges(self, scores: pd.Series) -> np.ndarray:
        whole, bulk = scores.max() - scores.min(), scores.max() - scores.quantile(TAIL)
        return bin_edges(scores, min(round(self.bins * whole / bulk), MAX_BINS) if bulk > 0 else self.bins)

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> list[str]:
        if numbers["mean"].isna().all():
            say(axes, "no point has\nthis score")
            return []
        peak, remarks = numbers["mean"].fillna(0).max() or 1, []
        faint = numbers["mean"].between(0, FAINT * peak, inclusive="right")
        for index, (name, group) in enumerate(numbers.groupby("group", sort=False)):
            edges, mean = [*group.left, group.right.iloc[-1]], group["mean"].fillna(0)
            look, centers = look_of(index, self.colors), (group.left + group.right) / 2
            color = look.color if self.by else GRAY
            axes.stairs(mean, edges, fill=True, color=color, alpha=0.25)
            axes.stairs(mean, edges, color=color, linestyle=look.line, linewidth=1, label=name if self.by else None)
            axes.vlines(centers, (mean - group.sd).clip(lower=0), mean + group.sd, color=color, linewidth=0.6)
            axes.vlines(centers[faint], -0.05 * peak * (index + 0.4), -0.05 * peak * (index + 1.2), color, lw=0.7)
            if group["mean"].isna().all():
                remarks.append(f'No points in "{name}"')
        if not self.by:
            for name, column, line in (("CKA", "cka", "--"), (f"mean {self.label}", "mean_pnka", ":")):
                axes.axvline(numbers[column].iloc[0], ymax=0.8, color=INK, linestyle=line, linewidth=1, label=name)
                remarks.append(f"{name} {numbers[column].iloc[0]:.3f}")
        axes.text(0.03, 0.98, "\n".join(remarks), transform=axes.transAxes, va="top", fontsize=7)
        axes.set(xlabel=self.label, ylabel=f"{self.unit} (% of group)" if self.by else f"{self.unit} (%)")
        # Room for the ticks below and the remarks above.
        axes.set_ylim(min(0, axes.dataLim.y0 * 1.2), max(peak, axes.dataLim.y1) * (1.25 if remarks else 1.05))
        tick_scores(axes)
        notes = {
            "Each group sums to 100%.": self.by,
            "Heights are means over runs, and whiskers one standard deviation.": numbers.sd.notna().any(),
            "A tick under the zero line marks a bin whose points are too few to show as a bar.": faint.any(),
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class Gallery:
    """Inputs in a row, each above its id, class and score."""

    measure: str = "PNKA"
    names: ClassVar = {"id": 13, "class": 13}

    def numbers(self, result: Result) -> pd.DataFrame:
        return result["lowest"][["id", "class", "pnka", "png"]].assign(measure=self.measure)

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> list[str]:
        for index, point in enumerate(numbers.to_dict("records")):
            if isinstance(point["png"], bytes):
                image = Image.open(io.BytesIO(point["png"]))
                half_width, half_height = 0.46 * np.array(image.size) / max(image.size)
                extent = index + 0.46 - half_width, index + 0.46 + half_width, 0.46 - half_height, 0.46 + half_height
                axes.imshow(image, extent=extent, interpolation="nearest")
            caption = "\n".join(filter(None, [point["id"], point["class"], f"{point['pnka']:.2f}"]))
            axes.text(index + 0.46, -0.06, caption, ha="center", va="top", fontsize=6)
        axes.set(xlim=(0, len(numbers)), ylim=(-0.6, 0.92))
        axes.set_axis_off()
        return [f"Each has its id{', its class' if any(numbers['class']) else ''} and that score."]


@dataclass(frozen=True)
class Series:
    """One part of a study's `summary`: values with their bands over named places, joined if those are ordered."""

    part: str
    xlabel: str
    ylabel: str
    joined: bool = True
    level: float | None = None  # where a line marks "no effect"
    limits: tuple[float, float] = (-math.inf, math.inf)  # what the value can be; bands are cut to it
    whiskers: str = "Whiskers are one standard deviation over runs."  # for the caption, if there are any
    names: ClassVar = {"x": LABEL_CHARACTERS}

    def numbers(self, result: Result) -> pd.DataFrame:
        numbers = matching(result["summary"], {"part": self.part}).drop(columns="part")
        return numbers.assign(low=numbers.low.clip(*self.limits), high=numbers.high.clip(*self.limits))

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> list[str]:
        if numbers["value"].isna().all():
            say(axes, "undefined: too few\nruns or points")
            return []
        places = {x: position for position, x in enumerate(numbers.x.unique())}
        count = numbers.series.nunique()
        apart = min(0.06 if self.joined else 0.17, SERIES_SPREAD / count)
        for index, (name, series) in enumerate(numbers.groupby("series", sort=False)):
            positions = series.x.map(places) + (index - (count - 1) / 2) * apart
            look = look_of(index)
            line = look.line if self.joined else "none"
            # Panels share a legend, so only what it names has a color.
            color, label = (look.color, name) if count > 1 else (INK, None)
            axes.plot(positions, series["value"], marker=look.marker, linestyle=line, color=color, label=label)
            axes.vlines(positions, series.low, series.high, color=color, linewidth=0.8)
        if self.level is not None:
            axes.axhline(self.level, color=GRAY, linewidth=0.5)
        every = 1 if len(places) <= 20 else len(places) // 5  # more labels would overlap
        names = list(places)[::every]
        axes.set_xticks(range(0, len(places), every), names)
        if sum(map(len, names)) > 24:
            axes.set_xticklabels(names, rotation=35, ha="right", rotation_mode="anchor")
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10], min_n_ticks=4))
        axes.grid(axis="y", color=GRAY, alpha=0.15, linewidth=0.5)
        axes.set(xlabel=self.xlabel, ylabel=self.ylabel, xlim=(-0.5, max(1, len(places)) - 0.5))
        return [self.whiskers] if (numbers.high > numbers.low).any() else []


@dataclass(frozen=True)
class Heatmap(Series):
    """One part of a study's `summary` as a grid of values."""

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> list[str]:
        names = numbers.x.unique()
        values = numbers["value"].to_numpy(float).reshape(len(names), -1)
        axes.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), value, high in zip(np.ndindex(values.shape), numbers["value"], numbers.high, strict=True):
            text = f"{value:.3f}\n± {high - value:.3f}" if np.isfinite(high) else f"{value:.3f}"
            axes.text(column, row, text, ha="center", va="center", color="white" if value > 0.6 else INK)
        axes.set_xticks(range(len(names)), names)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel=self.xlabel, ylabel=self.ylabel)
        return ["Cells are means and standard deviations over runs."] if numbers.high.notna().any() else []
