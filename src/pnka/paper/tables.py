"""The paper's five tables, with its numbers beside ours, and the tables that support them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pnka.paper import values
from pnka.paper.grid import CELLS, DATASETS, MAIN, MODELS, PERTURBATIONS, PERTURBED, GridCell, results_of
from pnka.report.exhibits import Table
from pnka.report.results import Result, Results
from pnka.report.tables import ABSENT, SPREAD, framed, with_spread
from pnka.studies import training
from pnka.studies.debiasing import tables as words
from pnka.studies.neurons import exhibits as neurons
from pnka.studies.perturbation import exhibits as perturbation
from pnka.studies.similarity import exhibits as similarity

_LED, _OVER_HALF = "count: led by the class", "count: over half the class"


def _named(cell: GridCell) -> dict[str, object]:
    return {"data set": DATASETS[cell.dataset], "model": MODELS[cell.model]}


def _by_class(numbers: Sequence[float]) -> dict[str, float]:
    return dict(zip(values.CLASSES, numbers, strict=True))


def _probe_summary(result: Result) -> pd.DataFrame:
    table = neurons.probes_by_class(result)
    printed = {kind: numbers for (method, kind), numbers in values.TARGET_PROBES.items() if method == "pnka"}
    for kind, numbers in (printed | {"random": values.RANDOM_PROBE}).items():
        title = neurons.SELECTIONS[kind]
        after = table.columns.get_loc(title + SPREAD) + 1
        table.insert(after, f"{title} (paper)", table["class"].map(_by_class(numbers)).astype(float))
    return table


def _accuracies(results: Results) -> pd.DataFrame:
    rows = []
    for cell in CELLS:
        if cell.result("training") not in results:
            rows.append(_named(cell) | ABSENT)
            continue
        ours = training.accuracies(results[cell.result("training")])
        ours["accuracy (paper)"] = ours.seed.map(dict(enumerate(values.ACCURACY[cell])))
        rows += [_named(cell) | row for row in ours.to_dict("records")]
    return framed(rows).astype({"seed": "Int64", "at epoch": "Int64"})


def _similarities(measure: str, results: Results) -> pd.DataFrame:
    printed = ("CKA (paper)", "CKA (paper)" + SPREAD, "mean PNKA (paper)", "mean PNKA (paper)" + SPREAD)
    rows = []
    for cell in CELLS:
        result = results.get(cell.result("similarity"))
        ours = similarity.summary_row(result, measure) if result else ABSENT
        rows.append({**_named(cell), **ours, **dict(zip(printed, values.SIMILARITY[cell], strict=True))})
    return framed(rows)


def _all_probes(result: Result) -> pd.DataFrame:
    probes, ranked = result["probes"], result["neurons"].query("method == 'pnka'")
    leading = ranked.loc[ranked.groupby(["seed", "neuron"]).share.idxmax()]
    counted = {_LED: leading, _OVER_HALF: leading[leading.share > 0.5]}
    rows: list[dict[str, object]] = []
    for title, chosen in counted.items():
        counts = chosen["class"].value_counts().reindex(ranked["class"].unique(), fill_value=0) / ranked.seed.nunique()
        rows.append({"neurons": title, "target": "", "overall": counts.sum(), **counts})
    for method, selection in [("random", "random"), *values.TARGET_PROBES]:
        title = "random" if method == "random" else f"{selection} aligned by {method.replace('pnka', 'PNKA')}"
        chosen = probes[(probes.method == method) & (probes.selection == selection)]
        for target, probe in chosen.groupby("target", sort=False):
            printed = _by_class(values.TARGET_PROBES[method, selection]).get(target, np.nan) if target else np.nan
            accuracy = probe.groupby("class", sort=False).accuracy.mean()
            rows.append({"neurons": title, "target": target, **accuracy, "target class (paper)": printed})
    return pd.DataFrame(rows)


def _sembias(result: Result) -> pd.DataFrame:
    by_embedding, rows = words.sembias_counts(result), []
    for name in sorted(by_embedding, key=lambda name: [*values.SEMBIAS, name].index(name)):
        counts, printed = by_embedding[name], values.SEMBIAS.get(name, (np.nan,) * 3)
        lines = counts.iloc[0].sum()
        row: dict[str, object] = {"embedding": name, "lines": lines}
        for group in words.GROUPS:
            row |= with_spread(group, 100 * counts[group] / lines)
        for group, count in zip(words.GROUPS, printed, strict=True):
            row[f"{group} (paper)"] = 100 * count / values.SEMBIAS_LINES
        if result["about"].source[0] == "published" and name in values.SEMBIAS:
            row["gives the paper's counts"] = "yes" if tuple(counts.iloc[0]) == printed else "no"
        rows.append(row)
    return framed(rows or [{"status": "no SemBias line has all its words in the vocabulary"}])


def _by_perturbation(rows_of: Callable[[Result], list[dict[str, object]]], results: Results) -> pd.DataFrame:
    rows = []
    for name in PERTURBATIONS:
        for cell in PERTURBED:
            result = results.get(cell.result(name))
            ours = rows_of(result) if result else [ABSENT]
            rows += [{"perturbation": name, **_named(cell), **row} for row in ours]
    return framed(rows)


def paper_tables(measure: str = "PNKA") -> list[Table]:
    return [
        Table.of(
            MAIN.result("neurons"),
            "table_1",
            "Table 1. Probes on neurons chosen by PNKA",
            f"ResNet-18 on CIFAR-10: {neurons.PROBES_CAPTION}",
            _probe_summary,
            shows=neurons.PROBES_SHOW[:2],
            spread_over="models",
        ),
        Table("table_2", "Table 2. Test accuracy", training.ACCURACY_CAPTION, results_of(["training"]), _accuracies, 4),
        Table(
            "table_3",
            f"Table 3. CKA beside mean {measure}",
            "Means over runs. The spread per point, which takes two runs, is each point's standard deviation over "
            "them, averaged; the paper's spread for PNKA seems to be this one.",
            results_of(["similarity"]),
            partial(_similarities, measure),
            shows=similarity.SUMMARY_SHOWS,
        ),
        Table.of(
            MAIN.result("neurons"),
            "table_4",
            "Table 4. All probes",
            "ResNet-18 on CIFAR-10, means over models. The first two rows count neurons by the leading class of their "
            "most changed images. The others give the test accuracy of probes on neurons chosen for a target class.",
            _all_probes,
            shows=("specific_excess", *neurons.PROBES_SHOW),
            counts=(_LED, _OVER_HALF),
        ),
        Table.of(
            "words",
            "table_5",
            "Table 5. SemBias predictions",
            "The percentage of complete lines on which each kind of pair lies closest to he - she.",
            _sembias,
            decimals=1,
            shows=("sembias_gain",),
        ),
    ]


def supporting_tables(measure: str) -> list[Table]:
    return [
        Table(
            "perturbed_accuracy",
            "Accuracy on perturbed images",
            "The attack aims at the first model of a pair unless perturbation.attacked says otherwise.",
            results_of(PERTURBATIONS),
            partial(_by_perturbation, perturbation.accuracy_rows),
        ),
        Table(
            "perturbation_controls",
            "Perturbed points, scored three ways",
            perturbation.CONTROLS_CAPTION,
            results_of(PERTURBATIONS),
            partial(_by_perturbation, perturbation.control_rows),
            decimals=2,
            shows=perturbation.ALL_SHARES,
        ),
        neurons.protocols_table(MAIN.result("neurons")),
        *words.tables(measure),
    ]
