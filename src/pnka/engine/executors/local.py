"""Worker processes on this machine. A task starts on a device only if it fits beside those that run there."""

from concurrent.futures import Future
from multiprocessing.connection import wait

from pnka.engine.executors.base import Executor
from pnka.engine.executors.worker import Worker
from pnka.engine.task import Outcome, Placement, Task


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

    def _worker_for(self, task: Task) -> Worker | None:
        return next((worker for worker in self._workers if worker.task is None and self._fits(task, worker)), None)

    def _fits(self, task: Task, worker: Worker) -> bool:
        together = [task, *(other.task for other in self._beside(worker) if other.task)]
        if len(together) == 1:
            return True  # whatever its need, which is only an estimate
        if any(own.alone for own in together):
            return False
        room = worker.placement.card_bytes
        return room is None or not task.card_bytes or sum(own.card_bytes for own in together) <= room

    def _beside(self, worker: Worker) -> list[Worker]:
        """The other workers of its device."""
        return [own for own in self._workers if own is not worker and own.placement.device == worker.placement.device]
