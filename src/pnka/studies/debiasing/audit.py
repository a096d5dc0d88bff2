"""The scores of words between a baseline and debiased embeddings, and their statistics."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pnka.compare.cautions import cautions_of
from pnka.datasets.words.lists import WordLists, WordPair
from pnka.errors import require
from pnka.measures.matrix import Matrix
from pnka.measures.pair import Pair
from pnka.measures.registry import MEASURES
from pnka.studies.claims import UNBIASED
from pnka.studies.debiasing.effect import biases, effects
from pnka.studies.debiasing.embedding import Embedding, predict
from pnka.studies.score import Score, plain_cosines
from pnka.studies.statistics import (
    RESAMPLES,
    Statistics,
    Tables,
    auroc_of_low,
    jackknife,
    on_logit_scale,
    over_runs,
    spearman,
)

GLOVE, GN, GP, GP_GN = "GloVe", "GN-GloVe", "GP-GloVe", "GP-GN-GloVe"
SECOND_SEED, HARD = "GloVe, second seed", "Hard debiasing"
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
    `missing` (words that one embedding of a pair lacks, and SemBias words that any lacks), `biases`, `cautions`,
    and `statistics`: their first row is of all the words, and each further row lacks one part of them.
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
        columns |= dict(_scored(pairs[reference], listed[reference], score).drop(columns="pnka"))
        table = _word_measures(baseline, other, groups).assign(cosine=plain_cosines(pairs["sembias"]), embedding=name)
        words.append(table.join(pd.DataFrame(columns), on="word"))
        judged = {score.measure.name: scores[reference].to_numpy()}
        found = cautions_of(pairs[reference], judged, listed[reference].__getitem__, ways_out=False)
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
    tables = {
        "words": pd.concat(words, ignore_index=True),
        "most_changed": pd.concat(changed, ignore_index=True),
        "sembias": pd.DataFrame(predictions, columns=["embedding", "line", "predicted"]),
        "missing": pd.DataFrame(missing, columns=["missing_from", "present_in", "word"]),
        "biases": biases(embeddings, controls or {}, lists, lines),
        "cautions": pd.DataFrame(cautions, columns=["model", "kind", "text"], dtype=str),
    }
    # Among the whole vocabulary, a word's score does not depend on which words SemBias lists.
    rescored = embeddings if reference == "sembias" else {}
    return tables | {"statistics": _with_and_without_parts(tables, lines, rescored, score)}


def _scored(pair: Pair, words: list[str], score: Score) -> pd.DataFrame:
    scores = pd.DataFrame({"pnka": score.of(pair)}, words)
    return scores.assign(unbiased=MEASURES["unbiased"].scores(pair)) if score.is_pnka else scores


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


def _with_and_without_parts(
    tables: Tables, lines: list[list[WordPair]], rescored: Mapping[str, Embedding], score: Score
) -> pd.DataFrame:
    """The two words of a pair leave together, and take along the lines that define or stereotype by that pair.

    Args:
        rescored: The embeddings, baseline first, if the words that stay must be scored anew.
    """
    words = {name: own.set_index("word") for name, own in tables["words"].groupby("embedding", sort=False)}
    parts = _parts(list(tables["words"].word.unique()), lines)
    rows = [_statistics(tables, words, np.ones(len(lines), bool), None)]
    for part in parts.unique():
        staying = list(parts.index[parts != part])
        kept = {name: own.loc[staying] for name, own in words.items()}
        for name in list(rescored)[1:]:
            pair = score.pair(next(iter(rescored.values()))[staying], rescored[name][staying])
            kept[name] = kept[name].assign(**_scored(pair, staying, score))
        left_out = set(parts.index[parts == part])
        kept_lines = [left_out.isdisjoint([*definition, *stereotype]) for definition, *_, stereotype in lines]
        rows.append(_statistics(tables, kept, np.array(kept_lines, bool), part))
    return pd.DataFrame(rows, dtype=float)


def _parts(words: list[str], lines: list[list[WordPair]]) -> pd.Series:
    """Each word's part. The pairs are dealt out one group after another, so that every part has some of each."""
    pairs = dict.fromkeys(tuple(pair) for place in zip(*lines, strict=True) for pair in place)
    numbers: dict[str, int] = {}
    for number, together in enumerate([*pairs, *([word] for word in words)]):
        for word in together:
            numbers.setdefault(word, number)
    return pd.Series(numbers)[words] % RESAMPLES


def _statistics(tables: Tables, words: Mapping[str, pd.DataFrame], lines: np.ndarray, part: int | None) -> Statistics:
    """Of these `words` under each embedding, and of the lines in the mask `lines`."""
    predicted = tables["sembias"][lines[tables["sembias"].line.to_numpy(int)]]
    right = (predicted.predicted == "definition").groupby(predicted.embedding, sort=False).mean()
    gains = 100 * (right - right.iloc[0]) if len(right) else right
    statistics: dict[str, float] = {}
    for name, own in words.items():
        gendered = own[own.group != "neutral"]
        defines = gendered.group == "definition"
        statistics |= {
            f"{name}/sembias_gain": gains.get(name, np.nan),
            f"{name}/mean_pnka": own.pnka.mean(),
            f"{name}/auroc_definition": auroc_of_low(gendered.pnka, defines),
            f"{name}/auroc_omega": auroc_of_low(-gendered.omega, defines),
            f"{name}/rho_omega": spearman(own.pnka, own.omega),
            f"{name}/share_low_cosine": np.nan if own.cosine.isna().all() else (own.cosine < 0.5).mean(),
        }
    if GP in words and GN in words:
        for column, ending in {"pnka": "", "unbiased": UNBIASED}.items():
            if column in words[GP]:
                statistics[f"{GP}/mean_minus_gn{ending}"] = words[GP][column].mean() - words[GN][column].mean()
    return statistics | effects(tables["biases"], lines, part)


def combine_audits(audits: list[Tables]) -> Tables:
    """Join independent runs, and add `estimates`: over the runs or, if there is one, over its words."""
    joined = {
        name: pd.concat([tables[name].assign(run=run) for run, tables in enumerate(audits)], ignore_index=True)
        for name in audits[0]
        if name != "statistics"
    }
    per_run = [tables["statistics"].to_dict("records") for tables in audits]
    if len(audits) > 1:
        estimates = over_runs([whole for whole, *_ in per_run])
    else:
        whole, *without_part = per_run[0]
        estimates = jackknife(whole, without_part, "words")
        are_aurocs = estimates.statistic.str.contains("/auroc_")
        estimates[are_aurocs] = on_logit_scale(estimates[are_aurocs])
    estimates[["model", "statistic"]] = estimates.statistic.str.rsplit("/", n=1, expand=True)
    return joined | {"estimates": estimates, "cautions": joined["cautions"].drop_duplicates(["model", "kind"])}
