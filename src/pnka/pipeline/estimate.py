"""What a run will cost, said before it starts: its downloads, its space on disk and roughly its time."""

import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import harmonic_mean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pnka.datasets.dataset import Dataset
from pnka.engine.runtime import Runtime, tune_process
from pnka.engine.stage import Source, Stage
from pnka.engine.task import Placement
from pnka.gpus import release_memory
from pnka.models.inference import as_pixels, batch_size
from pnka.models.training.learner import Learner
from pnka.models.training.recipe import Recipe
from pnka.perturbations.pgd import Attack
from pnka.pipeline.settings import Settings
from pnka.pipeline.workload import SizedModel, Work, Workload

# Work whose activations come to fewer bytes is over before an estimate would be of use: 40,000 images in a ResNet-18.
WORTH_ESTIMATING = 2e11
# Timings of a few steps differ by half on a shared machine.
TIMED_SECONDS = 2


class Space(NamedTuple):
    """The bytes that a run will write under a folder."""

    setting: str  # that names the folder
    folder: Path
    needed: float


def space_needed(pending: list[Stage], settings: Settings, datasets: list[Dataset], load: Workload) -> list[Space]:
    test_sizes = {dataset.images: dataset.test_size for dataset in datasets}
    stored = 1e6 * sum(source.stored_megabytes for source in _sources(pending))
    for stage in pending:
        test_size = test_sizes.get(stage.arguments.get("data"), 0)  # type: ignore[arg-type]
        stored += load.stored_bytes(stage, test_size)
    downloaded = 1e6 * sum(source.megabytes for source in _downloads(pending))
    return [
        Space("output_dir", load.store.root, stored),
        Space("data_dir", Path(settings.data_dir).absolute(), downloaded),
    ]


def lack_of_space(spaces: list[Space]) -> str | None:
    """What does not fit, and the ways out. Folders on one disk share what is free there."""
    by_disk: dict[int, list[Space]] = {}
    for space in spaces:
        if space.needed:
            by_disk.setdefault(_nearest_existing(space.folder).stat().st_dev, []).append(space)
    for sharing in by_disk.values():
        needed = sum(space.needed for space in sharing)
        free = shutil.disk_usage(_nearest_existing(sharing[0].folder)).free
        if needed > free:
            folders = " and ".join(str(space.folder) for space in sharing)
            settings = " or ".join(space.setting for space in sharing)
            return (
                f"This run needs about {needed / 1e9:.1f} GB in {folders}, where {free / 1e9:.1f} GB are free. Free "
                f"some space, point {settings} at another disk, or build less, as with target=main or runs=1."
            )
    return None


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


def _sources(stages: list[Stage]) -> list[Source]:
    return list(dict.fromkeys(source for stage in stages for source in stage.sources))


def _downloads(stages: list[Stage]) -> list[Source]:
    return [source for source in _sources(stages) if source.megabytes and source.missing()]


def forecast(pending: list[Stage], settings: Settings, placements: list[Placement], load: Workload) -> Iterator[str]:
    """Sentences for the log."""
    if wanted := _downloads(pending):
        names, size = ", ".join(source.name for source in wanted), sum(source.megabytes for source in wanted)
        yield f"Still to download, beside the computation: {names} (up to {size:,.0f} MB). No estimate counts that."
    try:
        yield from _duration(list(filter(None, map(load.left, pending))), settings, placements)
    except Exception as error:  # a user's model can raise anything, and an estimate is not worth a run
        yield f"No time estimate: a trial step failed ({type(error).__name__}: {str(error)[:200]})."


def _duration(works: list[Work], settings: Settings, placements: list[Placement]) -> Iterator[str]:
    if sum(work.images * work.model.sizes.activations for work in works) < WORTH_ESTIMATING:
        return
    if settings.executor.slurm:
        yield "No time estimate: it depends on the cluster's nodes and queue."
        return
    if placements[0].device == "cpu" or settings.executor.name == "inline":
        seconds = projected_seconds(works, settings.training, placements)
    else:
        # Only its end frees a process's CUDA context, and on an exclusive card that would lock the workers out.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as trial:
            seconds = trial.submit(projected_seconds, works, settings.training, placements).result()
    hours = seconds / 3600
    length = f"{hours:.1f} hours" if hours >= 1.5 else f"{max(1, 60 * hours):.0f} minutes"
    yield f"Training, attacks and features will take roughly {length}. An interrupted run resumes."


def projected_seconds(works: list[Work], recipe: Recipe, placements: list[Placement]) -> float:
    """Time each model's training and attack here, and scale up."""
    runtime = Runtime.choose(placements[0].device, compile=False)
    tune_process(placements[0].threads)
    on_cpu = runtime.device.type == "cpu"
    together = min(len(placements), len(works)) if on_cpu else 1
    pace = {}
    for model, attacking in dict.fromkeys((work.model, work.attacking) for work in works):
        try:
            pace[model, attacking] = _pace_of_each(together, model, attacking, recipe, runtime)
        finally:
            release_memory()
    seconds = [work.images * pace[work.model, work.attacking] for work in works]
    # Workers on one GPU share it, so only whole devices count there.
    lanes = len(placements) if on_cpu else len({place.device for place in placements})
    return max(sum(seconds) / lanes, *seconds)


def _pace_of_each(workers: int, *timed: Any) -> float:
    """Virtual cores are often halves of one real core, so a worker that is timed alone looks too fast."""
    with ThreadPoolExecutor(workers) as pool:
        others = [pool.submit(seconds_an_image, *timed) for _ in range(workers - 1)]
        own = seconds_an_image(*timed)
    return harmonic_mean([own, *(other.result() for other in others)])


def seconds_an_image(model: SizedModel, attacking: bool, recipe: Recipe, runtime: Runtime) -> float:
    """For one step of an attack, or of training."""
    device, size = runtime.device, batch_size(runtime.device, (1, *model.image))
    steps = 2 if device.type == "cpu" else 5
    if not attacking:
        # In smaller batches, the update of the weights would dominate a wide model's step on a CPU. On a GPU, launching
        # kernels would, which a run hides with CUDA graphs and several workers.
        size = max(2, min(recipe.batch_size, size) if device.type == "cpu" else 2 * size)
    pixels = as_pixels(torch.rand(size, *model.image), device)
    labels = torch.zeros(size, dtype=torch.int64, device=device)
    if attacking:
        victim, attack = model.build().placed(device).eval().for_attack(), Attack(1, 0.5, steps)
        # An attack ends with one more forward pass, which is half a step.
        return _seconds_a_call(lambda: attack(victim, pixels, labels)) / ((attack.steps + 0.5) * size)
    learner = Learner(model.build(), replace(recipe, batch_size=size, adversary=None), runtime)
    seconds = _seconds_a_call(lambda: torch.stack([learner.step(pixels, labels, 0) for _ in range(steps)]))
    return seconds / (steps * size)


def _seconds_a_call(work: Callable[[], Tensor]) -> float:
    work().cpu()  # the first allocates memory and picks kernels; the copy waits for the device
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < TIMED_SECONDS:
        work().cpu()
        calls += 1
    return (time.perf_counter() - started) / calls
