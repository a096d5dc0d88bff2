"""One statistic against a sweep's settings, with its intervals and its rule."""

import math
import textwrap
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes

from pnka.report.results import Result
from pnka.report.style import GRAY, MARKERS, PALETTE

MOST_SERIES = len(MARKERS)
_TICK_CHARACTERS = 100  # across the whole width
_LEGEND_CHARACTERS = 80
_SPREAD = 0.3  # of the series around their position


def is_numeric(values: list[str]) -> bool:
    return bool(pd.to_numeric(pd.Series(values), errors="coerce").notna().all())


def in_words(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


@dataclass(frozen=True)
class Arrangement:
    """Where each job is drawn. One key runs along the axis, and the others' combinations are series."""

    label: str
    ticks: list[str]
    positions: dict[str, str]  # each job's tick
    series: dict[str, str]

    @classmethod
    def of(cls, settings: dict[str, dict[str, str]]) -> "Arrangement":
        """From each job's swept settings."""
        keys = list(next(iter(settings.values())))
        values = {key: list(dict.fromkeys(own[key] for own in settings.values())) for key in keys}
        along = max(keys, key=lambda key: (len(values[key]), is_numeric(values[key])), default=None)
        others = {job: {key: own[key] for key in keys if key != along} for job, own in settings.items()}
        first = next(iter(others.values()))
        # Only the legend's first entry names the keys, or it would not fit on its line.
        series = {job: in_words(own) if own == first else ", ".join(own.values()) for job, own in others.items()}
        names = set(series.values())
        if along is None or len(names) > MOST_SERIES or sum(map(len, names)) > _LEGEND_CHARACTERS:
            return cls("job", list(settings), {job: job for job in settings}, dict.fromkeys(settings, ""))
        ticks = sorted(values[along], key=float) if is_numeric(values[along]) else values[along]
        return cls(along, ticks, {job: own[along] for job, own in settings.items()}, series)


@dataclass(frozen=True)
class AcrossJobs:
    """Values are evenly spaced, since sweeps run over 0, powers of ten and names alike."""

    layout: Arrangement
    statistic: str
    above: float
    below: float
    columns: int  # of the figure

    def numbers(self, result: Result) -> pd.DataFrame:
        return result["claims"]

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> None:
        layout, names = self.layout, list(dict.fromkeys(self.layout.series.values()))
        joined = layout.label != "job" and is_numeric(layout.ticks)
        for index, name in enumerate(names):
            own = numbers[numbers.job.map(layout.series) == name]
            if own.empty:
                continue
            # A job without a value leaves a gap in its line.
            own = own.set_index(own.job.map(layout.positions)).groupby(level=0).first().reindex(layout.ticks)
            x = [tick + _SPREAD * ((index + 0.5) / len(names) - 0.5) for tick in range(len(own))]
            color, line = PALETTE[index], "-" if joined else ""
            axes.vlines(x, own.low, own.high, color=color, linewidth=1)
            axes.plot(x, own.value, line + MARKERS[index], color=color, linewidth=0.7, markersize=4, label=name or None)
        self._draw_rule(axes)
        room = max(6, _TICK_CHARACTERS // self.columns // len(layout.ticks))
        # Names break after an underscore, and not within a word.
        ticks = [textwrap.fill(tick.replace("_", "_ "), room).replace("_ ", "_") for tick in layout.ticks]
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlim=(-0.5, len(layout.ticks) - 0.5), xlabel=layout.label, ylabel=textwrap.fill(self.statistic, 32))

    def _draw_rule(self, axes: Axes) -> None:
        for bound in filter(math.isfinite, (self.above, self.below)):
            axes.plot([-0.5, len(self.layout.ticks)], [bound, bound], "--", color=GRAY, linewidth=0.7)
        axes.margins(y=0.12)
        bottom, top = axes.get_ylim()
        axes.axhspan(max(bottom, self.above), min(top, self.below), color="#e6f1f8", zorder=0, label="meets the rule")
        axes.set_ylim(bottom, top)
