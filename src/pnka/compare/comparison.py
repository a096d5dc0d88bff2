"""The result of comparing two representations of the same points."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pnka.compare.noise import FALSE_ALARM_RATE, beyond_noise, require_rate
from pnka.compare.page import comparison_page
from pnka.compare.thumbnails import Thumbnails
from pnka.errors import PnkaWarning, require
from pnka.formats.files import write_atomically
from pnka.measures import neighbor_overlap, procrustes
from pnka.measures.alignment import require_kernel, row_products
from pnka.measures.matrix import Matrix
from pnka.measures.rows import warn_of_undefined
from pnka.report.spreadsheets import write_csv

HIGH_CHANCE = 0.5
MAX_GROUPS = 100  # columns with more values than this are not broken down unless asked for
_OUR_COLUMNS = ("id", "pnka", "neighbor_overlap", "aligned_cosine", "seed_pnka", "drop", "p_value", "beyond_noise")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Everything is in the order of the points.

    Attributes:
        scores: (N,) PNKA, NaN for a point at the centroid.
        chance: The mean score after shuffling B's rows.
        annotations: Labels, predictions and metadata.
        noise: With baselines, each point's `seed_pnka`, `drop`, `p_value` and `beyond_noise`.
        opinions: The measures asked for beside PNKA: `neighbor_overlap` and `aligned_cosine`.
        compared: What was compared, such as the layer, the pooling or the id column.
        cautions: The warnings about how to read the scores.
        inputs: The files that were read, which `save` never overwrites.
    """

    scores: np.ndarray = field(repr=False)
    cka: float
    chance: float
    kernel: str
    ids: list[str] = field(repr=False)
    annotations: pd.DataFrame = field(repr=False)
    noise: pd.DataFrame | None = field(repr=False)
    false_alarm_rate: float = field(repr=False)
    group_by: list[str] = field(repr=False)
    spaces: tuple[Matrix, Matrix] = field(repr=False)
    thumbnails: Thumbnails | None = field(repr=False)
    standardize: bool
    opinions: pd.DataFrame = field(repr=False)
    neighbor_count: int | None = field(repr=False)
    compared: dict[str, str]
    cautions: list[str] = field(repr=False)
    inputs: tuple[Path, ...] = field(repr=False)

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.scores))

    @property
    def names(self) -> tuple[str, str]:
        return self.spaces[0].name, self.spaces[1].name

    @property
    def labels(self) -> np.ndarray | None:
        return self.annotations["label"].to_numpy() if "label" in self.annotations else None

    @property
    def predictions(self) -> np.ndarray | None:
        """(N, 2): the classes that A and B predict, if both models return logits."""
        columns = ["prediction_a", "prediction_b"]
        return self.annotations[columns].to_numpy() if set(columns) <= set(self.annotations) else None

    def to_frame(self) -> pd.DataFrame:
        scores = pd.DataFrame({"id": self.ids, "pnka": self.scores})
        return pd.concat([scores, self.opinions, self.noise, self.annotations], axis=1)

    def summary(self) -> dict[str, Any]:
        return {
            "points": len(self.ids),
            "mean": self.mean,
            "cka": self.cka,
            "chance": self.chance,
            "names": list(self.names),
            "kernel": self.kernel,
            "standardize": self.standardize,
            "compared": dict(self.compared),
            "cautions": list(self.cautions),
        }

    def save(self, folder: str | Path) -> None:
        """Write scores.csv, summary.json and the self-contained report.html."""
        write_csv(self.to_frame(), Path(folder) / "scores.csv", float_format="%.9g")
        write_atomically(Path(folder) / "summary.json", json.dumps(self.summary(), indent=2) + "\n")
        write_atomically(Path(folder) / "report.html", comparison_page(self))


