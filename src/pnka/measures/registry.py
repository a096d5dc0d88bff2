"""The pointwise measures by name. The built-in ones are in `pointwise`."""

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
# A measure's name is a column of the results and a key of their summary, where it would overwrite these.
RESERVED = frozenset(
    """
    against axes beyond_noise by_model cautions chance cka cluster compared conclusion drop excess false_alarm_rate
    features findings gate groups id in_reference kernel label matrix mean min missing most_changed names neighbors
    neighbors_kept odd_models odd_one_out outputs_changed p_value points prediction_a prediction_b quantiles ratio
    reference repeats same_geometry score seed_mean standardize text top_direction_share unbiased_interval unchanged
    undefined units is_repeat no_direction layer layer_a layer_b layers output_changed same_prediction
    """.split()  # noqa: SIM905
)
BASELINE_PREFIX = "seed_"  # before a measure's name, for its mean over the baselines


@dataclass(frozen=True)
class Measure:
    """A score for each point. Higher means more similar, and 1 is the same. See `register_measure`."""

    name: str
    title: str
    description: str
    question: str
    undefined: str
    uses_neighbors: bool
    independent: bool
    favors_reference: bool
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
        return [
            side.placement.points.read(dtype) if side.matrix.standardize else side.matrix.read().to(dtype, copy=True)
            for side in pair.sides
        ]


MEASURES: Registry[Measure] = Registry(BUILT_IN)


def register_measure(
    function: Callable[..., Any] | None = None,
    *,
    title: str | None = None,
    question: str | None = None,
    undefined: str = "the measure gave no score",
    uses_neighbors: bool = False,
    independent: bool = False,
    favors_reference: bool = False,
    position: int = LAST,
) -> Any:
    """Make a function a measure, under its own name. Use it as a decorator, bare or with keywords.

    Defining a measure again replaces it, as when a notebook's cell is run twice.

    Args:
        function: Takes two (N, d) tensors, which are standardized if the comparison is, and returns (N,) scores.
            Higher must mean more similar, and 1 the same. With one parameter, it takes a `Pair` instead.
            The first line of its docstring describes it.
        title: What axes call it. By default, its name in words.
        question: What high scores show, as a clause such as "B arranges the points as A does". A gate ends with it.
        undefined: Why a score can be NaN.
        uses_neighbors: Whether it reads `Pair.neighbors`.
        independent: Whether a point's score depends on its own two vectors alone, which allows narrower intervals.
        favors_reference: Whether points score higher for being in the reference, so that others cannot be held
            against them.
        position: Measures are listed by this, and then by name.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        name = getattr(function, "__name__", "")
        is_named = callable(function) and name.isidentifier()
        require(is_named, f"A measure must be a function with a name, not {function!r}")
        require(_arity(function) in (1, 2), f"The measure {name} must take two tensors, or one Pair")
        require(
            name not in RESERVED and not name.startswith(BASELINE_PREFIX),
            f"A measure cannot be called {name}, since results use that name already. Rename it, as to my_{name}.",
        )
        if not _is_built_in(function) and name in MEASURES:
            require(not _is_built_in(MEASURES[name].function), f"{name} is a built-in measure. Choose another name.")
            MEASURES.remove(name)
        shown = title or name.replace("_", " ").capitalize()
        measure = Measure(
            name=name,
            title=shown,
            description=(inspect.getdoc(function) or shown).splitlines()[0],
            question=question or f"B is like A by the measure {name}",
            undefined=undefined,
            uses_neighbors=uses_neighbors,
            independent=independent,
            favors_reference=favors_reference,
            function=function,
        )
        MEASURES.add(name, measure, position)
        return function

    return register if function is None else register(function)


def _is_built_in(function: Callable[..., Any]) -> bool:
    return function.__module__ == BUILT_IN


def _arity(function: Callable[..., Any]) -> int:
    return sum(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values())
