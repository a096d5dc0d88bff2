"""Roughly how long a run will take, and what it has to download."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import harmonic_mean
from typing import Any

import torch
from torch import Tensor

from pnka.engine.runtime import Runtime, tune_process
from pnka.engine.stage import Stage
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


def forecast(pending: list[Stage], settings: Settings, placements: list[Placement], load: Workload) -> Iterator[str]:
    """Sentences for the log."""
    sources = dict.fromkeys(source for stage in pending for source in stage.sources)
    if wanted := [source for source in sources if source.megabytes and source.missing()]:
        names, size = ", ".join(source.name for source in wanted), sum(source.megabytes for source in wanted)
        yield f"Still to download, beside the computation: {names} (up to {size:,.0f} MB). No estimate counts that."
    try:
        yield from _duration(list(filter(None, map(load.left, pending))), settings, placements)
    except Exception as error:  # a user's model can raise anything, and an estimate is not worth a run
        yield f"No time estimate: a trial step failed ({type(error).__name__}: {str(error)[:200]})."


def _duration(works: list[Work], settings: Settings, placements: list[Placement]) -> Iterator[str]:
    if sum(work.images * work.model.bytes_an_image for work in works) < WORTH_ESTIMATING:
        return
    if settings.executor.slurm:
        yield "No time estimate: it depends on the cluster's nodes and queue."
        return
    hours = projected_seconds(works, settings.training, placements) / 3600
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
