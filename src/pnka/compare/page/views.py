"""The views of a result that its page offers: one for a pair, and one for each layer, model or pair of models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pnka.compare import headline
from pnka.compare.conclusion import conclude, focus_of, named_axis
from pnka.compare.groups import ranked_groups
from pnka.compare.layers import Layers, ScoredLayers
from pnka.compare.scored import Scored, ScoredModels, ScoredPair, clustering, model_column, ranked_by
from pnka.compare.scoring import ALWAYS
from pnka.explorer.content import Axis, Breakdown, Curve, Grid, Outline, Side, View
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.measures.rows import ACCURACY
from pnka.points.groups import CLUSTER

Places = tuple[int, int]  # two models' positions among many

MAX_PAIRS = 66  # of many models, that get a view each: those of twelve
# Axes, pulls and tests of groups cost several times what the scores did, so only some of many views get them.
MAX_EXPLAINED, MAX_EXPLAINED_FEATURES = 30, 20_000_000
UNTESTED = "These groups are not tested against noise. The lowest mean comes first."


def outline_of(result: Scored | ScoredLayers) -> Outline:
    """What the page shows of a result, but for the neighbors and pulls of single points."""
    if isinstance(result, ScoredLayers):
        return _of_layers(result)
    if isinstance(result, ScoredModels):
        return _of_models(result)
    view = _explained(_view(result, _tested(result)), result)
    return Outline(result.names, conclude(result), result.cautions, headline.meanings(result), [view])


def _view(result: Scored, breakdowns: Sequence[Breakdown], title: str = "") -> View:
    """The result's own scores. Those of many models are means over their pairs."""
    score, points = result.scoring.deciding, result.to_frame()
    ranking, is_ascending = ranked_by(result)
    if isinstance(result, ScoredModels):
        shown = next(places for places in result.places if result.pair_of(*places).sides == result.pair.sides)
        sides, chance = _sides_among(result, shown), {"unbiased": 0.0}
    else:
        sides = Side("A", result.names[0], result.pair.a), Side("B", result.names[1], result.pair.b)
        chance = {"unbiased": 0.0, "pnka": result.pair.chance}
    return View(
        title=title,
        sides=sides,
        points=points,
        score=score,
        score_title=MEASURES[score].title,
        ranked_by=(ranking, not is_ascending),
        flags=_flags(result),
        chance=chance.get(score),
        alike=result.same_geometry,
        is_pair=isinstance(result, ScoredPair),
        compared=headline.facts(result),
        breakdowns=breakdowns,
        figures=headline.figures(result),
    )


def _flags(result: Scored) -> dict[str, np.ndarray]:
    flags = {}
    if isinstance(result, ScoredPair) and result.noise is not None:
        flags["beyond noise"] = result.noise.beyond_noise.to_numpy()
    if result.changed_outputs is not None:
        flags["output changed"] = result.changed_outputs
    if result.pair.reference is not None:
        flags["outside the reference"] = ~_is_reference(result)
    return flags


def _is_reference(result: Scored) -> np.ndarray:
    return np.isin(np.arange(len(result.ids)), result.pair.reference_rows)


def _explained(view: View, result: Scored) -> View:
    """The view with the axes of the change, if the result has any. It is marked as one that is to get pulls."""
    if not isinstance(result, ScoredPair) or result.same_geometry:
        return view
    axes = _axes(result, taken=[*view.points, *(breakdown.name for breakdown in view.breakdowns)])
    return replace(view, axes=axes, pulling=result.pair)


def _axes(result: ScoredPair, taken: Sequence[str]) -> list[Axis]:
    """`taken` are the names of the other columns."""
    if result.pair.kernel != "linear":
        return []
    positions, ids = result.axis_positions(), pd.Index(result.ids)
    return [
        Axis(
            name=f"axis {axis.Index} of the change" if f"axis {axis.Index}" in taken else f"axis {axis.Index}",
            share=axis.share,
            stronger_in=axis.stronger_in,
            is_named=axis.Index == 1 and named_axis(result),
            positions=positions[axis.Index].to_numpy(),
            low=ids.get_indexer(axis.low),
            high=ids.get_indexer(axis.high),
        )
        for axis in result.axes().itertuples()
    ]


