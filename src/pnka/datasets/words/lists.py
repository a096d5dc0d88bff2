"""SemBias and the word lists that the debiasing methods train on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pnka.errors import require
from pnka.formats.text import read_text

WordPair = tuple[str, str]  # male, female
LINE_GROUPS = ("definition", "neutral", "neutral", "stereotype")

# For each file: the project that publishes it, its path there, and its SHA-256.
PUBLISHED = {
    "SemBias": ("gn", "SemBias", "7235254288be2cfaa0d1fa662dff2883e4cd5cb44e03d3d343b7a802790b015d"),
    "male_word_file.txt": ("gn", "wordlist", "d431679ce3ef4134647e22cb5fd89e8dbee3f04636f1c7cbae5f28a369acf60f"),
    "female_word_file.txt": ("gn", "wordlist", "5f0803f056de3fbc459589bce26272d3c5453112a3a625fb8ee99c0fbbed5b35"),
    "no_gender_list.tsv": ("gp", "wordlist", "fe21fe416a2d32f29600ce6300a4df1ed0d896c4de03ddd2cff157bebdbbcdd3"),
    "stereotype_list.tsv": ("gp", "wordlist", "e053b108023485f9396d339008bf55337bdc94ddfca9cb7555592ff0bff73d07"),
}


@dataclass(frozen=True)
class WordLists:
    sembias: list[list[WordPair]]  # four pairs a line, in the order of LINE_GROUPS
    seed_pairs: list[WordPair]
    stereotypes: list[str]
    genderless: list[str]

    @classmethod
    def read(cls, folder: Path) -> "WordLists":
        sembias, male, female, genderless, stereotypes = (folder / name for name in PUBLISHED)
        males, females = read_text(male).split(), read_text(female).split()
        require(len(males) == len(females), f"{male} and {female} must pair up line by line")
        return cls(
            _read_sembias(sembias),
            list(zip(males, females, strict=True)),
            read_text(stereotypes).split(),
            read_text(genderless).split(),
        )

    def groups(self) -> dict[str, str]:
        """Each SemBias word's group."""
        labeled = (zip(line, LINE_GROUPS, strict=True) for line in self.sembias)
        return {word: group for line in labeled for pair, group in line for word in pair}

    def words(self) -> set[str]:
        seeds = (word for pair in self.seed_pairs for word in pair)
        return {"he", "she", *self.groups(), *seeds, *self.stereotypes, *self.genderless}

    def seed_rows(self, index: Mapping[str, int]) -> np.ndarray:
        """(pairs, 2): the rows of the male and the female word, for the seed pairs that `index` has both of."""
        pairs = [(index[male], index[female]) for male, female in self.seed_pairs if male in index and female in index]
        require(len(pairs) >= 2, f"The vocabulary has {len(pairs)} of the male-female seed pairs. Use a larger corpus.")
        return np.array(pairs)


def _read_sembias(path: Path) -> list[list[WordPair]]:
    lines = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        pairs = [field.split(":") for field in line.split()]
        require([len(pair) for pair in pairs] in ([], [2] * 4), f"{path}, line {number}: expected four a:b pairs")
        if pairs:
            lines.append([(male, female) for male, female in pairs])
    require(lines, f"{path} is empty")
    return lines
