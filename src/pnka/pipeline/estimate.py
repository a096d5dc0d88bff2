"""Roughly how long a run will take."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import harmonic_mean

import torch

from pnka.engine.gpus import release_memory
from pnka.engine.resolver import Resolver
from pnka.engine.runtime import Runtime, tune_process
from pnka.engine.stage import Load, Stage
from pnka.engine.task import Placement
from pnka.models.inference import as_pixels, batch_size
from pnka.models.network import Blueprint
from pnka.models.stages import train
from pnka.models.training.learner import Learner
from pnka.models.training.loop import saved_epochs
from pnka.models.training.recipe import Recipe
from pnka.pipeline.settings import Settings

# Fewer image passes than this are over before an estimate would be of use.
WORTH_ESTIMATING = 200_000
IMAGE = (3, 32, 32)
# Timings of a few steps differ by half on a shared machine.
TIMED_SECONDS = 2


def estimate(
    pending: list[Stage], settings: Settings, placements: list[Placement], resolver: Resolver | None = None
) -> str | None:
    """Time the training of each architecture here, and scale up. Epochs saved in the resolver's store are left out."""
    loads = [Load(stage.load.kind, stage.load.units * _share_left(stage, resolver)) for stage in pending if stage.load]
    if sum(load.units for load in loads) < WORTH_ESTIMATING:
        return None
    if settings.executor.slurm:
        return "No time estimate: it depends on the cluster's nodes and queue."
    hours = projected_seconds(loads, settings.training, placements) / 3600
    length = f"{hours:.1f} hours" if hours >= 1.5 else f"{60 * hours:.0f} minutes"
    return f"Training, attacks and features will take roughly {length}. An interrupted run resumes."


def _share_left(stage: Stage, resolver: Resolver | None) -> float:
    if stage.step is not train or resolver is None or not resolver.knows_key(stage):
        return 1
    saved = saved_epochs(resolver.store.checkpoints(resolver.task(stage).key))
    return 1 - saved / stage.arguments["recipe"].epochs


def projected_seconds(loads: list[Load], recipe: Recipe, placements: list[Placement], compile: bool = False) -> float:
    runtime = Runtime.choose(placements[0].device, compile)
    tune_process(placements[0].threads)
    on_cpu = runtime.device.type == "cpu"
    architectures = {repr(load.kind): load.kind for load in loads}
    together = min(len(placements), len(loads)) if on_cpu else 1
    pace = {name: _pace_of_each(together, kind, recipe, runtime) for name, kind in architectures.items()}
    release_memory()
    seconds = [load.units * pace[repr(load.kind)] for load in loads]
    # Workers on one GPU share it, so only whole devices count there.
    lanes = len(placements) if on_cpu else len({place.device for place in placements})
    return max(sum(seconds) / lanes, *seconds)


def _pace_of_each(workers: int, architecture: Blueprint, recipe: Recipe, runtime: Runtime) -> float:
    """Virtual cores are often halves of one real core, so a worker that is timed alone looks too fast."""
    with ThreadPoolExecutor(workers) as pool:
        others = [pool.submit(_seconds_an_image, architecture, recipe, runtime) for _ in range(workers - 1)]
        own = _seconds_an_image(architecture, recipe, runtime)  # CUDA graphs need the main thread
    return harmonic_mean([own, *(other.result() for other in others)])


def _seconds_an_image(architecture: Blueprint, recipe: Recipe, runtime: Runtime) -> float:
    on_cpu = runtime.device.type == "cpu"
    # In smaller batches, the update of the weights would dominate a wide model's step on a CPU. On a GPU, launching
    # kernels would, which a run hides with CUDA graphs and several workers.
    size = min(recipe.batch_size, 64) if on_cpu else 2 * batch_size(runtime.device, (1, *IMAGE))
    learner = Learner(architecture.build(10), replace(recipe, batch_size=size), runtime)
    pixels = as_pixels(torch.rand(size, *IMAGE), runtime.device)
    labels = torch.zeros(size, dtype=torch.int64, device=runtime.device)
    steps = 2 if on_cpu else 5

    def take_steps() -> None:
        torch.stack([learner.step(pixels, labels, 0) for _ in range(steps)]).cpu()  # the copy waits for the device

    take_steps()  # the first steps allocate memory and pick kernels
    started, images = time.perf_counter(), 0
    while time.perf_counter() - started < TIMED_SECONDS:
        take_steps()
        images += steps * size
    return (time.perf_counter() - started) / images
