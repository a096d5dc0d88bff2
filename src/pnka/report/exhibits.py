"""Figures and tables as data: what each draws on, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol, TypeAlias

import pandas as pd
from matplotlib.axes import Axes

from pnka.report.results import Result, Results

Tabulate: TypeAlias = Callable[[Result], pd.DataFrame]


class Plot(Protocol):
    """Reduces a result to numbers and then draws only those, so that a figure's CSV is what it shows.

    A plot may have `names`, a dict from its columns of users' names to the letters that it has room for. `draw` then
    gets labels in their place. It may return sentences for the caption, on marks that not every result calls for.
    """

    def numbers(self, result: Result) -> pd.DataFrame: ...

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> Sequence[str] | None: ...


@dataclass(frozen=True)
class Panel:
    title: str
    result: str
    plot: Plot
    shows: Sequence[str] = ()  # the estimates that it bears on, so that their claims link to it


@dataclass(frozen=True)
class Figure:
    name: str  # of its files, and as a target
    title: str
    caption: str
    panels: list[Panel]
    columns: int = 1
    row_height: float = 1.9  # inches
    shared_axes: bool = False  # all panels have the same scales, which only the outer ones label
    folder: ClassVar = "figures"

    @property
    def results(self) -> list[str]:
        return list(dict.fromkeys(panel.result for panel in self.panels))

    @property
    def paths(self) -> list[str]:
        """Of its files, within a folder of results."""
        return [f"{self.folder}/{self.name}.{suffix}" for suffix in ("pdf", "png", "csv")]

    def bears_on(self, result: str, estimate: str) -> bool:
        return any(panel.result == result and estimate in panel.shows for panel in self.panels)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    results: list[str]
    build: Callable[[Results], pd.DataFrame]  # gets those of `results` that ran, which are at least one
    decimals: int = 3
    shows: Sequence[str] = ()  # as for a panel
    listing: Callable[[Results], pd.DataFrame] | None = None  # rows too many to print, for NAME_all.csv
    spread_over: str = "runs"  # what its standard deviations are over, for the caption
    counts: Sequence[str] = ()  # the first cells of rows that hold counts, among rows of shares
    folder: ClassVar = "tables"

    @classmethod
    def of(
        cls,
        result: str,
        name: str,
        title: str,
        caption: str,
        layout: Tabulate,
        listing: Tabulate | None = None,
        **rest: Any,
    ) -> "Table":
        """A table of one result. `layout` goes to worker processes, so it cannot be a lambda."""
        every_row = None if listing is None else partial(_of_only, listing)
        return cls(name, title, caption, [result], partial(_of_only, layout), listing=every_row, **rest)

    @property
    def paths(self) -> list[str]:
        """Of its files, within a folder of results."""
        endings = [".csv", ".md", ".tex", *(["_all.csv"] if self.listing else [])]
        return [f"{self.folder}/{self.name}{ending}" for ending in endings]

    def bears_on(self, result: str, estimate: str) -> bool:
        return result in self.results and estimate in self.shows


Exhibit: TypeAlias = Figure | Table


def _of_only(layout: Tabulate, results: Results) -> pd.DataFrame:
    (result,) = results.values()
    return layout(result)
