"""What a training resumes from: a set of checksummed files that changes only as a whole."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from pnka.saving import file_digest, write_atomically

log = logging.getLogger(__name__)


class SavedState:
    """Files are written first and the index last, so a kill at any moment leaves the previous checkpoint whole."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = folder / "checkpoint.json"
        self._digests = self._verified_index()

    def __bool__(self) -> bool:
        return bool(self._digests)

    def find(self, prefix: str) -> Path:
        """The one file whose name starts with `prefix`."""
        (name,) = (name for name in self._digests if name.startswith(prefix))
        return self.folder / name

    def commit(self, new: dict[str, bytes], keep: Iterable[str]) -> None:
        """Make the checkpoint `new` plus the earlier files in `keep`. New files need new names."""
        for name, content in new.items():
            write_atomically(self.folder / name, content)
        kept = {name: self._digests[name] for name in keep if name not in new}
        self._digests = kept | {name: file_digest(self.folder / name) for name in new}
        write_atomically(self._index, json.dumps(self._digests, indent=1))
        for path in self.folder.iterdir():
            if path != self._index and path.name not in self._digests:
                path.unlink()

    def _verified_index(self) -> dict[str, str]:
        if not self._index.exists():
            return {}
        try:
            digests = json.loads(self._index.read_bytes())
            if all(file_digest(self.folder / name) == digest for name, digest in digests.items()):
                return digests
        except (ValueError, FileNotFoundError):
            pass
        log.warning("The checkpoint in %s is damaged, so this model trains again from its first epoch.", self.folder)
        return {}
