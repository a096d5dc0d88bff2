"""Worker processes on this machine. A task starts on a device only if it fits beside those that run there."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from tqdm import tqdm

from pnka.engine.executors.base import Executor
from pnka.engine.task import Fault, Outcome, Placement, Task, outcome_of

DIED = Outcome(error="Its worker died, perhaps out of memory. Running again resumes.", fault=Fault.MEMORY)


class LocalExecutor(Executor):
    def __init__(self, placements: list[Placement]) -> None:
        super().__init__(placements)
        self._workers = [Worker(placement) for placement in placements]

    def has_room(self, task: Task) -> bool:
        return self._worker_for(task) is not None

    def submit(self, task: Task) -> Future[Outcome]:
        worker = self._worker_for(task)
        assert worker is not None
        if task.alone:
            for idle in self._beside(worker):
                idle.kill()  # even an idle process holds memory
        return worker.submit(task)

    def poll(self, seconds: float = 0) -> None:
        busy = {worker.pipe: worker for worker in self._workers if worker.task and worker.pipe}
        readable = wait(list(busy), seconds)
        for pipe, worker in busy.items():
            if pipe in readable:
                worker.collect()

    def stop(self, future: Future[Outcome]) -> None:
        for worker in self._workers:
            if worker.future is future:
                worker.kill()

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()

    def _worker_for(self, task: Task) -> "Worker | None":
        return next((worker for worker in self._workers if worker.task is None and self._fits(task, worker)), None)

    def _fits(self, task: Task, worker: "Worker") -> bool:
        together = [task, *(other.task for other in self._beside(worker) if other.task)]
        if len(together) == 1:
            return True  # whatever its need, which is only an estimate
        if any(own.alone for own in together):
            return False
        room = worker.placement.card_bytes
        return room is None or not task.card_bytes or sum(own.card_bytes for own in together) <= room

    def _beside(self, worker: "Worker") -> list["Worker"]:
        """The other workers of its device."""
        return [own for own in self._workers if own is not worker and own.placement.device == worker.placement.device]


class Worker:
    """Runs one task after another in a process, which ends with any failure that was not the input's.

    After a fatal CUDA error a process can do no more CUDA work. Kept, it would fail at once, always be the idle one,
    and so take the whole queue.
    """

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.task: Task | None = None
        self.future: Future[Outcome] = Future()
        self.pipe: Connection | None = None
        self._process: multiprocessing.process.BaseProcess | None = None

    def submit(self, task: Task) -> Future[Outcome]:
        self.future = Future()
        try:
            message = pickle.dumps(task)
        except Exception as error:
            self.future.set_result(outcome_of(error, task))
            return self.future
        if self._process is None or not self._process.is_alive():
            self._start()
        assert self.pipe is not None
        self.task = task
        with suppress(OSError):  # `collect` then finds it dead
            self.pipe.send_bytes(message)
        return self.future

    def collect(self) -> None:
        """Settle the future. Call it once `pipe` is readable."""
        assert self.pipe is not None
        try:
            outcome = self.pipe.recv()
        except (EOFError, OSError):
            outcome = DIED
        self.task = None
        if outcome.fault not in (None, Fault.INPUT):
            self.kill()
        self.future.set_result(outcome)

    def kill(self) -> None:
        if self._process and self.pipe:
            self._process.kill()
            self._process.join()  # only then are its memory and its locks free
            self.pipe.close()
        self._process = self.pipe = self.task = None

    def _start(self) -> None:
        self.kill()
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        log_files = [own.baseFilename for own in logging.root.handlers if isinstance(own, logging.FileHandler)]
        ours, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve, args=(theirs, self.placement, log_files))
            process.start()
        self._process, self.pipe = process, ours


def log_as_worker(log_files: list[str]) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler(), *map(logging.FileHandler, log_files)]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=handlers)
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    logging.captureWarnings(True)


def _serve(pipe: Connection, placement: Placement, log_files: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a kill would leak
    log_as_worker(log_files)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(pickle.loads(pipe.recv_bytes())(placement))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()  # returns even after kill -9
    os._exit(1)
