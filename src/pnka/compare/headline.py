"""A comparison's facts and figures, in the same words in the terminal, in a notebook and on the page."""

import math
from typing import NamedTuple

import pandas as pd

from pnka.compare.groups import MARGIN
from pnka.compare.noise import can_flag
from pnka.compare.scored import (
    IN_REFERENCE,
    IS_REPEAT,
    NO_DIRECTION,
    Scored,
    ScoredModels,
    ScoredPair,
    model_column,
    own_columns,
)
from pnka.compare.scoring import ALWAYS, BEYOND_DOMINANT
from pnka.measures.registry import MEASURES
from pnka.measures.rows import ACCURACY


class Number(NamedTuple):
    name: str
    value: str
    note: str = ""


def facts(result: Scored) -> dict[str, str]:
    """What was compared, and how."""
    scoring, reference, units = result.scoring, result.pair.reference, result.pair.units.count
    points = f"{len(result.ids):,} points"
    how = [points if units == len(result.ids) else f"{points} in {units:,} independent units"]
    how.append(f"{scoring.kernel_title} kernel")
    if scoring.standardize:
        how.append("standardized features")
    if isinstance(result, ScoredModels):
        how.append(f"means over {len(result.places)} pairs")
    if scoring.score is not None:
        how.append(f"ranked by {scoring.score}")
    found = {**result.compared, "scored": ", ".join(how)}
    if reference is not None:
        named = f"{scoring.reference}, " if isinstance(scoring.reference, str) else ""
        found["reference"] = f"{named}{len(reference):,} points, among which all are placed"
    return found


def figures(result: Scored) -> list[Number]:
    """The means, with the one to quote first."""
    means = result.measures.mean().map(score_text)
    low, high = result.unbiased_interval
    found = [Number("unbiased", means.unbiased, f"95% interval {span_text(low, high)}" if low <= high else "")]
    if BEYOND_DOMINANT in means:
        found.append(Number("beyond dominant", means[BEYOND_DOMINANT], "unbiased, without the dominant directions"))
    if isinstance(result, ScoredPair) and result.noise is not None:
        found += _noise_figures(result, result.noise)
    for name in means.index.drop([*ALWAYS, BEYOND_DOMINANT], errors="ignore"):
        note = f"of each point's {result.pair.k:,} nearest" if MEASURES[name].uses_neighbors else ""
        found.append(Number(name, means[name], note))
    found.append(Number("mean PNKA", means.pnka, "the paper's score"))
    if isinstance(result, ScoredPair):
        found.append(Number("chance level", score_text(result.chance), "PNKA of shuffled rows"))
        found.append(Number("CKA", score_text(result.cka), "of the whole"))
    return found


def _noise_figures(result: ScoredPair, noise: pd.DataFrame) -> list[Number]:
    score, rate = result.scoring.deciding, result.scoring.false_alarm_rate
    seeds = Number("other seeds", score_text(noise[f"seed_{score}"].mean()), f"{score}, against A")
    if not can_flag(result.pair, len(result.baselines), score, rate):
        return [seeds, Number("beyond noise", "none", f"too few points to flag any at a rate of {100 * rate:g}%")]
    note = f"{noise.beyond_noise.sum():,} points; up to {100 * rate:g}% expected by chance"
    return [seeds, Number("beyond noise", f"{noise.beyond_noise.mean():.1%}", note)]


def groups_finding(result: Scored, groups: pd.DataFrame) -> str:
    """`groups` are some or all of the result's."""
    count = int(groups.stands_out.sum())
    others = "the other points" if result.pair.reference is None else "the reference"
    has_seeds = isinstance(result, ScoredPair) and result.noise is not None
    bar = f"clearly more than {MARGIN} times as much as {others}{', and more than between seeds' if has_seeds else ''}"
    if not count:
        return f"No group stands out: none changed {bar}."
    return f"{count:,} of {len(groups):,} groups {'stand' if count > 1 else 'stands'} out, by changing {bar}."


def meanings(result: Scored) -> dict[str, str]:
    """Of the columns and figures that are ours."""
    scoring = result.scoring
    found = {name: MEASURES[name].description for name in result.measures}
    marks = {
        IN_REFERENCE: "Whether the point is one of those among which all are placed.",
        IS_REPEAT: "Whether the point's features are those of an earlier point, in every model. It then counts once.",
        NO_DIRECTION: "Whether the point lacks a score because it is all zeros, or the average point, in every model.",
    }
    found |= {name: marks[name] for name in own_columns(result) if name in marks}
    found["ratio"] = "How many times as much a group changed as the other points, once noise is allowed for."
    if isinstance(result, ScoredModels):
        others = result.against or "the other models, on average"
        found |= {model_column(name): f"The unbiased score of {name} against {others}." for name in result.names}
    if isinstance(result, ScoredPair):
        found["CKA"] = "The similarity of the two representations as a whole."
        found["chance level"] = "The mean PNKA if B's points were paired with A's at random."
    if isinstance(result, ScoredPair) and result.noise is not None:
        for name in (scoring.quoted, scoring.deciding):
            found[f"seed_{name}"] = f"The point's mean {name} score between A and the other seeds of A."
        found |= {
            "drop": f"How far its {scoring.quoted} score against B lies below that between the seeds.",
            "excess": "The logarithm of how many times as much it changed as between the seeds.",
            "p_value": "How often another seed, standing in for B, shows so large a change.",
            "beyond_noise": f"It changed more than under the seeds, with p_value at most {scoring.false_alarm_rate:g}.",
        }
    return found


def score_text(value: float, decimals: int = 4) -> str:
    """With more decimals where so few would show a change as 1, or hide its size."""
    if math.isnan(value):
        return "none"
    if 1 - value > ACCURACY / 2:
        decimals = max(decimals, math.ceil(-math.log10(1 - value)) + (1 - value < 0.01))
    return f"{value:z.{decimals}f}"


def span_text(low: float, high: float) -> str:
    """An interval. A single point has none."""
    return f"{score_text(low)} to {score_text(high)}" if low <= high else ""
