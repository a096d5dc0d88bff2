"""A comparison in a few lines of text."""

from collections.abc import Mapping

import pandas as pd

from pnka.compare.scored import Scored
from pnka.errors import printable

GROUPS_SHOWN = 8
CLUSTERS_SHOWN = 5
COLUMNS_SHOWN = 6
CELL_WIDTH, TEXT_WIDTH = 32, 80
UNCHANGED = "Nothing changed beyond rounding: every score is within 0.00001 of 1."


def summary(result: Scored) -> str:
    sections = [_aligned(what_was_compared(result)), _aligned(figures(result))]
    if result.unchanged:
        return "\n\n".join([*sections, UNCHANGED])
    if result.members.shape[1]:
        sections.append(_groups(result))
    elif len(clusters := result.clusters()):
        sections.append(_clusters(result, clusters))
    return "\n\n".join([*sections, f"Most changed:\n{_table(most_changed(result))}"])


def layers_summary(results: Mapping[str, Scored]) -> str:
    first, *others = map(what_was_compared, results.values())
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    return f"{_aligned(shared)}\n\n{_table(by_layer(results))}"


def by_layer(results: Mapping[str, Scored]) -> pd.DataFrame:
    return pd.DataFrame(
        {"layer": name, **result.measures.mean(), "CKA": result.cka, "chance": result.chance}
        for name, result in results.items()
    )


def what_was_compared(result: Scored) -> list[tuple[str, str]]:
    sides = [
        (side, f"{space.name} ({space.width:,} features)") for side, space in zip("AB", result.spaces, strict=True)
    ]
    scaling = ", standardized features" if result.scoring.standardize else ""
    return [
        *sides,
        *result.compared.items(),
        ("scored", f"{len(result.ids):,} points, {result.scoring.kernel_title} kernel{scaling}"),
    ]


def figures(result: Scored) -> list[tuple[str, str]]:
    rows = [("mean PNKA", f"{result.measures.pnka.mean():.4f}")]
    rows += [("CKA", f"{result.cka:.4f}"), ("chance level", f"{result.chance:.4f}")]
    for measure in result.scoring.chosen[1:]:
        among = f", of each point's {result.scoring.k:,} nearest" if measure.uses_neighbors else ""
        rows.append((measure.name, f"{result.measures[measure.name].mean():.4f}{among}"))
    if result.noise is not None:
        flagged, rate = result.noise.beyond_noise, f"{100 * result.scoring.false_alarm_rate:g}%"
        verdict = f"{flagged.sum():,} points ({flagged.mean():.1%}; up to {rate} expected by chance)"
        rows.append(("other seeds", f"{result.noise.iloc[:, 0].mean():.4f}"))
        rows.append(("beyond noise", verdict if result.can_flag else f"too few points to flag any at a rate of {rate}"))
    return rows


def most_changed(result: Scored) -> pd.DataFrame:
    """The columns that fit, with the score first and the text last."""
    lowest = result.most_changed().drop(columns=["drop", "p_value"], errors="ignore")
    first, last = ["id", result.scoring.score], ["text"] if "text" in lowest else []
    return lowest[[*first, *lowest.columns.drop(first + last)[: COLUMNS_SHOWN - len(first + last)], *last]]


def _groups(result: Scored) -> str:
    groups = result.leading_groups(GROUPS_SHOWN)
    intervals = [_interval(low, high) for low, high in zip(groups.low, groups.high, strict=True)]
    groups = groups.drop(columns=["low", "high"])
    groups.insert(4, "95% interval", intervals)
    return f"Groups that changed most:\n{_table(groups)}"


def _clusters(result: Scored, clusters: pd.DataFrame) -> str:
    lines = ["Changed points that lie together, with typical members:"]
    for cluster in clusters.head(CLUSTERS_SHOWN).itertuples():
        lines.append(f"{cluster.points:,} points, mean {result.score_title} {cluster.mean:.4f}")
        for name, row in zip(cluster.typical, cluster.rows, strict=False):
            text = result.annotations["text"][row] if "text" in result.annotations else ""
            lines.append(f"  {_cell(name, CELL_WIDTH)}  {_cell(text, TEXT_WIDTH)}".rstrip())
    return "\n".join(lines)


def _interval(low: float, high: float) -> str:
    return f"{low:.4f} to {high:.4f}" if low <= high else ""  # a single point has none


def _aligned(rows: list[tuple[str, str]]) -> str:
    width = max(len(printable(name)) for name, _ in rows)
    return "\n".join(f"{printable(name):{width}}  {printable(value)}" for name, value in rows)


def _table(frame: pd.DataFrame) -> str:
    columns = []
    for name, values in frame.items():
        cells = [_cell(value, TEXT_WIDTH if name == "text" else CELL_WIDTH) for value in (name, *values)]
        align, width = str.rjust if values.dtype.kind in "iuf" else str.ljust, max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(value: object, width: int) -> str:
    text = f"{value:.4f}" if isinstance(value, float) else printable(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."
