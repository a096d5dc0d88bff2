"""Word lists, embeddings and their audit."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from safetensors.numpy import load_file
from scipy import sparse

from pnka.datasets.words.cooccurrence import Cooccurrences, Counting, count_cooccurrences
from pnka.datasets.words.lists import PUBLISHED, WordLists
from pnka.datasets.words.toy import toy_corpus, toy_lists
from pnka.engine.job import Job
from pnka.engine.stage import Source, step
from pnka.engine.store import Artifact
from pnka.errors import require
from pnka.formats.embeddings import read_embedding
from pnka.measures.registry import Measure
from pnka.models.embeddings.gender_preserving import GenderPreserving, preserve_gender
from pnka.models.embeddings.glove import Glove, train_glove
from pnka.models.embeddings.hard_debiasing import hard_debias
from pnka.saving import file_digest
from pnka.studies.debiasing.audit import audit, combine_audits
from pnka.studies.debiasing.embedding import Embedding
from pnka.studies.score import Kernel, Score
from pnka.studies.statistics import Tables


@step(version=1)
def word_lists(job: Job, files: Source | None, verify: bool) -> None:
    """Without `files`, the toy corpus's lists."""
    if files and verify:
        way_out = "Remove it to download it again, or pass verify_data=false."
        for path in files.files:
            is_published = file_digest(path) == PUBLISHED[path.name][2]
            require(is_published, f"{path} does not have the published checksum. {way_out}")
    job.save_json("lists", asdict(WordLists.read(files.files[0].parent) if files else toy_lists()))


@step(version=1)
def cooccurrences(job: Job, corpus: Source | None, lists: Artifact, settings: Counting) -> None:
    """Without `corpus`, the toy corpus."""
    path = corpus.files[0] if corpus else job.folder / "toy.txt"
    if corpus is None:
        path.write_text(toy_corpus())
    counted = count_cooccurrences(path, settings, _lists(lists).words())
    _save(job, counted.words, rows=counted.counts.row, columns=counted.counts.col, counts=counted.counts.data)
    job.save_json("tokens", counted.tokens)


@step(version=1)
def glove(job: Job, counts: Artifact, settings: Glove, seed: int, neutralise: Artifact | None = None) -> None:
    """GN-GloVe if `neutralise` gives the word lists."""
    words, arrays = counts.json("words"), load_file(counts / "arrays.safetensors")
    matrix = sparse.coo_array((arrays["counts"], (arrays["rows"], arrays["columns"])), shape=(len(words),) * 2)
    data = Cooccurrences(words, matrix, counts.json("tokens"))
    _save(job, words, vectors=train_glove(data, settings, seed, _lists(neutralise) if neutralise else None))


@step(version=2)
def gender_preserving(job: Job, embedding: Artifact, lists: Artifact, settings: GenderPreserving, seed: int) -> None:
    words, vectors = _embedding(embedding)
    _save(job, words, **preserve_gender(words, vectors, _lists(lists), settings, seed)._asdict())


@step(version=1)
def hard_debiased(job: Job, embedding: Artifact, lists: Artifact) -> None:
    words, vectors = _embedding(embedding)
    _save(job, words, vectors=hard_debias(words, vectors, _lists(lists)))


@step(version=1)
def parse_embedding(job: Job, file: Source) -> None:
    rows = read_embedding(file.files[0])
    _save(job, rows.ids or [], vectors=rows.values)


@step(version=5)
def words(
    job: Job,
    runs: list[list[list]],
    lists: Artifact,
    reference: str,
    source: str,
    origin: str,
    kernel: Kernel,
    measure: Measure,
    counts: Artifact | None = None,
) -> None:
    """Each run is a list of [name, embedding], the baseline first."""
    word_lists, (_, first) = _lists(lists), runs[0][0]
    audits = [_audit(dict(run), word_lists, reference, Score(kernel, measure)) for run in runs]
    tables = combine_audits(audits)
    vocabulary, vectors = _embedding(first)
    facts = [f"{counts.json('tokens'):,} tokens"] if counts else []
    facts += [
        f"{len(vocabulary):,} words in {vectors.shape[1]} dimensions",
        f"{tables['words'].word.nunique()} of {len(word_lists.groups())} SemBias words",
        f"{tables['sembias'].line.nunique()} of {len(word_lists.sembias)} lines complete",
    ]
    about = {
        "data": [f"{origin} ({', '.join(facts)})"],
        "source": source,
        "evidence": source in ("published", "trained"),
    }
    job.save_tables(tables | {"about": pd.DataFrame(about)})


def _audit(run: dict[str, Artifact], lists: WordLists, reference: str, score: Score) -> Tables:
    embeddings, controls = {}, {}
    for name, stored in run.items():
        words, arrays = stored.json("words"), load_file(stored / "arrays.safetensors")
        embeddings[name] = Embedding(words, arrays["vectors"])
        if "control" in arrays:
            controls[name] = Embedding(words, arrays["control"])
    return audit(embeddings, lists, reference, score, controls)


def _save(job: Job, words: list[str], **arrays: np.ndarray) -> None:
    job.save_json("words", words)
    job.save_arrays("arrays", **arrays)


def _embedding(artifact: Artifact) -> tuple[list[str], np.ndarray]:
    return artifact.json("words"), load_file(artifact / "arrays.safetensors")["vectors"]


def _lists(artifact: Artifact) -> WordLists:
    return WordLists(**artifact.json("lists"))
