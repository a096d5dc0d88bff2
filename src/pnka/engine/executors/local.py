"""Worker processes on this machine: several for each GPU, or CPU workers that divide the cores."""

import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.connection import Connection

from tqdm import tqdm

from pnka.engine.executors.base import Executor
from pnka.engine.executors.settings import RunSettings
from pnka.engine.gpus import gpu_problem, usable_gpus
from pnka.engine.runtime import Runtime
from pnka.engine.task import Outcome, Placement, Task
from pnka.measures.memory import free_memory

MAX_CPU_WORKERS = 6  # beyond that, threads cost less memory than workers
MEMORY_A_WORKER = 3 << 30

log = logging.getLogger(__name__)


def available_cores() -> int:
    """What this process may use. Slurm and joblib both say so through the affinity or OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def placements(settings: RunSettings) -> list[Placement]:
    """One for each worker."""
    execution, cores = settings.executor, available_cores()
    # With Slurm the device is the jobs'; this machine may have none.
    device = Runtime.choose("auto" if execution.slurm and settings.device != "cpu" else settings.device).device
    if settings.device == "auto" and not execution.slurm and (problem := gpu_problem()):
        log.warning("%s\nThis run uses %s.", problem, "the other GPUs" if device.type == "cuda" else "the CPU")
    if device.type == "cuda":
        indices = usable_gpus() if device.index is None else [device.index]
        devices = [f"cuda:{index}" for index in indices]
        usual = len(devices) * execution.workers_per_gpu
    else:
        devices = ["cpu"]
        usual = max(1, min(cores, MAX_CPU_WORKERS, free_memory(device) // MEMORY_A_WORKER))
    count = 1 if execution.name == "inline" else execution.workers or usual
    threads = execution.threads or max(1, cores // count)
    # Several progress bars would fight over one line; every worker still logs each epoch.
    return [
        Placement(devices[index % len(devices)], threads, settings.compile, settings.progress and index == 0)
        for index in range(count)
    ]


class LocalExecutor(Executor):
    """Each worker is a pool of its own, started on first use, so one that dies takes only its own task with it."""

    def __init__(self, placements: list[Placement]) -> None:
        super().__init__(placements)
        self._context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._latest: dict[int, Future[Outcome]] = {}

    def _idle_worker(self) -> int | None:
        return next((i for i in range(len(self.placements)) if i not in self._latest or self._latest[i].done()), None)

    def has_room(self, heavy: bool) -> bool:
        return self._idle_worker() is not None

    def submit(self, task: Task) -> Future[Outcome]:
        worker = self._idle_worker()
        assert worker is not None
        try:
            self._latest[worker] = self._pools[worker].submit(task, self.placements[worker])
        except (KeyError, RuntimeError):  # not started yet, or dead
            log_files = [h.baseFilename for h in logging.root.handlers if isinstance(h, logging.FileHandler)]
            self._pools[worker] = ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline, log_files))
            self._latest[worker] = self._pools[worker].submit(task, self.placements[worker])
        return self._latest[worker]

    def close(self) -> None:
        self._our_end.close()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._lifeline.close()


def log_as_worker(log_files: list[str]) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler(), *map(logging.FileHandler, log_files)]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=handlers)
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    logging.captureWarnings(True)


def _start_worker(lifeline: Connection, log_files: list[str]) -> None:
    def exit_with_parent() -> None:
        lifeline.poll(None)  # returns when the other end closes, as it does even after kill -9
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=exit_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which that exit would leak
    log_as_worker(log_files)
