"""A comparison as plain values, for a script or for summary.json."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pnka.compare.result import Comparison

QUANTILES = (0.01, 0.05, 0.25, 0.5)
GROUPS_LISTED = 20


def summarize(result: "Comparison") -> dict[str, Any]:
    scores = result.scores[np.isfinite(result.scores)].astype(float)
    summary = {
        "points": len(result.ids),
        "mean": result.mean,
        "cka": result.cka,
        "chance": result.chance,
        "min": scores.min(),
        "quantiles": dict(zip(map(str, QUANTILES), np.quantile(scores, QUANTILES), strict=True)),
        "undefined": result.undefined,
        "unchanged": result.unchanged,
        "names": result.names,
        "features": [space.width for space in result.spaces],
        "compared": result.compared,
        "kernel": result.kernel,
        "standardize": result.standardize,
        "top_direction_share": result.top_direction_share,
        "cautions": result.cautions,
        **result.opinions.mean(),
    }
    if result.neighbor_count is not None:
        summary["neighbors"] = result.neighbor_count
    if result.noise is not None:
        summary["seed_mean"] = result.noise.seed_pnka.mean()
        summary["beyond_noise"] = result.noise.beyond_noise.sum()
        summary["false_alarm_rate"] = result.false_alarm_rate
    summary["most_changed"] = result.most_changed()[["id", "pnka"]].to_dict("records")
    summary["groups"] = [] if result.unchanged else result.leading_groups(GROUPS_LISTED).to_dict("records")
    return plain(summary)


def plain(value: Any) -> Any:
    """Only what JSON holds: no numpy types, and None for NaN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def json_text(summary: dict[str, Any]) -> str:
    return json.dumps(plain(summary), indent=2, allow_nan=False) + "\n"
