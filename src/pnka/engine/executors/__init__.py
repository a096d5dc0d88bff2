"""Where tasks run: in this process, in worker processes, or as Slurm jobs."""

from pnka.engine.executors.base import Executor, InlineExecutor
from pnka.engine.executors.local import LocalExecutor
from pnka.engine.executors.machine import placements
from pnka.engine.executors.settings import RunSettings
from pnka.engine.executors.slurm import SlurmExecutor


def make_executor(settings: RunSettings) -> Executor:
    places = placements(settings)
    if settings.executor.name == "inline":
        return InlineExecutor(places)
    return LocalExecutor(places) if settings.executor.name == "local" else SlurmExecutor(places, settings)
