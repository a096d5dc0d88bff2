"""Word co-occurrence counts from a text file, which is read twice and never held whole."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from pydantic import PositiveInt
from scipy import sparse

from pnka.errors import require
from pnka.formats.text import open_text

CHUNK_CHARACTERS = 1 << 23  # about 1.4 million words
_TOKEN = re.compile(r"\w+(?:['-]\w+)*|\n")
_LINE_BREAK = -1


@dataclass
class Counting:
    """configs/words/trained.yaml explains each field."""

    window: PositiveInt
    min_count: PositiveInt
    listed_min_count: PositiveInt
    max_words: PositiveInt


@dataclass(frozen=True, eq=False)
class Cooccurrences:
    words: list[str]  # most frequent first
    counts: sparse.coo_array  # symmetric; two words at distance d add 1 / d
    tokens: int


def count_cooccurrences(corpus: Path, settings: Counting, listed: Set[str]) -> Cooccurrences:
    """Windows stay within a line. As in GloVe, words outside the vocabulary are dropped before distances are taken."""
    frequencies: Counter[str] = Counter()
    for tokens in _token_chunks(corpus):
        frequencies.update(tokens)
    del frequencies["\n"]
    words = [
        word
        for rank, (word, count) in enumerate(frequencies.most_common())
        if (count >= settings.min_count and rank < settings.max_words)
        or (word in listed and count >= settings.listed_min_count)
    ]
    require(
        {"he", "she"} <= set(words),
        f'{corpus} ({frequencies.total():,} words) has too little of "he" and "she". The study needs English text.',
    )

    index = {word: position for position, word in enumerate(words)} | {"\n": _LINE_BREAK}
    shape = (len(words), len(words))
    earlier = sparse.csr_array(shape, dtype=np.float64)  # for each word, the words that came before it
    carried = np.empty(0, np.int32)
    for tokens in _token_chunks(corpus):
        ids = np.concatenate([carried, np.array([index[token] for token in tokens if token in index], np.int32)])
        positions = len(carried) + ids[len(carried) :].argsort(kind="stable")
        earlier += sparse.csr_array(_earlier_words(ids, positions, len(words), settings.window), shape=shape)
        carried = ids[-settings.window :]
    earlier = earlier.astype(np.float32)
    earlier.sort_indices()
    return Cooccurrences(words, (earlier + earlier.T).tocoo(), frequencies.total())


def _token_chunks(corpus: Path) -> Iterator[list[str]]:
    with open_text(corpus) as text:
        unfinished = ""
        # By characters, not lines: text8 is a single line of 100 MB.
        while chunk := text.read(CHUNK_CHARACTERS):
            chunk = unfinished + chunk
            end = max(map(chunk.rfind, " \t\n")) + 1
            unfinished = chunk[end:]
            yield _TOKEN.findall(chunk[:end].lower())
        yield _TOKEN.findall(unfinished.lower())


@numba.njit(cache=True)
def _earlier_words(
    ids: np.ndarray, positions: np.ndarray, size: int, window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR arrays of weighted counts. `positions` is sorted by word, so one dense row at a time is enough."""
    weights, columns = np.empty(len(positions) * window), np.empty(len(positions) * window, np.int32)
    ends, row = np.zeros(size + 1, np.int32), np.zeros(size)
    filled, cursor = 0, np.searchsorted(ids[positions], 0)
    for word in range(size):
        while cursor < len(positions) and ids[positions[cursor]] == word:
            for distance in range(1, min(window, positions[cursor]) + 1):
                other = ids[positions[cursor] - distance]
                if other == _LINE_BREAK:
                    break
                if row[other] == 0:
                    columns[filled] = other
                    filled += 1
                row[other] += 1 / distance
            cursor += 1
        for entry in range(ends[word], filled):
            weights[entry], row[columns[entry]] = row[columns[entry]], 0
        ends[word + 1] = filled
    return weights[:filled], columns[:filled], ends
