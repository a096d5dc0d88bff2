"""An architecture, a data set, a perturbation and a study, added from outside the package. In this folder, run:

pnka reproduce --config-dir configs profile=smoke words=none 'plugins=[additions]' model=mlp 'dataset.names=[bars]'
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor, nn

from pnka.datasets import ImageData, Split, register_dataset
from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.perturbations import Distortion, register_perturbation
from pnka.report.exhibits import Table
from pnka.report.results import Result
from pnka.studies import Claim, Rule, Study, Subject, register_study
from pnka.studies.runs import load_runs
from pnka.studies.statistics import Columns, estimate


class Perceptron(nn.Sequential):
    """configs/model/mlp.yaml names it."""

    def __init__(self, num_classes: int, hidden: int) -> None:
        super().__init__(nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(192, hidden), nn.ReLU())
        self.append(nn.Linear(hidden, num_classes))


@register_dataset("bars", "Noisy bars")
def bars() -> ImageData:
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(400) % 3
    images = torch.randint(200, (400, 3, 24, 24), generator=generator, dtype=torch.uint8)
    for image, label in zip(images, labels, strict=True):
        image[:, 8 * label : 8 * label + 8] += 40
    everything = Split(images, labels)
    return ImageData(everything[:300], everything[300:], classes=["top", "middle", "bottom"])


@register_perturbation("dropped", "Dropped pixels", adjective="Speckled")
@dataclass
class DropPixels(Distortion):
    share: float = 0.2  # set it with +perturbation.dropped.share=0.5

    def __call__(self, image: Tensor) -> Tensor:
        return image * (torch.rand(image.shape[1:]) > self.share)


@step(version=1)
def silence(job: Job, features: list[Artifact]) -> None:
    def statistics(points: Columns) -> dict[str, float]:
        return {"silent": points["silent"].mean()}

    runs = [
        {"silent": (first.features == 0).float().mean(dim=1).cpu().numpy()} for first, _ in load_runs(job, features)
    ]
    job.save_tables({"estimates": estimate(statistics, runs)})


def estimates(result: Result) -> pd.DataFrame:
    return result["estimates"]


@register_study("silence")
def plan(subject: Subject) -> Iterator[Study]:
    table = Table.of(subject.result("silence"), "silence", "Silent neurons", "In each pair's first model.", estimates)
    claim = Claim("Many neurons are silent", "silent", "share of features that are 0", Rule(above=0.25))
    yield Study("silence", "Silence", silence.of(subject.label, features=subject.features), [table], [claim])
