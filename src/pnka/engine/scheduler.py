"""Runs each stage as soon as its inputs are there. A failure stops only what depends on it."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from pnka.engine.executors.base import Executor
from pnka.engine.resolver import Resolver
from pnka.engine.stage import Source, Stage
from pnka.engine.task import Fault, Outcome, Task
from pnka.errors import InputError

_TICK = 0.2

log = logging.getLogger(__name__)


def ranks(stages: list[Stage]) -> dict[Stage, tuple[int, int]]:
    """The order of `stages`, but a heavy stage that continues another follows it at once: a model, then its attack."""
    place = {stage: index for index, stage in enumerate(stages)}

    def rank(stage: Stage) -> tuple[int, int]:
        continued = [place[needed] for needed in stage.inputs if needed.step.heavy and stage.step.heavy]
        return max(continued, default=place[stage]), place[stage]

    return {stage: rank(stage) for stage in stages}


def by_urgency(ready: list[Stage], running: Collection[Stage]) -> list[Stage]:
    """One worker clears the quick stages, so that results appear early, and the others start the heavy ones.

    A heavy stage left for last would run alone while the other workers idle.
    """
    quick = [stage for stage in ready if not stage.step.heavy]
    heavy = [stage for stage in ready if stage.step.heavy]
    if any(not stage.step.heavy for stage in running):
        return heavy + quick
    return quick[:1] + heavy + quick[1:]


class Scheduler:
    """Starts the downloads at once, and the stages in `run`.

    Args:
        stages: Inputs first, and otherwise in the order in which they are wanted.
        card_bytes: The GPU memory that a stage needs. It is asked once the stage's inputs exist.
        on_built: Is told of each stage that this scheduler has computed.
    """

    def __init__(
        self,
        stages: list[Stage],
        resolver: Resolver,
        executor: Executor,
        card_bytes: Callable[[Stage], int] = lambda stage: 0,
        on_built: Callable[[Stage], None] = lambda stage: None,
    ) -> None:
        self.built: set[Stage] = set()
        self.failures: dict[Stage, str] = {}
        self.postponed: set[Stage] = set()  # for lack of time
        self._skipped: set[Stage] = set()  # for want of an input
        self._resolver, self._executor, self._store = resolver, executor, resolver.store
        self._card_bytes, self._on_built = card_bytes, on_built
        self._ranks = ranks(stages)
        self._waiting = [stage for stage in stages if stage not in resolver.artifacts]
        self._total = len(self._waiting)
        self._ready: dict[Stage, Task] = {}
        self._running: dict[Future[Outcome], tuple[Stage, Task]] = {}
        self._retried: set[tuple[Stage, Fault]] = set()
        self._held_elsewhere: set[Stage] = set()
        self._downloads = Downloads(source for stage in self._waiting for source in stage.sources)

    def run(self, until: Collection[Stage] | None = None, deadline: float = math.inf) -> None:
        """Return once the stages in `until` have ended, by default all, or at `deadline`. Calling again carries on."""
        awaited = set(self._ranks if until is None else until)
        while self.unsettled() & awaited and time.time() < deadline:
            self._promote()
            self._submit(deadline)
            if self._running:
                self._executor.poll(_TICK)
                for future in [future for future in self._running if future.done()]:
                    self._collect(future)
            elif self.unsettled() & awaited:
                time.sleep(_TICK)  # for a download, or for another process

    def unsettled(self) -> set[Stage]:
        return {*self._waiting, *self._ready, *(stage for stage, _ in self._running.values())}

    def postpone(self, stages: Iterable[Stage]) -> None:
        """Leave these to a later run. Partial stages then go ahead without them."""
        self.postponed.update(stages)
        for future, (stage, _) in list(self._running.items()):
            if stage in self.postponed:
                self._executor.stop(future)
                del self._running[future]
        self._waiting = [stage for stage in self._waiting if stage not in self.postponed]
        self._ready = {stage: task for stage, task in self._ready.items() if stage not in self.postponed}

    def close(self) -> None:
        self._downloads.close()

    def _promote(self) -> None:
        still_waiting = []
        for stage in self._waiting:
            absent = [needed for needed in stage.inputs if needed not in self._resolver.artifacts]
            lost = [own for own in absent if own in self.failures or own in self._skipped or own in self.postponed]
            if lost and not stage.step.partial:
                self._skipped.add(stage)
            elif len(lost) < len(absent) or any(map(self._downloads.awaits, stage.sources)):
                still_waiting.append(stage)
            else:
                self._prepare(stage)
        self._waiting = still_waiting

    def _prepare(self, stage: Stage) -> None:
        try:
            for source in stage.sources:
                if source in self._downloads.errors:
                    raise self._downloads.errors[source]
                self._resolver.provide(source)
        except (InputError, OSError) as error:
            self._fail(stage, str(error))
            return
        task = self._resolver.task(stage)
        if artifact := self._store.find(task.key, quiet=True):
            self._resolver.artifacts[stage] = artifact
        else:
            self._ready[stage] = replace(task, card_bytes=self._card_bytes(stage))

    def _submit(self, deadline: float) -> None:
        ready = sorted(self._ready, key=self._ranks.__getitem__)
        # While a task waits for a device of its own, nothing else starts, or its turn would never come.
        alone = [stage for stage in ready if self._ready[stage].alone]
        for stage in alone or by_urgency(ready, [stage for stage, _ in self._running.values()]):
            task = self._ready[stage]
            if not self._executor.has_room(task):
                continue
            if self._store.is_locked(task.key):
                if stage not in self._held_elsewhere:
                    log.info("%s is being computed by another process", stage)
                self._held_elsewhere.add(stage)
                continue
            del self._ready[stage]
            if artifact := self._store.find(task.key, quiet=True):
                self._resolver.artifacts[stage] = artifact
            else:
                self._running[self._executor.submit(replace(task, deadline=deadline))] = stage, task

    def _collect(self, future: Future[Outcome]) -> None:
        stage, task = self._running.pop(future)
        outcome = future.result()
        if outcome.fault is None:
            self._accept(stage, task, outcome.built)
        elif outcome.fault is Fault.TIME:
            self.postponed.add(stage)
        elif outcome.fault is Fault.PREEMPTED:
            self._ready[stage] = task
            log.info("%s goes back into the queue: %s", stage, outcome.error)
        elif outcome.fault is Fault.INPUT:
            self._fail(stage, outcome.error + self._set_download_aside(stage))
        elif (stage, outcome.fault) in self._retried:
            self._fail(stage, outcome.error)
        else:
            self._retried.add((stage, outcome.fault))
            alone = task.alone or outcome.fault is Fault.MEMORY
            # A compiled step needs more memory than an eager one, and a compiler can crash its worker.
            self._ready[stage] = replace(task, alone=alone, eager=True)
            company = " with the device to itself" if alone else ""
            log.warning("%s will be tried once more%s, after this: %s", stage, company, outcome.error)

    def _accept(self, stage: Stage, task: Task, built: bool) -> None:
        artifact = self._store.find(task.key)
        if artifact is None:
            self._fail(stage, f"Its result is not in {self._store.root}. Is that folder shared?")
            return
        self._resolver.artifacts[stage] = artifact
        if built:
            self.built.add(stage)
            settled = self._total - len(self.unsettled())
            log.info("[%d/%d] %s (%.1f s)", settled, self._total, stage, artifact.record["provenance"]["seconds"])
            self._on_built(stage)

    def _set_download_aside(self, stage: Stage) -> str:
        """Under its own name, the next run would take an unreadable download for a file that the user put there."""
        paths = [path for source in stage.sources for path in self._downloads.files.get(source, [])]
        if len(paths) != 1 or stage.inputs or not paths[0].exists():
            return ""  # the fault may lie elsewhere
        return f" The download is kept as {paths[0].replace(f'{paths[0]}.unreadable')}."

    def _fail(self, stage: Stage, message: str) -> None:
        self.failures[stage] = message
        log.error("%s failed: %s", stage, message)


class Downloads:
    """Fetches the sources that are missing, beside the computation.

    One at a time, in the order given: the first results wait for the first file, and should have the whole line.
    The thread does not keep the process alive. An unfinished file resumes in the next run.
    """

    def __init__(self, sources: Iterable[Source]) -> None:
        self.files = {source: source.missing() for source in sources if source.fetch and source.missing()}
        self.errors: dict[Source, Exception] = {}
        self._queue = deque(self.files)
        self._unfinished = set(self.files)
        if self.files:
            threading.Thread(target=self._fetch_in_turn, daemon=True).start()

    def awaits(self, source: Source) -> bool:
        return source in self._unfinished

    def close(self) -> None:
        """Start no more."""
        self._queue.clear()

    def _fetch_in_turn(self) -> None:
        with suppress(IndexError):  # the queue is empty
            while True:
                self._fetch(self._queue.popleft())

    def _fetch(self, source: Source) -> None:
        assert source.fetch is not None
        try:
            source.fetch()
        except Exception as error:
            self.errors[source] = error
        self._unfinished.remove(source)
