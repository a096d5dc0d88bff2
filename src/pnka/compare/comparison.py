"""From features whose rows are aligned to a `Comparison`. Every way of comparing ends here."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from pnka.compare.cautions import chance_caution, dominance_caution, same_values, undefined_caution, what_dominates
from pnka.compare.groups import chosen_columns
from pnka.compare.noise import FALSE_ALARM_RATE, beyond_noise
from pnka.compare.result import ROUNDING, Comparison, LayerComparisons
from pnka.compare.settings import Settings
from pnka.errors import PnkaWarning, require
from pnka.measures import neighbors as neighbor_measures
from pnka.measures import procrustes
from pnka.measures.dominance import Dominance
from pnka.measures.matrix import Matrix, paired, require_paired
from pnka.measures.pairs import score_pairs
from pnka.measures.rows import RowProducts
from pnka.points.thumbnails import Thumbnails

__all__ = ["Comparison", "LayerComparisons", "compare"]

_OUR_COLUMNS = ("id", "pnka", "neighbor_overlap", "aligned_cosine", "seed_pnka", "drop", "p_value", "beyond_noise")


def compare(
    a: Matrix,
    b: Matrix,
    baselines: Sequence[Matrix],
    ids: list[str],
    annotations: Mapping[str, Sequence[object]],
    *,
    kernel: str = "linear",
    bandwidth: float = 1.0,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    group_by: Sequence[str] | None = None,
    thumbnails: Thumbnails | None = None,
    standardize: bool = False,
    neighbors: int | None = None,
    aligned_cosine: bool = False,
    names: Sequence[str] | None = None,
    compared: Mapping[str, str] | None = None,
    inputs: Sequence[Path] = (),
    cautions: Sequence[str] = (),
) -> Comparison:
    """Score matrices whose rows are already aligned. `compare_features` describes the settings.

    Args:
        names: What to call A and B, in place of the matrices' names.
        compared: What was compared, in the order to show it.
        inputs: The files that were read.
        cautions: Warnings that the caller has already given, to keep with the result.
    """
    settings = Settings(
        kernel=kernel,
        bandwidth=bandwidth,
        standardize=standardize,
        neighbors=neighbors,
        aligned_cosine=aligned_cosine,
        false_alarm_rate=false_alarm_rate,
        names=names,
    )
    if names is not None:
        a, b = replace(a, name=names[0]), replace(b, name=names[1])
    a, b, *baselines = (matrix.standardized(standardize) for matrix in (a, b, *baselines))
    for other in (b, *baselines):
        require_paired(a, other)
    settings.require_enough(len(a))
    points = Points.of(ids, annotations, group_by, thumbnails, inputs)
    scored = score_pairs([a], [b], kernel, bandwidth)
    shares = scored.first[0], scored.second[0]
    result = assemble((a, b), scored.products[0][0], shares, baselines, points, settings, compared or {})
    warn(result.cautions)
    return replace(result, cautions=[*cautions, *result.cautions])


@dataclass(frozen=True, eq=False)
class Points:
    """What is known of the points, whichever features they are scored by."""

    ids: list[str]
    annotations: pd.DataFrame
    group_by: list[str]
    thumbnails: Thumbnails | None
    inputs: tuple[Path, ...]

    @classmethod
    def of(
        cls,
        ids: list[str],
        annotations: Mapping[str, Sequence[object]],
        group_by: Sequence[str] | None,
        thumbnails: Thumbnails | None,
        inputs: Sequence[Path],
    ) -> "Points":
        columns = {}
        for name, values in annotations.items():
            while name in _OUR_COLUMNS or name in columns:
                name = f"{name} (metadata)"
            columns[name] = values
        table = pd.DataFrame(columns, index=range(len(ids)))
        return cls(ids, table, chosen_columns(table, group_by), thumbnails, tuple(Path(p).absolute() for p in inputs))

    def ids_of(self, chosen: np.ndarray) -> list[str]:
        return [self.ids[row] for row in np.flatnonzero(chosen)]


@torch.no_grad()
def assemble(
    spaces: tuple[Matrix, Matrix],
    products: RowProducts,
    shares: tuple[Dominance, Dominance],
    baselines: Sequence[Matrix],
    points: Points,
    settings: Settings,
    compared: Mapping[str, str],
) -> Comparison:
    """Everything that follows from one pair's products. The cautions are recorded, and not yet given as warnings."""
    a, b = spaces
    scores, chance = products.cosines().cpu().numpy(), products.chance()
    require(
        np.isfinite(scores).any(), f"Every point is at the centroid of {a.name} or of {b.name}, so none has a score"
    )
    all_one = bool(np.nanmin(scores) >= 1 - ROUNDING)
    dominant = [finding for finding in map(what_dominates, spaces, shares) if finding]
    if dominant and all_one and same_values(a, b):
        dominant = []
    opinions = _opinions(a, b, settings)
    found = [
        undefined_caution(points.ids_of(np.isnan(scores)), "PNKA", "a point at the centroid has no direction"),
        chance_caution(chance),
        dominance_caution(dominant, settings.standardize),
    ]
    if settings.neighbors is not None:
        lacking = points.ids_of(opinions.neighbor_overlap.isna().to_numpy())
        found.append(undefined_caution(lacking, "The neighbor overlap", "a row of zeros has no cosine"))
        found.append(neighbor_measures.many_neighbors_caution(settings.neighbors, len(a)))
    noise = None
    if baselines:
        noise = beyond_noise(a, b, baselines, settings.false_alarm_rate, settings.kernel, settings.bandwidth)
    return Comparison(
        scores=scores,
        cka=float(products.alignment()),
        chance=chance,
        unchanged=all_one and not dominant,
        top_direction_share=(shares[0].direction, shares[1].direction),
        kernel="linear" if settings.kernel == "linear" else f"RBF, bandwidth {settings.bandwidth:g}",
        standardize=bool(settings.standardize),
        ids=points.ids,
        annotations=points.annotations,
        opinions=opinions,
        neighbor_count=settings.neighbors,
        noise=noise,
        baseline_count=len(baselines),
        false_alarm_rate=settings.false_alarm_rate,
        group_by=points.group_by,
        compared=dict(compared),
        cautions=[caution for caution in found if caution],
        spaces=spaces,
        thumbnails=points.thumbnails,
        inputs=points.inputs,
    )


def _opinions(a: Matrix, b: Matrix, settings: Settings) -> pd.DataFrame:
    columns = {}
    if settings.neighbors is not None:
        columns["neighbor_overlap"] = neighbor_measures.overlap(*paired(a, b), [settings.neighbors])[0]
    if settings.aligned_cosine:
        columns["aligned_cosine"] = procrustes.cosines(*paired(a, b))
    return pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()}, index=range(len(a)))


def warn(texts: Iterable[str]) -> None:
    """Shown as coming from the caller of the public function."""
    for text in texts:
        warnings.warn(text, PnkaWarning, stacklevel=4)
