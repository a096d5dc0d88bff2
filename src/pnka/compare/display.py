"""A comparison as the terminal and a notebook show it: the conclusion, a few small tables, and how it was made."""

from html import escape
from typing import NamedTuple

import pandas as pd

from pnka.compare import headline
from pnka.compare.conclusion import HUGE_RATIO, conclude, focus_of, named_axis
from pnka.compare.layers import ScoredLayers
from pnka.compare.scored import Scored, ScoredModels, ScoredPair, clustering, own_columns, ranked_by
from pnka.errors import printable
from pnka.points.groups import CLUSTER

GROUPS_SHOWN = 8
COLUMNS_SHOWN = 6
CELL_WIDTH, TEXT_WIDTH = 32, 80
# Names come from users, and a $ in one is not a formula. These classes tell Jupyter's MathJax so.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


class Section(NamedTuple):
    title: str
    table: pd.DataFrame | None = None
    has_header: bool = True


def as_text(result: Scored | ScoredLayers) -> str:
    """Warnings are left out: they have been given."""
    paragraphs = ["\n".join(map(printable, conclude(result)))]
    for title, table, has_header in _sections(result):
        lines = [] if table is None else _lines(table, has_header)
        paragraphs.append("\n".join([printable(title), *lines]))
    return "\n\n".join(paragraphs)


def as_html(result: Scored | ScoredLayers) -> str:
    """The same for a notebook, with the warnings."""
    parts = [f"<p><strong>{escape(' '.join(conclude(result)))}</strong></p>"]
    parts += [f"<p><strong>Warning:</strong> {escape(caution)}</p>" for caution in result.cautions]
    for title, table, has_header in _sections(result):
        parts.append(f"<p>{escape(title)}</p>")
        if table is not None:
            cells = table.map(_cell, width=TEXT_WIDTH)
            parts.append(cells.to_html(index=False, header=has_header, border=0))
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def in_one_line(result: Scored | ScoredLayers) -> str:
    """For a repr, so nothing is worked out."""
    if isinstance(result, ScoredLayers):
        counts = [len(layers) for layers in result.layers]
        size = f"{counts[0]} x {counts[1]} layers" if result.is_grid else f"{counts[0]} layers"
    else:
        size = f"mean={result.mean:.4f}, unbiased={result.measures.unbiased.mean():.4f}"
    return printable(f"{size}; {_models(result)}; {_facts(result)}")


def _sections(result: Scored | ScoredLayers) -> list[Section]:
    if isinstance(result, ScoredLayers):
        sections = [_layer_scores(result), *_findings_at(result, focus_of(result))]
    else:
        sections = [*_pair_scores(result), *_findings(result), _figures(result)]
    return [Section(f"{_models(result)}."), *sections, Section(f"How it was compared. {_facts(result)}")]


def _models(result: Scored | ScoredLayers) -> str:
    if isinstance(result, ScoredPair):
        (a, b), pair = result.names, result.pair
        if (a, b) == ("A", "B"):
            return f"A has {pair.a.width:,} features, and B has {pair.b.width:,}"
        return f"A is {a} ({pair.a.width:,} features), and B is {b} ({pair.b.width:,} features)"
    if isinstance(result, ScoredLayers) and isinstance(result.first, ScoredPair):
        return f"A is {result.names[0]}, and B is {result.names[1]}"
    return f"The models are {', '.join(result.names)}"


def _facts(result: Scored | ScoredLayers) -> str:
    cells = list(result.values()) if isinstance(result, ScoredLayers) else [result]
    first, *others = map(headline.facts, cells)
    shared = {name: value for name, value in first.items() if all(own.get(name) == value for own in others)}
    return "; ".join(f"{name}: {value}" for name, value in shared.items())


def _figures(result: Scored) -> Section:
    rows = [(name, f"{value} ({note})" if note else value) for name, value, note in headline.figures(result)]
    title = "Mean scores. Quote the unbiased one, which is 0 for unrelated features at any number of points:"
    return Section(title, pd.DataFrame(rows), has_header=False)


def _pair_scores(result: Scored) -> list[Section]:
    if not isinstance(result, ScoredModels):
        return []
    if result.against is not None:
        scores = result.matrix[result.against].drop(result.against)
        return [Section(f"Against {result.against}:", scores.rename_axis("model").reset_index(name="unbiased"))]
    # Long names would make the table too wide, so the columns have the models' numbers.
    numbers = [str(place + 1) for place in range(len(result.names))]
    table = pd.DataFrame(result.matrix.to_numpy(), columns=numbers).map(_two_decimals)
    table.insert(0, "model", [f"{number}: {name}" for number, name in zip(numbers, result.names, strict=True)])
    return [Section("Mean unbiased score of each pair:", table)]


