"""What a comparison returns: scored points that can show, gate and save themselves."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pnka.compare import headline, notebook, terminal
from pnka.compare.folder import save_folder
from pnka.compare.gate import Verdict, judge
from pnka.compare.scored import Scored
from pnka.compare.summary import summarize
from pnka.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Scored):
    """Two representations of N points, scored point by point: (N,) `scores`, their `mean`, `cka` and `chance`."""

    def gate(self, *, changed_below: float | None = None, fail_above: float | None = 0.0) -> Verdict:
        """Count the points that changed, and judge whether they are too many.

        Args:
            changed_below: A point below this score has changed. Without it, those beyond the baselines' noise have.
            fail_above: The share of points that may change. With None they are only counted.

        Returns:
            A `Verdict` with `passed`, `changed` and `share`. It is true if the gate passed.
        """
        return judge(self, changed_below, fail_above)

    def summary(self) -> dict[str, Any]:
        """`points`, `mean`, `cka`, `chance`, what was compared, and what changed most, as plain values."""
        return summarize(self)

    def plot(self) -> "Figure":
        """A matplotlib figure of the scores' distribution, and of the groups; for many models, their heat map."""
        if self.models is not None:
            return notebook.plot_grid(self.matrix, "mean unbiased score", ("", ""))
        return notebook.plot_comparison(self)

    def save(self, folder: str | Path, *, gate: Verdict | None = None, omit: Sequence[str] = ()) -> None:
        """Write scores.csv, summary.json and the self-contained report.html, all of them or none.

        Args:
            folder: Earlier comparisons in it are replaced. Inputs and other people's files never are.
            gate: A verdict to record in summary.json.
            omit: Columns to leave out of the page, which is made to be shared; "pictures" leaves those out.
        """
        summary = self.summary() | ({} if gate is None else {"gate": asdict(gate)})
        tables = {"scores.csv": self.to_frame()}
        if self.models is not None:
            tables["matrix.csv"] = self.matrix.reset_index(names="model", allow_duplicates=True)
        save_folder(folder, {("", ""): self}, tables, summary, omit)

    def __str__(self) -> str:
        return terminal.summary(self)

    def __repr__(self) -> str:
        facts = "; ".join(f"{name}: {value}" for name, value in terminal.what_was_compared(self))
        figures = ", ".join(f"{name} {value}" for name, value, _ in headline.figures(self))
        return printable(f"Comparison(mean={self.mean:.4f}; {figures}; {facts})")

    def _repr_html_(self) -> str:
        return notebook.comparison_html(self)


class LayerComparisons(dict[str, Comparison]):
    """One comparison for each pair of layers, by name."""

    def to_frame(self) -> pd.DataFrame:
        """Each comparison's `to_frame` in turn, with a `layer` column."""
        frames = (
            result.to_frame().rename(columns={"layer": "layer (metadata)"}).assign(layer=name)
            for name, result in self.items()
        )
        return pd.concat(frames, ignore_index=True)

    def gate(self, *, changed_below: float | None = None, fail_above: float | None = 0.0) -> Verdict:
        """The verdict of the layer in which most points changed. See `Comparison.gate`."""
        return max((judge(result, changed_below, fail_above) for result in self.values()), key=lambda own: own.share)

    def summary(self) -> dict[str, Any]:
        """Each comparison's `summary`, by name."""
        return {name: result.summary() for name, result in self.items()}

    def plot(self) -> "Figure":
        """A matplotlib figure of each layer's mean score, the range of most of its points, and its chance level."""
        return notebook.plot_layers(self)

    def save(self, folder: str | Path, *, gate: Verdict | None = None, omit: Sequence[str] = ()) -> None:
        """Write all the layers into one scores.csv, summary.json and report.html. See `Comparison.save`."""
        summary = self.summary() | ({} if gate is None else {"gate": asdict(gate)})
        cells = {(name, name): result for name, result in self.items()}
        save_folder(folder, cells, {"scores.csv": self.to_frame()}, summary, omit)

    def __str__(self) -> str:
        return terminal.layers_summary(self)

    def _repr_html_(self) -> str:
        return notebook.layers_html(self)
