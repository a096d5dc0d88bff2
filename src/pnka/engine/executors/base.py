"""What the scheduler asks of an executor, and the simplest one."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from pnka.engine.task import Outcome, Placement, Task


class Executor(ABC):
    """Its futures settle in `submit` or in `poll`, and never from another thread."""

    def __init__(self, placements: list[Placement]) -> None:
        self.placements = placements

    @abstractmethod
    def has_room(self, task: Task) -> bool: ...

    @abstractmethod
    def submit(self, task: Task) -> Future[Outcome]: ...

    @abstractmethod
    def poll(self, seconds: float = 0) -> None:
        """Settle the futures of the tasks that have ended, waiting at most so long for one."""

    def stop(self, future: Future[Outcome]) -> None:  # noqa: B027 (a task that runs inline has ended)
        """End a task now. Its future never settles."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever is still running."""


class InlineExecutor(Executor):
    def __init__(self, placements: list[Placement]) -> None:
        super().__init__(placements)
        self._collected = True

    def has_room(self, task: Task) -> bool:
        return self._collected  # one at a time, so that each is reported as it ends

    def submit(self, task: Task) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(task(self.placements[0]))
        self._collected = False
        return future

    def poll(self, seconds: float = 0) -> None:
        self._collected = True