def _layer_scores(result: ScoredLayers) -> Section:
    if result.is_grid:
        score = result.first.scoring.score
        table = (result.unbiased if score is None else result.mean).map(_two_decimals)
        title = f"Mean {score or 'unbiased'} score, with A's layers as rows:"
        return Section(title, table.reset_index(names="", allow_duplicates=True))
    means = pd.DataFrame([cell.measures.mean() for cell in result.values()])
    table = pd.DataFrame({"layer": list(result), "unbiased": means.pop("unbiased")}).join(means)
    table = table.assign(chance=result.chance.to_numpy(), CKA=result.cka.to_numpy())
    return Section("Mean scores by layer:", table.dropna(axis=1, how="all"))


def _findings_at(result: ScoredLayers, layers: tuple[str, str]) -> list[Section]:
    place = " and ".join(dict.fromkeys(layers))
    return [section._replace(title=f"At {place}. {section.title}") for section in _findings(result.cells[layers])]


def _findings(result: Scored) -> list[Section]:
    if result.same_geometry:
        return []
    groups = result.groups()
    if clustering(result):
        sections = [*_clusters(result), *_groups(result, groups[groups.column != CLUSTER])]
    else:
        sections = _groups(result, groups)
    if isinstance(result, ScoredPair) and named_axis(result):
        sections.append(_axis_ends(result))
    return [*sections, Section("Most changed:", _most_changed(result))]


def _groups(result: Scored, groups: pd.DataFrame) -> list[Section]:
    if groups.empty:
        return []
    title, shown = headline.groups_finding(result, groups), groups.head(GROUPS_SHOWN)
    if len(shown) < len(groups):
        title += f" These are the first {len(shown)} of {len(groups):,}:"
    table = shown[["column", "group", "points", "mean"]].join(_ratios(shown))
    if "difference" in shown:
        table["from reference"] = shown.difference
    table["stands out"] = shown.stands_out.map({True: "yes", False: "no"})
    return [Section(title, table.join(shown.filter(["beyond_noise"])))]


def _clusters(result: Scored) -> list[Section]:
    clusters = result.clusters()
    if clusters.empty:
        return []
    title, shown = "Clusters of A that changed more than the others, with typical members", clusters.head(GROUPS_SHOWN)
    if len(shown) < len(clusters):
        title += f". These are the first {len(shown)} of {len(clusters):,}"
    table = shown[["cluster", "points", "mean"]].join(_ratios(shown)).assign(id=shown.typical).explode("id")
    return [Section(f"{title}:", _with_descriptions(result, table))]


def _ratios(groups: pd.DataFrame) -> pd.DataFrame:
    def text(ratio: float) -> str:
        return f"over {HUGE_RATIO}" if ratio > HUGE_RATIO else _two_decimals(ratio)

    spans = zip(groups.ratio_low, groups.ratio_high, strict=True)
    intervals = [f"{text(low)} to {text(high)}" if low <= high and low <= HUGE_RATIO else "" for low, high in spans]
    return pd.DataFrame({"times as much": groups.ratio.map(text), "95% interval": intervals}, groups.index)


def _axis_ends(result: ScoredPair) -> Section:
    axis = next(result.axes(1).itertuples())
    ends = pd.DataFrame({"end": ["high", "low"], "id": [axis.high, axis.low]}).explode("id")
    title = f"The two ends of the main contrast (axis 1), which {axis.stronger_in} draws more strongly:"
    return Section(title, _with_descriptions(result, ends))


def _with_descriptions(result: Scored, table: pd.DataFrame) -> pd.DataFrame:
    """Add the label and the text of each row's `id`, if the points have them."""
    rows = [result.ids.index(id) for id in table["id"]]
    descriptions = result.annotations.filter(["label", "text"]).iloc[rows]
    return table.reset_index(drop=True).join(descriptions.reset_index(drop=True))


def _most_changed(result: Scored) -> pd.DataFrame:
    """The columns that fit: what ranks the points, then what describes them, and the text last."""
    frame = result.most_changed()
    ranking, _ = ranked_by(result)
    first = list(dict.fromkeys(["id", ranking, result.scoring.deciding]))
    last = ["text"] if "text" in result.annotations else []
    described = frame.columns.drop([*own_columns(result).columns, "same_prediction"], errors="ignore")
    others = described.append(result.measures.columns).drop(first + last, errors="ignore")
    return frame[[*first, *others[: COLUMNS_SHOWN - len(first + last)], *last]]


def _lines(table: pd.DataFrame, has_header: bool) -> list[str]:
    columns = []
    for name, values in table.items():
        limit = TEXT_WIDTH if name in ("text", "model") or not has_header else CELL_WIDTH
        cells = [_cell(value, limit) for value in ([name, *values] if has_header else values)]
        width = max(map(len, cells), default=0)
        is_numeric = values.dtype.kind in "iuf"
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _cell(value: object, width: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = f"{value:z.4f}" if isinstance(value, float) else printable(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _two_decimals(value: float) -> str:
    return "" if pd.isna(value) else f"{value:z.2f}"
