"""The pointwise measures by name. The built-in ones are the modules of `pointwise`."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pnka.errors import PnkaWarning, require
from pnka.measures.matrix import Matrix
from pnka.measures.memory import require_memory
from pnka.measures.pair import Pair
from pnka.measures.precision import full_precision
from pnka.registry import LAST, Registry

BUILT_IN = "pnka.measures.pointwise"


@dataclass(frozen=True)
class Measure:
    """A score for each point. Higher means more similar, and 1 is the same."""

    name: str
    title: str  # short enough for an axis
    description: str
    undefined: str  # why a score can be NaN
    uses_neighbors: bool
    independent: bool  # a point's score does not depend on the other points
    function: Callable[..., Any]

    @torch.no_grad()
    def scores(self, pair: Pair) -> np.ndarray:
        """(N,) float64, with NaN where there is no score. The caller words the warning."""
        with full_precision(pair.a.device), warnings.catch_warnings(action="ignore", category=PnkaWarning):
            found = self.function(pair) if _arity(self.function) == 1 else self.function(*self._tensors(pair))
        found = found.detach().cpu().double() if isinstance(found, Tensor) else found
        scores = Matrix.of(np.atleast_1d(found), f"What the measure {self.name} returned").source
        require(
            scores.shape == (len(pair),),
            f"The measure {self.name} must return one score for each of the {len(pair):,} points, "
            f"but returned the shape {tuple(np.shape(found))}",
        )
        require(not np.isinf(scores).any(), f"The measure {self.name} returned an infinite score. Use NaN for none.")
        return np.asarray(scores, dtype=np.float64)

    def _tensors(self, pair: Pair) -> list[Tensor]:
        """Copies, so that a measure cannot change its caller's features."""
        dtype = torch.promote_types(pair.a.dtype, pair.b.dtype)
        needed = len(pair) * (pair.a.width + pair.b.width) * dtype.itemsize
        way_out = "A measure that takes one argument gets a Pair, and can read blocks of rows from it."
        require_memory(needed, pair.a.device, f"The measure {self.name}", way_out)
        sides = [side.placement.points for side in pair.sides]
        return [
            side.read(dtype) if matrix.standardize else matrix.read().to(dtype, copy=True)
            for side, matrix in zip(sides, (pair.a, pair.b), strict=True)
        ]


MEASURES: Registry[Measure] = Registry(BUILT_IN)


def register_measure(
    function: Callable[..., Any] | None = None,
    *,
    title: str | None = None,
    undefined: str = "the measure gave no score",
    uses_neighbors: bool = False,
    independent: bool = False,
    position: int = LAST,
) -> Any:
    """Make a function a measure, under its own name. Use it as a decorator, bare or with keywords.

    Defining a measure again replaces it, as when a notebook's cell is run twice.

    Args:
        function: Takes two (N, d) tensors, which are standardized if the comparison is, and returns (N,) scores.
            Higher must mean more similar, and 1 the same. With one parameter, it takes a `Pair` instead.
            The first line of its docstring describes it.
        title: What axes call it. By default, its name in words.
        undefined: Why a score can be NaN.
        uses_neighbors: Whether it reads `Pair.neighbors`.
        independent: Whether a point's score depends on its own two vectors alone, which allows narrower intervals.
        position: Measures are listed by this, and then by name.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        name = getattr(function, "__name__", "")
        is_named = callable(function) and name.isidentifier()
        require(is_named, f"A measure must be a function with a name, not {function!r}")
        require(_arity(function) in (1, 2), f"The measure {name} must take two tensors, or one Pair")
        if not _is_built_in(function) and name in MEASURES:
            require(not _is_built_in(MEASURES[name].function), f"{name} is a built-in measure. Choose another name.")
            MEASURES.remove(name)
        shown = title or name.replace("_", " ").capitalize()
        description = (inspect.getdoc(function) or shown).splitlines()[0]
        measure = Measure(name, shown, description, undefined, uses_neighbors, independent, function)
        MEASURES.add(name, measure, position)
        return function

    return register if function is None else register(function)


def _is_built_in(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").startswith(BUILT_IN)


def _arity(function: Callable[..., Any]) -> int:
    return sum(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values())
