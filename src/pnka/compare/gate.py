"""Whether too many points changed: a check for continuous integration.

A point has changed if it is under the threshold in a gated column, if its output changed, or if it is missing or has
lost its score.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from pnka.compare.layers import ScoredLayers
from pnka.compare.noise import can_flag
from pnka.compare.scored import IS_REPEAT, NO_DIRECTION, SCORE_DECIMALS, Scored, ScoredPair, own_columns, scored_pairs
from pnka.compare.scoring import BEYOND_DOMINANT
from pnka.errors import require, require_choice
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES

Thresholds: TypeAlias = float | Mapping[str, float] | None
SHUFFLES = 20  # if none of them passes, a pass is luck less than once in 20 times
_BEYOND_NOISE = "B differs from A no more than other seeds of A do"


@dataclass(frozen=True)
class Verdict:
    """What a gate found. It is true unless the gate failed, so `assert result.gate(...)` works.

    Attributes:
        passed: None if the points were only counted.
        changed: How many points changed.
        points: How many there are. The missing ones count, and a row that repeats another does not.
        share: `changed` over `points`.
        reasons: How many changed in each way. A point counts under the first that applies.
        changed_below: The threshold of each gated column, or None if the gated column was `beyond_noise`.
        fail_above: The share that was allowed to change.
        question: The question that the gate answered.
    """

    passed: bool | None
    changed: int
    points: int
    share: float
    reasons: dict[str, int]
    changed_below: dict[str, float] | None
    fail_above: float | None
    question: str

    def __bool__(self) -> bool:
        return self.passed is not False

    def __str__(self) -> str:
        applying = {how: count for how, count in self.reasons.items() if count}
        if len(applying) > 1:
            how = f"changed ({', '.join(f'{count:,} {how}' for how, count in applying.items())})"
        else:
            how = next(iter(applying or self.reasons))
        count = f"{self.changed:,} of {self.points:,} points ({100 * self.share:.3g}%) {how}"
        if self.fail_above is None:
            return f"{count}. The question was {self.question}."
        outcome = "passed" if self.passed else "FAILED"
        return f"Gate {outcome}: {count}, and {100 * self.fail_above:g}% are allowed. It asked {self.question}."


def require_thresholds(changed_below: Thresholds, fail_above: float | None) -> None:
    """Refuse thresholds that make no sense. It needs no result, so it can come before the work."""
    thresholds: list[object] = [] if changed_below is None else [changed_below]
    if isinstance(changed_below, Mapping):
        require(changed_below, 'changed_below must name a measure, as in {"cosine": 0.99}')
        for name in changed_below:
            require_choice("A measure in changed_below", name, MEASURES)
        thresholds = list(changed_below.values())
    for threshold in thresholds:
        require(
            isinstance(threshold, Real) and -1 < float(threshold) < 1,
            f"changed_below must be a score between -1 and 1, such as 0.95, not {threshold}",
        )
    require(
        fail_above is None or (isinstance(fail_above, Real) and 0 <= fail_above < 1),
        f"fail_above must be a share from 0 to below 1, such as 0.01 for 1%, not {fail_above}",
    )


def judge(result: Scored | ScoredLayers, changed_below: Thresholds, fail_above: float | None) -> Verdict:
    """See `Result.gate`."""
    require_thresholds(changed_below, fail_above)
    cells = _gated_cells(result)
    thresholds = None if changed_below is None else _by_column(changed_below, cells)
    ways = _beyond_noise(cells) if thresholds is None else _below(cells, thresholds)
    if (outputs := cells[0].changed_outputs) is not None:
        ways["have another output"] = outputs

    is_repeat = np.all([_marked(cell, IS_REPEAT) for cell in cells], axis=0)
    reasons, is_counted = {}, is_repeat.copy()
    for how, applies in ways.items():
        reasons[how] = int((applies & ~is_counted).sum())
        is_counted |= applies
    missing = cells[0].points.missing
    reasons["are missing"] = missing
    changed, points = sum(reasons.values()), int((~is_repeat).sum()) + missing

    passed = None if fail_above is None else changed / points <= fail_above
    if passed and fail_above is not None and thresholds is not None:
        _require_shuffles_fail(cells, thresholds, fail_above)
    return Verdict(passed, changed, points, changed / points, reasons, thresholds, fail_above, _question(thresholds))


def gated_columns(result: Scored, names: Sequence[str]) -> pd.DataFrame:
    """(N, names) the scores that a gate judges, as scores.csv has them. Of many models, the lowest over the pairs."""
    columns = {}
    for name in names:
        if not isinstance(result, ScoredPair):
            columns[f"lowest {name}"] = np.min([MEASURES[name].scores(pair) for pair in scored_pairs(result)], axis=0)
        elif name in result.measures:
            columns[name] = result.measures[name].to_numpy()
        else:
            columns[name] = MEASURES[name].scores(result.pair)
    return pd.DataFrame(columns).round(SCORE_DECIMALS)


def _gated_cells(result: Scored | ScoredLayers) -> list[Scored]:
    if isinstance(result, Scored):
        return [result]
    require(
        result.matched,
        "No layer of A has a counterpart in B, by its name or its depth. Gate one cell instead: grid[a, b].gate(...)",
    )
    return list(result.matched.values())


def _by_column(changed_below: float | Mapping[str, float], cells: list[Scored]) -> dict[str, float]:
    if isinstance(changed_below, Mapping):
        return {name: float(threshold) for name, threshold in changed_below.items()}
    names = [cells[0].scoring.deciding]
    # It asks what the unbiased score asks, of all that a few large directions would hide.
    asks_the_same = MEASURES[names[0]].question == MEASURES[BEYOND_DOMINANT].question
    if asks_the_same and any(BEYOND_DOMINANT in cell.measures for cell in cells):
        names.append(BEYOND_DOMINANT)
    return dict.fromkeys(names, float(changed_below))


def _below(cells: list[Scored], thresholds: dict[str, float]) -> dict[str, np.ndarray]:
    """For each way in which a score can show a change, (N,) whether it does so in any cell."""
    scores = np.stack([gated_columns(cell, list(thresholds)).to_numpy() for cell in cells])  # (cells, N, columns)
    ways: dict[str, np.ndarray] = {}
    for column, (name, threshold) in enumerate(thresholds.items()):
        require(
            np.isfinite(scores[:, :, column]).any(),
            f"No point has a score under {name}, so it cannot be gated on: {MEASURES[name].undefined}",
        )
        ways[f"score below {threshold:g} in {name}"] = np.any(scores[:, :, column] < threshold, axis=0)
    return ways | _lost(cells, np.isnan(scores).any(axis=2))


def _beyond_noise(cells: list[Scored]) -> dict[str, np.ndarray]:
    flags, unscored = [], []
    for cell in cells:
        noise = cell.noise if isinstance(cell, ScoredPair) else None
        require(noise is not None, "A gate needs changed_below or baselines, to tell which points changed")
        assert isinstance(cell, ScoredPair) and noise is not None
        score, rate = cell.scoring.deciding, cell.scoring.false_alarm_rate
        require(
            can_flag(cell.pair, len(cell.baselines), score, rate),
            f"With so few points and baselines, none can be flagged at a rate of {rate}, so this gate could never "
            "fail. Add points or baselines, or raise the false-alarm rate.",
        )
        flags.append(noise.beyond_noise.to_numpy())
        unscored.append(cell.measures[score].isna().to_numpy())
    return {"changed beyond noise": np.any(flags, axis=0)} | _lost(cells, np.array(unscored))


def _lost(cells: list[Scored], unscored: np.ndarray) -> dict[str, np.ndarray]:
    """From (cells, N) whether a point has no score. One with no direction in any model never had one to lose."""
    never_had_one = np.array([_marked(cell, NO_DIRECTION) for cell in cells])
    return {"have lost their score": (unscored & ~never_had_one).any(axis=0)}


def _marked(cell: Scored, mark: str) -> np.ndarray:
    columns = own_columns(cell)
    return columns[mark].to_numpy() if mark in columns else np.zeros(len(cell.ids), bool)


def _require_shuffles_fail(cells: list[Scored], thresholds: dict[str, float], fail_above: float) -> None:
    """A pass shows nothing if B's rows would pass in any order. Each layer must be able to fail by itself."""
    for cell in cells:
        for seed in range(SHUFFLES):
            share = _share_below(cell.pair.shuffled(seed), thresholds)
            require(
                share > fail_above,
                f"This gate would also pass if the rows of {cell.pair.b.name} were shuffled, so it cannot tell a "
                "changed model from an unchanged one. Raise the threshold, or gate on the unbiased score, which is 0 "
                "by chance.",
            )
            if share > (1 + fail_above) / 2:  # so far from passing that another shuffle will not
                break


def _share_below(pair: Pair, thresholds: dict[str, float]) -> float:
    is_below = np.any([MEASURES[name].scores(pair) < threshold for name, threshold in thresholds.items()], axis=0)
    return float(is_below[pair.units.distinct].mean())


def _question(thresholds: dict[str, float] | None) -> str:
    asked = [_BEYOND_NOISE] if thresholds is None else [MEASURES[name].question for name in thresholds]
    question = f"whether {' and '.join(dict.fromkeys(asked))}"
    # People gate in order to swap a model, and most measures cannot tell them whether they may.
    swappable = MEASURES["cosine"].question
    return question if swappable in asked else f"{question}, and not whether {swappable}"
