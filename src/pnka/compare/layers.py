"""The scored points of several layers: a list of them, or each of A's against each of B's."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import pandas as pd

from pnka.compare.scored import Scored, ScoredPair, own_columns
from pnka.errors import require

Cell = TypeVar("Cell", bound=Scored)
Layers = tuple[str, str]  # the names of A's layer and of B's


@dataclass(frozen=True, eq=False, repr=False)
class ScoredLayers(Mapping[Any, Cell], Generic[Cell]):
    """A result for each layer of a list, by its name; or for each cell of a grid, by the names of its two layers.

    Attributes:
        cells: Every result, by A's layer and B's. In a list, a layer's name stands for both.
        names: What the models are called.
        is_grid: Whether each of A's layers was scored against each of B's.
        own_cautions: The warnings that belong to no single cell.
    """

    cells: Mapping[Layers, Cell]
    names: tuple[str, ...]
    is_grid: bool = False
    own_cautions: tuple[str, ...] = ()

    @classmethod
    def of(cls, results: Mapping[str, Cell], names: tuple[str, ...] | None = None) -> Self:
        """Gather results for the same points, with the same options, as a list of layers."""
        require(results, "There are no layers to show")
        cells = {(layer, layer): result for layer, result in results.items()}
        return cls(cells, names or next(iter(results.values())).names)

    def __getitem__(self, key: Any) -> Cell:
        layers = key if self.is_grid else (key, key)
        if layers in self.cells:
            return self.cells[layers]
        of_a, of_b = self.layers
        if self.is_grid:
            raise KeyError(f"{key!r} is not a pair of layers. A has {of_a}, and B has {of_b}.")
        raise KeyError(f"{key!r} is not among the layers, which are {of_a}.")

    def __iter__(self) -> Iterator[Any]:
        return iter(self.cells if self.is_grid else self.layers[0])

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def layers(self) -> tuple[list[str], list[str]]:
        """The names of A's layers, and of B's."""
        return list(dict.fromkeys(a for a, _ in self.cells)), list(dict.fromkeys(b for _, b in self.cells))

    @property
    def first(self) -> Cell:
        """The first result. All have its points and its options."""
        return next(iter(self.cells.values()))

    @property
    def ids(self) -> list[str]:
        """The points' names."""
        return self.first.ids

    @property
    def matched(self) -> dict[Layers, Cell]:
        """The results for layers that stand for each other, which a gate judges.

        In a grid those are the layers of the same name; or else, if the models have equally many, of the same depth.
        """
        of_a, of_b = self.layers
        matches = [(name, name) for name in of_a if name in of_b]
        if not matches and len(of_a) == len(of_b):
            matches = list(zip(of_a, of_b, strict=True))
        return {layers: self.cells[layers] for layers in matches}

    @property
    def compared(self) -> dict[str, str]:
        """What was compared, as far as all layers share it."""
        records = [cell.compared for cell in self.cells.values()]
        return {name: value for name, value in records[0].items() if all(own.get(name) == value for own in records)}

    @property
    def cautions(self) -> list[str]:
        """Every warning that was given. A kind of trouble is told once, with the layers that have it."""
        affected = defaultdict(list)
        for key, cell in self.items():
            for kind in cell.doubts:
                affected[kind].append(key)
        place = "cell" if self.is_grid else "layer"
        doubts = [
            f"{self[first].doubts[kind]} That is the {place} {first!r}, "
            f"and {1 + len(others)} of the {len(self)} {'have' if others else 'has'} this trouble."
            for kind, (first, *others) in affected.items()
        ]
        return [*self.first.points.cautions, *self.own_cautions, *doubts]

    @property
    def mean(self) -> pd.Series | pd.DataFrame:
        """Each result's `mean`: a Series by layer, or for a grid a DataFrame with A's layers as rows."""
        return self._table(lambda cell: cell.mean)

    @property
    def unbiased(self) -> pd.Series | pd.DataFrame:
        """Each result's mean unbiased score, laid out as `mean` is."""
        return self._table(lambda cell: cell.measures.unbiased.mean())

    @property
    def cka(self) -> pd.Series | pd.DataFrame:
        """Each result's CKA, laid out as `mean` is. More than two models have none."""
        return self._table(lambda cell: cell.cka if isinstance(cell, ScoredPair) else None)

    @property
    def chance(self) -> pd.Series | pd.DataFrame:
        """Each result's chance level, laid out as `mean` is. More than two models have none."""
        return self._table(lambda cell: cell.chance if isinstance(cell, ScoredPair) else None)

    def _table(self, value: Callable[[Cell], float | None]) -> pd.Series | pd.DataFrame:
        of_a, of_b = self.layers
        if not self.is_grid:
            return pd.Series([value(cell) for cell in self.values()], pd.Index(of_a, name="layer"), dtype=float)
        values = [[value(self.cells[a, b]) for b in of_b] for a in of_a]
        return pd.DataFrame(values, pd.Index(of_a, name="layer_a"), pd.Index(of_b, name="layer_b"), dtype=float)

    def to_frame(self) -> pd.DataFrame:
        """Each result's `to_frame` in turn, with a `layer` column.

        A grid has `layer_a` and `layer_b` instead, and leaves out the metadata, which every cell would repeat.
        """
        frames = []
        for (a, b), cell in self.cells.items():
            frame = cell.to_frame()
            if self.is_grid:
                frames.append(frame[["id", *own_columns(cell)]].assign(layer_a=a, layer_b=b))
            else:
                frames.append(frame.rename(columns={"layer": "layer (metadata)"}).assign(layer=a))
        return pd.concat(frames, ignore_index=True)
