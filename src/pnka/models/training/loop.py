"""Train one model, resuming from its last saved epoch."""

import json
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pnka.datasets.images import ImageData, Split
from pnka.engine.runtime import Runtime
from pnka.errors import require
from pnka.measures.memory import block_length, spans
from pnka.models.gradient_check import require_cpu_gradients
from pnka.models.inference import batch_size, infer
from pnka.models.network import Blueprint, Network
from pnka.models.training.augmentation import BYTES_A_VALUE, Draws, augment, draw
from pnka.models.training.learner import Learner
from pnka.models.training.recipe import Recipe
from pnka.models.training.saved_state import SavedState
from pnka.models.training.step_check import trusted_runtime

# On a GPU, saving a checkpoint can take as long as an epoch. Some epochs then go unsaved.
SHARE_SPENT_SAVING = 0.05
LAST_EPOCHS_SAVED = 10  # before a deadline; an epoch that validates, or shares its card, can take several times as long

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epoch:
    epoch: int
    train_loss: float
    train_accuracy: float
    validation_accuracy: float | None  # on the test set unless the recipe holds images out; None between checks
    test_accuracy: float | None
    seconds: float


@dataclass(frozen=True)
class TrainedModel:
    history: list[Epoch]
    best_epoch: int
    weights: dict[int, Path]  # by epoch: the best, the last and the snapshots


def train(
    data: ImageData, architecture: Blueprint, recipe: Recipe, seed: int, folder: Path, runtime: Runtime
) -> TrainedModel:
    """Train in `folder`, carrying on from the checkpoint there if there is one."""
    training, validation = _hold_out(data.train.to(runtime.device), recipe)
    test = data.test.to(runtime.device)
    name = f"{architecture.name}, {len(data.classes)} classes, seed {seed}"

    def untrained(device: torch.device) -> Network:
        torch.manual_seed(seed)
        return architecture.build(len(data.classes)).placed(device)

    require_cpu_gradients(untrained, data.train.images, runtime.device, name, training=True)
    runtime = trusted_runtime(untrained, training, recipe, runtime, name)
    learner = Learner(untrained(runtime.device), recipe, runtime)
    saved = SavedState(folder)
    history = _resume(learner, saved)
    if history:
        log.info("%s: resuming after epoch %d", name, len(history))

    next_save = 0.0
    for epoch in range(len(history) + 1, recipe.epochs + 1):
        started = time.perf_counter()
        loss, train_accuracy = train_epoch(learner, training, recipe, seed, epoch, runtime)
        require(
            math.isfinite(loss) and learner.has_finite_weights(),
            f"{name}: the loss or the weights stopped being finite in epoch {epoch}. "
            "Lower training.learning_rate, or set training.precision=float32.",
        )
        validation_accuracy = test_accuracy = None
        if recipe.validates_after(epoch):
            test_accuracy = _accuracy(learner.model, test, runtime)
            validation_accuracy = _accuracy(learner.model, validation, runtime) if len(validation) else test_accuracy
        seconds = time.perf_counter() - started
        history.append(Epoch(epoch, loss, train_accuracy, validation_accuracy, test_accuracy, seconds))
        stops_soon = runtime.seconds_left() < LAST_EPOCHS_SAVED * seconds
        if (now := time.perf_counter()) >= next_save or stops_soon or epoch in _lasting_epochs(history, recipe):
            _save(learner, history, recipe, saved)
            next_save = now + (time.perf_counter() - now) / SHARE_SPENT_SAVING
        tested = "" if test_accuracy is None else f", test accuracy {test_accuracy:.2%}"
        log.info("%s: epoch %d of %d, loss %.3f%s (%.0f s)", name, epoch, recipe.epochs, loss, tested, seconds)

    weights = {epoch: folder / weights_name(epoch) for epoch in _kept_epochs(history, recipe)}
    return TrainedModel(history, _best_epoch(history), weights)


