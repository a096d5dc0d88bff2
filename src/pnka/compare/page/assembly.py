"""Gathers what the page shows from one or more comparisons of the same points."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from pnka.compare import headline
from pnka.compare.page import maps
from pnka.compare.scored import Scored
from pnka.errors import require
from pnka.explorer.content import Breakdown, Content, Map, View
from pnka.explorer.document import render
from pnka.measures.directions import Directions, nearest
from pnka.measures.matrix import Matrix
from pnka.measures.precision import full_precision
from pnka.measures.registry import MEASURES
from pnka.measures.rows import PlacedPoints
from pnka.points.thumbnails import Thumbnails

NEIGHBORS, MAX_NEIGHBORS = 8, 10
MAX_IN_FULL = 50_000  # up to here, every point has its neighbors and its picture
IN_DETAIL_BEYOND = 5_000
MAX_COSINES = 2 * MAX_IN_FULL**2  # computed to find neighbors, over all layers
MAX_LISTED = 200_000
MAX_SCORES = 4_000_000  # listed over all layers


def page_html(
    cells: Mapping[tuple[str, str], Scored], cautions: Sequence[str] = (), back: tuple[str, str] | None = None
) -> str:
    """One page for any number of comparisons of the same points, with the same scoring.

    Args:
        cells: By the names of A's and B's layer. All pairs of two lists make a heat map, and anything else a curve.
        cautions: About the cells together.
        back: The address and the text of a link at the top.
    """
    require(cells, "There are no layers to show")
    first = next(iter(cells.values()))
    scoring = first.scoring
    matrices = {
        (side, layers[side]): comparison.spaces[side] for layers, comparison in cells.items() for side in (0, 1)
    }
    mean_scores = pd.DataFrame(np.column_stack([cell.scores for cell in cells.values()])).mean(axis=1)
    ranked = np.argsort(mean_scores.to_numpy(), kind="stable")
    detailed = detailed_rows(ranked, len(matrices))
    # Beside a column of neighbor overlap, the neighbors are those that it counts.
    centered = scoring.k is None or scoring.standardize
    spaces = _spaces(matrices, detailed, scoring.k or NEIGHBORS, centered, first.pair.reference)
    linked = pd.unique(np.concatenate([detailed, *(space.neighbors.ravel() for space in spaces.values())]))
    pictured = np.arange(len(ranked)) if len(ranked) <= MAX_IN_FULL else linked[:MAX_IN_FULL]
    views = [
        _view(cell, (a, b), (spaces[0, a], spaces[1, b]), _breakdowns(cell, alone=len(cells) == 1))
        for (a, b), cell in cells.items()
    ]
    in_views = {caution for view in views for caution in view.cautions}
    return render(
        Content(
            views=views,
            cautions=[caution for caution in cautions if caution not in in_views],
            listed=np.union1d(ranked[: min(MAX_LISTED, MAX_SCORES // len(views))], linked),
            detailed=detailed,
            pictures=_pictures(first.points.pictures, pictured),
            score=MEASURES[scoring.score],
            meanings={name: text for cell in cells.values() for name, text in headline.meanings(cell).items()},
            standardized=scoring.standardize,
            centered_neighbors=centered,
            has_reference=first.pair.reference is not None,
            matrix=None if first.models is None else first.matrix,
            back=back,
        )
    )


def detailed_rows(ranked: np.ndarray, spaces: int) -> np.ndarray:
    """The rows that get neighbors: all, or else the lowest and an even spread of the rest to hold them against."""
    total = len(ranked)
    count = min(total if total <= MAX_IN_FULL else IN_DETAIL_BEYOND, max(1, MAX_COSINES // (spaces * total)))
    lowest = count - count // 5
    spread = np.linspace(lowest, total - 1, count // 5).round().astype(int)
    return np.sort(np.concatenate([ranked[:lowest], ranked[spread]]))


@torch.no_grad()
def _spaces(
    matrices: dict[tuple[int, str], Matrix], detailed: np.ndarray, k: int, centered: bool, among: np.ndarray | None
) -> dict[tuple[int, str], Map]:
    first = next(iter(matrices.values()))
    k = min(k, MAX_NEIGHBORS, len(first if among is None else among) - 1)
    with full_precision(first.device):
        directions = [Directions(matrix) for matrix in matrices.values()]
        progress = partial(tqdm, desc="neighbors for the page", leave=False, disable=None, delay=3)
        found = []
        for matrix in matrices.values():
            searched = Directions(matrix, centered, PlacedPoints.among(matrix, among).points)
            neighbors, cosines = nearest(searched, detailed, k, progress, among)
            is_zero = Directions(replace(matrix, standardize=False), centered=False).directionless().cpu().numpy()
            cosines[is_zero[detailed]] = 0  # which the page shows as having no neighbors
            found.append((neighbors, cosines))
        positions = maps.aligned_projections(directions)
    if len(detailed) == len(first):
        positions = maps.gathered(positions, [neighbors for neighbors, _ in found])
    return {
        key: Map(np.column_stack([places.real, places.imag]), neighbors, cosines)
        for key, places, (neighbors, cosines) in zip(matrices, positions, found, strict=True)
    }


def _view(comparison: Scored, layers: tuple[str, str], spaces: tuple[Map, Map], breakdowns: list[Breakdown]) -> View:
    return View(
        names=(comparison.pair.a.name, comparison.pair.b.name),
        layers=layers,
        spaces=spaces,
        points=comparison.to_frame(),
        scores=comparison.scores,
        cka=comparison.pair.cka,
        chance=comparison.pair.chance if comparison.scoring.score == "pnka" else None,
        alike=comparison.same_geometry,
        figures=headline.figures(comparison),
        findings=headline.findings(comparison),
        compared=headline.facts(comparison),
        cautions=comparison.cautions,
        breakdowns=breakdowns,
    )


def _breakdowns(comparison: Scored, alone: bool) -> list[Breakdown]:
    """By each column of groups, or else by clusters of changed points; and with baselines, by `beyond_noise`.

    Clusters are only for a comparison that is `alone` on its page: they could not be followed through the layers.
    """
    groups, members = comparison.groups(), comparison.members
    by_column = {name: groups[groups["column"] == name] for name in groups["column"].unique()}
    breakdowns = [
        Breakdown(name, members[name], own, headline.groups_finding(comparison, own)) for name, own in by_column.items()
    ]
    if alone and not breakdowns and len(clusters := comparison.clusters()):
        breakdowns.append(_by_cluster(clusters, len(members)))
    if comparison.noise is not None and comparison.can_flag:
        flags = comparison.noise[["beyond_noise"]].astype(str)
        levels = comparison.groups_by(flags)[["group", "points", "mean", "low", "high"]]
        breakdowns.append(Breakdown("beyond_noise", flags.beyond_noise, levels))
    return breakdowns


def _by_cluster(clusters: pd.DataFrame, total: int) -> Breakdown:
    groups = clusters.assign(group=clusters["cluster"].astype(str), typical=[rows[0] for rows in clusters["rows"]])
    members = np.full(total, None)
    for name, rows in zip(groups["group"], groups["rows"], strict=True):
        members[rows] = name
    return Breakdown("cluster of changed points", pd.Series(members), groups)


def _pictures(thumbnails: Thumbnails | None, rows: np.ndarray) -> dict[int, str | None]:
    if thumbnails is None:
        return {}
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return dict(zip(rows.tolist(), pool.map(thumbnails, rows.tolist()), strict=True))
