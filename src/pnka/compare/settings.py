"""The choices that every kind of comparison takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from pnka.compare.noise import FALSE_ALARM_RATE, require_rate
from pnka.errors import require
from pnka.measures.alignment import require_kernel


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Making one checks it, which needs no features, and so can come before those are computed or read."""

    kernel: str = "linear"
    bandwidth: float = 1.0
    standardize: bool = False
    neighbors: int | None = None
    aligned_cosine: bool = False
    false_alarm_rate: float = FALSE_ALARM_RATE
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require_kernel(self.kernel, self.bandwidth)
        require_rate(self.false_alarm_rate)
        if self.neighbors is not None:
            whole = isinstance(self.neighbors, Integral) and not isinstance(self.neighbors, bool)
            require(whole and self.neighbors >= 1, f"neighbors must be a whole number from 1, not {self.neighbors!r}")
        if self.names is not None:
            require(
                isinstance(self.names, list | tuple) and [isinstance(name, str) for name in self.names] == [True, True],
                f'names must be two strings, such as ("before", "after"), not {self.names!r}',
            )

    def require_enough(self, points: int) -> None:
        require(
            self.neighbors is None or self.neighbors < points,
            f"There are {points:,} points, so each has at most {points - 1:,} neighbors, not {self.neighbors}",
        )
