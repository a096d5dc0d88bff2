"""From the sweeps in outputs/reference/, rewrite their tables in docs/results.md.

python scripts/sweep_tables.py
"""

import re
from pathlib import Path

import pandas as pd

from pnka.measures.registry import MEASURES
from pnka.report.tables import HIGH, LOW
from pnka.report.verdicts import MARKS
from pnka.studies.extensions.added_value import AGREEMENT, WIDE_OVERLAP
from pnka.studies.neurons.claims import PROBE_CLAIMS
from pnka.studies.neurons.probes import PENALIZED, protocol_of
from pnka.studies.settings import PROBES

ROOT = Path(__file__).parents[1]
PAGE, READINGS, BENCHMARK = (
    ROOT / "docs/results.md",
    ROOT / "outputs/reference/readings",
    ROOT / "outputs/reference/measures",
)
MODELS = {"densenet": "DenseNet (independent runs)", "resnet20": "ResNet-20", "tiny10": "Tiny10"}
ATTACKED = ["first", "second", "both", "other", "each"]
STEPS, USUAL_STEPS = "perturbation.attack.steps", 10  # a sweep that does not vary them has no such column
FINDS = {
    "disagreement": "Finds disagreement",
    "error": "Finds errors",
    "blur": "Finds blur",
    "elastic": "Finds warping",
    "adversarial": "Finds attacks",
}
TEXT_PAIRS = ("other-encoder", "int8")
OF_TEXTS = (
    "Mean",
    "Mean with B's rows shuffled",
    "Finds a changed nearest neighbor",
    "Finds a point moved onto its 20th neighbor",
    "Ranks alike among other points",
)
BASELINES = {"confidence": "Confidence", WIDE_OVERLAP: "Overlap, k = 200"}


def sweeps(kind: str) -> dict[str, Path]:
    return {
        title: READINGS / f"{kind}-{name}" for name, title in MODELS.items() if (READINGS / f"{kind}-{name}").exists()
    }


def attacks() -> pd.DataFrame:
    columns = {}
    for title, folder in sweeps("attack").items():
        claims = pd.read_csv(folder / "claims.csv")
        claims["cell"] = claims.verdict.map(MARKS) + claims["value"].map("{:.2f}".format)
        for steps, own in claims.groupby(claims.get(STEPS, pd.Series(USUAL_STEPS, claims.index))):
            columns[f"{title}, {steps} steps"] = own.groupby("perturbation.attacked", sort=False).cell.agg(" ".join)
    table = pd.DataFrame(columns).loc[ATTACKED].fillna("")
    return table.rename(index="`{}`".format).reset_index(names="Attacked")


def probes() -> pd.DataFrame:
    columns: dict[str, dict[str, str]] = {}
    for title, folder in sweeps("probes").items():
        claims = pd.read_csv(folder / "claims.csv", dtype={"ablation.probe": str})
        claims = claims[claims.claim.isin([claim.text for claim in PROBE_CLAIMS])]
        accuracies = pd.read_csv(folder / "jobs/probe_protocols.csv", index_col=["job", "neurons"])
        for (job, probe), own in claims.groupby(["job", "ablation.probe"]):
            accuracy = accuracies.loc[job][protocol_of(probe) if probe in PROBES else PENALIZED]
            values = "/".join(f"{accuracy[name]:.2f}" for name in ("most, by PNKA", "random", "least, by PNKA"))
            marks = "".join(MARKS.get(verdict, "-") for verdict in own.verdict)
            columns.setdefault(title, {})[f"`{probe}`" if probe in PROBES else f"penalty {probe}"] = f"{values} {marks}"
    return pd.DataFrame(columns).reset_index(names="Probe")


def figures(values: pd.Series, best: float | None = None) -> pd.Series:
    """As text, with the eight measures' best in bold."""
    cells = values.map("{:z.2f}".format)
    return (
        cells
        if best is None
        else cells.mask(cells.index.isin(MEASURES) & (cells == f"{best:z.2f}"), "**" + cells + "**")
    )


def measures() -> pd.DataFrame:
    names = pd.read_csv(BENCHMARK / "sweep.csv", index_col="job").score
    signals = pd.read_csv(BENCHMARK / "jobs/signals.csv", index_col=["job", "signal"]).select_dtypes("number")
    scored = {name: signals.loc[job, MEASURES[name].title] for job, name in names.items()}
    images = pd.DataFrame(scored | {title: signals.loc[0, name] for name, title in BASELINES.items()}).T
    eight, rows = list(scored), {"*Ten Tiny10 pairs*": pd.Series("", images.index)}
    for outcome, question in (FINDS | {AGREEMENT: "Ranks alike in another pair"}).items():
        values, reach = images[outcome], (images[outcome + HIGH] - images[outcome + LOW]) / 2
        rows[question] = figures(values, values[eight].max()) + "±" + figures(reach)
    ranks = images.loc[eight, list(FINDS)].rank(ascending=False)
    rows["Mean rank at finding"] = ranks.mean(axis=1).map("{:.1f}".format)
    rows["*Two pairs of text encoders*"] = pd.Series("", images.index)
    texts = [pd.read_csv(BENCHMARK / f"{name}.csv", index_col="question") for name in TEXT_PAIRS]
    for question in OF_TEXTS:
        rows[question] = figures(texts[0].loc[question]) + "/" + figures(texts[1].loc[question])
    for question, seconds in pd.read_csv(BENCHMARK / "cost.csv", index_col="question").iterrows():
        rows[question] = figures(seconds, seconds.min())
    table = pd.DataFrame(rows, index=images.index).T.fillna("").reset_index(names="")
    return table.rename(columns={name: MEASURES[name].title for name in eight})


def rewritten(page: str) -> str:
    for table in (attacks, probes, measures):
        cells, name = table(), table.__name__
        lines = ["| " + " | ".join(row) + " |" for row in (cells.columns, ["---"] * cells.shape[1], *cells.to_numpy())]
        before, _, after = re.split(rf"(?s)(<!-- {name} -->.*<!-- end of {name} -->)", page)
        page = "\n".join([f"{before}<!-- {name} -->", "", *lines, "", f"<!-- end of {name} -->{after}"])
    return page


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
