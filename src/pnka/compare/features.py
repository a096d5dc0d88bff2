"""Compare features that are already in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from pnka.compare.comparison import compare
from pnka.compare.result import Comparison
from pnka.compare.scoring import Scoring, model_names
from pnka.errors import require
from pnka.points.in_memory import lined_up
from pnka.points.metadata import Metadata


def compare_features(
    A: Any,
    B: Any,
    *,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    baselines: Sequence[Any] = (),
    names: Sequence[str] | None = None,
    **options: Any,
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
        baselines: Features from other seeds of A. Points that changed by more than they do are flagged.
        names: What to call A and B.
        options: The fields of `Scoring`, such as `score`, `measures`, `group_by`, `kernel` and `standardize`.

    Returns:
        A `Comparison`, with (N,) `scores`, their `mean`, `cka` and the `chance` level.

    Raises:
        InputError: For rows that cannot be paired, repeated ids, non-finite values or constant features.
    """
    scoring = Scoring(**options)
    require(isinstance(baselines, list | tuple), "baselines must be a list of feature arrays, even if there is one")
    titles = [*model_names(names, "AB"), *(f"baselines[{index}]" for index in range(len(baselines)))]
    (a, b, *seeds), points = lined_up([A, B, *baselines], titles, ids, metadata)
    return compare([a, b], points, scoring, seeds)


def compare_many(
    features: Sequence[Any] | Mapping[str, Any],
    *,
    ids: Sequence[object] | None = None,
    metadata: Metadata | None = None,
    names: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Score how steadily several models represent each point, and whether one model stands apart.

    Args:
        features: Each model's (N, ...) features of the same points. A dict names them.
        names: What to call the models.

    The other arguments are those of `compare_features`.

    Returns:
        A `Comparison` whose scores are each point's means over all pairs. Its `matrix` has the mean unbiased score of
        each pair, and `odd_one_out` names a model that stands apart by more than chance.
    """
    scoring = Scoring(**options)
    require(isinstance(features, list | tuple | Mapping), "features must be a list or a dict, with an entry a model")
    require(len(features) >= 2, f"There must be two or more models, not {len(features)}")
    named = features if isinstance(features, Mapping) else {f"model {at}": own for at, own in enumerate(features)}
    matrices, points = lined_up(list(named.values()), model_names(names, list(map(str, named))), ids, metadata)
    return compare(matrices, points, scoring)
