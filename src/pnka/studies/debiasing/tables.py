"""The layout of each table on word embeddings."""

import math
from functools import partial

import pandas as pd

from pnka.report.exhibits import Table
from pnka.report.results import Result
from pnka.report.tables import with_interval, with_spread
from pnka.studies.debiasing.effect import CONTROL, MEASURABLE, effect_in, is_measurable

GROUPS = ("definition", "stereotype", "neutral")


def sembias_counts(result: Result) -> dict[str, pd.DataFrame]:
    """For each embedding, (runs, groups) counts of the lines on which each kind of pair is predicted."""
    return {
        str(name): pd.crosstab(own.run, own.predicted).reindex(columns=GROUPS, fill_value=0)
        for name, own in result["sembias"].groupby("embedding", sort=False)
    }


def word_groups(measure: str, result: Result) -> pd.DataFrame:
    titles = {
        "pnka_sembias": f"{measure}, SemBias reference",
        "pnka_vocabulary": f"{measure}, vocabulary reference",
        "cosine": "plain cosine",
        "omega": "omega",
        "omega_unit": "omega, unit vector",
    }
    words = result["words"]
    rows = []
    for name in words.embedding.unique():
        for group in GROUPS:
            own = words[(words.embedding == name) & (words.group == group)]
            medians = own.groupby("run")[list(titles)].median()
            row = {"embedding": name, "group": group, "words": own.word.nunique()}
            for column, title in titles.items():
                row |= with_spread(title, medians[column])
            rows.append(row)
    return pd.DataFrame(rows)


def debiasing_effect(result: Result) -> pd.DataFrame:
    titles = {
        "sembias": "SemBias gain, points",
        "stereotype": "projection removed from stereotype words, %",
        "genderless": "from no-gender words, %",
    }
    rows = []
    for name, estimates in result["estimates"].groupby("model", sort=False):
        against, effect = effect_in(estimates.set_index("statistic"))
        row = {"embedding": name, "against": "its control" if against == CONTROL else "the baseline"}
        for measure, estimate in effect.iterrows():
            row |= with_interval(titles[str(measure)], estimate, (-math.inf, 100))
        rows.append(row | {"measurable": "yes" if is_measurable(effect) else "no"})
    return pd.DataFrame(rows)


def most_changed(result: Result) -> pd.DataFrame:
    changed = result["most_changed"]
    first = changed[changed.run == 0]
    cells = first.word + first.pnka.map(" ({:.3f})".format)
    columns = {name: words.reset_index(drop=True) for name, words in cells.groupby(first.embedding, sort=False)}
    return pd.DataFrame(columns)


def every_missing_word(result: Result) -> pd.DataFrame:
    missing = result["missing"]
    return missing[missing.run == 0].drop(columns="run")


def missing_words(result: Result) -> pd.DataFrame:
    by_pair = every_missing_word(result).groupby(["missing_from", "present_in"], sort=False).word
    rows = [
        {"missing from": lacking, "present in": having, "words": len(own), "the first of them": ", ".join(own.head(20))}
        for (lacking, having), own in by_pair
    ]
    return pd.DataFrame(rows or [{"missing from": "none", "words": 0}])


def tables(measure: str) -> list[Table]:
    return [
        Table.of(
            "words",
            "debiasing_effect",
            "How much each method debiases",
            "A control is the same training, from the same seed, with the debiasing weight at 0. Only GP and GP-GN "
            "trained here have one. Against the baseline, the effect includes whatever else a method changes. The "
            "projection is the mean absolute cosine with he - she. An effect is measurable if a whole 95% interval is "
            f"{MEASURABLE['sembias']} point of SemBias or {MEASURABLE['stereotype']}% of a projection; the claims on "
            "GP-GloVe are not testable otherwise.",
            debiasing_effect,
            decimals=1,
            shows=("mean_minus_gn",),
        ),
        Table.of(
            "words",
            "word_groups",
            "Medians by word group",
            "Each embedding against the baseline, with both reference sets and both forms of omega. The second seed "
            "and hard debiasing are our controls.",
            partial(word_groups, measure),
            shows=("mean_minus_gn", "auroc_definition", "auroc_omega", "share_low_cosine"),
        ),
        Table.of(
            "words",
            "changed_words",
            "The most changed words",
            "The lowest scores in the whole shared vocabulary, against the baseline, in the first run.",
            most_changed,
        ),
        Table.of(
            "words",
            "missing_words",
            "Words left out",
            "Words that could not be compared because an embedding lacks them. missing_words_all.csv lists every one.",
            missing_words,
            listing=every_missing_word,
        ),
    ]
