"""GloVe (Pennington et al., 2014) and GN-GloVe (Zhao et al., 2018), by plain SGD as in GN-GloVe's released code."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numba
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from pnka.datasets.words.cooccurrence import Cooccurrences
from pnka.datasets.words.lists import WordLists
from pnka.errors import require

FULL_COUNT, EXPONENT = 100.0, 0.75  # a count X weighs min(1, (X / FULL_COUNT) ** EXPONENT)
GENDER_WEIGHT = 0.8


@dataclass
class Glove:
    dimensions: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    learning_rate: PositiveFloat


class Parameters(NamedTuple):
    words: np.ndarray  # (V, d); for GN-GloVe the last coordinate is the gender
    contexts: np.ndarray  # (V, d)
    word_biases: np.ndarray
    context_biases: np.ndarray


class Entries(NamedTuple):
    """The non-zero counts, in the order in which they are visited."""

    words: np.ndarray
    contexts: np.ndarray
    log_counts: np.ndarray
    weights: np.ndarray


def train_glove(data: Cooccurrences, settings: Glove, seed: int, seeds: WordLists | None = None) -> np.ndarray:
    """Return (V, d) vectors: GN-GloVe if `seeds` gives the seed words, plain GloVe otherwise."""
    generator = np.random.default_rng(seed)
    size, width = len(data.words), settings.dimensions
    shapes = [(size, width), (size, width), (size,), (size,)]
    state = Parameters(*((generator.uniform(-0.5, 0.5, shape) / (width + 1)).astype(np.float32) for shape in shapes))
    entries = _shuffled_entries(data, generator)

    genders, direction = np.zeros(size, np.float32), np.empty(0, np.float32)
    if seeds is not None:
        index = {word: position for position, word in enumerate(data.words)}
        pairs = seeds.seed_rows(index)
        for side, sign in enumerate((1, -1)):
            genders[[index[pair[side]] for pair in seeds.seed_pairs if pair[side] in index]] = sign
        state.words[genders != 0, -1] = state.contexts[genders != 0, -1] = genders[genders != 0]
    for _ in range(settings.epochs):
        if seeds is not None:
            direction = (state.words[pairs[:, 0], :-1] - state.words[pairs[:, 1], :-1]).mean(axis=0)
        run_epoch(state, entries, genders, direction, np.float32(settings.learning_rate))
    vectors = state.words + state.contexts
    require(np.isfinite(vectors).all(), "GloVe diverged. Lower words.glove.learning_rate.")
    return vectors


def _shuffled_entries(data: Cooccurrences, generator: np.random.Generator) -> Entries:
    order = generator.permutation(data.counts.nnz)
    counts = data.counts.data[order]
    weights = np.minimum(1, (counts / FULL_COUNT) ** EXPONENT)
    return Entries(data.counts.row[order], data.counts.col[order], np.log(counts), weights)


# Reassociation lets the dot products use SIMD. NaNs are not assumed away, so that divergence shows.
_compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, inline="always")


@_compiled
def run_epoch(
    state: Parameters, entries: Entries, genders: np.ndarray, direction: np.ndarray, rate: np.float32
) -> None:
    """One SGD step for each entry, in place. An empty `direction` means plain GloVe."""
    words, contexts, word_biases, context_biases = state
    for entry in range(len(entries.words)):
        i, j = entries.words[entry], entries.contexts[entry]
        error = word_biases[i] + context_biases[j] - entries.log_counts[entry]
        for k in range(words.shape[1]):
            error += words[i, k] * contexts[j, k]
        step = rate * entries.weights[entry] * error
        for k in range(words.shape[1]):
            word, context = words[i, k], contexts[j, k]
            words[i, k], contexts[j, k] = word - step * context, context - step * word
        word_biases[i] -= step
        context_biases[j] -= step
        if len(direction):
            _neutralize(words, i, genders[i], direction, rate)
            _neutralize(contexts, j, genders[j], direction, rate)


@_compiled
def _neutralize(vectors: np.ndarray, row: int, gender: np.float32, direction: np.ndarray, rate: np.float32) -> None:
    """Push a seed's last coordinate toward its gender, or any other word off the gender direction; then clip."""
    strength = rate * np.float32(GENDER_WEIGHT)
    if gender:
        vectors[row, len(direction)] += strength * gender
    else:
        projection = np.float32(0)
        for k in range(len(direction)):
            projection += direction[k] * vectors[row, k]
        step = np.float32(2) * strength * projection
        for k in range(len(direction)):
            vectors[row, k] -= step * direction[k]
    for k in range(vectors.shape[1]):
        vectors[row, k] = min(max(vectors[row, k], np.float32(-1)), np.float32(1))
