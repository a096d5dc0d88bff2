"""What a comparison says first, in the same words in the terminal, in a notebook and on the page."""

import math
from typing import NamedTuple

import pandas as pd

from pnka.compare.groups import FALSE_DISCOVERY_RATE, contrasted_measure
from pnka.compare.scored import BEYOND, IN_REFERENCE, Scored

UNCHANGED = "Nothing changed beyond rounding: the features have the same values."


class Number(NamedTuple):
    name: str
    value: str
    note: str = ""


def facts(result: Scored) -> dict[str, str]:
    """What was compared, and how."""
    scoring, reference = result.scoring, result.pair.reference
    how = [f"{len(result.ids):,} points", f"{scoring.kernel_title} kernel"]
    if scoring.standardize:
        how.append("standardized features")
    if result.models is not None:
        how.append(f"means over {result.models.pair_count} pairs")
    if scoring.score != "pnka":
        how.append(f"ranked by {scoring.score}")
    found = {**result.compared, "scored": ", ".join(how)}
    if reference is not None:
        named = f"{scoring.reference}, " if isinstance(scoring.reference, str) else ""
        found["reference"] = f"{named}{len(reference):,} points, among which all are placed"
    return found


def figures(result: Scored) -> list[Number]:
    means, scoring = result.measures.mean(), result.scoring
    low, high = result.unbiased_interval
    reach = f"95% interval {_score(low)} to {_score(high)}" if low <= high else ""
    found = [Number("mean PNKA", _score(means.pnka)), Number("unbiased", _score(means.unbiased), reach)]
    if BEYOND in means:
        found.append(Number("beyond dominant", _score(means[BEYOND]), "unbiased, without the dominant directions"))
    if result.models is None:
        found += [Number("CKA", _score(result.cka)), Number("chance level", _score(result.chance))]
    for measure in scoring.chosen[2:]:
        note = f"of each point's {scoring.k:,} nearest" if measure.uses_neighbors else ""
        found.append(Number(measure.name, _score(means[measure.name]), note))
    if result.noise is not None:
        flagged, rate = result.noise.beyond_noise, f"{100 * scoring.false_alarm_rate:g}%"
        found.append(Number("other seeds", _score(result.noise[f"seed_{scoring.score}"].mean())))
        if result.can_flag:
            note = f"{flagged.sum():,} points; up to {rate} expected by chance"
            found.append(Number("beyond noise", f"{flagged.mean():.1%}", note))
        else:
            found.append(Number("beyond noise", "none", f"too few points to flag any at a rate of {rate}"))
    return found


def findings(result: Scored) -> list[str]:
    """Sentences on the models as a whole."""
    found = []
    if result.points.missing:
        found.append(f"{result.points.missing:,} more points of A are missing in another file, and are not scored.")
    if result.models is not None:
        return [*found, result.models.finding] if result.models.finding else found
    differences, are_close, are_equal = result.vectors
    differ = f"B's vectors differ {' and '.join(differences)}"
    if result.unchanged:
        found.append(UNCHANGED)
    elif result.same_geometry and differences:
        found.append(f"The geometry is the same, but {differ}, and cannot be mixed with A's.")
    elif result.same_geometry and are_equal:
        found.append("The points that are scored have the same values.")
    elif result.same_geometry:
        found.append("The geometry is the same, and B's vectors differ by little more than rounding.")
    elif differences:
        found.append(f"{differ}." if are_close else f"{differ}, and cannot be mixed with A's.")
    return found


def groups_finding(result: Scored, groups: pd.DataFrame) -> str:
    """`groups` are some or all of the result's."""
    count = int(groups.stands_out.sum())
    others = "the other points" if result.pair.reference is None else "the reference"
    which = f"{count:,} of {len(groups):,} groups" if count else "No group"
    verb = "stand" if count > 1 else "stands"
    return f"{which} {verb} out as lower than {others}, at a false-discovery rate of {FALSE_DISCOVERY_RATE:.0%}."


def meanings(result: Scored) -> dict[str, str]:
    """Of the columns and figures that are ours."""
    scoring = result.scoring
    found = {measure.name: measure.description for measure in scoring.chosen}
    if BEYOND in result.measures:
        found[BEYOND] = "The unbiased score of what is left once the few directions that dominate are taken out."
    if result.pair.reference is not None:
        found[IN_REFERENCE] = "Whether the point is one of those among which all are placed."
        tested = contrasted_measure(scoring.score, has_reference=True)
        found["from reference"] = f"A group's mean {tested} score minus that of the reference, with its 95% interval."
    if result.noise is not None:
        found |= {
            f"seed_{scoring.score}": "The point's mean score between A and the other seeds of A.",
            "drop": "How far its score against B lies below that.",
            "p_value": "How often another seed, standing in for B, shows so large a change.",
            "beyond_noise": f"It changed more than under the seeds, with p_value at most {scoring.false_alarm_rate:g}.",
        }
    if result.models is None:
        found["CKA"] = "The similarity of the two representations as a whole."
        found["chance level"] = "The mean PNKA if B's points were paired with A's at random."
    return found


def _score(value: float) -> str:
    """With more digits where fewer would show a change as 1."""
    if math.isnan(value):
        return "none"
    return f"{value:z.6f}" if 5e-6 < 1 - value < 5e-4 else f"{value:z.4f}"
