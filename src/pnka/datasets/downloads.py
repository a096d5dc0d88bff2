"""Downloads that resume, and appear under their name only when they are whole."""

import hashlib
import logging
import shutil
import time
from http import HTTPStatus
from pathlib import Path

import filelock
import gdown
from gdown.exceptions import DownloadError, FileURLRetrievalError

from pnka.errors import InputError, require
from pnka.formats.streams import is_web_page
from pnka.saving import file_digest

TIMEOUT_SECONDS = 30  # of silence, not for the whole download
# Seconds before each further try. A try that gets further starts the list again, so only a long outage ends a download.
PAUSES = (1, 2, 5, 15, 30, 60, 120, 180, 180)
TRIES_FOR_A_FIRST_BYTE = 4  # a machine without a network should hear so soon
SECONDS_BETWEEN_REPORTS = 30
_NO_RANGES = "did not honor the requested byte range"
_CAUSES = {
    "Download is incomplete": "the connection broke before the end",
    "timed out": "the server was silent for too long",
    "Max retries exceeded": "the server could not be reached",
    _NO_RANGES: "the connection broke, and the server cannot resume",
}

log = logging.getLogger(__name__)


def download(url: str, path: Path, checksum: str | None, by_hand: str | None = None) -> None:
    """Fetch `url` to `path`, unless another process does. What has arrived so far is kept in `.partial/` beside it.

    Args:
        checksum: Reads "sha256:..." or "md5:...". A file that fails it is deleted.
        by_hand: Tells the user another way.
    """
    # Named by what is expected, so that the start of one file is never joined to the end of another.
    folder = path.parent / ".partial" / f"{path.name}-{hashlib.sha256((checksum or url).encode()).hexdigest()[:8]}"
    try:
        with filelock.FileLock(f"{folder}.lock"):
            if not path.exists():
                log.info("Downloading %s", url)
                folder.mkdir(exist_ok=True)
                _transfer(url, folder / path.name)
                _accept(folder / path.name, path, checksum)
                log.info("Downloaded %s", path.name)
    except (OSError, ValueError, DownloadError) as error:
        advice = by_hand or f"Fetch it another way and put it at {path.absolute()}"
        resumes = " Running again resumes." if _bytes_in(folder) else ""
        raise InputError(f"Could not download {url}: {_cause(error)}.{resumes} {advice}") from None


def _transfer(url: str, file: Path) -> None:
    """gdown resumes, and passes Google Drive's confirmation page. Its own retries are a fixed number for each file."""
    furthest, fruitless, progress = _bytes_in(file.parent), 0, _Progress(file.name)
    while not file.exists():
        try:
            gdown.download(
                url, str(file), quiet=True, use_cookies=False, resume=True, timeout=TIMEOUT_SECONDS, progress=progress
            )
        except (OSError, DownloadError) as error:
            received = _bytes_in(file.parent)
            furthest, fruitless = (received, 0) if received > furthest else (furthest, fruitless + 1)
            if _is_final(error) or fruitless >= (len(PAUSES) if furthest else TRIES_FOR_A_FIRST_BYTE):
                raise
            if _NO_RANGES in str(error) and fruitless > 1:  # once may be a passing error
                shutil.rmtree(file.parent)
                file.parent.mkdir()
            pause = PAUSES[fruitless]
            log.info("%s: %s, at %.1f MB. Trying again in %g s.", file.name, _cause(error), received / 1e6, pause)
            time.sleep(pause)


def _is_final(error: Exception) -> bool:
    """Whether trying again is pointless: the file is not there or not for us, or our own disk is at fault."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status is not None:
        return status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return isinstance(error, FileURLRetrievalError | ValueError) or getattr(error, "errno", None) is not None


def _accept(file: Path, path: Path, checksum: str | None) -> None:
    try:
        with file.open("rb") as stream:
            head = stream.read(512)
        require(head, "the server sent an empty file")
        require(not is_web_page(head), "the server sent a web page in place of the file")
        if checksum:
            algorithm, _, expected = checksum.partition(":")
            require(file_digest(file, algorithm) == expected, "its checksum is not the published one")
        file.chmod(file.parent.stat().st_mode & 0o666)  # gdown makes its files private, and data is shared
        file.replace(path)
    finally:
        shutil.rmtree(file.parent)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*"))


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())
    return next((cause for words, cause in _CAUSES.items() if words in text), text[:200].rstrip("."))


class _Progress:
    """A line now and then. A bar would fight with those of the workers."""

    def __init__(self, name: str) -> None:
        self._name, self._reported = name, time.monotonic()

    def __call__(self, received: int, total: int | None) -> None:
        if time.monotonic() - self._reported > SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            log.info("%s: %.0f%s MB", self._name, received / 1e6, f" of {total / 1e6:.0f}" if total else "")
