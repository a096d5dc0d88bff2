"""Whether a method debiases at all. PNKA plays no part in this, so claims about PNKA can rest on it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pnka.datasets.words.lists import WordLists, WordPair
from pnka.report.verdicts import REPRODUCED
from pnka.studies.claims import Rule
from pnka.studies.debiasing.embedding import Embedding, predict
from pnka.studies.statistics import RESAMPLES, Statistics

# An embedding is compared with its control, the same training without the debiasing term, or else with the baseline.
CONTROL, BASELINE = "control", "baseline"
# A run and its control differ in nothing else, so an interval can exclude 0 around an effect of no consequence. To be
# measurable, the term must remove a twentieth of the bias by one measure. On SemBias that is 1 of the 20 points that
# the published GloVe gets wrong, and a quarter of what the published GP-GloVe gains.
MEASURABLE = {"sembias": Rule(above=1), "stereotype": Rule(above=5), "genderless": Rule(above=5)}


def biases(
    embeddings: Mapping[str, Embedding],
    controls: Mapping[str, Embedding],
    lists: WordLists,
    lines: list[list[WordPair]],
) -> pd.DataFrame:
    """The bias of each SemBias line and listed word, `after` each method and `before` it.

    A line's bias is 1 unless the definition pair wins. A word's is the absolute cosine with he - she, which a change of
    length leaves alone. The first embedding is the baseline.
    """
    (_, baseline), *others = embeddings.items()
    listed = {
        measure: [word for word in dict.fromkeys(words) if all(word in e.rows for e in embeddings.values())]
        for measure, words in (("stereotype", lists.stereotypes), ("genderless", lists.genderless))
    }

    def bias(embedding: Embedding, measure: str) -> np.ndarray:
        if measure == "sembias":
            return np.array([predict(line, embedding) != "definition" for line in lines], float)
        return np.abs(embedding.gender_cosines(embedding[listed[measure]].astype(float)))

    return pd.concat(
        pd.DataFrame({"before": bias(controls.get(name, baseline), measure), "after": bias(other, measure)}).assign(
            embedding=name, against=CONTROL if name in controls else BASELINE, measure=measure
        )
        for name, other in others
        for measure in MEASURABLE
    ).dropna(ignore_index=True)


def effects(biases: pd.DataFrame, lines: np.ndarray, left_out: int | None) -> Statistics:
    """How much of one run's `biases` each method removes: in points of SemBias, and in percent of the projection.

    Args:
        lines: (lines,) which lines of SemBias count.
        left_out: The part of the listed words that does not.
    """
    statistics = {}
    for (name, against, measure), own in biases.groupby(["embedding", "against", "measure"], sort=False):
        kept = lines if measure == "sembias" else np.arange(len(own)) % RESAMPLES != left_out
        before, after = own.before[kept].mean(), own.after[kept].mean()
        whole = 1 if measure == "sembias" else before
        statistics[f"{name}/{against}_{measure}"] = 100 * (before - after) / whole if whole else np.nan
    return statistics


def effect_in(estimates: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """From one embedding's estimates, indexed by name: what it was compared with, and a row for each measure."""
    against = CONTROL if estimates.index.str.startswith(CONTROL).any() else BASELINE
    rows = estimates.reindex([f"{against}_{measure}" for measure in MEASURABLE])
    return against, rows[["value", "low", "high"]].set_axis(list(MEASURABLE))


def is_measurable(effect: pd.DataFrame) -> bool:
    return any(rule.verdict(*effect.loc[measure]) == REPRODUCED for measure, rule in MEASURABLE.items())
