"""The paper's 23 figures, put together from the studies' panels in the paper's order."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

from pnka.paper.grid import CELLS, DATASETS, MAIN, MODELS, PERTURBATIONS, PERTURBED, GridCell
from pnka.report.exhibits import Figure, Panel
from pnka.studies import neighbors, training
from pnka.studies.debiasing import panels as words
from pnka.studies.debiasing.audit import GLOVE, GN, GP, GP_GN
from pnka.studies.neurons.exhibits import neuron_panels
from pnka.studies.perturbation import exhibits as perturbation
from pnka.studies.perturbation.scores import MAIN_SHARE, SHARES
from pnka.studies.similarity.exhibits import agreement_panel, errors_panel, lowest_panel, scores_panel

MAIN_TEXT = ("figure_01", "figure_02", "figure_03", "figure_04", "figure_05", "table_1")
EMBEDDINGS = (GP, GN, GP_GN)
_SIZES = (0.025, 0.05, 0.1, 0.2)
_TWO_MODELS = ("resnet18", "vgg16")

TRAINING_CURVES = Figure(
    "training_curves",
    "Training curves",
    training.CURVES_CAPTION,
    [Panel(cell.title, cell.result("training"), training.Curves()) for cell in CELLS],
    columns=3,
)


def paper_figures(baseline: str = GLOVE, debiased: Sequence[str] = EMBEDDINGS, measure: str = "PNKA") -> list[Figure]:
    figures = [*_overlap_figures(measure), *_score_figures(measure), *_perturbation_figures(measure), _neuron_figure()]
    return sorted(figures + _word_figures(baseline, debiased, measure), key=lambda figure: figure.name)


def _numbered(number: int, title: str, caption: str, panels: list[Panel], columns: int, **layout: Any) -> Figure:
    return Figure(f"figure_{number:02d}", f"Figure {number}. {title}", caption, panels, columns, **layout)


def _overlap_figures(measure: str) -> list[Figure]:
    def figure(number: int, dataset: str, metric: str, score: str, cases: Iterable[tuple[str, float]]) -> Figure:
        results = {model: GridCell(dataset, model).result("neighbours") for model in MODELS}
        panels = [
            neighbors.overlap_panel(MODELS[model], results[model], score, metric, size, measure)
            for model, size in cases
        ]
        against = {"pnka": measure, "cosine": "the plain cosine"}[score]
        distance = {"cosine": "cosine", "l2": "L2"}[metric]
        title = f"Neighbor overlap against {against}: {DATASETS[dataset]}, {distance} neighbors"
        height = 2.3 if len(panels) == 2 else 1.65
        return _numbered(number, title, neighbors.CAPTION, panels, min(4, len(panels)), row_height=height)

    other_sizes = [("resnet18", 0.025), ("resnet18", 0.2)]
    return [
        figure(1, "cifar10", "cosine", "pnka", [("resnet18", 0.05), ("resnet18", 0.1)]),
        figure(6, "cifar10", "cosine", "pnka", [*other_sizes, *product(("vgg16", "inception_v3"), _SIZES)]),
        figure(7, "cifar100", "cosine", "pnka", product(MODELS, _SIZES)),
        figure(8, "cifar10", "l2", "pnka", product(_TWO_MODELS, _SIZES)),
        figure(9, "cifar100", "l2", "pnka", product(_TWO_MODELS, _SIZES)),
        figure(10, "cifar10", "cosine", "cosine", product(MODELS, _SIZES)),
        figure(11, "cifar100", "cosine", "cosine", product(MODELS, (0.01, *_SIZES[1:]))),
    ]


def _score_figures(measure: str) -> list[Figure]:
    def by_cell(panel: Callable[[str, str, str], Panel], cells: list[GridCell]) -> list[Panel]:
        return [panel(cell.title, cell.result("similarity"), measure) for cell in cells]

    main, others = MAIN.result("similarity"), CELLS[1:]
    on_cifar10 = [cell for cell in CELLS if cell.dataset == "cifar10"]
    return [
        _numbered(
            2,
            f"Scores between seeds: {MAIN.title}",
            "(a) All test points. (b) Split by whether every model predicts the same class.",
            [scores_panel("All points", main, measure), agreement_panel("By agreement", main, measure)],
            columns=2,
            row_height=2.3,
        ),
        _numbered(12, "Scores between seeds", "As Figure 2a, for the other models.", by_cell(scores_panel, others), 3),
        _numbered(
            13,
            "The least similar images: CIFAR-10",
            f"The test images with the lowest mean {measure} over runs.",
            [lowest_panel(MODELS[cell.model], cell.result("similarity"), measure) for cell in on_cifar10],
            columns=1,
            row_height=1.3,
        ),
        _numbered(
            14,
            "Scores by agreement",
            "As Figure 2b, for the other models.",
            by_cell(agreement_panel, others),
            columns=3,
        ),
        _numbered(
            15,
            "Scores by correctness",
            "Split by whether every model is right.",
            by_cell(errors_panel, CELLS),
            columns=3,
        ),
    ]


def _perturbation_figures(measure: str) -> list[Figure]:
    figures = [
        _numbered(
            3,
            f"Perturbed points: {MAIN.title}",
            "Scores in a test set of which 10% is perturbed. Unless the departures say otherwise, the attack aims at "
            "one model of each pair.",
            [
                perturbation.perturbed_panel(title, MAIN.result(name), MAIN_SHARE, measure)
                for name, title in PERTURBATIONS.items()
            ],
            columns=3,
        )
    ]
    for number, (name, dataset) in enumerate(product(PERTURBATIONS, DATASETS), start=16):
        panels = [
            perturbation.perturbed_panel(f"{MODELS[cell.model]}, p = {share:.0%}", cell.result(name), share, measure)
            for cell, share in product(PERTURBED, SHARES)
            if cell.dataset == dataset
        ]
        title = f"{PERTURBATIONS[name]}: {DATASETS[dataset]}"
        figures.append(_numbered(number, title, perturbation.CAPTION, panels, 3))
    return figures


def _neuron_figure() -> Figure:
    return _numbered(
        22,
        f"What single neurons matter for: {MAIN.title}",
        "For the first 24 penultimate neurons of the first seed: the classes of the images whose score falls most "
        "when that neuron is removed.",
        neuron_panels(MAIN.result("neurons"), 24),
        columns=4,
        row_height=1.05,
        shared_axes=True,
    )


def _word_figures(baseline: str, debiased: Sequence[str], measure: str) -> list[Figure]:
    cosine_order = (GN, GP, GP_GN) if tuple(debiased) == EMBEDDINGS else debiased
    return [
        _numbered(
            4,
            "Which words debiasing changes",
            "Scores of the SemBias words between the baseline and each debiased embedding.",
            [words.scores_panel(baseline, name, measure) for name in debiased],
            columns=3,
            shared_axes=True,
        ),
        _numbered(
            5,
            "Scores against the change in gender content",
            "One mark for each SemBias word and run. Omega is the relative change in the size of the word's projection "
            "on he - she; the axis is linear up to 1 and logarithmic beyond.",
            [words.gender_panel(baseline, name, measure) for name in debiased],
            columns=3,
            row_height=2.3,
            shared_axes=True,
        ),
        _numbered(
            23,
            "The plain cosine of a word's two vectors",
            f"As Figure 4, with the cosine in place of {measure}.",
            [words.cosine_panel(baseline, name) for name in cosine_order],
            columns=3,
            shared_axes=True,
        ),
    ]
