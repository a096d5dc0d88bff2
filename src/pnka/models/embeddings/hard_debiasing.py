"""Hard debiasing (Bolukbasi et al., 2016): a control that changes stereotyped words by construction."""

import numpy as np

from pnka.datasets.words.lists import WordLists


def hard_debias(words: list[str], vectors: np.ndarray, lists: WordLists) -> np.ndarray:
    """Take every word but the seeds off the gender direction, and center each seed pair on it.

    The method works on unit vectors. Each word gets its length back afterward, or normalizing alone would count as
    a change.
    """
    index = {word: position for position, word in enumerate(words)}
    pairs = lists.seed_rows(index)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    units = _normalized(vectors)
    direction = np.linalg.svd(units[pairs[:, 0]] - units[pairs[:, 1]], full_matrices=False).Vh[0]

    along = units @ direction
    across = units - np.outer(along, direction)
    result = _normalized(across)
    seeds = [index[word] for pair in lists.seed_pairs for word in pair if word in index]
    result[seeds] = units[seeds]
    shared = across[pairs].mean(axis=1)
    reach = np.sign(along[pairs[:, 0]] - along[pairs[:, 1]]) * np.sqrt(np.maximum(0, 1 - (shared**2).sum(axis=1)))
    result[pairs[:, 0]] = shared + np.outer(reach, direction)
    result[pairs[:, 1]] = shared - np.outer(reach, direction)
    return result * lengths


def _normalized(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
