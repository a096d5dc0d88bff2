"""What a comparison found, in at most five plain sentences.

They answer, in this order: how much changed, and against what yardstick; which inputs; what the change is; and what
follows. A sentence on the inputs themselves comes last, or first if the features had to be flattened.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from pnka.compare.cautions import DOMINANCE
from pnka.compare.groups import MARGIN
from pnka.compare.headline import score_text
from pnka.compare.layers import ScoredLayers
from pnka.compare.noise import can_flag
from pnka.compare.odd_models import is_chance, standing_apart
from pnka.compare.scored import IN_REFERENCE, Scored, ScoredModels, ScoredPair, clustering, scored_pairs
from pnka.compare.scoring import BEYOND_DOMINANT
from pnka.compare.vectors import compare_vectors
from pnka.measures.neighbors import neighbors_kept
from pnka.measures.pair import Pair
from pnka.points.groups import CLUSTER

Found = TypeVar("Found")
# Noise, rounding and other seeds give the first axis up to a fifth of the change, or two axes of one size.
LEAST_SHARE, LEAST_LEAD = 0.25, 2
HUGE_RATIO = 100  # beyond it, the other points have hardly moved, and the number says nothing
QUOTED_LENGTH = 60
SCALE = "(1 is alike, 0 unrelated)"
UNCHANGED = "nothing changed beyond rounding: the features have the same values"
CHECK_THE_ORDER = "if the models are related, the cause may be that their rows are in different orders"


def _once(function: Callable[[Pair], Found]) -> Callable[[Pair], Found]:
    """The terminal, the summary and the page each conclude, and should not each pay for it."""
    known: WeakKeyDictionary[Pair, Found] = WeakKeyDictionary()

    def remembered(pair: Pair) -> Found:
        if pair not in known:
            known[pair] = function(pair)
        return known[pair]

    return remembered


_is_chance = _once(is_chance)
_neighbors_kept = _once(neighbors_kept)
_vectors = _once(lambda pair: compare_vectors(pair.a, pair.b))


def conclude(result: Scored | ScoredLayers) -> list[str]:
    """The sentences. Each is built as a clause that starts with a word of ours, so that it can be capitalized."""
    if isinstance(result, ScoredLayers):
        cell, clauses = _of_layers(result)
    else:
        cell, clauses = result, _of_one(result)
    flattened = _flattened(cell)
    inputs = _joined([flattened, _repeats(cell), _missing(cell)], "; ")
    clauses = [inputs, *clauses] if flattened else [*clauses, inputs]
    return [f"{clause[0].upper()}{clause[1:]}." for clause in clauses if clause]


def named_axis(result: ScoredPair) -> bool:
    """Whether the first axis holds enough of the change, and enough more than the second, to be worth naming."""
    if result.same_geometry or result.scoring.kernel != "linear":
        return False
    first, second = [*result.axes(2).share, 0, 0][:2]
    return bool(first >= LEAST_SHARE and first >= LEAST_LEAD * second) and not _is_chance(result.pair)


def focus_of(result: ScoredLayers) -> tuple[str, str]:
    """The layers that the conclusion is about: of those that stand for each other, the ones that changed most."""
    cells = _counterparts(result)
    return max(cells, key=lambda layers: _change(cells[layers]))


def _of_one(result: Scored) -> list[str]:
    if isinstance(result, ScoredModels):
        return _of_models(result)
    assert isinstance(result, ScoredPair)
    if result.same_geometry:
        return _of_the_same_geometry(result)
    if _is_chance(result.pair):
        score = score_text(result.measures.unbiased.mean(), 2)
        how_much = f"the points are no more alike in A and B than chance: they score {score} {SCALE}"
        return [how_much, CHECK_THE_ORDER, _outputs(result)]
    return [_how_much(result), _which_inputs(result), _what_changed(result), _what_follows(result)]


def _of_the_same_geometry(result: ScoredPair) -> list[str]:
    vectors = _vectors(result.pair)
    if result.unchanged:
        return [UNCHANGED]
    if vectors.differences:
        differences = " and ".join(vectors.differences)
        features = f"the geometry is the same, but B's vectors differ {differences}, and cannot be mixed with A's"
    elif vectors.are_equal:
        features = "the compared features have the same values"
    else:
        features = "the geometry is the same, and B's vectors differ by little more than rounding"
    if np.any(result.changed_outputs):
        return [_outputs(result), features, "so the change lies in what comes after the compared layer"]
    return [features]


def _how_much(result: ScoredPair) -> str:
    score = score_text(result.measures[result.scoring.deciding].mean(), 2)
    if result.noise is None:
        return f"B scores {score} for likeness to A {_scale(result)}{_hidden(result)}"
    seeds = score_text(result.noise[f"seed_{result.scoring.deciding}"].mean(), 2)
    if math.exp(result.noise.excess.mean()) > MARGIN or result.groups().stands_out.any():
        verdict = "B differs from A more than retraining would explain"
    else:
        verdict = "on the whole, B differs from A no more than retraining would explain"
    return f"{verdict}: it scores {score}, where other seeds score {seeds} {_scale(result)}{_hidden(result)}"


def _scale(result: Scored) -> str:
    name = result.scoring.deciding
    if name == "unbiased":
        return SCALE
    if name == "pnka" and isinstance(result, ScoredPair):
        return f"in PNKA (1 is alike, and shuffled rows score {score_text(result.chance, 2)})"
    return f"in {name} (1 is alike)"


def _hidden(result: Scored) -> str:
    if DOMINANCE not in result.doubts or BEYOND_DOMINANT not in result.measures:
        return ""
    rest = score_text(result.measures[BEYOND_DOMINANT].mean(), 2)
    return f", but a few large directions decide that, and without them the score is {rest}"


def _which_inputs(result: Scored) -> str:
    groups = result.groups()
    found = groups[groups.stands_out]
    if found.empty:
        return _joined(["no kind of input changed clearly more than the others", _flagged(result)], "; ")
    group = next(found.itertuples())
    others = "the others" if result.pair.reference is None else "the reference"
    ratio = f"{group.ratio:.1f} times as much as" if group.ratio < HUGE_RATIO else "far more than"
    clauses = [f"{_group_name(result, group)} changed most, {ratio} {others}"]
    if "beyond_noise" in found and _can_flag(result):
        clauses.append(f"{round(group.beyond_noise * group.points):,} of them moved more than between seeds")
    if len(found) > 1:
        clauses.append(f"{len(found) - 1:,} more {'group stands' if len(found) == 2 else 'groups stand'} out too")
    return _joined(clauses, "; ")


def _group_name(result: Scored, group: Any) -> str:
    points = f"{group.points:,} points"
    if group.column == IN_REFERENCE:
        return f"the {points} {'in' if group.group == 'True' else 'outside'} the reference"
    if group.column == CLUSTER and clustering(result):
        typical = result.clusters().typical[0][0]
        return f"a cluster of {points} that lie together in A, such as {_quoted(result, typical)},"
    return f"the {points} whose {group.column} is {_in_quotes(group.group)}"


def _flagged(result: Scored) -> str:
    if not _can_flag(result):
        return ""
    assert isinstance(result, ScoredPair) and result.noise is not None
    flagged, rate = int(result.noise.beyond_noise.sum()), result.scoring.false_alarm_rate
    count = len(result.ids)
    return f"{flagged:,} of {count:,} points moved more than between seeds, where chance allows {rate * count:,.0f}"


def _can_flag(result: Scored) -> bool:
    if not isinstance(result, ScoredPair) or result.noise is None:
        return False
    return can_flag(result.pair, len(result.baselines), result.scoring.deciding, result.scoring.false_alarm_rate)


def _what_changed(result: ScoredPair) -> str:
    if result.scoring.kernel != "linear" or result.axes(1).empty:
        return ""
    if not named_axis(result):
        return "the change is spread out: no single contrast between the points leads it"
    axis = next(result.axes(1).itertuples())
    model = dict(zip(result.names, "AB", strict=True)).get(axis.stronger_in, axis.stronger_in)
    low, high = _quoted(result, axis.low[0]), _quoted(result, axis.high[0])
    contrast = f"{model} sets points like {high} further apart from points like {low}"
    return f"one contrast makes up {axis.share:.0%} of the change: {contrast}"


def _what_follows(result: ScoredPair) -> str:
    kept = _neighbors_kept(result.pair)
    neighbors = ""
    if not math.isnan(kept.share):
        count = f"{kept.share * kept.k:.1f}".removesuffix(".0")
        neighbors = f"a point keeps {count} of its {kept.k} nearest neighbors on average"
    if _vectors(result.pair).are_close:
        mixing = "B's vectors are close to A's"
    else:
        mixing = "B's vectors cannot be mixed with A's in one search index"
    return _listed([_outputs(result), neighbors, mixing])


def _outputs(result: Scored) -> str:
    changed = result.changed_outputs
    if changed is None:
        return ""
    if not changed.any():
        return "no output changed"
    return f"the output changed for {int(changed.sum()):,} of {len(changed):,} points"


def _of_models(result: ScoredModels) -> list[str]:
    count = len(result.names)
    if result.same_geometry:
        return [f"all {count} models arrange the points in the same way", _outputs(result)]
    scores = {places: result.agreement.of_models[places] for places in result.places}
    worst, best = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    lowest, highest = score_text(scores[worst], 2), score_text(scores[best], 2)
    if _is_chance(result.pair_of(*best)):
        how_much = f"the {count} models are no more alike than chance: they score {highest} at best {SCALE}"
        return [how_much, CHECK_THE_ORDER]
    if result.against is None:
        mean = score_text(float(np.mean(list(scores.values()))), 2)
        least_alike = " and ".join(result.names[place] for place in worst)
        how_much = f"the {count} models score {mean} with each other {SCALE}, down to {lowest} between {least_alike}"
    else:
        ends = f"{lowest} for {result.names[worst[1]]} to {highest} for {result.names[best[1]]}"
        how_much = f"against {result.against}, the scores run from {ends} {SCALE}"
    return [how_much + _hidden(result), _odd_models(result, worst), _which_inputs(result), _outputs(result)]


def _odd_models(result: ScoredModels, worst: tuple[int, int]) -> str:
    odd = standing_apart(result.matrix)
    if odd:
        scores = _listed([f"{model.name} scores {score_text(model.score, 2)}" for model in odd])
        subject = "one model stands" if len(odd) == 1 else f"{len(odd)} models stand"
        finding = f"{subject} apart: {scores}, where the others score {score_text(odd[0].others, 2)}"
    else:
        is_tested = len(result.names) > 2 and (result.against or result.matrix.notna().all(axis=None))
        finding = "no model stands apart by more than chance" if is_tested else ""
    if _is_chance(result.pair_of(*worst)):
        return _joined([finding, f"the lowest score is no better than chance, and {CHECK_THE_ORDER}"], "; ")
    return finding


def _of_layers(result: ScoredLayers) -> tuple[Scored, list[str]]:
    """The layer that changed most speaks for all."""
    cells, focus = _counterparts(result), focus_of(result)
    how_much, *others = _of_one(cells[focus])
    if len(cells) == 1:
        where = f"at {_layer_name(focus)}"
    elif all(cell.same_geometry and _of_one(cell)[0] == how_much for cell in cells.values()):
        where = f"at all {len(cells)} layers"
    else:
        steadiest = min(cells, key=lambda layers: _change(cells[layers]))
        score = score_text(cells[steadiest].measures[result.first.scoring.deciding].mean(), 2)
        among = f"of {len(cells)} layers" if result.matched else "with each of A's layers held against its best match"
        where = f"{among}, {_layer_name(steadiest)} changed least (it scores {score}) and {_layer_name(focus)} most"
        return cells[focus], [f"{where}, and there {how_much}", *others]
    return cells[focus], [f"{where}, {how_much}", *others]


def _counterparts(result: ScoredLayers) -> dict[tuple[str, str], Scored]:
    """The matched layers; or in a grid without any, each of A's layers with the one of B that is most like it."""
    if result.matched:
        return result.matched
    best_matches = result.unbiased.fillna(-1).idxmax(axis=1)
    return {layers: result.cells[layers] for layers in best_matches.items()}


