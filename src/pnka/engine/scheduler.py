"""Runs each stage as soon as its inputs are there. A failure stops only what depends on it."""

import logging
import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from pnka.engine.executors import Executor
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Stage
from pnka.engine.task import Outcome, Task
from pnka.errors import InputError

_TICK = 0.2

log = logging.getLogger(__name__)


def by_urgency(ready: Collection[Stage], running: Collection[Stage]) -> list[Stage]:
    """One worker clears the quick stages, so that results appear early, and the others start the heavy ones.

    A heavy stage left for last would run alone while the other workers idle.
    """
    quick, heavy = ([stage for stage in ready if stage.step.heavy == wanted] for wanted in (False, True))
    ahead = int(all(stage.step.heavy for stage in running))
    return quick[:ahead] + heavy + quick[ahead:]


class Scheduler:
    def __init__(self, stages: list[Stage], resolver: Resolver, executor: Executor) -> None:
        self.failures: dict[Stage, str] = {}
        self.skipped: set[Stage] = set()  # for want of a failed input
        self.built: set[Stage] = set()
        self._resolver, self._executor, self._store = resolver, executor, resolver.store
        self._waiting = [stage for stage in stages if stage not in resolver.artifacts]
        self._total = len(self._waiting)
        self._ready: dict[Stage, Task] = {}
        self._running: dict[Future[Outcome], tuple[Stage, Task]] = {}
        self._held_elsewhere: set[Stage] = set()
        self._downloaded: dict[Stage, list[Path]] = {}

    def run(self, until: Collection[Stage] | None = None) -> None:
        """Return once the stages in `until` have ended, or by default all. Calling again carries on."""
        while self._unsettled() if until is None else self._unsettled().intersection(until):
            self._promote()
            self._submit()
            if self._running:
                self._executor.poll()
                for future in wait(self._running, _TICK, FIRST_COMPLETED).done:
                    self._collect(future)
            elif self._ready:
                time.sleep(_TICK)

    def _unsettled(self) -> set[Stage]:
        return {*self._waiting, *self._ready, *(stage for stage, _ in self._running.values())}

    def _promote(self) -> None:
        artifacts, still_waiting = self._resolver.artifacts, []
        for stage in self._waiting:
            absent = [needed for needed in stage.inputs if needed not in artifacts]
            lost = [needed for needed in absent if needed in self.failures or needed in self.skipped]
            if lost and not stage.step.partial:
                self.skipped.add(stage)
            elif len(lost) < len(absent):
                still_waiting.append(stage)
            else:
                self._prepare(stage)
        self._waiting = still_waiting

    def _prepare(self, stage: Stage) -> None:
        self._downloaded[stage] = [path for source in stage.sources for path in source.missing()]
        try:
            for source in stage.sources:
                self._resolver.provide(source)
        except (InputError, OSError) as error:
            self._fail(stage, str(error))
            return
        task = self._resolver.task(stage)
        if artifact := self._store.find(task.key, quiet=True):
            self._resolver.artifacts[stage] = artifact
        else:
            self._ready[stage] = task

    def _submit(self) -> None:
        for stage in by_urgency(self._ready, [stage for stage, _ in self._running.values()]):
            if not self._executor.has_room(stage.step.heavy):
                continue
            task = self._ready[stage]
            if self._store.is_locked(task.key):
                if stage not in self._held_elsewhere:
                    log.info("%s is being computed by another process", stage)
                self._held_elsewhere.add(stage)
                continue
            del self._ready[stage]
            if artifact := self._store.find(task.key, quiet=True):
                self._resolver.artifacts[stage] = artifact
            else:
                self._running[self._executor.submit(task)] = stage, task

    def _collect(self, future: Future[Outcome]) -> None:
        stage, task = self._running.pop(future)
        died = Outcome(error="Its worker died, perhaps out of memory. Lower executor.workers; running again resumes.")
        outcome = died if future.exception() else future.result()
        artifact = None if outcome.error else self._store.find(task.key)
        if artifact is None:
            message = outcome.error or f"Its result is not in {self._store.root}. Is that folder shared?"
            if outcome.bad_input and len(self._downloaded[stage]) == 1 and not stage.inputs:
                # Under its own name, the next run would take it for a file that the user put there.
                (path,) = self._downloaded[stage]
                message += f" The download is kept as {path.replace(f'{path}.unreadable')}."
            self._fail(stage, message)
            return
        self._resolver.artifacts[stage] = artifact
        if outcome.built:
            self.built.add(stage)
            settled = self._total - len(self._waiting) - len(self._ready) - len(self._running)
            log.info("[%d/%d] %s (%.1f s)", settled, self._total, stage, artifact.record["provenance"]["seconds"])

    def _fail(self, stage: Stage, message: str) -> None:
        self.failures[stage] = message
        log.error("%s failed: %s", stage, message)
