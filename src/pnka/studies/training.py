"""How well the models trained. Only for models that were trained here."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pnka.engine.job import Job
from pnka.engine.stage import step
from pnka.engine.store import Artifact
from pnka.report.exhibits import Exhibit, Figure, Panel, Table
from pnka.report.results import Result
from pnka.report.style import BLUE, PALETTE
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

CURVES_CAPTION = "One line for each seed. Training accuracy is the running mean over an epoch's augmented batches."
ACCURACY_CAPTION = (
    "Each model at its best checked epoch and at its last. Unless images are held out, the best epoch is picked on "
    "the test set."
)


@step(version=1)
def training(job: Job, models: dict[int, Artifact]) -> None:
    histories, rows = [], []
    for seed, model in models.items():
        history, best = model.table("history"), model.json("model")["epochs"]["best"]
        accuracy = history.set_index("epoch").test_accuracy
        histories.append(history.assign(seed=seed))
        rows.append(
            {"seed": seed, "best_epoch": best, "best_accuracy": accuracy[best], "last_accuracy": accuracy.iloc[-1]}
        )
    job.save_tables({"history": pd.concat(histories), "models": pd.DataFrame(rows)})


@dataclass(frozen=True)
class Curves:
    """Every seed's accuracy by epoch."""

    def numbers(self, result: Result) -> pd.DataFrame:
        return result["history"][["seed", "epoch", "train_loss", "train_accuracy", "test_accuracy"]]

    def draw(self, axes: Axes, numbers: pd.DataFrame) -> None:
        for _, seed in numbers.groupby("seed"):
            axes.plot(seed.epoch, 100 * seed.train_accuracy, color=BLUE, linewidth=0.7, label="training (augmented)")
            axes.plot(seed.epoch, 100 * seed.test_accuracy, "s", color=PALETTE[1], markersize=2, label="test")
        axes.set(xlabel="Epoch", ylabel="Accuracy (%)", ylim=(0, 100))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def accuracies(result: Result) -> pd.DataFrame:
    titles = {"best_accuracy": "accuracy", "best_epoch": "at epoch", "last_accuracy": "last epoch's accuracy"}
    return result["models"][["seed", *titles]].rename(columns=titles)


@register_study("training", position=50)
def plan(subject: Subject) -> Iterator[Study]:
    if subject.unmet([Need.TRAINING]):
        return
    result, models = subject.result("training"), {seed: member.source for seed, member in subject.members.items()}
    exhibits: list[Exhibit] = [
        Figure("training_curves", "Training curves", CURVES_CAPTION, [Panel(subject.title, result, Curves())], 1),
        Table.of(result, "accuracy", "Test accuracy", ACCURACY_CAPTION, accuracies, decimals=4),
    ]
    yield Study("training", "Training", training.of(subject.label, models=models), exhibits)
