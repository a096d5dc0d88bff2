"""What the scheduler asks of an executor, and the simplest one."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from pnka.engine.task import Outcome, Placement, Task


class Executor(ABC):
    def __init__(self, placements: list[Placement]) -> None:
        self.placements = placements

    @abstractmethod
    def has_room(self, heavy: bool) -> bool: ...

    @abstractmethod
    def submit(self, task: Task) -> Future[Outcome]: ...

    def poll(self) -> None:  # noqa: B027 (most executors need neither)
        """Settle the futures that do not settle themselves."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever is still running."""


class InlineExecutor(Executor):
    def __init__(self, placements: list[Placement]) -> None:
        super().__init__(placements)
        self._collected = True

    def has_room(self, heavy: bool) -> bool:
        return self._collected  # one at a time, so that each is reported as it ends

    def submit(self, task: Task) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(task(self.placements[0]))
        self._collected = False
        return future

    def poll(self) -> None:
        self._collected = True
