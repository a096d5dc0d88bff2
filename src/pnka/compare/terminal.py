"""A comparison in a few lines of text."""

from collections.abc import Mapping

import pandas as pd

from pnka.compare import headline
from pnka.compare.scored import Scored
from pnka.errors import printable

GROUPS_SHOWN = 8
CLUSTERS_SHOWN = 5
COLUMNS_SHOWN = 6
CELL_WIDTH, TEXT_WIDTH = 32, 80


def summary(result: Scored) -> str:
    sections = [_aligned(what_was_compared(result)), _aligned(figures(result))]
    if result.models is not None:
        sections.append(f"Mean unbiased score of each pair:\n{_table(_numbered(result.matrix))}")
    sections += map(printable, headline.findings(result))
    if result.same_geometry:
        return "\n\n".join(sections)
    if result.members.shape[1]:
        sections.append(f"{headline.groups_finding(result, result.groups())}\n{_table(leading_groups(result))}")
    elif len(clusters := result.clusters()):
        sections.append(_clusters(result, clusters))
    return "\n\n".join([*sections, f"Most changed:\n{_table(most_changed(result))}"])


def _numbered(matrix: pd.DataFrame) -> pd.DataFrame:
    cells = matrix.map("{:z.2f}".format).set_axis(range(len(matrix)), axis=1)
    return cells.reset_index(names="model").set_axis(cells.columns).reset_index(names="")


def layers_summary(results: Mapping[str, Scored]) -> str:
    first, *others = map(what_was_compared, results.values())
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    return f"{_aligned(shared)}\n\n{_table(layer_means(results))}"


def layer_means(results: Mapping[str, Scored]) -> pd.DataFrame:
    return pd.DataFrame(
        {"layer": name, **result.measures.mean(), "CKA": result.cka, "chance": result.chance}
        for name, result in results.items()
    )


def what_was_compared(result: Scored) -> list[tuple[str, str]]:
    sides = [(side, f"{own.name} ({own.width:,} features)") for side, own in zip("AB", result.spaces, strict=True)]
    return [*(sides if result.models is None else []), *headline.facts(result).items()]


def figures(result: Scored) -> list[tuple[str, str]]:
    return [(name, f"{value} ({note})" if note else value) for name, value, note in headline.figures(result)]


def most_changed(result: Scored) -> pd.DataFrame:
    """The columns that fit, with the score first and the text last."""
    lowest = result.most_changed().drop(columns=["drop", "p_value"], errors="ignore")
    first, last = ["id", result.scoring.score], ["text"] if "text" in lowest else []
    return lowest[[*first, *lowest.columns.drop(first + last)[: COLUMNS_SHOWN - len(first + last)], *last]]


def leading_groups(result: Scored) -> pd.DataFrame:
    groups = result.groups().head(GROUPS_SHOWN)
    shown = groups[["column", "group", "points", "mean"]].copy()
    shown["95% interval"] = _intervals(groups.low, groups.high)
    if "difference" in groups:
        shown["from reference"] = groups.difference
        shown["its 95% interval"] = _intervals(groups.difference_low, groups.difference_high)
    shown["stands out"] = groups.stands_out.map({True: "yes", False: "no"})
    return shown.join(groups.filter(["beyond_noise"]))


def _clusters(result: Scored, clusters: pd.DataFrame) -> str:
    lines = ["Changed points that lie together, with typical members:"]
    for cluster in clusters.head(CLUSTERS_SHOWN).itertuples():
        lines.append(f"{cluster.points:,} points, mean {result.score_title} {cluster.mean:.4f}")
        for name, row in zip(cluster.typical, cluster.rows, strict=False):
            text = result.annotations["text"][row] if "text" in result.annotations else ""
            lines.append(f"  {_cell(name, CELL_WIDTH)}  {_cell(text, TEXT_WIDTH)}".rstrip())
    return "\n".join(lines)


def _intervals(lows: pd.Series, highs: pd.Series) -> list[str]:
    """A single point has none."""
    return [f"{low:z.4f} to {high:z.4f}" if low <= high else "" for low, high in zip(lows, highs, strict=True)]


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
    text = f"{value:z.4f}" if isinstance(value, float) else printable(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."
