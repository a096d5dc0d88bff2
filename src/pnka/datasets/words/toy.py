"""A small synthetic corpus with its own word lists, for running the word study offline. It is not English."""

import numpy as np

from pnka.datasets.words.lists import WordLists

_PAIRS = 12  # in each of the three groups
_TOPICS = 6
_WORDS_A_TOPIC = 15


def toy_lists() -> WordLists:
    def pairs(first: str, second: str) -> list[tuple[str, str]]:
        return [(f"{first}{index}", f"{second}{index}") for index in range(_PAIRS)]

    definition, neutral, stereotype = pairs("lord", "lady"), pairs("cup", "lid"), pairs("pilot", "nurse")
    sembias = [
        [definition[first], neutral[second], neutral[(second + 1) % _PAIRS], stereotype[(first + second) % _PAIRS]]
        for first in range(_PAIRS)
        for second in range(0, _PAIRS, 3)
    ]
    return WordLists(
        sembias,
        seed_pairs=[("he", "she"), *definition[:-2]],  # as in SemBias, a few definition words are not seeds
        stereotypes=[word for pair in stereotype for word in pair],
        genderless=[f"topic{topic}word{index}" for topic in range(_TOPICS) for index in range(_WORDS_A_TOPIC)],
    )


def toy_corpus(lines: int = 6000) -> str:
    """Each line has a topic and a gender, which definition words follow strictly and stereotyped words loosely."""
    generator = np.random.default_rng(0)
    sentences = []
    for _ in range(lines):
        pair, gender = generator.integers(_PAIRS), generator.integers(2)
        words = [f"topic{pair % _TOPICS}word{index}" for index in generator.integers(_WORDS_A_TOPIC, size=5)]
        words += [
            ("he", "she")[gender],
            f"{('lord', 'lady')[gender]}{pair}",
            f"{('pilot', 'nurse')[gender ^ (generator.random() < 0.2)]}{pair}",
            f"{('cup', 'lid')[generator.integers(2)]}{pair}",
        ]
        sentences.append(" ".join(generator.permutation(words)))
    return "\n".join(sentences) + "\n"
