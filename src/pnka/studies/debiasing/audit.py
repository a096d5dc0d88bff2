"""The scores of words between a baseline and debiased embeddings, and their statistics."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pnka.compare.cautions import cautions_of
from pnka.datasets.words.lists import WordLists
from pnka.errors import require
from pnka.measures.matrix import Matrix
from pnka.measures.registry import MEASURES
from pnka.studies.claims import UNBIASED
from pnka.studies.debiasing.effect import Effects, biases
from pnka.studies.debiasing.embedding import Embedding, predict
from pnka.studies.score import Score, plain_cosines
from pnka.studies.statistics import Tables, auroc_of_low, over_resamples, over_runs, spearman

GLOVE, GN, GP, GP_GN = "GloVe", "GN-GloVe", "GP-GloVe", "GP-GN-GloVe"
SECOND_SEED, HARD = "GloVe, second seed", "Hard debiasing"
RESAMPLES = 1000
MOST_CHANGED = 15


def audit(
    embeddings: Mapping[str, Embedding],
    lists: WordLists,
    reference: str,
    score: Score,
    controls: Mapping[str, Embedding] | None = None,
) -> Tables:
    """Compare the first embedding with each of the others. `controls` has some of them again, trained not to debias.

    Tables: `words` (SemBias words), `most_changed` (of all shared words), `sembias` (each line's predicted group),
    `missing` (words that one embedding of a pair lacks, and SemBias words that any lacks), `biases` and `cautions`.
    """
    for name, embedding in embeddings.items():
        require(
            {"he", "she"} <= embedding.rows.keys(), f'{name} lacks "he" or "she", which define the gender direction'
        )
    (baseline_name, baseline), *others = embeddings.items()
    # Every embedding is scored on the same words and lines, so that their numbers can be compared.
    groups = {w: group for w, group in lists.groups().items() if all(w in e.rows for e in embeddings.values())}
    require(len(groups) >= 3, f"The embeddings share {len(groups)} of the SemBias words, which is too few to audit")
    lines = [line for line in lists.sembias if all(word in groups for pair in line for word in pair)]

    words, changed, missing, cautions = [], [], [], []
    for name, other in others:
        shared = [word for word in baseline.rows if word in other.rows]
        listed = {"sembias": list(groups), "vocabulary": shared}
        pairs = {
            among: score.pair(Matrix.of(baseline[own], baseline_name), Matrix.of(other[own], name))
            for among, own in listed.items()
        }
        scores = {among: pd.Series(score.of(pair), listed[among]) for among, pair in pairs.items()}
        columns = {f"pnka_{among}": own for among, own in scores.items()} | {"pnka": scores[reference]}
        if score.is_pnka:
            columns["unbiased"] = pd.Series(MEASURES["unbiased"].scores(pairs[reference]), listed[reference])
        table = _word_measures(baseline, other, groups).assign(cosine=plain_cosines(pairs["sembias"]), embedding=name)
        words.append(table.join(pd.DataFrame(columns), on="word"))
        judged = {score.measure.name: scores[reference].to_numpy()}
        found = cautions_of(pairs[reference], judged, listed[reference], ways_out=False)
        cautions += [(name, kind, text) for kind, text in found.items()]
        lowest = scores["vocabulary"].nsmallest(MOST_CHANGED)
        changed.append(pd.DataFrame({"embedding": name, "word": lowest.index, "pnka": lowest.array}))
        missing += [(name, baseline_name, word) for word in baseline.rows if word not in other.rows]
        missing += [(baseline_name, name, word) for word in other.rows if word not in baseline.rows]
    missing += [
        (name, "SemBias", word) for name, e in embeddings.items() for word in lists.groups() if word not in e.rows
    ]
    predictions = [
        (name, number, predict(line, embedding))
        for name, embedding in embeddings.items()
        for number, line in enumerate(lines)
    ]
    return {
        "words": pd.concat(words, ignore_index=True),
        "most_changed": pd.concat(changed, ignore_index=True),
        "sembias": pd.DataFrame(predictions, columns=["embedding", "line", "predicted"]),
        "missing": pd.DataFrame(missing, columns=["missing_from", "present_in", "word"]),
        "biases": biases(embeddings, controls or {}, lists, lines),
        "cautions": pd.DataFrame(cautions, columns=["model", "kind", "text"], dtype=str),
    }


def _word_measures(baseline: Embedding, other: Embedding, groups: dict[str, str]) -> pd.DataFrame:
    before, after = (embedding[list(groups)].astype(float) for embedding in (baseline, other))
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = np.abs(after @ other.gender_vector()) / np.abs(before @ baseline.gender_vector())
        lengthening = np.linalg.norm(other.gender_vector()) / np.linalg.norm(baseline.gender_vector())
    return pd.DataFrame(
        {
            "word": list(groups),
            "group": list(groups.values()),
            "omega": growth - 1,
            "omega_unit": growth / lengthening - 1,
        }
    )


def combine_audits(audits: list[Tables], baseline: str) -> Tables:
    """Join independent runs and add `estimates`. A single run gets its intervals by resampling words and lines."""
    joined = {
        name: pd.concat([tables[name].assign(run=run) for run, tables in enumerate(audits)], ignore_index=True)
        for name in audits[0]
    }
    of_scores = _estimates([_Sample(tables, baseline) for tables in audits])
    of_effects = _estimates([Effects(tables["biases"]) for tables in audits])
    estimates = pd.concat([of_scores, of_effects], ignore_index=True)
    estimates[["model", "statistic"]] = estimates.statistic.str.rsplit("/", n=1, expand=True)
    return joined | {"estimates": estimates, "cautions": joined["cautions"].drop_duplicates(["model", "kind"])}


def _estimates(samples: Sequence["_Sample | Effects"]) -> pd.DataFrame:
    if len(samples) > 1:
        return over_runs([sample.statistics() for sample in samples])
    generator = np.random.default_rng(0)
    resamples = [samples[0].statistics(generator) for _ in range(RESAMPLES)]
    return over_resamples(samples[0].statistics(), resamples, "words")


class _Sample:
    """One run's numbers as arrays, aligned across embeddings so that a resample takes the same words from each."""

    def __init__(self, tables: Tables, baseline: str) -> None:
        by_embedding = tables["words"].groupby("embedding", sort=False)
        self._words = {name: {column: frame[column].to_numpy() for column in frame} for name, frame in by_embedding}
        self._groups = next(iter(self._words.values()))["group"]
        lines = tables["sembias"]
        right = {
            name: (lines.predicted[lines.embedding == name] == "definition").to_numpy(float)
            for name in (baseline, *self._words)
        }
        self._gains = {name: 100 * (right[name] - right[baseline]) for name in self._words}

    def statistics(self, generator: np.random.Generator | None = None) -> dict[str, float]:
        def drawn(rows: np.ndarray) -> np.ndarray:
            return rows if generator is None else generator.choice(rows, len(rows))

        rows = np.concatenate([drawn(np.flatnonzero(self._groups == group)) for group in np.unique(self._groups)])
        lines = drawn(np.arange(len(next(iter(self._gains.values())))))
        gendered = rows[self._groups[rows] != "neutral"]
        defines = self._groups[gendered] == "definition"
        result: dict[str, float] = {}
        for name, words in self._words.items():
            cosines = words["cosine"][rows]
            result |= {
                f"{name}/sembias_gain": self._gains[name][lines].mean() if len(lines) else np.nan,
                f"{name}/mean_pnka": np.nanmean(words["pnka"][rows]),
                f"{name}/auroc_definition": auroc_of_low(words["pnka"][gendered], defines),
                f"{name}/auroc_omega": auroc_of_low(-words["omega"][gendered], defines),
                f"{name}/rho_omega": spearman(words["pnka"][rows], words["omega"][rows]),
                f"{name}/share_low_cosine": np.nan if np.isnan(cosines).all() else (cosines < 0.5).mean(),
            }
        if GP in self._words and GN in self._words:
            gp, gn = self._words[GP], self._words[GN]
            for column, ending in {"pnka": "", "unbiased": UNBIASED}.items():
                if column in gp:
                    result[f"{GP}/mean_minus_gn{ending}"] = np.nanmean(gp[column][rows]) - np.nanmean(gn[column][rows])
        return result