def train_epoch(
    learner: Learner, split: Split, recipe: Recipe, seed: int, epoch: int, runtime: Runtime
) -> tuple[float, float]:
    """Return the mean loss and the accuracy. `split` must be on the runtime's device."""
    # All randomness comes from (seed, epoch), so a checkpoint needs no generator state and resumes on any device.
    data_seed, dropout_seed = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
    torch.manual_seed(dropout_seed)
    generator = torch.Generator().manual_seed(data_seed)
    order = torch.randperm(len(split), generator=generator).to(runtime.device)
    draws = draw(len(split), recipe.augmentation, generator).to(runtime.device)

    # BatchNorm cannot train on a last batch of one image.
    count = len(split) - (len(split) % recipe.batch_size == 1)
    batches, steps = _augmented_batches(split, order[:count], draws, recipe), math.ceil(count / recipe.batch_size)
    bar = tqdm(batches, f"seed {seed}, epoch {epoch}", steps, leave=False, disable=None if runtime.progress else True)
    totals = torch.zeros(2, device=runtime.device)
    for step, (pixels, labels) in enumerate(bar, start=(epoch - 1) * steps):
        runtime.stop_if_late()
        totals += learner.step(pixels, labels, recipe.learning_rate_at(step, steps))
    loss, accuracy = (totals / count).tolist()
    return loss, accuracy


def _augmented_batches(split: Split, order: Tensor, draws: Draws, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]:
    """Augments many batches at once, since a GPU takes longer to launch the kernels for one than to run them."""
    size = recipe.batch_size
    at_once = block_length(BYTES_A_VALUE * size * split.images[0].numel(), order.device)
    for span in spans(len(order), at_once * size):
        block = split[order[span]]
        pixels = augment(block.images, draws.rows(span), recipe.augmentation)
        yield from zip(pixels.split(size), block.labels.split(size), strict=True)


def _hold_out(split: Split, recipe: Recipe) -> tuple[Split, Split]:
    """Hold out the last images, so that every seed validates on the same ones."""
    kept = recipe.images_kept(len(split))
    require(kept >= 2, f"training.holdout={recipe.holdout} leaves {kept} of {len(split)} images to train on")
    return split[:kept], split[kept:]


def _accuracy(model: Network, split: Split, runtime: Runtime) -> float:
    batches = split.images.split(batch_size(runtime.device, split.images.shape))
    return int((infer(model, batches, runtime.device).logits.argmax(dim=1) == split.labels).sum()) / len(split)


def _best_epoch(history: list[Epoch]) -> int:
    checked = {row.epoch: row.validation_accuracy for row in history if row.validation_accuracy is not None}
    return max(checked, key=checked.__getitem__, default=len(history))


def _lasting_epochs(history: list[Epoch], recipe: Recipe) -> set[int]:
    """The snapshots so far, and the best epoch."""
    return {epoch for epoch in recipe.snapshot_epochs() if epoch <= len(history)} | {_best_epoch(history)}


def _kept_epochs(history: list[Epoch], recipe: Recipe) -> list[int]:
    return sorted(_lasting_epochs(history, recipe) | {len(history)})


def weights_name(epoch: int) -> str:
    return f"weights_{epoch:03d}.safetensors"


def saved_epochs(folder: Path) -> int:
    """How far the training in `folder` got, going by file names alone. Resuming checks the contents."""
    return max((int(path.stem.removeprefix("history_")) for path in folder.glob("history_*.json")), default=0)


def _save(learner: Learner, history: list[Epoch], recipe: Recipe, saved: SavedState) -> None:
    epoch = len(history)
    files = {
        weights_name(epoch): safetensors.torch.save(learner.weights()),
        f"optimizer_{epoch:03d}.safetensors": safetensors.torch.save(learner.optimizer_state()),
        f"history_{epoch:03d}.json": json.dumps([asdict(row) for row in history]).encode(),
    }
    saved.commit(files, keep=map(weights_name, _kept_epochs(history, recipe)))


def _resume(learner: Learner, saved: SavedState) -> list[Epoch]:
    if not saved:
        return []
    history = [Epoch(**row) for row in json.loads(saved.find("history").read_bytes())]
    load = safetensors.torch.load_file
    learner.restore(load(saved.find(weights_name(len(history)))), load(saved.find("optimizer")))
    return history
