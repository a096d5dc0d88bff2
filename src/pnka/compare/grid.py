"""Every layer of one model against every layer of another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pnka.compare import notebook
from pnka.compare.cautions import chance_caution, dominance_caution, what_dominates
from pnka.compare.comparison import Points, assemble, warn
from pnka.compare.page import layers_page
from pnka.compare.result import FLOAT_FORMAT, Comparison
from pnka.compare.settings import Settings
from pnka.compare.summary import json_text, plain
from pnka.compare.terminal import printable
from pnka.errors import require, require_choice
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.neighbors import many_neighbors_caution
from pnka.measures.pairs import score_pairs
from pnka.points.thumbnails import Thumbnails
from pnka.report.spreadsheets import csv_text
from pnka.saving import require_replaceable, write_together

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Records = Mapping[str, Mapping[str, str]]  # what was compared, by layer


@dataclass(frozen=True, eq=False, repr=False)
class LayerGrid(Mapping[tuple[str, str], Comparison]):
    """`grid[a, b]` is the `Comparison` of A's layer `a` with B's layer `b`.

    Attributes:
        layers: The names of A's layers, and of B's.
        names: The names of the two models.
        compared: What was compared, as far as all cells share it.
        cautions: The warnings about how to read the grid. Each cell also has its own.
    """

    cells: dict[tuple[str, str], Comparison]
    layers: tuple[list[str], list[str]]
    names: tuple[str, str]
    compared: dict[str, str]
    cautions: list[str]

    def __getitem__(self, layers: tuple[str, str]) -> Comparison:
        if layers not in self.cells:
            raise KeyError(f"{layers!r} is not a pair of layers. A has {self.layers[0]}, and B has {self.layers[1]}.")
        return self.cells[layers]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self.cells)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def ids(self) -> list[str]:
        return self._first.ids

    @property
    def _first(self) -> Comparison:
        return next(iter(self.cells.values()))

    @property
    def cka(self) -> pd.DataFrame:
        """Each cell's CKA, with A's layers as rows and B's as columns."""
        return self._table("cka")

    @property
    def mean(self) -> pd.DataFrame:
        """Each cell's mean PNKA, with A's layers as rows and B's as columns."""
        return self._table("mean")

    @property
    def chance(self) -> pd.DataFrame:
        """Each cell's chance level, with A's layers as rows and B's as columns."""
        return self._table("chance")

    def _table(self, attribute: str) -> pd.DataFrame:
        rows, columns = self.layers
        values = [[getattr(self.cells[a, b], attribute) for b in columns] for a in rows]
        return pd.DataFrame(values, pd.Index(rows, name="layer_a"), pd.Index(columns, name="layer_b"))

    def to_frame(self) -> pd.DataFrame:
        """One row for each point in each cell: `id`, `pnka`, any other measures, `layer_a` and `layer_b`."""
        frames = (
            pd.DataFrame({"id": cell.ids, "pnka": cell.scores, **cell.opinions, "layer_a": a, "layer_b": b})
            for (a, b), cell in self.cells.items()
        )
        return pd.concat(frames, ignore_index=True)

    def summary(self) -> dict[str, Any]:
        """As plain values: `points`, what was compared, and `mean`, `cka` and `chance` by A's layer, then by B's."""
        return plain(
            {
                "points": len(self.ids),
                "names": self.names,
                "compared": self.compared,
                "kernel": self._first.kernel,
                "standardize": self._first.standardize,
                "cautions": self.cautions,
                **{name: self._table(name).to_dict("index") for name in ("mean", "cka", "chance")},
            }
        )

    def plot(self, measure: str = "mean") -> "Figure":
        """A matplotlib figure of the heat map of `measure`: "mean", "cka" or "chance"."""
        labels = {"mean": "mean PNKA", "cka": "CKA", "chance": "chance level"}
        require_choice("measure", measure, labels)
        return notebook.plot_grid(self, self._table(measure), labels[measure])

    def save(self, folder: str | Path) -> None:
        """Write all of these or none: scores.csv, mean.csv, cka.csv, points.csv, summary.json and report.html.

        Args:
            folder: Earlier results in it are replaced. Inputs and other people's files never are.
        """
        tables = {
            "scores.csv": self.to_frame(),
            "mean.csv": self.mean.reset_index(),
            "cka.csv": self.cka.reset_index(),
            "points.csv": pd.DataFrame({"id": self.ids, **self._first.annotations}),
        }
        require_replaceable(folder, [*tables, "summary.json", "report.html"], self._first.inputs)
        files = {name: csv_text(table, FLOAT_FORMAT) for name, table in tables.items()}
        files |= {"summary.json": json_text(self.summary()), "report.html": layers_page(self)}
        write_together(folder, files, self._first.inputs)

    def __repr__(self) -> str:
        facts = "".join(f"; {name}: {value}" for name, value in self.compared.items())
        sides = [f"{len(layers)} layers of {name}" for layers, name in zip(self.layers, self.names, strict=True)]
        heading = printable(f"LayerGrid({len(self.ids):,} points, {' x '.join(sides)}{facts}). Mean PNKA:")
        return f"{heading}\n{self.mean.rename(index=printable, columns=printable).round(3).to_string()}"

    def _repr_html_(self) -> str:
        return notebook.grid_html(self)


