"""Fetches the sources that are missing, beside the computation."""

import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from pnka.engine.stage import Source


class Downloads:
    """One at a time, in the order given: the first results wait for the first file, and should have the whole line.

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
