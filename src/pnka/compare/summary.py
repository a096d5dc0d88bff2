"""A comparison as plain values, for a script or for summary.json."""

import math
from typing import Any

import numpy as np

from pnka.compare.conclusion import conclude
from pnka.compare.layers import ScoredLayers
from pnka.compare.scored import Scored, ScoredModels, ScoredPair, ranked_by

QUANTILES = (0.01, 0.05, 0.25, 0.5)
GROUPS_LISTED = 20


def summarize(result: Scored | ScoredLayers) -> dict[str, Any]:
    """See `Result.summary`."""
    sentences = conclude(result)
    found = _of_layers(result) if isinstance(result, ScoredLayers) else _of_points(result)
    scoring = result.first.scoring if isinstance(result, ScoredLayers) else result.scoring
    summary = {
        "conclusion": " ".join(sentences),
        "findings": sentences,
        "points": len(result.ids),
        "score": scoring.quoted,
        **found,
        "names": result.names,
        "compared": result.compared,
        "kernel": scoring.kernel_title,
        "standardize": bool(scoring.standardize),
        "cautions": result.cautions,
    }
    if scoring.k is not None:
        summary["neighbors"] = scoring.k
    return plain(summary)


def _of_layers(result: ScoredLayers) -> dict[str, Any]:
    tables = {name: getattr(result, name) for name in ("mean", "unbiased", "cka", "chance")}
    if result.is_grid:
        return {name: table.to_dict("index") for name, table in tables.items()}
    summaries = {layer: summarize(cell) for layer, cell in result.items()}
    return {name: table.to_dict() for name, table in tables.items()} | {"layers": summaries}


def _of_points(result: Scored) -> dict[str, Any]:
    scores = result.scores[np.isfinite(result.scores)]
    summary = {
        "mean": result.mean,
        **result.measures.mean(),
        "unbiased_interval": result.unbiased_interval,
        "min": scores.min(),
        "quantiles": {str(share): np.quantile(scores, share) for share in QUANTILES},
        "undefined": len(result.ids) - len(scores),
        "missing": result.points.missing,
        "units": result.pair.units.count,
        "repeats": result.pair.units.repeats,
        "same_geometry": result.same_geometry,
    }
    if result.changed_outputs is not None:
        summary["outputs_changed"] = result.changed_outputs.sum()
    if result.pair.reference is not None:
        summary["reference"] = len(result.pair.reference)
    if isinstance(result, ScoredPair):
        summary |= _of_a_pair(result)
    if isinstance(result, ScoredModels):
        summary |= _of_models(result)
    ranking, _ = ranked_by(result)
    columns = list(dict.fromkeys(["id", result.scoring.quoted, ranking]))
    summary["most_changed"] = result.most_changed()[columns].to_dict("records")
    summary["groups"] = [] if result.same_geometry else result.groups().head(GROUPS_LISTED).to_dict("records")
    return summary


def _of_a_pair(result: ScoredPair) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "unchanged": result.unchanged,
        "cka": result.cka,
        "chance": result.chance,
        "top_direction_share": result.top_direction_share,
        "features": [result.pair.a.width, result.pair.b.width],
    }
    if result.noise is not None:
        summary["seed_mean"] = result.noise[f"seed_{result.scoring.quoted}"].mean()
        summary["beyond_noise"] = result.noise.beyond_noise.sum()
        summary["false_alarm_rate"] = result.scoring.false_alarm_rate
    has_axes = result.scoring.kernel == "linear" and not result.same_geometry
    summary["axes"] = result.axes().to_dict("records") if has_axes else []
    return summary


def _of_models(result: ScoredModels) -> dict[str, Any]:
    return {
        "matrix": result.matrix.to_numpy().tolist(),
        "against": result.against,
        "odd_one_out": result.odd_one_out,
        "odd_models": result.odd_models,
    }


def plain(value: Any) -> Any:
    """Only what JSON holds: no numpy types, and None for what is not a finite number."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
