"""Which studies the paper made of which models."""

from collections.abc import Iterable
from typing import NamedTuple

DATASETS = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}
MODELS = {"resnet18": "ResNet-18", "vgg16": "VGG-16", "inception_v3": "Inception-V3"}
PERTURBATIONS = {"blur": "Blur", "elastic": "Elastic transform", "adversarial": "Adversarial attack"}


class GridCell(NamedTuple):
    dataset: str
    model: str

    @property
    def title(self) -> str:
        return f"{MODELS[self.model]}, {DATASETS[self.dataset]}"

    def result(self, study: str) -> str:
        """As `Subject.result`."""
        return f"{study}/{self.dataset}/{self.model}"


CELLS = [GridCell(dataset, model) for dataset in DATASETS for model in MODELS]
MAIN = CELLS[0]
PERTURBED = [cell for cell in CELLS if cell.model != "inception_v3"]
SCOPES = {
    "training": CELLS,
    "similarity": CELLS,
    "neighbours": CELLS,
    **dict.fromkeys(PERTURBATIONS, PERTURBED),
    "neurons": [MAIN],
}


def results_of(studies: Iterable[str]) -> list[str]:
    return [cell.result(study) for study in studies for cell in SCOPES[study]]
