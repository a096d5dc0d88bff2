"""Whether too many points changed: a check for continuous integration."""

from dataclasses import dataclass

import numpy as np

from pnka.compare.noise import unbiased_beyond
from pnka.compare.scored import Scored
from pnka.compare.vectors import compare_vectors
from pnka.errors import require
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES, Measure

# These can be near 1 for unrelated features, if the points are few or some directions dominate.
_INFLATABLE = ("pnka", "unbiased", "aligned_cosine")


@dataclass(frozen=True)
class Verdict:
    """True unless the gate failed, so `assert result.gate(...)` works."""

    passed: bool | None  # None if the points were only counted
    changed: int
    points: int
    share: float
    reasons: dict[str, int]  # how many changed in each way; a point counts under the first that applies
    changed_below: float | None  # None if the baselines said which points changed
    fail_above: float | None

    def __bool__(self) -> bool:
        return self.passed is not False

    def __str__(self) -> str:
        reasons = {how: count for how, count in self.reasons.items() if count} or {next(iter(self.reasons)): 0}
        listed = ", ".join(f"{count:,} {how}" for how, count in reasons.items())
        how = next(iter(reasons)) if len(reasons) == 1 else f"changed ({listed})"
        count = f"{self.changed:,} of {self.points:,} points ({100 * self.share:.3g}%) {how}"
        if self.fail_above is None:
            return count
        return f"Gate {'passed' if self.passed else 'FAILED'}: {count}, and {100 * self.fail_above:g}% are allowed"


def require_thresholds(changed_below: float | None, fail_above: float | None) -> None:
    require(
        changed_below is None or -1 < changed_below < 1,
        f"changed_below must be a score between -1 and 1, such as 0.95, not {changed_below}",
    )
    require(
        fail_above is None or 0 <= fail_above < 1,
        f"fail_above must be a share from 0 to below 1, such as 0.01 for 1%, not {fail_above}",
    )


def judge(result: Scored, changed_below: float | None, fail_above: float | None) -> Verdict:
    require_thresholds(changed_below, fail_above)
    tests = _beyond_noise(result) if changed_below is None else _below(result, changed_below)
    reasons, failed = {}, np.zeros(len(result.ids), bool)
    for how, failing in (tests | {"have lost their score": result.lost}).items():
        reasons[how], failed = int((failing & ~failed).sum()), failed | failing
    reasons["are missing"] = result.points.missing
    changed, points = sum(reasons.values()), len(result.ids) + result.points.missing
    passed = None if fail_above is None else changed / points <= fail_above
    return Verdict(passed, changed, points, changed / points, reasons, changed_below, fail_above)


def _below(result: Scored, threshold: float) -> dict[str, np.ndarray]:
    """Of many models, a point has changed if it has between any two."""
    tests: dict[str, np.ndarray] = {}
    for pair in result.pairs():
        scores = result.scores if result.models is None else MEASURES[result.scoring.score].scores(pair)
        for how, failing in _below_in(pair, MEASURES[result.scoring.score], scores, threshold).items():
            tests[how] = tests.get(how, False) | failing
    return tests


def _below_in(pair: Pair, measure: Measure, scores: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
    """A high score must be earned: neither by chance, nor by a few directions that hide the rest."""
    tests = {f"score below {threshold}": scores < threshold}
    if _passes_by_chance(pair, measure, threshold) and not compare_vectors(pair.a, pair.b).are_equal:
        is_earned = MEASURES["unbiased"].scores(pair) >= threshold  # and not NaN
        tests[f"have no unbiased score of {threshold}"] = ~is_earned & ~np.isnan(scores)
    if measure.name in _INFLATABLE and pair.beyond:
        tests[f"score below {threshold} beyond the dominant directions"] = unbiased_beyond(pair) < threshold
    return tests


def _passes_by_chance(pair: Pair, measure: Measure, threshold: float) -> bool:
    if not measure.uses_neighbors:
        return measure.name in _INFLATABLE and pair.chance > threshold / 2
    shuffled = pair.b.select(np.random.default_rng(0).permutation(len(pair)))
    return bool((measure.scores(Pair(pair.a, shuffled, k=pair.k, reference=pair.reference)) >= threshold).mean() > 0.5)


def _beyond_noise(result: Scored) -> dict[str, np.ndarray]:
    require(result.noise is not None, "A gate needs changed_below or baselines, to tell which points changed")
    assert result.noise is not None
    require(
        result.can_flag,
        f"With so few points and baselines, none can be flagged at a rate of {result.scoring.false_alarm_rate}, "
        "so this gate could never fail. Add points or baselines, or raise the false-alarm rate.",
    )
    return {"changed beyond noise": result.noise.beyond_noise.to_numpy()}