def _change(cell: Scored) -> float:
    """Higher for a layer that changed more."""
    if isinstance(cell, ScoredPair) and cell.noise is not None:
        return cell.noise.excess.mean()
    return -cell.measures[cell.scoring.deciding].mean()


def _layer_name(layers: tuple[str, str]) -> str:
    a, b = layers
    return a if a == b else f"{a} against {b}"


def _flattened(result: Scored) -> str:
    """Token states are easily passed where pooled ones were meant."""
    matrices = [matrix for pair in scored_pairs(result) for matrix in (pair.a, pair.b)]
    places = chain(*result.places) if isinstance(result, ScoredModels) else range(2)
    names = result.names if isinstance(result, ScoredModels) else "AB"
    for place, matrix in zip(places, matrices, strict=True):
        shape = matrix.source.shape[1:]
        if sum(size > 1 for size in shape) > 1:
            values = f"each point of {names[place]} has {' x '.join(map(str, shape))} values"
            return f"{values}, which were flattened: if they are token states, pool them first"
    return ""


def _repeats(result: Scored) -> str:
    repeats, count = result.pair.units.repeats, len(result.ids)
    if not repeats:
        return ""
    verb = "repeats" if repeats == 1 else "repeat"
    return f"of the {count:,} rows, {repeats:,} {verb} an earlier one, and each distinct row counts once"


def _missing(result: Scored) -> str:
    missing = result.points.missing
    return f"another {missing:,} of A's points could not be scored, being missing in another file" if missing else ""


def _quoted(result: Scored, id: str) -> str:
    """A point as a reader knows it: by its text, or else by its id and its label."""
    described = result.annotations.iloc[result.ids.index(id)]
    if "text" in result.annotations:
        return _in_quotes(described["text"])
    return f"{_in_quotes(id)} ({described['label']})" if "label" in result.annotations else _in_quotes(id)


def _in_quotes(value: object) -> str:
    """Without a final period, which would seem to end our sentence."""
    text = " ".join(str(value).split())
    return f'"{text[: QUOTED_LENGTH - 1]}…"' if len(text) > QUOTED_LENGTH else f'"{text.removesuffix(".")}"'


def _joined(clauses: Sequence[str], separator: str) -> str:
    return separator.join(clause for clause in clauses if clause)


def _listed(clauses: Sequence[str]) -> str:
    *others, last = [clause for clause in clauses if clause]
    return f"{', '.join(others)}, and {last}" if others else last
