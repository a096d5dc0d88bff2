"""Word vectors by word, and the two ways of reading gender from them."""

import numpy as np

from pnka.datasets.words.lists import LINE_GROUPS, WordPair


class Embedding:
    def __init__(self, words: list[str], vectors: np.ndarray) -> None:
        self.rows: dict[str, int] = {}
        for row, word in enumerate(words):
            self.rows.setdefault(word, row)  # a repeated word keeps its first vector
        self._vectors = vectors

    def __getitem__(self, words: list[str]) -> np.ndarray:
        return self._vectors[[self.rows[word] for word in words]]

    def gender_vector(self) -> np.ndarray:
        he, she = self[["he", "she"]].astype(float)
        return he - she

    def gender_cosines(self, vectors: np.ndarray) -> np.ndarray:
        gender = self.gender_vector()
        with np.errstate(invalid="ignore"):
            return vectors @ gender / np.linalg.norm(vectors, axis=1) / np.linalg.norm(gender)


def predict(line: list[WordPair], embedding: Embedding) -> str:
    """The group of the pair whose difference points most nearly along he - she."""
    differences = embedding[[male for male, _ in line]] - embedding[[female for _, female in line]]
    return LINE_GROUPS[np.nan_to_num(embedding.gender_cosines(differences), nan=-np.inf).argmax()]
