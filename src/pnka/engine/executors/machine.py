"""How many workers this machine gets, and on which devices."""

import logging
import os
from collections import Counter

import torch

from pnka.engine.executors.settings import RunSettings
from pnka.engine.runtime import Runtime
from pnka.engine.task import Placement
from pnka.gpus import gpu_problem, usable_gpus
from pnka.measures.memory import free_memory

MAX_CPU_WORKERS = 6  # beyond that, threads cost less memory than workers
MEMORY_A_WORKER = 3 << 30
CUDA_CONTEXT = 3 << 28  # what a process holds on a card even while it idles

log = logging.getLogger(__name__)


def available_cores() -> int:
    """What this process may use. Slurm and joblib both say so through the affinity or OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def placements(settings: RunSettings) -> list[Placement]:
    """One for each worker."""
    execution, cores = settings.executor, available_cores()
    free = {device: free_memory(torch.device(device)) for device in _devices(settings)}
    most = min(cores, MAX_CPU_WORKERS) if "cpu" in free else execution.workers_per_gpu
    # A turn gives a worker to each device that has the memory for another.
    usual = [device for turn in range(most) for device in free if turn < max(1, free[device] // MEMORY_A_WORKER)]
    count = 1 if execution.name == "inline" else execution.workers or len(usual)
    devices = [usual[index % len(usual)] for index in range(count)]
    threads = execution.threads or max(1, cores // count)
    room = {device: free[device] - CUDA_CONTEXT * workers for device, workers in Counter(devices).items()}
    return [
        Placement(
            device,
            threads,
            settings.compile,
            progress=settings.progress and index == 0,  # several bars would fight over one line
            card_bytes=None if device == "cpu" else room[device],
        )
        for index, device in enumerate(devices)
    ]


def _devices(settings: RunSettings) -> list[str]:
    on_slurm = settings.executor.slurm is not None
    # With Slurm the device is the jobs'; this machine may have none.
    device = Runtime.choose("auto" if on_slurm and settings.device != "cpu" else settings.device).device
    if settings.device == "auto" and not on_slurm and (problem := gpu_problem()):
        log.warning("%s\nThis run uses %s.", problem, "the other GPUs" if device.type == "cuda" else "the CPU")
    if device.type == "cpu":
        return ["cpu"]
    return [f"cuda:{index}" for index in (usable_gpus() if device.index is None else [device.index])]