class LayerComparisons(dict[str, Comparison]):
    """One comparison for each layer, by the name of A's."""

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([result.to_frame().assign(layer=name) for name, result in self.items()], ignore_index=True)

    def save(self, folder: str | Path) -> None:
        """Write scores.csv for all layers, and a numbered folder with a page for each."""
        write_csv(self.to_frame(), Path(folder) / "scores.csv", float_format="%.9g")
        for number, (name, result) in enumerate(self.items(), start=1):
            result.save(Path(folder) / f"{number}_{''.join(c if c.isalnum() or c == '.' else '_' for c in name)}")


def chance_caution(chance: float) -> str:
    if chance < HIGH_CHANCE:
        return ""
    return (
        f"Shuffled rows already score {chance:.3f}, so high scores say little here. "
        "This happens when there are few points for the number of features; use more points."
    )


def require_settings(
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    neighbors: int | None = None,
    names: Sequence[str] | None = None,
) -> None:
    """The checks that need no features, to make before those are computed or read."""
    require_kernel(kernel, bandwidth)
    require_rate(false_alarm_rate)
    require(
        neighbors is None or (isinstance(neighbors, Integral) and not isinstance(neighbors, bool) and neighbors >= 1),
        f"neighbors must be a whole number of at least 1, not {neighbors!r}",
    )
    require(
        names is None
        or (isinstance(names, list | tuple) and len(names) == 2 and all(isinstance(n, str) for n in names)),
        f'names must be two strings, such as ("before", "after"), not {names!r}',
    )


def compare(
    a: Matrix,
    b: Matrix,
    baselines: Sequence[Matrix],
    ids: list[str],
    annotations: Mapping[str, Sequence[object]],
    *,
    kernel: str,
    bandwidth: float,
    false_alarm_rate: float,
    group_by: Sequence[str] | None = None,
    thumbnails: Thumbnails | None = None,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
    names: Sequence[str] | None = None,
    compared: Mapping[str, str] | None = None,
    inputs: Sequence[Path] = (),
) -> Comparison:
    """Score matrices whose rows are already aligned."""
    require_settings(
        kernel=kernel, bandwidth=bandwidth, false_alarm_rate=false_alarm_rate, neighbors=neighbors, names=names
    )
    if names is not None:
        a, b = replace(a, name=names[0]), replace(b, name=names[1])
    a, b, *baselines = (matrix.standardized(standardize) for matrix in (a, b, *baselines))
    table = pd.DataFrame(dict(annotations), index=range(len(ids)))
    table = table.rename(columns={name: f"{name} (metadata)" for name in _OUR_COLUMNS})
    for name in group_by or ():
        require(
            name in table, f"There is no column {name!r} to group by. The columns are: {', '.join(table) or 'none'}"
        )
    if group_by is None:
        group_by = [name for name in table if 1 < table[name].nunique() <= min(MAX_GROUPS, len(ids) // 2)]

    products = row_products(a, b, kernel, bandwidth)[2]
    warn_of_undefined(products.undefined, "a point at the centroid has no direction")
    scores = products.cosines().cpu().numpy()
    chance = products.chance()
    if caution := chance_caution(chance):
        warnings.warn(caution, PnkaWarning, stacklevel=3)
    noise = beyond_noise(a, b, baselines, false_alarm_rate, kernel, bandwidth) if baselines else None
    opinions = pd.DataFrame(index=range(len(ids)))
    if neighbors is not None:
        opinions["neighbor_overlap"] = torch.as_tensor(neighbor_overlap(a, b, neighbors)).cpu().numpy()
    if aligned_cosine:
        opinions["aligned_cosine"] = torch.as_tensor(procrustes.aligned_cosine(a, b)).cpu().numpy()
    return Comparison(
        scores=scores,
        cka=float(products.alignment()),
        chance=chance,
        kernel=kernel if kernel == "linear" else f"RBF, bandwidth {bandwidth:g}",
        ids=ids,
        annotations=table,
        noise=noise,
        false_alarm_rate=false_alarm_rate,
        group_by=list(group_by),
        spaces=(a, b),
        thumbnails=thumbnails,
        standardize=standardize,
        opinions=opinions,
        neighbor_count=neighbors,
        compared=dict(compared or {}),
        cautions=[caution] if caution else [],
        inputs=tuple(inputs),
    )
