"""Works out stages' keys as their inputs become known, and finds them in the store."""

from pnka.engine.stage import Source, Stage
from pnka.engine.store import Artifact, Store
from pnka.engine.task import Task
from pnka.errors import InputError


class Resolver:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.artifacts: dict[Stage, Artifact] = {}
        self._checksums: dict[Source, str] = {}
        self._recalled: set[Source] = set()

    def find_cached(self, stages: list[Stage]) -> None:
        """Fill `artifacts` with what the store has. Writes nothing and downloads nothing."""
        for stage in stages:
            if stage not in self.artifacts and self.knows_key(stage):
                artifact = self.store.find(self.task(stage).key)
                if artifact:
                    self.artifacts[stage] = artifact

    def knows_key(self, stage: Stage) -> bool:
        return all(needed in self.artifacts for needed in stage.inputs) and all(map(self._knows, stage.sources))

    def _knows(self, source: Source) -> bool:
        if source not in self._checksums:
            if not source.missing():
                self._checksums[source] = source.checksum()
            # The store remembers downloadable files, so a copy of it works on a machine that lacks them.
            elif source.fetch and (recalled := self.store.recall(source.name)):
                self._checksums[source] = recalled
                self._recalled.add(source)
        return source in self._checksums

    def provide(self, source: Source) -> None:
        """Make sure that the files are there, and that keys follow their content."""
        if source.missing():
            if source.fetch is None:
                raise InputError(f"{source.missing()[0]} does not exist")
            source.fetch()
        if source not in self._checksums or source in self._recalled:
            self._checksums[source] = source.checksum()
            self._recalled.discard(source)
        if source.fetch:
            self.store.remember(source.name, self._checksums[source])

    def task(self, stage: Stage) -> Task:
        settings = stage.settings(self.artifacts, self._checksums)
        return Task(self.store, stage.step, stage.label, stage.key(settings), settings, stage.bound(self.artifacts))
