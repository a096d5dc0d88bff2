"""Pointwise Normalized Kernel Alignment: how similarly two models represent each single input."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pnka.errors import InputError, PnkaWarning
from pnka.version import __version__ as __version__

if TYPE_CHECKING:
    from pnka.capture.layers import Layer as Layer
    from pnka.compare.comparison import compare_features as compare_features
    from pnka.compare.comparison import compare_many as compare_many
    from pnka.compare.gate import Verdict as Verdict
    from pnka.compare.models import compare_layers as compare_layers
    from pnka.compare.models import compare_models as compare_models
    from pnka.compare.result import Comparison as Comparison
    from pnka.compare.result import LayerComparison as LayerComparison
    from pnka.compare.result import ManyComparison as ManyComparison
    from pnka.compare.scored import Scored as Scored
    from pnka.compare.scoring import Options as Options
    from pnka.compare.scoring import Scoring as Scoring
    from pnka.formats.format import register_format as register_format
    from pnka.measures.ablation import neuron_ablation as neuron_ablation
    from pnka.measures.alignment import chance_level as chance_level
    from pnka.measures.alignment import cka as cka
    from pnka.measures.alignment import pnka as pnka
    from pnka.measures.neighbors import neighbor_overlap as neighbor_overlap
    from pnka.measures.pair import Pair as Pair
    from pnka.measures.procrustes import aligned_cosine as aligned_cosine
    from pnka.measures.registry import register_measure as register_measure
    from pnka.pipeline.given.modules import StudyResult as StudyResult
    from pnka.pipeline.given.modules import study_models as study_models

# Loaded on first use: the command's help then needs no torch, and the measures no pandas.
_ON_DEMAND = {
    "Comparison": "pnka.compare.result",
    "Layer": "pnka.capture.layers",
    "LayerComparison": "pnka.compare.result",
    "ManyComparison": "pnka.compare.result",
    "Options": "pnka.compare.scoring",
    "Pair": "pnka.measures.pair",
    "Scored": "pnka.compare.scored",
    "Scoring": "pnka.compare.scoring",
    "StudyResult": "pnka.pipeline.given.modules",
    "Verdict": "pnka.compare.gate",
    "aligned_cosine": "pnka.measures.procrustes",
    "chance_level": "pnka.measures.alignment",
    "cka": "pnka.measures.alignment",
    "compare_features": "pnka.compare.comparison",
    "compare_layers": "pnka.compare.models",
    "compare_many": "pnka.compare.comparison",
    "compare_models": "pnka.compare.models",
    "neighbor_overlap": "pnka.measures.neighbors",
    "neuron_ablation": "pnka.measures.ablation",
    "pnka": "pnka.measures.alignment",
    "register_format": "pnka.formats.format",
    "register_measure": "pnka.measures.registry",
    "study_models": "pnka.pipeline.given.modules",
}
__all__ = ["InputError", "PnkaWarning", *_ON_DEMAND]


def __dir__() -> list[str]:
    return sorted({*globals(), *_ON_DEMAND})


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'pnka' has no attribute {name!r}")
    return getattr(import_module(_ON_DEMAND[name]), name)
