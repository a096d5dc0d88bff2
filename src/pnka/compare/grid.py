"""Every layer of one model against every layer of another."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pnka.compare import notebook
from pnka.compare.comparison import compare_pair
from pnka.compare.folder import save_folder
from pnka.compare.noise import require_seeds
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring
from pnka.compare.summary import plain
from pnka.errors import printable, require, require_choice, warn
from pnka.measures.centering import Centered
from pnka.measures.matrix import Matrix
from pnka.measures.pair import pairs_of
from pnka.points.points import Points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LayerFeatures = Mapping[str, Matrix]  # one model's (N, ...) features, by the name of their layer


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
        return self._table(lambda cell: cell.cka)

    @property
    def mean(self) -> pd.DataFrame:
        """Each cell's mean score, with A's layers as rows and B's as columns."""
        return self._table(lambda cell: cell.mean)

    @property
    def unbiased(self) -> pd.DataFrame:
        """Each cell's mean unbiased score, with A's layers as rows and B's as columns."""
        return self._table(lambda cell: cell.measures.unbiased.mean())

    @property
    def chance(self) -> pd.DataFrame:
        """Each cell's chance level, with A's layers as rows and B's as columns."""
        return self._table(lambda cell: cell.chance)

    def _table(self, value: Callable[[Comparison], float]) -> pd.DataFrame:
        rows, columns = self.layers
        values = [[value(self.cells[a, b]) for b in columns] for a in rows]
        return pd.DataFrame(values, pd.Index(rows, name="layer_a"), pd.Index(columns, name="layer_b"))

    def to_frame(self) -> pd.DataFrame:
        """One row for each point in each cell: `id`, the measures, any noise, `layer_a` and `layer_b`."""
        frames = (
            pd.concat([pd.DataFrame({"id": cell.ids}), cell.measures, cell.noise], axis=1).assign(layer_a=a, layer_b=b)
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
                "score": self._first.scoring.score,
                "kernel": self._first.scoring.kernel_title,
                "standardize": bool(self._first.scoring.standardize),
                "cautions": self.cautions,
                **{name: getattr(self, name).to_dict("index") for name in ("mean", "unbiased", "cka", "chance")},
            }
        )

    def plot(self, measure: str = "mean") -> "Figure":
        """A matplotlib figure of the heat map of `measure`: "mean", "unbiased", "cka" or "chance"."""
        labels = {
            "mean": f"mean {self._first.score_title}",
            "unbiased": "mean unbiased score",
            "cka": "CKA",
            "chance": "chance level",
        }
        require_choice("measure", measure, labels)
        return notebook.plot_grid(getattr(self, measure), labels[measure], self.names)

    def save(self, folder: str | Path, *, omit: Sequence[str] = ()) -> None:
        """Write all of these or none: scores.csv, mean.csv, cka.csv, points.csv, summary.json and report.html.

        Args:
            folder: Earlier results in it are replaced. Inputs and other people's files never are.
            omit: As for `Comparison.save`.
        """
        described = self._first.annotations.rename(columns={"id": "id (metadata)"})
        tables = {
            "scores.csv": self.to_frame(),
            "mean.csv": self.mean.reset_index(),
            "cka.csv": self.cka.reset_index(),
            "points.csv": pd.DataFrame({"id": self.ids}).join(described),
        }
        save_folder(folder, self.cells, tables, self.summary(), omit, self.cautions)

    def __repr__(self) -> str:
        facts = "".join(f"; {name}: {value}" for name, value in self.compared.items())
        sides = [f"{len(layers)} layers of {name}" for layers, name in zip(self.layers, self.names, strict=True)]
        heading = printable(f"LayerGrid({len(self.ids):,} points, {' x '.join(sides)}{facts}). Means:")
        return f"{heading}\n{self.mean.rename(index=printable, columns=printable).round(3).to_string()}"

    def _repr_html_(self) -> str:
        facts = [*zip("AB", self.names, strict=True), *self.compared.items(), ("scored", f"{len(self.ids):,} points")]
        title = f"Mean {self._first.score_title}, with A's layers as rows"
        return notebook.grid_html(facts, self.cautions, title, self.mean)


def score_grid(
    models: Sequence[tuple[str, LayerFeatures]],
    points: Points,
    scoring: Scoring,
    facts: Callable[[str, str], Mapping[str, str]] = lambda a, b: {},
) -> LayerGrid:
    """Score each of A's layers against each of B's. A layer that is constant is left out, with a warning.

    Args:
        models: The name and the layers of A, of B, and of any baselines, which have A's layers.
        facts: What the features of a cell are, from the names of its layers.
    """
    (name_a, all_a), (name_b, all_b), *seeds = models
    first, second = _varying(name_a, all_a, scoring), _varying(name_b, all_b, scoring)
    pairs = pairs_of(list(first.values()), list(second.values()), **scoring.pair_options(points))
    require_seeds(pairs[-1][-1], [layers[list(first)[-1]] for _, layers in seeds])  # earlier layers may be frozen
    cells = {
        (a, b): compare_pair(pair, points, scoring, [layers[a] for _, layers in seeds], facts(a, b))
        for a, row in zip(first, pairs, strict=True)
        for b, pair in zip(second, row, strict=True)
    }
    cautions = _once_for_each_kind(cells)
    constant = [f"{name_a}, {a}" for a in all_a if a not in first]
    constant += [f"{name_b}, {b}" for b in all_b if b not in second]
    if constant:
        cautions.insert(0, f"These layers are the same for every point, and are left out: {'; '.join(constant)}")
    for caution in cautions:
        warn(caution)
    records = [cell.compared for cell in cells.values()]
    shared = {name: value for name, value in records[0].items() if all(own.get(name) == value for own in records)}
    return LayerGrid(cells, (list(first), list(second)), (name_a, name_b), shared, [*points.cautions, *cautions])


def _varying(model: str, layers: LayerFeatures, scoring: Scoring) -> dict[str, Matrix]:
    named = {layer: replace(matrix, name=f"{model}, {layer}") for layer, matrix in layers.items()}
    kept = {layer: matrix for layer, matrix in named.items() if not Centered.of(matrix).is_constant()}
    require(kept, f"No layer of {model} varies from point to point. Check the layers and the inputs.")
    return {layer: matrix.standardized(scoring.standardize) for layer, matrix in kept.items()}


def _once_for_each_kind(cells: dict[tuple[str, str], Comparison]) -> list[str]:
    """One warning for a kind of trouble, however many cells have it."""
    affected: dict[str, list[tuple[str, str]]] = {}
    for layers, cell in cells.items():
        for kind in cell.doubts:
            affected.setdefault(kind, []).append(layers)
    return [
        f"{cells[own[0]].doubts[kind]} That is the cell {own[0]}, and {len(own)} of the {len(cells)} have this trouble."
        for kind, own in affected.items()
    ]
