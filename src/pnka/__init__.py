"""Pointwise Normalized Kernel Alignment: how similarly two models represent each single input."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pnka.errors import InputError, PnkaWarning
from pnka.measures import chance_level, cka, neighbor_overlap, neuron_ablation, pnka

if TYPE_CHECKING:
    from pnka.compare.models import compare_models
    from pnka.models.capture.layers import Layer

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Layer",
    "PnkaWarning",
    "chance_level",
    "cka",
    "compare_models",
    "neighbor_overlap",
    "neuron_ablation",
    "pnka",
]


# Loaded on first use, so that the measures alone do not bring in pandas.
_ON_DEMAND = {"Layer": "pnka.models.capture.layers", "compare_models": "pnka.compare.models"}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'pnka' has no attribute {name!r}")
    return getattr(import_module(_ON_DEMAND[name]), name)
