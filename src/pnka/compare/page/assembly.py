"""Gathers what the page shows from one or more comparisons of the same points."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from pnka.compare.page import coverage, maps
from pnka.compare.page.breakdowns import breakdowns_of
from pnka.errors import require
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.precision import full_precision
from pnka.points.thumbnails import Thumbnails
from pnka.report.explorer import Breakdown, Content, Space, View, render

if TYPE_CHECKING:
    from pnka.compare.result import Comparison

NEIGHBORS, MAX_NEIGHBORS = 8, 10


def comparison_page(comparison: "Comparison") -> str:
    """The HTML of a page for exploring the points of one comparison."""
    return layers_page({("", ""): comparison})


def layers_page(cells: Mapping[tuple[str, str], "Comparison"]) -> str:
    """The HTML of one page for several comparisons of the same points, with the same annotations and settings.

    Args:
        cells: By the names of A's and B's layer. All pairs of two lists make a heat map, and anything else a curve.
            If the mapping has `cautions` of its own, they are shown too.
    """
    comparisons = dict(cells)
    require(comparisons, "There are no layers to show")
    first = next(iter(comparisons.values()))
    matrices = {
        (side, layers[side]): comparison.spaces[side] for layers, comparison in comparisons.items() for side in (0, 1)
    }
    mean_scores = pd.DataFrame(np.column_stack([cell.scores for cell in comparisons.values()])).mean(axis=1)
    ranked = np.argsort(mean_scores.to_numpy(), kind="stable")
    detailed = coverage.detailed_rows(ranked, len(matrices))
    # Beside a column of neighbor overlap, the neighbors are those that it counts.
    centered = first.neighbor_count is None or first.standardize
    spaces = _spaces(matrices, detailed, first.neighbor_count or NEIGHBORS, centered)
    linked = coverage.linked_rows(detailed, [space.neighbors for space in spaces.values()])
    members = first.group_columns()
    views = [
        _view(cell, (a, b), (spaces[0, a], spaces[1, b]), breakdowns_of(cell, members, alone=len(comparisons) == 1))
        for (a, b), cell in comparisons.items()
    ]
    in_views = {caution for view in views for caution in view.cautions}
    return render(
        Content(
            views=views,
            cautions=[caution for caution in getattr(cells, "cautions", []) if caution not in in_views],
            listed=coverage.listed_rows(ranked, linked, len(views)),
            detailed=detailed,
            pictures=_pictures(first.thumbnails, coverage.pictured_rows(len(ranked), linked)),
            kernel=first.kernel,
            standardized=first.standardize,
            centered_neighbors=centered,
            overlap_neighbors=first.neighbor_count,
            false_alarm_rate=None if first.noise is None else first.false_alarm_rate,
            can_flag=first.can_flag,
        )
    )


@torch.no_grad()
def _spaces(
    matrices: dict[tuple[int, str], Matrix], detailed: np.ndarray, k: int, centered: bool
) -> dict[tuple[int, str], Space]:
    first = next(iter(matrices.values()))
    with full_precision(first.device):
        directions = [Directions(matrix) for matrix in matrices.values()]
        searched = directions if centered else [Directions(matrix, centered=False) for matrix in matrices.values()]
        progress = partial(tqdm, desc="neighbors for the page", leave=False, disable=None, delay=3)
        found = [nearest(space, detailed, min(k, MAX_NEIGHBORS, len(first) - 1), progress) for space in searched]
        positions = maps.aligned_projections(directions)
    if len(detailed) == len(first):
        positions = maps.gathered(positions, [neighbors for neighbors, _ in found])
    return {
        key: Space(np.column_stack([places.real, places.imag]), neighbors, cosines)
        for key, places, (neighbors, cosines) in zip(matrices, positions, found, strict=True)
    }


def _view(
    comparison: "Comparison", layers: tuple[str, str], spaces: tuple[Space, Space], breakdowns: list[Breakdown]
) -> View:
    return View(
        names=comparison.names,
        layers=layers,
        spaces=spaces,
        points=comparison.to_frame(),
        cka=comparison.cka,
        chance=comparison.chance,
        unchanged=comparison.unchanged,
        compared=comparison.compared,
        cautions=comparison.cautions,
        breakdowns=breakdowns,
    )


def _pictures(thumbnails: Thumbnails | None, rows: np.ndarray) -> dict[int, str | None]:
    if thumbnails is None:
        return {}
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return dict(zip(rows.tolist(), pool.map(thumbnails, rows.tolist()), strict=True))
