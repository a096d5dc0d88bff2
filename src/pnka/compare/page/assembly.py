"""Gathers what a result's page shows of single points: their neighbors, pulls, places on the maps and pictures."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from pnka.compare.layers import ScoredLayers
from pnka.compare.page import maps
from pnka.compare.page.views import outline_of
from pnka.compare.scored import Scored
from pnka.explorer.content import Breakdown, Content, Map, Pulls, View
from pnka.explorer.document import render
from pnka.explorer.payload import MAX_GROUPS
from pnka.measures.changes import group_pulls, strongest_pulls
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.measures.rows import PlacedPoints
from pnka.points.thumbnails import Thumbnails

NEIGHBORS, MAX_NEIGHBORS = 8, 10
MAX_IN_FULL = 50_000  # up to here, every point has its neighbors and its picture
IN_DETAIL_BEYOND = 5_000
MAX_COSINES = 2 * MAX_IN_FULL**2  # computed to find neighbors, over all layers
MAX_LISTED = 200_000
MAX_SCORES = 4_000_000  # listed over all layers

PULLING_POINTS, PULLING_GROUPS = 3, 2  # shown on each side, toward and away
PULLING_COLUMNS = 4  # whose groups have pulls
MAX_PULLED = 30_000  # points that have their groups' pulls, over all views
MAX_PULLS, MIN_PULLED = 16_000_000, 100  # computed between single points, over all views; but for at least so many


def page_html(result: Scored | ScoredLayers, back: tuple[str, str] | None = None) -> str:
    """The page of a pair, of many models or of several layers.

    Args:
        back: The address and the text of a link at the top.
    """
    first = result.first if isinstance(result, ScoredLayers) else result
    scoring, total = first.scoring, len(first.ids)
    outline = outline_of(result)
    sharing = sum(view.pulling is not None for view in outline.views)
    views = [_with_pulls(view, sharing) for view in outline.views]
    ranked = _most_changed_anywhere(views)

    matrices = list(dict.fromkeys(side.features for view in views for side in view.sides))
    detailed = detailed_rows(ranked, len(matrices))
    # Beside a column of neighbor overlap, the neighbors are those that it counts.
    centered = scoring.k is None or scoring.standardize
    spaces = _spaces(matrices, detailed, scoring.k or NEIGHBORS, centered, first.pair.reference)
    neighbors = [space.neighbors.ravel() for space in spaces]
    linked = pd.unique(np.concatenate([detailed, *_examples(views), *neighbors]))
    content = Content(
        outline=replace(outline, views=views),
        maps=dict(zip(matrices, spaces, strict=True)),
        listed=np.union1d(ranked[: min(MAX_LISTED, MAX_SCORES // len(views))], linked),
        detailed=detailed,
        pictures=_pictures(first.points.pictures, np.arange(total) if total <= MAX_IN_FULL else linked[:MAX_IN_FULL]),
        standardized=scoring.standardize,
        centered_neighbors=centered,
        has_reference=first.pair.reference is not None,
        back=back,
    )
    return render(content)


def _most_changed_anywhere(views: Sequence[View]) -> np.ndarray:
    """(N,) rows, by the highest place that any view gives them."""
    best = np.argsort(views[0].ranking)
    for view in views[1:]:
        best = np.minimum(best, np.argsort(view.ranking))
    return np.argsort(best, kind="stable")


def detailed_rows(ranked: np.ndarray, spaces: int) -> np.ndarray:
    """The rows that get neighbors: all, or else the first and an even spread of the rest to hold them against."""
    total = len(ranked)
    count = min(total if total <= MAX_IN_FULL else IN_DETAIL_BEYOND, max(1, MAX_COSINES // (spaces * total)))
    lowest = count - count // 5
    spread = np.linspace(lowest, total - 1, count // 5).round().astype(int)
    return np.sort(np.concatenate([ranked[:lowest], ranked[spread]]))


def _examples(views: Sequence[View]) -> list[np.ndarray]:
    """The rows that axes and pulls refer to."""
    rows = [end for view in views for axis in view.axes for end in (axis.low, axis.high)]
    for view in views:
        if view.pulls is not None:
            rows += [view.pulls.rows, view.pulls.others.ravel()]
        rows += [breakdown.pulls.rows for breakdown in view.breakdowns if breakdown.pulls is not None]
    return rows


def _with_pulls(view: View, sharing: int) -> View:
    """Add the pulls of the points that changed most. `sharing` views share the limits."""
    pair = view.pulling
    if pair is None:
        return view
    rows = view.ranking[: max(MIN_PULLED, MAX_PULLS // (sharing * len(pair)))]
    pulled_by_groups = view.ranking[: MAX_PULLED // sharing] if pair.kernel == "linear" else rows
    breakdowns = [_with_group_pulls(own, pair, pulled_by_groups) for own in view.breakdowns[:PULLING_COLUMNS]]
    found = strongest_pulls(pair, rows, PULLING_POINTS)
    others, values = np.hstack([found.toward, found.away]), np.hstack([found.toward_pulls, found.away_pulls])
    pulls = Pulls(rows, np.where(others < 0, rows[:, None], others), np.nan_to_num(values))
    return replace(view, pulls=pulls, breakdowns=[*breakdowns, *view.breakdowns[PULLING_COLUMNS:]])


def _with_group_pulls(breakdown: Breakdown, pair: Pair, rows: np.ndarray) -> Breakdown:
    groups = pd.Index(breakdown.groups["group"][:MAX_GROUPS])
    pulls = np.nan_to_num(group_pulls(pair, groups.get_indexer(breakdown.members), rows))
    places = np.argsort(pulls, axis=1)
    if places.shape[1] > 2 * PULLING_GROUPS:
        places = np.hstack([places[:, :PULLING_GROUPS], places[:, -PULLING_GROUPS:]])
    return replace(breakdown, pulls=Pulls(rows, places, np.take_along_axis(pulls, places, axis=1)))


@torch.no_grad()
def _spaces(
    matrices: Sequence[Matrix], detailed: np.ndarray, k: int, centered: bool, among: np.ndarray | None
) -> list[Map]:
    first = matrices[0]
    k = min(k, MAX_NEIGHBORS, len(first if among is None else among) - 1)
    with full_precision(first.device):
        found = [_neighbors(matrix, detailed, k, centered, among) for matrix in matrices]
        positions = maps.aligned_projections([Directions(matrix) for matrix in matrices])
    if len(detailed) == len(first):
        positions = maps.gathered(positions, [neighbors for neighbors, _ in found])
    return [
        Map(np.column_stack([places.real, places.imag]), neighbors, cosines)
        for places, (neighbors, cosines) in zip(positions, found, strict=True)
    ]


def _neighbors(
    matrix: Matrix, rows: np.ndarray, k: int, centered: bool, among: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Their rows and their cosines. A row of zeros gets cosines of 0, which the page shows as having no neighbors."""
    progress = partial(tqdm, desc="neighbors for the page", leave=False, disable=None, delay=3)
    searched = Directions(matrix, centered, PlacedPoints.among(matrix, among).points)
    neighbors, cosines = nearest(searched, rows, k, progress, among)
    is_zero = Directions(replace(matrix, standardize=False), centered=False).directionless().cpu().numpy()
    cosines[is_zero[rows]] = 0
    return neighbors, cosines


def _pictures(thumbnails: Thumbnails | None, rows: np.ndarray) -> dict[int, str | None]:
    if thumbnails is None:
        return {}
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return dict(zip(rows.tolist(), pool.map(thumbnails, rows.tolist()), strict=True))
