"""From features to a result. `compare_features` and `compare_many` start here, and every other route ends here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch

from pnka.compare.cautions import cautions_of, require_no_packed_bits
from pnka.compare.odd_models import Baselines
from pnka.compare.result import Comparison, LayerComparison, ManyComparison, classes_of, compare_pair
from pnka.compare.scoring import BEYOND_DOMINANT, Options, Scoring, model_names, place_of
from pnka.errors import require, warn
from pnka.measures.centering import Centered
from pnka.measures.many import Many
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair, pairs_of
from pnka.measures.registry import MEASURES
from pnka.points.in_memory import lined_up
from pnka.points.metadata import Metadata
from pnka.points.points import Points

Facts = Mapping[str, str]  # what the features are, such as their layer and pooling
LayerFeatures = Mapping[str, Matrix]  # one model's (N, ...) features, by the name of their layer


def compare_features(
    A: Any,
    B: Any,
    *,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    id_column: str | None = None,
    baselines: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Score how similarly two sets of features represent each point.

    The result refers to the features and does not copy them, so leave them as they are while you use it.

    Args:
        A: (N, ...) features, one row a point: an array, a tensor, a DataFrame, or a Series of vectors.
        B: (N, ...) features of the same points, of any width. Rows are paired by position, but two pandas objects
            are joined by their index.
        ids: N distinct names for the points. By default A's index, the metadata's `id` column, or row numbers.
        metadata: Columns that describe the points: a DataFrame, a dict or a file. It is joined by the column or the
            index that holds the ids, and is otherwise in A's order. A column named `text` is shown as a point's text.
        id_column: The column or index to join the rows by, where that is in doubt. "none" pairs them by position.
        baselines: Features from other seeds of A. The change is then held against what retraining alone does.
        names: What to call A and B.
        options: Any of the `Options`, such as `score`, `measures`, `group_by`, `unit` and `standardize`.

    Returns:
        A `Comparison`, with its `conclusion` and (N,) `scores`.

    Raises:
        InputError: For rows that cannot be paired, repeated ids, non-finite values or constant features.
    """
    scoring = Scoring.of(options, compare_features)
    require(isinstance(baselines, list | tuple), "baselines must be a list of feature arrays, even if there is one")
    titles = [*model_names(names, "AB"), *(f"baselines[{index}]" for index in range(len(baselines)))]
    (a, b, *seeds), points = lined_up([A, B, *baselines], titles, ids, metadata, id_column)
    result = _score_two(a, b, points, scoring, seeds)
    _warn_of_doubts(result)
    return result