def _affordable(pair: Pair) -> int:
    """How many pairs of this size can be explained."""
    features = len(pair) * (pair.a.width + pair.b.width)
    return max(1, min(MAX_EXPLAINED, MAX_EXPLAINED_FEATURES // features))


def _tested(result: Scored, groups: pd.DataFrame | None = None) -> list[Breakdown]:
    """By each column, that of the strongest finding first. `groups` stand in for the result's own."""
    groups = result.groups() if groups is None else groups
    return [
        _breakdown(result, str(column), own, headline.groups_finding(result, own))
        for column, own in groups.groupby("column", sort=False)
    ]


def _untested(result: Scored, scores: pd.Series) -> list[Breakdown]:
    breakdowns = []
    for column, members in result.members.items():
        groups = scores.groupby(members.rename("group")).agg(points="count", mean="mean")
        groups = groups.dropna().sort_values("mean").reset_index()
        breakdowns.append(_breakdown(result, str(column), groups, UNTESTED))
    return [breakdown for breakdown in breakdowns if len(breakdown.groups)]


def _breakdown(result: Scored, column: str, groups: pd.DataFrame, finding: str) -> Breakdown:
    members = result.members[column]
    if result.pair.reference is not None:
        only_controls = pd.Series(_is_reference(result)).groupby(members).all()
        groups = groups.assign(is_reference=groups["group"].map(only_controls))
    if column == CLUSTER and (clusters := clustering(result)):
        groups = groups.assign(typical=[clusters.rows(name)[0] for name in groups["group"]])
    return Breakdown(column, members, groups, finding)


def _of_layers(result: ScoredLayers) -> Outline:
    keys, score = list(result.cells), result.first.scoring.deciding
    opening = focus_of(result)
    explained = {opening, *result.matched} if len(keys) > _affordable(result.first.pair) else set(keys)
    views = [_layer_view(result, layers, layers in explained) for layers in keys]
    for place, layers in enumerate(keys):
        if layers in explained and layers != opening:  # which the page's own conclusion is about
            views[place] = replace(views[place], conclusion=conclude(result.cells[layers]))

    measures = {f"mean {views[0].score_title}": [view.scores.mean() for view in views]}
    if isinstance(result.first, ScoredPair):
        measures["CKA"] = [cell.cka for cell in result.cells.values()]
        if score == "pnka":
            measures["chance level"] = [cell.chance for cell in result.cells.values()]
    return Outline(
        names=result.names,
        conclusion=conclude(result),
        cautions=[*result.first.points.cautions, *result.own_cautions],
        meanings={name: text for cell in result.cells.values() for name, text in headline.meanings(cell).items()},
        views=views,
        opening=keys.index(opening),
        overview=_layers_overview(result, measures) if len(keys) > 1 else None,
    )


def _layer_view(result: ScoredLayers, layers: Layers, is_explained: bool) -> View:
    cell, (of_a, of_b) = result.cells[layers], layers
    if clustering(result.first) is None:
        breakdowns = _tested(cell)
    elif is_explained:
        # Each layer has other clusters, so a filter on one layer's must not pass for a filter on another's.
        breakdowns = [replace(own, name=f"cluster in {of_a}") if own.name == CLUSTER else own for own in _tested(cell)]
    else:
        breakdowns = []
    view = _view(cell, breakdowns, f"{of_a} against {of_b}" if result.is_grid else of_a)
    constants = {"layer_a": of_a, "layer_b": of_b} if result.is_grid else {"layer": of_a}
    points = view.points.rename(columns={name: f"{name} (metadata)" for name in constants})
    view = replace(view, points=points, constants=constants, cautions=list(cell.doubts.values()))
    return _explained(view, cell) if is_explained else view


def _layers_overview(result: ScoredLayers, measures: Mapping[str, list[float]]) -> Curve | Grid:
    """`measures` have a value for each cell."""
    keys, (of_a, of_b) = list(result.cells), result.layers
    if not result.is_grid:
        return Curve("layer", shortened(of_a), list(range(len(keys))), measures)
    cells = [[keys.index((a, b)) for b in of_b] for a in of_a]
    return Grid(
        noun="layer",
        corner="A ↓  B →",
        rows=shortened(of_a),
        columns=shortened(of_b),
        cells=cells,
        measures={name: np.array(values)[cells] for name, values in measures.items()},
        scored_columns=len(of_b),
        matched=[keys.index(layers) for layers in result.matched],
    )


def shortened(names: Iterable[str]) -> list[str]:
    """Without the leading parts that all share, but keeping two: `transformer.h.0` becomes `h.0`."""
    paths = [name.split(".") for name in names]
    while all(len(path) > 2 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    return [".".join(path) or "output" for path in paths]


def _of_models(result: ScoredModels) -> Outline:
    """The mean over all pairs, then each model's own scores, then each pair's if there are few."""
    names, matrix = result.names, result.matrix.to_numpy()
    overall = _view(result, _tested(result), "all models: the mean over their pairs")
    explained = sorted(result.places, key=matrix.__getitem__)[: _affordable(result.pair)]
    models = [model for model in range(len(names)) if model != result.target]
    own_views = [_model_view(result, overall, model, explained) for model in models]
    views = [overall, *own_views]

    overview: Curve | Grid
    if result.target is None:
        has_few = len(result.places) <= MAX_PAIRS
        paired = {
            places: _pair_view(result, overall, places, explained) for places in result.agreement.of_pairs if has_few
        }
        overview = _models_grid(result, {places: number for number, places in enumerate(paired, start=len(views))})
        views += paired.values()
    else:
        means = {f"mean unbiased score against {result.against}": [view.scores.mean() for view in own_views]}
        overview = Curve("model", [names[model] for model in models], list(range(1, len(views))), means)

    # It opens on the model that stands apart, whose own scores show where it differs.
    opening = next((number for number, model in enumerate(models, start=1) if names[model] == result.odd_one_out), 0)
    return Outline(names, conclude(result), result.cautions, headline.meanings(result), views, opening, overview)


def _models_grid(result: ScoredModels, pair_views: Mapping[Places, int]) -> Grid:
    """A first column of each model's own mean, then the matrix. A pair that has no view opens that of its row."""
    count = len(result.names)
    cells: list[list[int | None]] = [[1 + model, *[None] * count] for model in range(count)]
    for first, second in result.places:
        cells[first][1 + second] = pair_views.get((first, second), 1 + first)
        cells[second][1 + first] = pair_views.get((first, second), 1 + second)
    between = np.where(np.eye(count), np.nan, result.matrix)
    return Grid(
        noun="model",
        corner="against",
        rows=result.names,
        columns=["others", *result.names],
        cells=cells,
        measures={"mean unbiased score": np.column_stack([result.by_model.mean(), between])},
        scored_columns=1 + count if pair_views else 1,
        apart=result.odd_models,
    )


def _model_view(result: ScoredModels, overall: View, model: int, explained: Sequence[Places]) -> View:
    """One model's own scores. Its map stands beside that of the partner which is most like the rest."""
    name, means = result.names[model], result.by_model.mean().to_numpy()
    scored = [places for places in result.places if model in places]
    partners = [other for places in scored for other in places if other != model]
    shown = max(partners, key=means.__getitem__), model
    is_explained = set(scored) <= set(explained) or name in result.odd_models
    pairs = [result.pair_of(other, model) for other in partners]
    against = result.names[partners[0]] if len(partners) == 1 else "the others"
    view = replace(overall, title=f"{name} against {against}", sides=_sides_among(result, shown))
    return _with_scores(result, view, model_column(name), pairs, is_explained)


def _pair_view(result: ScoredModels, overall: View, places: Places, explained: Sequence[Places]) -> View:
    first, second = (result.names[model] for model in places)
    column = model_column(f"{first} and {second}")
    points = overall.points.assign(**{column: result.agreement.of_pairs[places]})
    view = replace(overall, title=f"{first} and {second}", sides=_sides_among(result, places), points=points)
    return _with_scores(result, view, column, [result.pair_of(*places)], places in explained)


def _with_scores(result: ScoredModels, view: View, column: str, pairs: Sequence[Pair], is_explained: bool) -> View:
    """Turn a view of all models into that of one `column`, which is the mean unbiased score of these `pairs`."""
    scores = view.points[column]
    if is_explained:
        breakdowns = _tested(result, ranked_groups(pairs, result.members, scores=scores.to_numpy()))
    else:
        breakdowns = _untested(result, scores)
    view = replace(
        view,
        score=column,
        score_title=MEASURES["unbiased"].title,
        ranked_by=(column, False),
        chance=0.0,
        alike=bool(scores.min() >= 1 - ACCURACY),
        is_pair=len(pairs) == 1,
        breakdowns=breakdowns,
        figures=[("mean unbiased score", f"{scores.mean():z.4f}", view.title)],
    )
    if not (is_explained and view.is_pair) or view.alike:
        return view
    alone = ScoredPair(
        names=tuple(side.name for side in view.sides),
        measures=pd.DataFrame({name: MEASURES[name].scores(pairs[0]) for name in ALWAYS}),
        compared=result.compared,
        scoring=replace(result.scoring, score=None),
        points=result.points,
        pair=pairs[0],
        doubts={},
    )
    return _explained(view, alone)


def _sides_among(result: ScoredModels, places: Places) -> tuple[Side, Side]:
    pair, (first, second) = result.pair_of(*places), places
    return Side("", result.names[first], pair.a), Side("", result.names[second], pair.b)
