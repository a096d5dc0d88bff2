"""The claims that the paper makes, on which subjects, and what it reports for each."""

from collections.abc import Iterable

from pnka.paper.grid import MAIN, PERTURBATIONS, SCOPES, GridCell
from pnka.studies import neighbors
from pnka.studies.claims import Case, Claim
from pnka.studies.debiasing import claims as words
from pnka.studies.debiasing.audit import GN, GP, GP_GN
from pnka.studies.neurons import claims as neurons
from pnka.studies.perturbation import study as perturbation
from pnka.studies.similarity import study as similarity


def _on_images(study: str, claim: Claim, paper: str, cells: Iterable[GridCell] | None = None) -> list[Case]:
    return [Case(claim, cell.result(study), *cell, cell.title, paper) for cell in cells or SCOPES[study]]


def _on_words(claim: Claim, paper: str, *embeddings: str) -> list[Case]:
    return [
        Case(words.if_it_debiases(claim) if name == GP else claim, "words", "words", name, name, paper)
        for name in embeddings
    ]


def paper_cases() -> list[Case]:
    groups = [
        _on_images("similarity", similarity.SIMILAR, "0.925", [MAIN]),
        _on_images("similarity", similarity.MATCHES_CKA, "0.010 at most"),
        _on_images("neighbours", neighbors.TRACKS_OVERLAP, "clear rise"),
        _on_images("neighbours", neighbors.COSINE_DOES_NOT, "no positive correlation"),
        _on_images("similarity", similarity.FEW_DISSIMILAR, "7.1% under 0.85 (ResNet-18, CIFAR-10)"),
        _on_images("similarity", similarity.DISAGREED, "yes"),
        _on_images("similarity", similarity.MISCLASSIFIED, "yes"),
        *(_on_images(name, claim, "yes") for name in PERTURBATIONS for claim in perturbation.claims(name)),
        _on_images("neurons", neurons.CLASS_SPECIFIC, "0.54 before subtracting"),
        _on_images("neurons", neurons.MOST_CARRY, "0.99 minus 0.93"),
        _on_images("neurons", neurons.LEAST_LACK, "0.93 minus 0.15"),
        _on_images("neurons", neurons.AS_WELL_AS_ACTIVATIONS, "0.0005"),
        _on_words(words.IMPROVES_SEMBIAS, "17.5", GN),
        _on_words(words.IMPROVES_SEMBIAS, "18.2", GP_GN),
        _on_words(words.GP_CHANGES_LESS, "yes", GP),
        _on_words(words.DEFINITIONS_CHANGE, "yes", GP, GN, GP_GN),
        _on_words(words.GENDER_AMPLIFIED, "yes", GN, GP_GN),
        _on_words(words.LOW_SCORES_MARK_GENDER, "yes", GN, GP_GN),
        _on_words(words.COSINE_MISSES, "most", GP, GN, GP_GN),
    ]
    return [case for group in groups for case in group]