def score_grid(
    features_a: Mapping[str, Matrix],
    features_b: Mapping[str, Matrix],
    ids: list[str],
    annotations: Mapping[str, Sequence[object]],
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
    group_by: Sequence[str] | None = None,
    thumbnails: Thumbnails | None = None,
    names: Sequence[str] | None = None,
    compared: Mapping[str, str] | None = None,
    compared_a: Records | None = None,
    compared_b: Records | None = None,
    inputs: Sequence[Path] = (),
    cautions: Sequence[str] = (),
) -> LayerGrid:
    """Score each of A's layers against each of B's. A layer that is constant is left out, with a warning.

    Args:
        features_a: Each layer's (N, d) features, by name. All hold the same points in the same order.
        features_b: The same for B.
        names: The names of the two models.
        compared: What was compared, for the whole grid.
        compared_a: For each of A's layers, what to add to its cells' records. `compared_b` is the same for B.

    The other arguments are those of `compare`.
    """
    settings = Settings(
        kernel=kernel,
        bandwidth=bandwidth,
        standardize=standardize,
        neighbors=neighbors,
        aligned_cosine=aligned_cosine,
        names=names,
    )
    settings.require_enough(len(ids))
    points = Points.of(ids, annotations, group_by, thumbnails, inputs)
    name_a, name_b = names or ("A", "B")
    first, constant_a = _varying(features_a, name_a, standardize)
    second, constant_b = _varying(features_b, name_b, standardize)
    scored = score_pairs(list(first.values()), list(second.values()), kernel, bandwidth)
    cells = {}
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            record = {**_own(compared_a, a, "A"), **_own(compared_b, b, "B"), **(compared or {})}
            shares = scored.first[i], scored.second[j]
            cell = assemble((first[a], second[b]), scored.products[i][j], shares, (), points, settings, record)
            cells[a, b] = replace(cell, cautions=[*cautions, *cell.cautions])
    dominant = map(what_dominates, [*first.values(), *second.values()], scored.first + scored.second)
    found = [
        _constant_caution(constant_a + constant_b),
        *_cell_cautions(cells),
        dominance_caution([finding for finding in dominant if finding], standardize),
        many_neighbors_caution(neighbors or 0, len(ids)),
    ]
    texts = [caution for caution in found if caution]
    warn(texts)
    return LayerGrid(cells, (list(first), list(second)), (name_a, name_b), dict(compared or {}), [*cautions, *texts])


def _varying(features: Mapping[str, Matrix], model: str, standardize: bool) -> tuple[dict[str, Matrix], list[str]]:
    """The layers that can be scored, and the names of those that cannot."""
    named = {layer: replace(Matrix.of(values, layer), name=f"{model}, {layer}") for layer, values in features.items()}
    kept = {layer: matrix for layer, matrix in named.items() if not Centered.of(matrix).is_constant()}
    require(kept, f"No layer of {model} varies from point to point. Check the layers and the inputs.")
    constant = [matrix.name for layer, matrix in named.items() if layer not in kept]
    return {layer: matrix.standardized(standardize) for layer, matrix in kept.items()}, constant


def _own(records: Records | None, layer: str, side: str) -> dict[str, str]:
    return {f"{name} of {side}": value for name, value in (records or {}).get(layer, {}).items()}


def _constant_caution(names: list[str]) -> str:
    return f"These layers are the same for every point, and are left out: {'; '.join(names)}" if names else ""


def _cell_cautions(cells: dict[tuple[str, str], Comparison]) -> Iterator[str]:
    """One warning for a kind of trouble, however many cells have it."""
    if high := [layers for layers, cell in cells.items() if chance_caution(cell.chance)]:
        worst = max(high, key=lambda layers: cells[layers].chance)
        where = f"The chance level is high in {len(high)} of {len(cells)} cells, most of all in {worst}."
        yield f"{where} {chance_caution(cells[worst].chance)}"
    if gaps := [layers for layers, cell in cells.items() if cell.undefined]:
        yield f"In {len(gaps)} of {len(cells)} cells, such as {gaps[0]}, a point at the centroid has NaN for a score."
