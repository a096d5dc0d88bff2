"""Whether too many points changed: a check for continuous integration."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pnka.errors import require

if TYPE_CHECKING:
    from pnka.compare.scored import Scored


@dataclass(frozen=True)
class Verdict:
    """True if the gate passed, so `assert result.gate(...)` works."""

    passed: bool
    changed: int
    points: int  # those that have a score
    share: float
    changed_below: float | None  # None if the baselines said which points changed
    fail_above: float | None  # None if the points were only counted

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        how = "changed beyond noise" if self.changed_below is None else f"score below {self.changed_below}"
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


def judge(result: "Scored", changed_below: float | None, fail_above: float | None) -> Verdict:
    require_thresholds(changed_below, fail_above)
    if changed_below is not None:
        changed = int((result.scores < changed_below).sum())
    else:
        require(result.noise is not None, "A gate needs changed_below or baselines, to tell which points changed")
        assert result.noise is not None
        require(
            result.can_flag,
            f"With so few points and baselines, none can be flagged at a rate of {result.scoring.false_alarm_rate}, "
            "so this gate could never fail. Add points or baselines, or raise the false-alarm rate.",
        )
        changed = int(result.noise.beyond_noise.sum())
    points = len(result.ids) - result.undefined
    passed = fail_above is None or changed / points <= fail_above
    return Verdict(passed, changed, points, changed / points, changed_below, fail_above)
