"""A comparison as plain values, for a script or for summary.json."""

import math
from typing import Any

import numpy as np

from pnka.compare.headline import findings
from pnka.compare.scored import Scored

QUANTILES = (0.01, 0.05, 0.25, 0.5)
GROUPS_LISTED = 20
OF_ONE_PAIR = ("cka", "chance", "features", "top_direction_share")


def summarize(result: Scored) -> dict[str, Any]:
    scores, scoring = result.scores[np.isfinite(result.scores)], result.scoring
    summary = {
        "points": len(result.ids),
        "score": scoring.score,
        "mean": result.mean,
        **result.measures.mean(),
        "unbiased_interval": result.unbiased_interval,
        "cka": result.cka,
        "chance": result.chance,
        "min": scores.min(),
        "quantiles": dict(zip(map(str, QUANTILES), np.quantile(scores, QUANTILES), strict=True)),
        "undefined": result.undefined,
        "missing": result.points.missing,
        "unchanged": result.unchanged,
        "same_geometry": result.same_geometry,
        "findings": findings(result),
        "names": result.names,
        "features": [space.width for space in result.spaces],
        "compared": result.compared,
        "kernel": scoring.kernel_title,
        "standardize": bool(scoring.standardize),
        "top_direction_share": result.top_direction_share,
        "cautions": result.cautions,
    }
    if result.models is not None:
        summary = {name: value for name, value in summary.items() if name not in OF_ONE_PAIR}
        summary |= {"matrix": result.matrix.to_numpy().tolist(), "odd_one_out": result.odd_one_out}
    if result.pair.reference is not None:
        summary["reference"] = len(result.pair.reference)
    if scoring.k is not None:
        summary["neighbors"] = scoring.k
    if result.noise is not None:
        summary["seed_mean"] = result.noise[f"seed_{scoring.score}"].mean()
        summary["beyond_noise"] = result.noise.beyond_noise.sum()
        summary["false_alarm_rate"] = scoring.false_alarm_rate
    summary["most_changed"] = result.most_changed()[["id", scoring.score]].to_dict("records")
    summary["groups"] = [] if result.same_geometry else result.groups().head(GROUPS_LISTED).to_dict("records")
    return plain(summary)


def plain(value: Any) -> Any:
    """Only what JSON holds: no numpy types, and None for NaN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and math.isnan(value) else value