def compare_many(
    features: Sequence[Any] | Mapping[str, Any],
    *,
    against: str | None = None,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    id_column: str | None = None,
    names: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> ManyComparison:
    """Score how steadily several models represent each point, and whether any of them stands apart.

    Args:
        features: Each model's (N, ...) features of the same points. A dict names them.
        against: The name of one model, such as the last checkpoint, to compare each of the others with.
            By default, each is compared with all others.
        ids: As for `compare_features`.
        metadata: As for `compare_features`.
        id_column: As for `compare_features`.
        names: What to call the models.
        options: Any of the `Options`.

    Returns:
        A `ManyComparison`, with its `conclusion`, the `matrix` of the pairs, and each point's scores `by_model`.
    """
    scoring = Scoring.of(options, compare_many)
    require(isinstance(features, list | tuple | Mapping), "features must be a list or a dict, with an entry a model")
    require(len(features) >= 2, f"There must be two or more models, not {len(features)}")
    if not isinstance(features, Mapping):
        features = {f"model {place}": values for place, values in enumerate(features)}
    titles = model_names(names, [str(name) for name in features])
    matrices, points = lined_up(list(features.values()), titles, ids, metadata, id_column)
    result = _score_many(matrices, points, scoring, against=against)
    _warn_of_doubts(result)
    return result


def compare(
    matrices: Sequence[Matrix],
    points: Points,
    scoring: Scoring,
    baselines: Sequence[Matrix] = (),
    facts: Facts | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
    against: str | None = None,
) -> Comparison | ManyComparison:
    """Score the points, and warn of what can be said against the scores.

    Args:
        matrices: Each model's (N, ...) features, with a row for each of the `points` in their order.
        baselines: For two models, the same from other seeds of A.
        pairs: Of more than two models, the pairs to score. By default, all.
        against: The name of a model, to score only the pairs that it is in.
    """
    result: Comparison | ManyComparison
    if len(matrices) == 2 and against is None:
        result = _score_two(matrices[0], matrices[1], points, scoring, baselines, facts)
    else:
        require_no_baselines(baselines)
        result = _score_many(matrices, points, scoring, facts, pairs, against)
    _warn_of_doubts(result)
    return result


def score_layers(
    models: Sequence[tuple[str, LayerFeatures]],
    baselines: Sequence[LayerFeatures],
    points: Points,
    scoring: Scoring,
    facts: Mapping[str, Facts],
    against: str | None = None,
) -> LayerComparison:
    """Score the models at each of a list of layers.

    Args:
        models: Each model's name and its layers. All have the same keys, which the result gets.
        baselines: For two models, the same layers from other seeds of A.
        facts: By layer.
    """
    names = tuple(name for name, _ in models)
    at = {layer: [layers[layer] for _, layers in models] for layer in facts}
    if len(models) > 2 or against is not None:
        require_no_baselines(baselines)
        many = {layer: _score_many(at[layer], points, scoring, facts[layer], against=against) for layer in facts}
        result = LayerComparison.of(many, names)
    else:
        pairs = {(layer, layer): _pair(a, b, points, scoring) for layer, (a, b) in at.items()}
        cells, cautions = _score_cells(pairs, baselines, points, scoring, lambda layer, _: facts[layer])
        result = LayerComparison(cells, names, own_cautions=cautions)
    _warn_of_doubts(result)
    return result


def score_grid(
    models: Sequence[tuple[str, LayerFeatures]],
    points: Points,
    scoring: Scoring,
    facts: Callable[[str, str], Facts] = lambda a, b: {},
) -> LayerComparison:
    """Score each of A's layers against each of B's. A layer that is constant is left out, with a warning.

    Args:
        models: The name and the layers of A, of B, and of any baselines, which have A's layers.
        facts: Those of a cell, from the names of its layers.
    """
    (name_a, all_a), (name_b, all_b), *seeds = models
    of_a, of_b = _varying(name_a, all_a, scoring), _varying(name_b, all_b, scoring)
    rows = pairs_of(list(of_a.values()), list(of_b.values()), **scoring.pair_options(points))
    pairs = {(a, b): pair for a, row in zip(of_a, rows, strict=True) for b, pair in zip(of_b, row, strict=True)}
    cells, cautions = _score_cells(pairs, [layers for _, layers in seeds], points, scoring, facts)
    constant = [f"{name_a}, {layer}" for layer in all_a if layer not in of_a]
    constant += [f"{name_b}, {layer}" for layer in all_b if layer not in of_b]
    if constant:
        cautions += (f"These layers are the same for every point, and are left out: {'; '.join(constant)}",)
    result = LayerComparison(cells, (name_a, name_b), is_grid=True, own_cautions=cautions)
    _warn_of_doubts(result)
    return result


def require_no_baselines(baselines: Sequence[object]) -> None:
    """For a comparison that is not of a plain pair."""
    require(not baselines, "Baselines are for one pair of models. Otherwise, give the other seeds as models too.")


def _pair(a: Matrix, b: Matrix, points: Points, scoring: Scoring) -> Pair:
    a, b = a.standardized(scoring.standardize), b.standardized(scoring.standardize)
    return Pair(a, b, **scoring.pair_options(points))


def _score_two(
    a: Matrix, b: Matrix, points: Points, scoring: Scoring, seeds: Sequence[Matrix], facts: Facts | None = None
) -> Comparison:
    require_no_packed_bits([a, b, *seeds])
    pair = _pair(a, b, points, scoring)
    if not seeds:
        return compare_pair(pair, points, scoring, facts=facts)
    baselines = Baselines.of(pair, seeds)
    doubts = {"baselines": baselines.doubt} if baselines.doubt else {}
    return compare_pair(pair, points, scoring, baselines.used, facts, doubts)


def _score_cells(
    pairs: Mapping[tuple[str, str], Pair],
    seeds: Sequence[LayerFeatures],
    points: Points,
    scoring: Scoring,
    facts: Callable[[str, str], Facts],
) -> tuple[dict[tuple[str, str], Comparison], tuple[str, ...]]:
    """Each pair of layers' result, and any warning about the baselines."""
    cautions: tuple[str, ...] = ()
    if seeds:
        # Only the last layer shows whether a baseline is another seed, since earlier ones may be frozen.
        (last, _), pair = list(pairs.items())[-1]
        baselines = Baselines.of(pair, [layers[last] for layers in seeds])
        used = {matrix.name for matrix in baselines.used}
        seeds = [layers for layers in seeds if layers[last].name in used]
        cautions = (baselines.doubt,) if baselines.doubt else ()
    cells = {
        (a, b): compare_pair(pair, points, scoring, [layers[a] for layers in seeds], facts(a, b))
        for (a, b), pair in pairs.items()
    }
    return cells, cautions


def _varying(model: str, layers: LayerFeatures, scoring: Scoring) -> dict[str, Matrix]:
    kept = {}
    for layer, matrix in layers.items():
        named = replace(matrix, name=f"{model}, {layer}")
        if not Centered.of(named).is_constant():
            kept[layer] = named.standardized(scoring.standardize)
    require(kept, f"No layer of {model} varies from point to point. Check the layers and the inputs.")
    return kept


@torch.no_grad()
def _score_many(
    matrices: Sequence[Matrix],
    points: Points,
    scoring: Scoring,
    facts: Facts | None = None,
    places: Sequence[tuple[int, int]] | None = None,
    against: str | None = None,
) -> ManyComparison:
    names = tuple(matrix.name for matrix in matrices)
    require(len(set(names)) == len(names), f"The model {max(names, key=names.count)} is given more than once")
    require_no_packed_bits(matrices)
    target = None if against is None else place_of(against, names)
    scored = places or _places(len(names), target)
    many = Many([matrix.standardized(scoring.standardize) for matrix in matrices], **scoring.pair_options(points))
    agreements = many.agreement(scoring.chosen, scored)
    scores = {name: agreement.of_points for name, agreement in agreements.items()}
    scoring = scoring.settled(scores)
    shown = places[0] if places else min(scored, key=lambda pair: agreements[scoring.deciding].of_models[pair])

    # What can be said against a score lies in one model's features, so it is enough to see each model once.
    seen = [many.pair(*pair) for pair in _covering(len(names), shown)]
    doubts: dict[str, str] = {}
    for pair in seen:
        doubts = cautions_of(pair, scores, points.id_of, classes=classes_of(points)) | doubts
    if any(pair.beyond is not None for pair in seen):
        scores[BEYOND_DOMINANT] = np.mean([MEASURES[BEYOND_DOMINANT].scores(many.pair(*own)) for own in scored], axis=0)
    return ManyComparison(
        names=names,
        measures=pd.DataFrame(scores),
        compared={**(facts or {}), **points.facts},
        scoring=scoring,
        points=points,
        pair=seen[0],
        doubts=doubts,
        features=many,
        agreement=agreements["unbiased"],
        places=scored,
        target=target,
    )


def _places(count: int, target: int | None) -> list[tuple[int, int]]:
    """All pairs of `count` models, or the target with each of the others."""
    if target is None:
        return list(combinations(range(count), 2))
    return [(target, other) for other in range(count) if other != target]


def _covering(count: int, first: tuple[int, int]) -> list[tuple[int, int]]:
    """As few pairs as hold each of `count` models, starting with this one."""
    others = [place for place in range(count) if place not in first]
    if len(others) % 2:
        others.append(first[0])
    return [first, *zip(others[::2], others[1::2], strict=True)]


def _warn_of_doubts(result: Comparison | ManyComparison | LayerComparison) -> None:
    """The warnings about the points were given as they were read."""
    points = result.first.points if isinstance(result, LayerComparison) else result.points
    for caution in result.cautions:
        if caution not in points.cautions:
            warn(caution)
