"""How many workers this machine gets, and on which devices."""

import logging
import os
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import pynvml
import torch

from pnka.cgroups import core_limit
from pnka.engine.executors.settings import RunSettings
from pnka.engine.runtime import Runtime
from pnka.engine.task import Placement
from pnka.gpus import gpu_problem, usable_gpus
from pnka.measures.memory import CPU, free_memory

MAX_CPU_WORKERS = 6  # beyond that, threads cost less memory than workers
MEMORY_A_WORKER = 3 << 30  # on the host, and as much again on its card
CUDA_CONTEXT = 3 << 28  # what a process holds on a card even while it idles

log = logging.getLogger(__name__)


class Card(NamedTuple):
    free_bytes: int
    exclusive: bool  # it serves one process at a time


def allotted_cores() -> int:
    """What the affinity and any quota allow this process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, core_limit())


def available_cores() -> int:
    """For computing threads. joblib and many clusters limit those further, through OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allotted_cores(), int(limit))) if limit.isdigit() else allotted_cores()


def placements(settings: RunSettings) -> list[Placement]:
    """One for each worker."""
    execution = settings.executor
    cards = {f"cuda:{index}": _card(index) for index in _chosen_gpus(settings)}
    on_the_cpu = ["cpu"] * min(available_cores(), MAX_CPU_WORKERS)
    seats = _seats_on(cards, execution.workers_per_gpu) if cards else on_the_cpu

    # Wherever it computes, a worker needs a core and memory on the host.
    affordable = min(len(seats), allotted_cores(), free_memory(CPU) // MEMORY_A_WORKER)
    count = 1 if execution.name == "inline" else execution.workers or max(1, affordable)
    devices = [seats[index % len(seats)] for index in range(count)]
    threads = execution.threads or max(1, available_cores() // count)
    workers_on = Counter(devices)
    room = {device: card.free_bytes - CUDA_CONTEXT * workers_on[device] for device, card in cards.items()}
    return [
        Placement(
            device,
            threads,
            settings.compile,
            progress=settings.progress and index == 0,  # several bars would fight over one line
            card_bytes=room.get(device),
        )
        for index, device in enumerate(devices)
    ]


def _seats_on(cards: dict[str, Card], workers_per_gpu: int) -> list[str]:
    """A device for each worker that the cards have room for, dealt out in turns."""
    capacity = {}
    for device, card in cards.items():
        most = 1 if card.exclusive else workers_per_gpu
        capacity[device] = min(most, card.free_bytes // MEMORY_A_WORKER)
    seats = [device for turn in range(workers_per_gpu) for device in cards if turn < capacity[device]]
    return seats or list(cards)  # where all are small or busy, each still gets its chance


def _card(index: int) -> Card:
    """Asks the driver's management library. Asking CUDA would take a context, and an exclusive card has only one."""
    properties = torch.cuda.get_device_properties(index)
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{properties.uuid}")  # its indices are not CUDA's
        exclusive = pynvml.nvmlDeviceGetComputeMode(handle) == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
        taken = exclusive and bool(pynvml.nvmlDeviceGetComputeRunningProcesses(handle))
        return Card(0 if taken else pynvml.nvmlDeviceGetMemoryInfo(handle).free, exclusive)
    return Card(properties.total_memory, exclusive=False)  # such as a MIG slice, or one of AMD's cards


def _chosen_gpus(settings: RunSettings) -> list[int]:
    on_slurm = settings.executor.slurm is not None
    # With Slurm the device is the jobs'; this machine may have none.
    device = Runtime.choose("auto" if on_slurm and settings.device != "cpu" else settings.device).device
    if settings.device == "auto" and not on_slurm and (problem := gpu_problem()):
        log.warning("%s\nThis run uses %s.", problem, "the other GPUs" if device.type == "cuda" else "the CPU")
    if device.type == "cpu":
        return []
    return usable_gpus() if device.index is None else [device.index]
